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
