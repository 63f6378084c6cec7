-- A record is advice, support and cues.
ALTER TABLE records ADD COLUMN advice TEXT NOT NULL DEFAULT '{}';
ALTER TABLE records ADD COLUMN cues TEXT NOT NULL DEFAULT '[]';
