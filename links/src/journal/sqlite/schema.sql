-- A child's id is its parent's, a dot and more, so a range of ids is a cast with its descendants.
CREATE TABLE casts (
    id       TEXT NOT NULL UNIQUE,
    parent   TEXT,
    folder   TEXT NOT NULL,
    began    INTEGER NOT NULL,
    ended    INTEGER,
    finished INTEGER NOT NULL DEFAULT 0,
    -- Of a cast that the user started: its rows and files, and its descendants'.
    bytes    INTEGER NOT NULL DEFAULT 0,
    result   TEXT,
    request  TEXT NOT NULL
);
CREATE INDEX casts_by_parent ON casts (parent, finished, began, bytes);

CREATE TABLE checkpoints (
    cast_id TEXT NOT NULL,
    visit   INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    step    TEXT NOT NULL,
    carried TEXT NOT NULL,
    payload TEXT NOT NULL,
    PRIMARY KEY (cast_id, visit)
) WITHOUT ROWID;

-- Rowids give the order in which calls ended.
CREATE TABLE calls (
    cast_id     TEXT NOT NULL,
    visit       INTEGER NOT NULL,
    key         TEXT NOT NULL,
    medium      TEXT NOT NULL,
    title       TEXT NOT NULL,
    began       INTEGER NOT NULL,
    ended       INTEGER NOT NULL,
    mark        TEXT NOT NULL,
    detail      TEXT NOT NULL,
    agent_calls INTEGER NOT NULL,
    cost        REAL NOT NULL,
    estimated   INTEGER NOT NULL,
    unpriced    INTEGER NOT NULL,
    input       TEXT NOT NULL,
    result      TEXT
);
CREATE INDEX calls_by_key ON calls (cast_id, visit, key);
CREATE INDEX paid_calls_by_cast ON calls (cast_id) WHERE agent_calls > 0;
CREATE INDEX paid_calls_by_time ON calls (ended) WHERE agent_calls > 0;

CREATE TABLE questions (
    id       INTEGER PRIMARY KEY,
    cast_id  TEXT NOT NULL,
    key      TEXT NOT NULL,
    question TEXT NOT NULL,
    answer   TEXT,
    UNIQUE (cast_id, key)
);
