CREATE VIRTUAL TABLE passage_terms USING fts5 (space, terms, tokenize = ascii);
CREATE VIRTUAL TABLE term_counts USING fts5vocab (passage_terms, row);

CREATE TABLE vectors (
    digest TEXT NOT NULL,
    model TEXT NOT NULL,
    vector BLOB,  -- float32; NULL for a text that the model cannot read
    UNIQUE (digest, model)
);

CREATE TRIGGER record_added AFTER INSERT ON records BEGIN
    INSERT INTO changes (mark, space, record) VALUES (random(), new.space, new.id);
END;
CREATE TRIGGER record_changed AFTER UPDATE ON records BEGIN
    INSERT INTO changes (mark, space, record) SELECT random(), old.space, old.id WHERE old.space != new.space;
    INSERT INTO changes (mark, space, record) VALUES (random(), new.space, new.id);
END;
CREATE TRIGGER record_removed AFTER DELETE ON records BEGIN
    INSERT INTO changes (mark, space, record) VALUES (random(), old.space, old.id);
END;
-- A replica that is further behind than this starts afresh.
CREATE TRIGGER change_added AFTER INSERT ON changes WHEN new.position % 1000 = 0 BEGIN
    DELETE FROM changes WHERE position <= new.position - 200000;
END;
