-- One transaction, so that a kill leaves version 1 or version 2. collecting/schema.sql has more.
BEGIN IMMEDIATE;

ALTER TABLE items ADD has_id INTEGER NOT NULL DEFAULT 1;
ALTER TABLE items ADD content TEXT;
ALTER TABLE items ADD cells TEXT;
ALTER TABLE items ADD state TEXT NOT NULL DEFAULT 'present';
ALTER TABLE items ADD is_retired INTEGER NOT NULL DEFAULT 0;
ALTER TABLE items ADD pair_group TEXT NOT NULL DEFAULT '';
CREATE INDEX shown_items ON items (pair_group) WHERE state = 'present' AND NOT is_retired;

ALTER TABLE organiser ADD open_token TEXT;
ALTER TABLE organiser ADD is_open INTEGER NOT NULL DEFAULT 0;

ALTER TABLE judges ADD worker TEXT;
ALTER TABLE judges ADD study TEXT;
ALTER TABLE judges ADD session TEXT;
ALTER TABLE judges ADD joined_at REAL;
ALTER TABLE judges ADD browser_since REAL NOT NULL DEFAULT 0;
ALTER TABLE judges ADD completed_at REAL;

CREATE TABLE reports (
    item INTEGER NOT NULL REFERENCES items,
    judge INTEGER NOT NULL REFERENCES judges,
    PRIMARY KEY (judge, item)
);

PRAGMA user_version = 2;
COMMIT;
