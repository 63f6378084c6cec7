CREATE TABLE runs (
    arrival INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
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
    is_scrubbed BOOLEAN NOT NULL,
    size INTEGER NOT NULL,
    has_steps BOOLEAN NOT NULL,  -- an agent took them; a commit has none
    stored TEXT NOT NULL,  -- for the first time; retention counts from it
    spared TEXT  -- when retention last found that a record needs it
);
CREATE INDEX runs_by_age ON runs (organization, stored);
CREATE INDEX runs_by_origin ON runs (origin);
CREATE INDEX runs_by_conversation ON runs (conversation);
CREATE INDEX runs_by_project ON runs (organization, project, witness, has_steps);

CREATE TABLE run_bodies (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    body BLOB  -- redacted JSON under zstd; NULL once it is in the bucket
);
CREATE INDEX run_bodies_at_hand ON run_bodies (run) WHERE body IS NOT NULL;

-- Removed runs whose bodies may still be in the bucket.
CREATE TABLE discarded_runs (
    run TEXT PRIMARY KEY,
    organization TEXT NOT NULL
);

CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX calls_by_run ON calls (run);

CREATE TABLE logs (
    id TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    instances TEXT NOT NULL,
    runs INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE evidence (
    entry INTEGER PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    space TEXT NOT NULL,
    kind TEXT NOT NULL,
    topic TEXT NOT NULL,
    places TEXT NOT NULL,
    detail TEXT NOT NULL,
    is_put_off BOOLEAN NOT NULL DEFAULT FALSE  -- its topic has yet to be summed up
);
CREATE INDEX evidence_by_run ON evidence (run);
CREATE INDEX evidence_put_off ON evidence (space, kind, substr(topic, 1, 200)) WHERE is_put_off;
-- A topic may be of any length, and an entry of PostgreSQL's indexes may not.
CREATE INDEX evidence_by_topic ON evidence (space, kind, substr(topic, 1, 200));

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
CREATE INDEX records_by_topic ON records (space, kind, substr(topic, 1, 200));
CREATE INDEX records_by_expiry ON records (expires) WHERE status != 'archived';
CREATE INDEX records_archived_notes ON records (updated) WHERE kind = 'note' AND status = 'archived';
CREATE INDEX records_held ON records (organization)
    WHERE status = 'pending' OR (status = 'active' AND metadata LIKE '%"held":%');

CREATE TABLE testimony (
    record TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    id TEXT NOT NULL,
    text TEXT NOT NULL,
    source TEXT NOT NULL,
    reference TEXT NOT NULL,
    user_name TEXT NOT NULL,
    witness TEXT NOT NULL,
    run TEXT REFERENCES runs (id) ON DELETE CASCADE,
    confidence REAL NOT NULL,
    agrees BOOLEAN NOT NULL,
    time TEXT NOT NULL,
    PRIMARY KEY (record, id)
);
CREATE INDEX testimony_by_id ON testimony (id);
CREATE INDEX testimony_by_run ON testimony (run);

CREATE TABLE feedback (
    record TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    witness TEXT NOT NULL,
    helped BOOLEAN NOT NULL,
    source TEXT NOT NULL,
    reason TEXT NOT NULL,
    user_name TEXT NOT NULL,
    run TEXT REFERENCES runs (id) ON DELETE CASCADE,
    time TEXT NOT NULL,
    PRIMARY KEY (record, witness)
);
CREATE INDEX feedback_by_run ON feedback (run);

CREATE TABLE audit (
    entry INTEGER PRIMARY KEY,
    organization TEXT NOT NULL,
    subject TEXT NOT NULL,
    time TEXT NOT NULL,
    user_name TEXT NOT NULL,
    action TEXT NOT NULL,
    reason TEXT NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    is_automatic BOOLEAN NOT NULL,
    UNIQUE (subject, time, action)
);
CREATE INDEX audit_by_age ON audit (time) WHERE is_automatic;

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
    user_name TEXT NOT NULL,
    project TEXT NOT NULL,
    task_id TEXT NOT NULL,
    expires TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (organization, user_name, project, task_id)
);

-- One context window of an agent: a conversation's main line, or a subagent.
CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    organization TEXT NOT NULL,
    user_name TEXT NOT NULL,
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
CREATE INDEX threads_by_age ON threads (organization, updated);
CREATE INDEX threads_by_runs ON threads (runs);

CREATE TABLE measures (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    is_subagent BOOLEAN NOT NULL,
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
    is_withheld BOOLEAN NOT NULL,
    is_in_context BOOLEAN NOT NULL DEFAULT TRUE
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
    is_repeat BOOLEAN NOT NULL,
    PRIMARY KEY (moment, place)
) WITHOUT ROWID;
CREATE INDEX told_by_record ON told (record);

CREATE TABLE in_hand (
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    artifact TEXT NOT NULL,
    is_opened BOOLEAN NOT NULL,
    time TEXT NOT NULL,
    PRIMARY KEY (thread, artifact)
) WITHOUT ROWID;

CREATE TABLE backlog (
    place INTEGER PRIMARY KEY,
    run TEXT NOT NULL UNIQUE REFERENCES runs (id) ON DELETE CASCADE
);

-- It has a row only in a store that was built for an experiment.
CREATE TABLE pool (recipe TEXT NOT NULL);

CREATE TABLE spending (
    organization TEXT NOT NULL,
    day TEXT NOT NULL,
    user_name TEXT NOT NULL,
    project TEXT NOT NULL,
    model TEXT NOT NULL,
    purpose TEXT NOT NULL,
    calls INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    prompt_tokens INTEGER NOT NULL,
    reply_tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (organization, day, user_name, project, model, purpose)
) WITHOUT ROWID;

CREATE TABLE replies (
    id INTEGER PRIMARY KEY,
    organization TEXT NOT NULL,
    user_name TEXT NOT NULL,
    request TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (organization, user_name, request)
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
    organization TEXT NOT NULL,  -- '' for a passage of global records, which all organizations share
    space TEXT NOT NULL,
    digest TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (space, digest)
);
CREATE INDEX passages_by_digest ON passages (digest);

CREATE TABLE cues (
    passage INTEGER NOT NULL REFERENCES passages,
    record TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    weight REAL NOT NULL,
    PRIMARY KEY (passage, record)
) WITHOUT ROWID;
CREATE INDEX cues_by_record ON cues (record);

CREATE TABLE uploads (
    id TEXT PRIMARY KEY,
    organization TEXT NOT NULL,
    owner TEXT NOT NULL,
    project TEXT NOT NULL,
    caller TEXT NOT NULL,  -- as whom it is learned
    state TEXT NOT NULL,
    tries INTEGER NOT NULL,
    received TEXT NOT NULL,
    finished TEXT,
    body BLOB,  -- its runs, redacted, under zstd; NULL once it is finished
    report TEXT NOT NULL
);
CREATE INDEX uploads_by_state ON uploads (state, received);

-- What clients have sent, so that a note sent twice counts once.
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    time TEXT NOT NULL
);
CREATE INDEX deliveries_by_age ON deliveries (time);

CREATE TABLE reviewed_projects (
    organization TEXT NOT NULL,
    project TEXT NOT NULL,
    PRIMARY KEY (organization, project)
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,  -- of the secret
    organization TEXT NOT NULL,
    revoked TEXT,
    body TEXT NOT NULL
);

-- A browser that signed in with a token.
CREATE TABLE sessions (
    digest TEXT PRIMARY KEY,
    token TEXT NOT NULL REFERENCES tokens ON DELETE CASCADE,
    expires TEXT NOT NULL
);

-- What replicas follow. Triggers on `records` fill it, and positions become visible in their order.
CREATE TABLE changes (
    position INTEGER PRIMARY KEY,
    mark INTEGER NOT NULL,  -- random, so that a restored or replaced store is noticed
    space TEXT NOT NULL,
    sensitivity TEXT NOT NULL,  -- with the space, who is to hear of it
    record TEXT NOT NULL
);

-- Only a replica has rows in these two: how far it has followed, and what the server counted among its runs.
CREATE TABLE feeds (
    project TEXT NOT NULL,
    end_user TEXT NOT NULL,
    cursor TEXT NOT NULL,
    PRIMARY KEY (project, end_user)
);
CREATE TABLE census (
    project TEXT NOT NULL,
    kind TEXT NOT NULL,  -- '' for all of the project's witnesses
    witnesses INTEGER NOT NULL,
    PRIMARY KEY (project, kind)
);
