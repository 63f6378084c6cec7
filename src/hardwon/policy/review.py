"""A project may require that a reviewer reads each of its records before an agent is told it."""

import re
from dataclasses import replace

from hardwon.core.record import Kind, Record, Scope, Status
from hardwon.store import Transaction

_NEW = "The project requires review."
_CHANGED = "Its words have changed, and the project requires review."
# How learning words its counts of runs. They change with every run that bears a record out, and tell nobody what to do.
_COUNTED_KINDS = (Kind.PITFALL, Kind.COMMAND, Kind.ARTIFACT, Kind.PAIR)
_ENDING = r"(?:\d+ )?(?:succeeded|failed|ended with (?:passing|failing) tests)"
_ENDINGS = rf", (?:outcome unknown|(?:all of |of )?which {_ENDING}(?: and {_ENDING})*)"
_RUNS = rf"\b(?:\d+ of |[\d,]+ times? in )?\d[\d,]* runs?\b(?:{_ENDINGS})?"
_QUOTATION_OR_COUNT = re.compile(rf"(`[^`]*`)|{_RUNS}|\bin \d+ (?=it led to)")


def is_required(store: Transaction, project: str) -> bool:
    """A rule outlives a merge, whichever of the two projects had it."""
    reviewed = store.reviewed.projects
    return bool(reviewed) and not reviewed.isdisjoint(store.merges.names(project))


def applied(store: Transaction, before: Record | None, record: Record) -> Record:
    """The record, held if its words are not yet in force and its project requires review."""
    reason = _reason(before, record)
    if not reason or record.scope is not Scope.PROJECT or record.status is Status.PENDING:
        return record
    if not is_required(store, record.scope_id):
        return record
    if record.status is not Status.ACTIVE:
        # It stays retired, but new evidence must not bring it back unread.
        return replace(record.held(reason), status=record.status)
    # An earlier approval was for other words, or was given in another store.
    return replace(record.held(reason), curated=tuple(name for name in record.curated if name != "status"))


def _reason(before: Record | None, record: Record) -> str:
    if before is None:
        return _NEW
    if before.status is not Status.ACTIVE and "held" in before.metadata:
        return _CHANGED if before.metadata["held"] == _CHANGED else _NEW
    return _CHANGED if _advice(before) != _advice(record) else ""


def _advice(record: Record) -> str:
    return _QUOTATION_OR_COUNT.sub(r"\1", record.content) if record.kind in _COUNTED_KINDS else record.content
