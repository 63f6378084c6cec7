"""The schema, as numbered steps. Once released, a step is never changed; new ones are appended."""

import sqlite3

_FIRST = """
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    organization TEXT NOT NULL,
    owner TEXT NOT NULL,
    project TEXT NOT NULL,
    origin TEXT NOT NULL,  -- the id that its log gave it
    conversation TEXT NOT NULL,
    instance TEXT NOT NULL,
    witness TEXT NOT NULL,
    task TEXT NOT NULL,  -- its beginning
    outcome TEXT NOT NULL,
    outcome_source TEXT NOT NULL,
    environment TEXT NOT NULL,
    started TEXT,
    log TEXT NOT NULL,
    is_scrubbed INTEGER NOT NULL
);
CREATE INDEX runs_by_origin ON runs (organization, origin);
CREATE INDEX runs_by_conversation ON runs (conversation);
CREATE INDEX runs_by_project ON runs (organization, project, witness);

CREATE TABLE run_bodies (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    body BLOB NOT NULL  -- redacted JSON under zstd
);

CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX calls_by_run ON calls (run);

CREATE TABLE logs (
    id TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    instances TEXT NOT NULL,
    runs INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE evidence (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    space TEXT NOT NULL,
    kind TEXT NOT NULL,
    topic TEXT NOT NULL,
    places TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX evidence_by_run ON evidence (run);
CREATE INDEX evidence_by_topic ON evidence (space, kind, topic);

CREATE TABLE records (
    id TEXT PRIMARY KEY,
    space TEXT NOT NULL,  -- organization, scope and scope id as one token
    kind TEXT NOT NULL,
    type TEXT NOT NULL,
    organization TEXT NOT NULL,
    owner TEXT NOT NULL,
    scope TEXT NOT NULL,
    scope_id TEXT NOT NULL,
    content TEXT NOT NULL,
    source TEXT NOT NULL,
    confidence REAL NOT NULL,
    witnesses INTEGER NOT NULL,
    sensitivity TEXT NOT NULL,
    status TEXT NOT NULL,
    artifacts TEXT NOT NULL,
    topic TEXT NOT NULL,
    created TEXT NOT NULL,
    updated TEXT NOT NULL,
    last_accessed TEXT,
    expires TEXT,
    curated TEXT NOT NULL,
    metadata TEXT NOT NULL
);
CREATE INDEX records_by_topic ON records (space, kind, topic);
CREATE INDEX records_by_expiry ON records (expires) WHERE status != 'archived';

CREATE TABLE testimony (
    record TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    id TEXT NOT NULL,
    text TEXT NOT NULL,
    source TEXT NOT NULL,
    reference TEXT NOT NULL,
    user TEXT NOT NULL,
    witness TEXT NOT NULL,
    run TEXT REFERENCES runs ON DELETE CASCADE,
    confidence REAL NOT NULL,
    agrees INTEGER NOT NULL,
    time TEXT NOT NULL,
    PRIMARY KEY (record, id)
);
CREATE INDEX testimony_by_id ON testimony (id);
CREATE INDEX testimony_by_run ON testimony (run);

CREATE TABLE feedback (
    record TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    witness TEXT NOT NULL,
    helped INTEGER NOT NULL,
    source TEXT NOT NULL,
    reason TEXT NOT NULL,
    user TEXT NOT NULL,
    run TEXT REFERENCES runs ON DELETE CASCADE,
    time TEXT NOT NULL,
    PRIMARY KEY (record, witness)
);
CREATE INDEX feedback_by_run ON feedback (run);

CREATE TABLE audit (
    organization TEXT NOT NULL,
    subject TEXT NOT NULL,
    time TEXT NOT NULL,
    user TEXT NOT NULL,
    action TEXT NOT NULL,
    reason TEXT NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    UNIQUE (subject, time, action)
);

CREATE TABLE forgotten (
    organization TEXT NOT NULL,
    mark TEXT NOT NULL,
    PRIMARY KEY (organization, mark)
) WITHOUT ROWID;

CREATE TABLE merged_projects (
    organization TEXT NOT NULL,
    old TEXT NOT NULL,
    new TEXT NOT NULL,
    PRIMARY KEY (organization, old)
) WITHOUT ROWID;

CREATE TABLE checkpoints (
    organization TEXT NOT NULL,
    user TEXT NOT NULL,
    project TEXT NOT NULL,
    task_id TEXT NOT NULL,
    expires TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (organization, user, project, task_id)
);

-- One context window of an agent: a conversation's main line, or a subagent.
CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    organization TEXT NOT NULL,
    user TEXT NOT NULL,
    project TEXT NOT NULL,
    conversation TEXT NOT NULL,  -- as the agent names it
    name TEXT NOT NULL,
    agent TEXT NOT NULL,
    place TEXT NOT NULL,  -- a digest of its folder
    runs TEXT NOT NULL,  -- what its stored runs have as their conversation
    moves TEXT NOT NULL DEFAULT '[]',  -- hashes of its latest steps
    started TEXT NOT NULL,
    updated TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX threads_by_conversation ON threads (conversation);
CREATE INDEX threads_by_age ON threads (updated);
CREATE INDEX threads_by_runs ON threads (runs);

CREATE TABLE measures (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    is_subagent INTEGER NOT NULL,
    body BLOB NOT NULL
) WITHOUT ROWID;

CREATE TABLE moments (
    id INTEGER PRIMARY KEY,
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    time TEXT NOT NULL,
    trigger TEXT NOT NULL,
    subject TEXT NOT NULL,
    call TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    omitted INTEGER NOT NULL,
    holdout REAL NOT NULL,
    is_withheld INTEGER NOT NULL,
    is_in_context INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX moments_by_thread ON moments (thread);

CREATE TABLE told (
    moment INTEGER NOT NULL REFERENCES moments ON DELETE CASCADE,
    place INTEGER NOT NULL,
    record TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    kind TEXT NOT NULL,
    reason TEXT NOT NULL,
    freshness TEXT NOT NULL,
    text TEXT NOT NULL,
    is_repeat INTEGER NOT NULL,
    PRIMARY KEY (moment, place)
) WITHOUT ROWID;
CREATE INDEX told_by_record ON told (record);

CREATE TABLE in_hand (
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    artifact TEXT NOT NULL,
    is_opened INTEGER NOT NULL,
    time TEXT NOT NULL,
    PRIMARY KEY (thread, artifact)
) WITHOUT ROWID;

CREATE TABLE backlog (
    place INTEGER PRIMARY KEY,
    run TEXT NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE
);

-- It has a row only in a store that was built for an experiment.
CREATE TABLE pool (recipe TEXT NOT NULL);

CREATE TABLE spending (
    organization TEXT NOT NULL,
    day TEXT NOT NULL,
    user TEXT NOT NULL,
    project TEXT NOT NULL,
    model TEXT NOT NULL,
    purpose TEXT NOT NULL,
    calls INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    prompt_tokens INTEGER NOT NULL,
    reply_tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (organization, day, user, project, model, purpose)
) WITHOUT ROWID;

CREATE TABLE replies (
    id INTEGER PRIMARY KEY,
    organization TEXT NOT NULL,
    user TEXT NOT NULL,
    request TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (organization, user, request)
);

CREATE TABLE anchors (
    space TEXT NOT NULL,
    anchor TEXT NOT NULL,
    record TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    PRIMARY KEY (anchor, space, record)
) WITHOUT ROWID;
CREATE INDEX anchors_by_record ON anchors (record);

-- A text by which records are found. Many records share one, such as all the files of a task.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY,
    space TEXT NOT NULL,
    digest TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (space, digest)
);
CREATE INDEX passages_by_digest ON passages (digest);
CREATE VIRTUAL TABLE passage_terms USING fts5 (space, terms, tokenize = ascii);
CREATE VIRTUAL TABLE term_counts USING fts5vocab (passage_terms, row);

CREATE TABLE cues (
    passage INTEGER NOT NULL REFERENCES passages,
    record TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    weight REAL NOT NULL,
    PRIMARY KEY (passage, record)
) WITHOUT ROWID;
CREATE INDEX cues_by_record ON cues (record);

CREATE TABLE vectors (
    digest TEXT NOT NULL,
    model TEXT NOT NULL,
    vector BLOB,  -- float32; NULL for a text that the model cannot read
    UNIQUE (digest, model)
);
"""

MIGRATIONS = [_FIRST]


def version(connection: sqlite3.Connection) -> int:
    number: int = connection.execute("PRAGMA user_version").fetchone()[0]
    return number


def migrate(connection: sqlite3.Connection) -> None:
    """Applies the missing steps, inside the caller's transaction."""
    for number in range(version(connection), len(MIGRATIONS)):
        # Not executescript, which would commit first.
        for statement in MIGRATIONS[number].split(";\n"):
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {number + 1}")
