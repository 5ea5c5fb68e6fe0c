-- The news of each night that the `notify` command has not taken yet.
CREATE TABLE undelivered_news (
    id    INTEGER PRIMARY KEY,
    suite TEXT NOT NULL,
    json  TEXT NOT NULL
) STRICT;

-- The attempts of a bisection that format 1 began have keys of another kind. Without a key, an attempt
-- still counts in its own bisection. Such a bisection began before there was an emulator, and must not
-- change its platform half way.
UPDATE attempts SET basis = NULL WHERE run_id IN (
    SELECT r.id FROM runs r JOIN bisections b ON b.uid = r.owner
    WHERE coalesce(json_extract(b.json, '$.inherited'), true));
UPDATE bisections SET json = json_set(json, '$.request.emulate', json('false'))
WHERE coalesce(json_extract(json, '$.inherited'), true);

-- A context now always states its platform. Only an import has a release and no fingerprint.
UPDATE contexts SET json = json_set(json, '$.platform',
    iif(coalesce(json_extract(json, '$.device'), json_extract(json, '$.launcher')) IS NOT NULL
        OR (json_extract(json, '$.rocm') IS NOT NULL AND json_extract(json, '$.fingerprint') IS NULL),
        'gpu', 'host'))
WHERE json_extract(json, '$.platform') IS NULL;

-- Nothing asks any longer whether something was withdrawn.
DROP INDEX attempts_withdrawn;

-- A result says nothing of any one release or commit if it was built by one install and run by another,
-- or had commits taken back. Such results are left out, as those of other mixes are.
DROP VIEW results;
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
       json_extract(c.json, '$.firmware') AS firmware,
       json_extract(c.json, '$.platform') AS platform
FROM attempts a
JOIN tests t ON t.id = a.test_id
JOIN contexts c ON c.id = a.context_id
JOIN outcomes o ON o.id = a.outcome
LEFT JOIN signatures s ON s.id = a.signature_id
WHERE coalesce(a.withdrawn, 0) <= 0
  AND coalesce(json_extract(c.json, '$.overlays'), json_extract(c.json, '$.units'),
               json_extract(c.json, '$.runtime'), json_extract(c.json, '$.reverted')) IS NULL;

-- The value of each axis that a result's suite declares.
CREATE VIEW result_axes AS
SELECT a.id AS result, x.key AS name, x.value
FROM attempts a JOIN contexts c ON c.id = a.context_id, json_each(c.json, '$.axes') x;

-- Findings and causes say what happened when their culprit was taken back.
DROP VIEW findings;
CREATE VIEW findings AS
SELECT b.id AS bisection, b.suite, t.value AS test,
       json_extract(f.value, '$.verdict') AS verdict,
       json_extract(f.value, '$.axis') AS axis,
       json_extract(f.value, '$.last_good') AS last_good,
       json_extract(f.value, '$.first_bad') AS first_bad,
       json_extract(f.value, '$.confidence') AS confidence,
       json_extract(f.value, '$.signature') AS signature,
       json_extract(f.value, '$.taken_back') AS taken_back
FROM bisections b, json_each(b.json, '$.findings') f, json_each(f.value, '$.tests') t;

DROP VIEW causes;
CREATE VIEW causes AS
SELECT b.id AS bisection, b.suite, t.value AS test,
       json_extract(w.value, '$.step') AS step,
       json_extract(w.value, '$.verdict') AS verdict,
       c.value AS culprit,
       json_extract(w.value, '$.taken_back') AS taken_back
FROM bisections b, json_each(b.json, '$.findings') f, json_each(f.value, '$.tests') t,
     json_each(f.value, '$.why') w, json_each(w.value, '$.culprits') c;

-- "Now" is read from each test's newest attempts in each series, which this index finds without a pass
-- through the past. Attempts that must not crowd each other out have different series: those of other
-- releases and targets, and those that do not test the followed branch's tip.
CREATE TABLE series (
    id     INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE
) STRICT;

-- The series of earlier attempts have negative ids, which are made from the first context of each.
CREATE TEMP TABLE first_contexts (id INTEGER PRIMARY KEY, first INTEGER);
INSERT INTO first_contexts
SELECT id, min(id) OVER (PARTITION BY json_extract(json, '$.rocm', '$.arch', '$.variant', '$.platform', '$.dirty'),
    coalesce(json_extract(json, '$.overlays'), json_extract(json, '$.units'), json_extract(json, '$.runtime')) IS NULL)
FROM contexts;
DROP INDEX attempts_by_test;
ALTER TABLE attempts ADD COLUMN series_id INTEGER NOT NULL DEFAULT 0;
UPDATE attempts SET series_id = -2 * coalesce((SELECT first FROM first_contexts WHERE id = context_id), 0)
    - (run_id IN (SELECT id FROM runs WHERE command = 'start'));
DROP TABLE first_contexts;
CREATE INDEX attempts_by_test ON attempts (test_id, series_id, time, context_id, withdrawn);
