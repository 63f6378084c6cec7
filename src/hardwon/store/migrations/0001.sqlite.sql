-- The passages of one value of `passages.space`.
CREATE TABLE shelves (
    id INTEGER PRIMARY KEY,
    organization TEXT NOT NULL,
    space TEXT NOT NULL UNIQUE,
    passages INTEGER NOT NULL,
    version INTEGER NOT NULL  -- drawn anew when they or their vectors change
);

CREATE TABLE passage_terms (passage INTEGER PRIMARY KEY, terms TEXT NOT NULL);

CREATE TABLE postings (
    shelf INTEGER NOT NULL,
    term TEXT NOT NULL,
    passage INTEGER NOT NULL,
    brevity INTEGER NOT NULL,  -- of the passage
    PRIMARY KEY (shelf, term, passage)
) WITHOUT ROWID;

CREATE TABLE term_counts (
    term TEXT NOT NULL,
    shelf INTEGER NOT NULL,
    passages INTEGER NOT NULL,
    PRIMARY KEY (term, shelf)
) WITHOUT ROWID;

CREATE TABLE vectors (
    digest TEXT NOT NULL,
    model TEXT NOT NULL,
    vector BLOB,  -- float32; NULL for a text that the model cannot read
    UNIQUE (digest, model)
);

-- A model has embedded all of an organization's passages up to this one, so only later ones need be looked at.
CREATE TABLE embedded (
    organization TEXT NOT NULL,
    model TEXT NOT NULL,
    passage INTEGER NOT NULL,
    PRIMARY KEY (organization, model)
) WITHOUT ROWID;
-- The id of a deleted passage may be given again.
CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
    UPDATE embedded SET passage = new.id - 1 WHERE passage >= new.id;
END;

-- Listing and counting records reads only this.
CREATE INDEX records_listed
    ON records (scope, scope_id, kind, status, organization, space, sensitivity, witnesses, confidence, id);

CREATE TRIGGER record_added AFTER INSERT ON records BEGIN
    INSERT INTO changes (mark, space, sensitivity, record) VALUES (random(), new.space, new.sensitivity, new.id);
END;
CREATE TRIGGER record_changed AFTER UPDATE ON records BEGIN
    INSERT INTO changes (mark, space, sensitivity, record) SELECT random(), old.space, old.sensitivity, old.id
    WHERE (old.space, old.sensitivity) != (new.space, new.sensitivity);
    INSERT INTO changes (mark, space, sensitivity, record) VALUES (random(), new.space, new.sensitivity, new.id);
END;
CREATE TRIGGER record_removed AFTER DELETE ON records BEGIN
    INSERT INTO changes (mark, space, sensitivity, record) VALUES (random(), old.space, old.sensitivity, old.id);
END;
-- A replica that is further behind than this starts afresh.
CREATE TRIGGER change_added AFTER INSERT ON changes WHEN new.position % 1000 = 0 BEGIN
    DELETE FROM changes WHERE position <= new.position - 200000;
END;
