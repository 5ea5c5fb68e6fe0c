-- Results gain their platform. Those of a mixed toolchain belong to no release, and are left out.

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
       coalesce(json_extract(c.json, '$.platform'),
                iif(coalesce(json_extract(c.json, '$.device'), json_extract(c.json, '$.launcher')) IS NOT NULL
                    OR (json_extract(c.json, '$.rocm') IS NOT NULL AND json_extract(c.json, '$.fingerprint') IS NULL),
                    'gpu', 'host')) AS platform
FROM attempts a
JOIN tests t ON t.id = a.test_id
JOIN contexts c ON c.id = a.context_id
JOIN outcomes o ON o.id = a.outcome
LEFT JOIN signatures s ON s.id = a.signature_id
WHERE coalesce(a.withdrawn, 0) <= 0
  AND json_extract(c.json, '$.overlays') IS NULL AND json_extract(c.json, '$.units') IS NULL;

-- The stages below each finding, one row for each culprit.
CREATE VIEW causes AS
SELECT b.id AS bisection, b.suite, t.value AS test,
       json_extract(w.value, '$.step') AS step,
       json_extract(w.value, '$.verdict') AS verdict,
       c.value AS culprit
FROM bisections b, json_each(b.json, '$.findings') f, json_each(f.value, '$.tests') t,
     json_each(f.value, '$.why') w, json_each(w.value, '$.culprits') c;

-- Tells at once whether anything was withdrawn or restored.
CREATE INDEX attempts_withdrawn ON attempts (withdrawn) WHERE withdrawn IS NOT NULL;
