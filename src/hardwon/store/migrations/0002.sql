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
