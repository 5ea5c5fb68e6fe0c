-- An attempt is a narrow row of integers. Whatever repeats between attempts has a table of its own.

CREATE TABLE outcomes (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL
) STRICT;

INSERT INTO outcomes VALUES
    (0, 'pass'), (1, 'fail'), (2, 'crash'), (3, 'timeout'), (4, 'build-fail'),
    (5, 'built'), (6, 'skip'), (7, 'disabled'), (8, 'error');

CREATE TABLE tests (
    id     INTEGER PRIMARY KEY,
    name   TEXT NOT NULL,
    suite  TEXT NOT NULL,
    within TEXT NOT NULL DEFAULT '[]', -- JSON: the sets that hold it, innermost first
    UNIQUE (name, suite)
) STRICT;

-- One invocation, queued job or imported file.
CREATE TABLE runs (
    id      INTEGER PRIMARY KEY,
    uid     TEXT NOT NULL UNIQUE, -- the same in every database
    command TEXT NOT NULL,
    suite   TEXT NOT NULL,
    started INTEGER NOT NULL,     -- all times are milliseconds since 1970
    owner   TEXT                  -- the uid of a bisection or a night
) STRICT;
CREATE INDEX runs_by_owner ON runs (owner);

-- The nights whose news was told.
CREATE TABLE nights (
    uid     TEXT PRIMARY KEY,
    suite   TEXT NOT NULL,
    started INTEGER NOT NULL
) STRICT;

-- The configuration and the machine.
CREATE TABLE contexts (
    id     INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    json   TEXT NOT NULL
) STRICT;

CREATE TABLE signatures (
    id   INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (text, kind)
) STRICT;

-- The kernels of one build.
CREATE TABLE kernel_sets (
    id     INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    json   TEXT NOT NULL
) STRICT;

-- `gc` deletes the least recently used. Their numbers are never given out again.
CREATE TABLE logs (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL UNIQUE,
    used   INTEGER NOT NULL,
    text   TEXT NOT NULL
) STRICT;

CREATE TABLE attempts (
    id           INTEGER PRIMARY KEY,
    run_id       INTEGER NOT NULL REFERENCES runs,
    seq          INTEGER NOT NULL,
    test_id      INTEGER NOT NULL REFERENCES tests,
    context_id   INTEGER NOT NULL REFERENCES contexts,
    outcome      INTEGER NOT NULL REFERENCES outcomes,
    signature_id INTEGER REFERENCES signatures,
    time         INTEGER NOT NULL,
    micros       INTEGER,
    build_millis INTEGER,
    max_rss_kib  INTEGER,
    measures     TEXT,    -- JSON: the metrics that the suite extracts
    kernels_id   INTEGER REFERENCES kernel_sets,
    basis        INTEGER, -- a key over all that could change the outcome
    round        INTEGER, -- shared by attempts that were queued side by side
    withdrawn    INTEGER, -- when; negated once it is restored
    log_id       INTEGER
) STRICT;
CREATE UNIQUE INDEX attempts_by_run ON attempts (run_id, seq);
CREATE INDEX attempts_by_test ON attempts (test_id);
CREATE INDEX attempts_by_signature ON attempts (signature_id) WHERE signature_id IS NOT NULL;

CREATE TABLE bisections (
    id      INTEGER PRIMARY KEY,
    uid     TEXT NOT NULL UNIQUE,
    suite   TEXT NOT NULL,
    updated INTEGER NOT NULL,
    json    TEXT NOT NULL
) STRICT;

-- The views are for users' own queries. Columns are only ever added to them.

CREATE VIEW results AS
SELECT a.id, a.run_id AS run, t.suite, t.name AS test,
       json_extract(c.json, '$.rocm') AS rocm,
       json_extract(c.json, '$.commit') AS commit_id,
       json_extract(c.json, '$.dirty') AS dirty,
       json_extract(c.json, '$.arch') AS arch,
       json_extract(c.json, '$.variant') AS variant,
       o.name AS outcome, s.kind, s.text AS signature,
       a.micros / 1e6 AS seconds,
       a.build_millis / 1e3 AS build_seconds,
       a.max_rss_kib * 1024 AS max_rss,
       strftime('%Y-%m-%dT%H:%M:%fZ', a.time / 1e3, 'unixepoch') AS time,
       json_extract(c.json, '$.host') AS host,
       json_extract(c.json, '$.device') AS device,
       json_extract(c.json, '$.driver') AS driver,
       json_extract(c.json, '$.firmware') AS firmware
FROM attempts a
JOIN tests t ON t.id = a.test_id
JOIN contexts c ON c.id = a.context_id
JOIN outcomes o ON o.id = a.outcome
LEFT JOIN signatures s ON s.id = a.signature_id
WHERE coalesce(a.withdrawn, 0) <= 0;

CREATE VIEW result_metrics AS
SELECT a.id AS result, m.key AS name,
       json_extract(m.value, '$.value') AS value,
       json_extract(m.value, '$.better') AS better
FROM attempts a, json_each(a.measures) m;

CREATE VIEW result_kernels AS
SELECT a.id AS result,
       json_extract(k.value, '$.name') AS kernel,
       json_extract(k.value, '$.vgprs') AS vgprs,
       json_extract(k.value, '$.sgprs') AS sgprs,
       json_extract(k.value, '$.scratch') AS scratch,
       json_extract(k.value, '$.spills') AS spills,
       json_extract(k.value, '$.lds') AS lds,
       json_extract(k.value, '$.code_size') AS code_size
FROM attempts a JOIN kernel_sets s ON s.id = a.kernels_id, json_each(s.json) k
WHERE NOT json_extract(k.value, '$.helper');

CREATE VIEW findings AS
SELECT b.id AS bisection, b.suite, t.value AS test,
       json_extract(f.value, '$.verdict') AS verdict,
       json_extract(f.value, '$.axis') AS axis,
       json_extract(f.value, '$.last_good') AS last_good,
       json_extract(f.value, '$.first_bad') AS first_bad,
       json_extract(f.value, '$.confidence') AS confidence,
       json_extract(f.value, '$.signature') AS signature
FROM bisections b, json_each(b.json, '$.findings') f, json_each(f.value, '$.tests') t;
