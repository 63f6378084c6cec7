-- A record is advice, support and cues.
ALTER TABLE records ADD COLUMN advice TEXT NOT NULL DEFAULT '{}';
ALTER TABLE records ADD COLUMN cues TEXT NOT NULL DEFAULT '[]';

-- Where a run's commands ran, and who typed. Both are empty for runs of format 1 and of older clients.
ALTER TABLE runs ADD COLUMN machine TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN person TEXT NOT NULL DEFAULT '';
