CREATE EXTENSION IF NOT EXISTS vector;

CREATE INDEX passages_by_organization ON passages (organization, id);
CREATE INDEX testimony_by_text ON testimony USING hash (text);
CREATE INDEX sessions_by_token ON sessions (token);

CREATE TABLE passage_terms (
    passage BIGINT PRIMARY KEY,
    brevity INTEGER NOT NULL,
    terms TEXT COLLATE "C" NOT NULL,
    lexemes TSVECTOR NOT NULL  -- each term behind its space, so that a search never leaves its audience
);
-- A list of pending entries would be read anew for each word of each search.
CREATE INDEX passage_terms_by_lexeme ON passage_terms USING gin (lexemes) WITH (fastupdate = off);

CREATE TABLE term_counts (
    audience TEXT COLLATE "C" NOT NULL,  -- one space, or all of an organization's
    term TEXT COLLATE "C" NOT NULL,
    passages BIGINT NOT NULL,
    PRIMARY KEY (audience, term)
) WITH (fillfactor = 70);

-- Each model and width gets an HNSW index with its first vector.
CREATE TABLE vectors (
    passage BIGINT NOT NULL REFERENCES passages ON DELETE CASCADE,
    model TEXT COLLATE "C" NOT NULL,
    organization TEXT COLLATE "C" NOT NULL,
    space TEXT COLLATE "C" NOT NULL,
    width INTEGER,  -- NULL, like the vector, for a text that the model cannot read
    vector VECTOR,
    PRIMARY KEY (passage, model)
);
CREATE INDEX vectors_by_space ON vectors (space, model, width);
CREATE INDEX vectors_by_organization ON vectors (organization, model, width);

-- A model has been given all of an organization's passages up to this one.
CREATE TABLE embedded (
    organization TEXT COLLATE "C" NOT NULL,
    model TEXT COLLATE "C" NOT NULL,
    passage BIGINT NOT NULL,
    PRIMARY KEY (organization, model)
);

-- It runs at commit, and one transaction at a time, so that positions become visible in their order.
CREATE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    affected RECORD;
    latest BIGINT;
BEGIN
    PERFORM pg_advisory_xact_lock(TG_RELID::integer, 0);
    FOR affected IN
        SELECT DISTINCT * FROM (VALUES (old.space, old.sensitivity), (new.space, new.sensitivity))
        AS audience (space, sensitivity) WHERE space IS NOT NULL
    LOOP
        INSERT INTO changes (mark, space, sensitivity, record)
        VALUES (random() * 2 ^ 52, affected.space, affected.sensitivity, coalesce(new.id, old.id))
        RETURNING position INTO latest;
        -- A replica that is further behind than this starts afresh.
        IF latest % 1000 = 0 THEN
            DELETE FROM changes WHERE position <= latest - 200000;
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER record_changed AFTER INSERT OR UPDATE OR DELETE ON records
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note_change();

-- The planner's statistics quote values, and would go on quoting what is forgotten.
ALTER TABLE runs ALTER task SET STATISTICS 0;
ALTER TABLE run_bodies ALTER body SET STATISTICS 0;
ALTER TABLE evidence ALTER topic SET STATISTICS 0, ALTER places SET STATISTICS 0, ALTER detail SET STATISTICS 0;
ALTER TABLE records ALTER content SET STATISTICS 0, ALTER topic SET STATISTICS 0, ALTER artifacts SET STATISTICS 0,
    ALTER source SET STATISTICS 0, ALTER metadata SET STATISTICS 0;
ALTER INDEX evidence_by_topic ALTER 3 SET STATISTICS 0;
ALTER INDEX evidence_put_off ALTER 3 SET STATISTICS 0;
ALTER INDEX records_by_topic ALTER 3 SET STATISTICS 0;
ALTER TABLE testimony ALTER text SET STATISTICS 0, ALTER reference SET STATISTICS 0;
ALTER TABLE feedback ALTER reason SET STATISTICS 0;
ALTER TABLE audit ALTER reason SET STATISTICS 0, ALTER before SET STATISTICS 0, ALTER after SET STATISTICS 0;
ALTER TABLE checkpoints ALTER task_id SET STATISTICS 0, ALTER body SET STATISTICS 0;
ALTER TABLE moments ALTER subject SET STATISTICS 0;
ALTER TABLE told ALTER reason SET STATISTICS 0, ALTER text SET STATISTICS 0;
ALTER TABLE in_hand ALTER artifact SET STATISTICS 0;
ALTER TABLE replies ALTER text SET STATISTICS 0;
ALTER TABLE uploads ALTER body SET STATISTICS 0, ALTER report SET STATISTICS 0;
ALTER TABLE anchors ALTER anchor SET STATISTICS 0;
ALTER TABLE passages ALTER text SET STATISTICS 0;
ALTER TABLE passage_terms ALTER terms SET STATISTICS 0, ALTER lexemes SET STATISTICS 0;
ALTER TABLE term_counts ALTER term SET STATISTICS 0;
ALTER TABLE vectors ALTER vector SET STATISTICS 0;
