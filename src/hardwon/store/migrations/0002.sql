-- A record is advice, support and cues.
ALTER TABLE records ADD COLUMN advice TEXT NOT NULL DEFAULT '{}';
ALTER TABLE records ADD COLUMN cues TEXT NOT NULL DEFAULT '[]';

-- Where a run's commands ran, and who typed. Both are empty for runs of format 1 and of older clients.
ALTER TABLE runs ADD COLUMN machine TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN person TEXT NOT NULL DEFAULT '';

-- The index for searching the history; see store/search.py. A search adds the rows that are missing.
CREATE TABLE run_passages (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    terms BLOB NOT NULL,
    passages BLOB NOT NULL  -- JSON under zstd
);
CREATE TABLE record_terms (
    record TEXT PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    terms BLOB NOT NULL
);
-- Until the rebuild has worked out their cues, notes are found as they were.
UPDATE records SET cues = '["subject"]' WHERE kind = 'note';

-- A pitfall's or a command's advice as it was told, by which what the agent then did is judged.
ALTER TABLE told ADD COLUMN advice TEXT NOT NULL DEFAULT '{}';

-- The version of the rules by which an organization's records were derived.
CREATE TABLE rules (organization TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO rules SELECT organization, 1 FROM runs UNION SELECT organization, 1 FROM records;

-- What a rebuild has yet to do. These four are empty at any other time.
CREATE TABLE stale_runs (run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE);
CREATE TABLE stale_records (
    record TEXT PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    is_confirmed BOOLEAN NOT NULL  -- today's rules support it too
);
CREATE TABLE former_support (
    record TEXT NOT NULL REFERENCES stale_records (record) ON DELETE CASCADE,
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    places TEXT NOT NULL
);
CREATE INDEX former_support_by_record ON former_support (record);
CREATE INDEX former_support_by_run ON former_support (run);
CREATE TABLE stale_passages (passage INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE);
-- Format 1 had another stemmer.
INSERT INTO stale_passages SELECT id FROM passages;

-- A replica fetches its records again: format 1 dropped the advice and the cues that a newer server sent.
UPDATE feeds SET cursor = '';

CREATE INDEX runs_by_start ON runs (organization, project, started);

-- The end user whose question a passage is. It is quoted to nobody else.
ALTER TABLE cues ADD COLUMN asker TEXT NOT NULL DEFAULT '';

-- How far a log was read: offsets and hashes, and none of its text.
CREATE TABLE log_positions (
    log TEXT PRIMARY KEY REFERENCES logs (id) ON DELETE CASCADE,
    stamp TEXT NOT NULL,
    body BLOB NOT NULL
);
