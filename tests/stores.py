"""Short ways to fill a store below `Memory`."""

import time
from datetime import UTC, datetime

import numpy as np

from hardwon import Caller
from hardwon.core.evidence import IndexKeys
from hardwon.core.hashing import digest
from hardwon.core.record import Kind, Record, Scope, Source, Status, Type

OWN, RIVAL = Caller(), Caller(organization="rival")
NOW = datetime(2026, 1, 5, tzinfo=UTC)


def record(id, caller=OWN, **fields):
    usual = {
        "kind": Kind.TRAJECTORY,
        "type": Type.EPISODIC,
        "organization": caller.organization,
        "owner": caller.user,
        "scope": Scope.PROJECT,
        "scope_id": "shop",
        "content": f"The content of {id}",
        "source": Source("user_statement"),
        "confidence": 0.1 + 0.7,  # No short decimal, so that lost precision shows.
        "status": Status.ACTIVE,
        "created": NOW,
        "updated": NOW,
    }
    return Record(id=id, **usual | fields)


def file(store, texts, caller=OWN, **fields):
    """Stores a record under each text, and returns them."""
    records = [record(digest(caller.organization, fields, text), caller, **fields) for text in texts]
    with store.write(caller) as transaction:
        for one, text in zip(records, texts, strict=True):
            transaction.records.put(one)
            transaction.index.file(one, IndexKeys(passages={text: 1}))
    return records


def embed(store, texts, vectors, caller=OWN, model="model"):
    with store.write(caller) as transaction:
        transaction.vectors.put(model, dict(zip(map(digest, texts), vectors, strict=True)))


def nearest(transaction, vector, limit, project="shop", model="model"):
    """Texts with their cosines."""
    cosines = transaction.vectors.similarities(project, model, vector, limit)
    texts = transaction.index.texts(cosines)
    return {texts[passage]: cosine for passage, cosine in cosines.items()}


def directions(number, width, seed=0, around=0):
    rows = np.random.default_rng(seed).normal(size=(number, width)) + around
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
