-- The news of each night that the `notify` command has not taken yet.
CREATE TABLE undelivered_news (
    id    INTEGER PRIMARY KEY,
    suite TEXT NOT NULL,
    json  TEXT NOT NULL
) STRICT;
