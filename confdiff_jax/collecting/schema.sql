-- Times are seconds since 1970. The migrations turn version 1 into the same tables.
PRAGMA user_version = 2;

-- Every item that the collection has ever had. None is deleted, since answers refer to them.
CREATE TABLE items (
    position INTEGER PRIMARY KEY,            -- Its number, from 0, in the order of joining.
    id TEXT NOT NULL,                        -- Its own, or else a number that stands in for one.
    has_id INTEGER NOT NULL DEFAULT 1,
    content TEXT,                            -- A hash of what judges see. Version 1 had none.
    cells TEXT,                              -- What they see, as JSON, if it has no id.
    state TEXT NOT NULL DEFAULT 'present',   -- Or gone, changed or broken, when last looked at.
    is_retired INTEGER NOT NULL DEFAULT 0,
    pair_group TEXT NOT NULL DEFAULT ''      -- Only items of one group are paired.
);
CREATE INDEX shown_items ON items (pair_group) WHERE state = 'present' AND NOT is_retired;

CREATE TABLE organiser (
    token TEXT NOT NULL,
    open_token TEXT,                         -- Of the link by which anybody can become a judge.
    is_open INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE judges (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    token TEXT UNIQUE,                       -- Null once the link is closed.
    worker TEXT,                             -- The id that a crowd platform gave them.
    study TEXT,                              -- The platform's ids of the study and the submission.
    session TEXT,
    joined_at REAL,                          -- Null unless they came by the open link.
    browser_since REAL NOT NULL DEFAULT 0,   -- No longer used.
    completed_at REAL                        -- When they were first told that they had finished.
);

-- One thing that one judge is asked. The answer is stored in this row, so a task has at most one.
-- Its id is the microsecond in which it was made, so that none recurs after a backup is restored.
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    judge INTEGER NOT NULL REFERENCES judges,
    item_a INTEGER NOT NULL REFERENCES items,
    item_b INTEGER REFERENCES items,      -- Null for a yes/no question about item_a.
    pair INTEGER,                         -- The same whichever way round the two are shown.
    at_random INTEGER NOT NULL,
    attempt INTEGER NOT NULL DEFAULT 0,   -- Goes up with each undo.
    answer INTEGER,                       -- Null while the task is open, or if it was skipped.
    finished_at REAL,                     -- Null while the task is open.
    seconds REAL,                         -- How long the judge looked at it.
    UNIQUE (pair, judge)
);
CREATE INDEX tasks_by_judge ON tasks (judge, finished_at, answer);
CREATE UNIQUE INDEX single_items ON tasks (item_a) WHERE item_b IS NULL;

-- The pairs that the last refit chose, and that nobody has been given yet.
CREATE TABLE queue (
    id INTEGER PRIMARY KEY,
    item_a INTEGER NOT NULL REFERENCES items,
    item_b INTEGER NOT NULL REFERENCES items,
    pair INTEGER NOT NULL,
    at_random INTEGER NOT NULL
);

-- What each refit found, as JSON.
CREATE TABLE assessments (id INTEGER PRIMARY KEY, content TEXT NOT NULL);

-- The items that a judge has called broken, until the organiser dismisses that.
CREATE TABLE reports (
    item INTEGER NOT NULL REFERENCES items,
    judge INTEGER NOT NULL REFERENCES judges,
    PRIMARY KEY (judge, item)
);
