"""Compute tombstones: the hashes by which forgotten things are recognised if they appear again."""

from collections.abc import Iterable

from hardwon.core.hashing import digest


def of_record(record_id: str) -> str:
    return digest("record", record_id)


def of_topic(project: str, kind: str, topic: str) -> str:
    return digest("topic", project, kind, topic)


def of_run(origin: str) -> str:
    return digest("run", origin)


def of_call(call_id: str) -> str:
    return digest("call", call_id)


def of_checkpoint(user: str, project: str, task_id: str) -> str:
    return digest("checkpoint", user, project, task_id)


def of_statement(text: str) -> str:
    """Hash a statement, ignoring its case, spacing and final punctuation."""
    return digest("statement", *" ".join(text.casefold().split()).rstrip(".!。！ ").split())


def of_note(scope: str, scope_id: str, text: str) -> str:
    """Hash a note within one scope, so that forgetting it there does not block it for other projects or users."""
    return of_notes([(scope, scope_id)], text)[0]


def of_notes(scopes: Iterable[tuple[str, str]], text: str) -> list[str]:
    statement = of_statement(text)
    return [digest("note", scope, scope_id, statement) for scope, scope_id in scopes]
