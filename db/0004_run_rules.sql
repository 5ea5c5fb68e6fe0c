-- A context may say that its runs had other variables, or had their launches recorded. Such results are left out,
-- as those of mixes are, of installs or of packages.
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
               json_extract(c.json, '$.runtime'), json_extract(c.json, '$.reverted'),
               json_extract(c.json, '$.run_rules'), json_extract(c.json, '$.packages')) IS NULL;
