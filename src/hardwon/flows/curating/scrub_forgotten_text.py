"""Keeping forgotten words out of stored runs."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import msgspec

from hardwon.core.artifact import version_of
from hardwon.core.checkpoint import Checkpoint
from hardwon.core.kinds import KINDS
from hardwon.core.run import Run
from hardwon.core.times import now
from hardwon.signals import tombstone_hashes
from hardwon.signals.phrase_erasure import Eraser, possible_statements, with_shortened_forms
from hardwon.store import Transaction

_PROSE = ("task", "said", "answer")
_WORK = ("steps", "used")


def scrub_stored(
    store: Transaction,
    run_ids: Iterable[str],
    phrases: Collection[str],
    versions: Collection[str] = (),
    *,
    spares_fragments: bool = False,
) -> list[Run]:
    """Takes out some phrases, and the artifacts of some versions that a caller handed in. Returns the runs changed."""
    changed: list[Run] = []
    from_prose = Eraser(phrases, spares_fragments=spares_fragments)
    from_work: dict[str, Eraser] = {}
    for stored in filter(None, map(store.runs.get, run_ids)):
        if not versions and not from_prose.may_find(msgspec.json.encode(stored.run).decode()):
            continue
        project = stored.run.project
        if project not in from_work:
            from_work[project] = Eraser(_unneeded(store, project, phrases), spares_fragments=spares_fragments)
        used = {name: text for name, text in stored.run.used.items() if version_of(text) not in versions}
        run = _erased(_erased(replace(stored.run, used=used), _PROSE, from_prose), _WORK, from_work[project])
        if run != stored.run:
            store.runs.put(replace(stored, run=run, is_scrubbed=True))
            changed.append(run)
    return changed


def scrub_reasons_and_checkpoints(store: Transaction, erase: Eraser, *, project: str | None, user: str | None) -> None:
    """Takes phrases out of the reasons that people gave, and out of the checkpoints of a project or a user."""
    store.audit.reword(erase)
    store.feedback.reword(erase)
    for saved in store.checkpoints.live(now()):
        state = msgspec.convert(erase(msgspec.to_builtins(saved.checkpoint)), Checkpoint)
        if state != saved.checkpoint and user in (None, saved.user) and project in (None, saved.project):
            store.checkpoints.put(saved._replace(checkpoint=replace(state, task_id=saved.checkpoint.task_id)))


def scrub_arriving(store: Transaction, run: Run) -> Run:
    """A run in which somebody says a forgotten note again, without it. The run's own words show what it was."""
    if not store.tombstones.exist():
        return run
    scopes = list(store.caller.scopes(run.project))
    pieces = {piece for message in (run.task, *run.said) for piece in possible_statements(message)}
    marked = {mark: piece for piece in pieces for mark in tombstone_hashes.of_notes(scopes, piece)}
    if found := store.tombstones.among(marked):
        return scrubbed(run, Eraser(with_shortened_forms(marked[mark] for mark in found)))
    return run


def scrubbed(run: Run, erase: Eraser) -> Run:
    """Throughout, for a run on which no record rests yet."""
    return _erased(run, _PROSE + _WORK, erase)


def _unneeded(store: Transaction, project: str, phrases: Collection[str]) -> list[str]:
    """A command or an error that a record still rests on stays in the steps."""
    directives = store.records.select(project, [kind for kind, traits in KINDS.items() if traits.is_directive])
    advice = [record.content.casefold() for record in directives]
    return [phrase for phrase in phrases if not any(phrase.casefold() in text for text in advice)]


def _erased(run: Run, fields: Iterable[str], erase: Eraser) -> Run:
    plain = msgspec.to_builtins(run)
    return msgspec.convert(plain | {name: erase(plain[name]) for name in fields}, Run)
