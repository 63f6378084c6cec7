"""Remove forgotten text from stored runs, and keep it out of new ones."""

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

_MESSAGE_FIELDS = ("task", "said", "answer")
_STEP_FIELDS = ("steps", "used")


def scrub_stored(
    store: Transaction,
    run_ids: Iterable[str],
    phrases: Collection[str],
    versions: Collection[str] = (),
    *,
    spares_fragments: bool = False,
) -> list[Run]:
    """Erase phrases from stored runs, and return the runs that changed.

    Artifacts in a run's `used` whose version is in `versions` are removed too.
    """
    changed: list[Run] = []
    message_eraser = Eraser(phrases, spares_fragments=spares_fragments)
    step_erasers: dict[str, Eraser] = {}
    for stored in filter(None, map(store.runs.get, run_ids)):
        if not versions and not message_eraser.may_find(msgspec.json.encode(stored.run).decode()):
            continue
        project = stored.run.project
        if project not in step_erasers:
            step_erasers[project] = Eraser(
                _unquoted_phrases(store, project, phrases), spares_fragments=spares_fragments
            )
        used = {name: text for name, text in stored.run.used.items() if version_of(text) not in versions}
        run = _erase_in_fields(
            _erase_in_fields(replace(stored.run, used=used), _MESSAGE_FIELDS, message_eraser),
            _STEP_FIELDS,
            step_erasers[project],
        )
        if run != stored.run:
            store.runs.put(replace(stored, run=run, is_scrubbed=True))
            changed.append(run)
    return changed


def scrub_reasons_and_checkpoints(store: Transaction, erase: Eraser, *, project: str | None, user: str | None) -> None:
    """Erase phrases from the reasons in the audit and in feedback, and from a project's or user's checkpoints."""
    store.audit.reword(erase)
    store.feedback.reword(erase)
    for saved in store.checkpoints.live(now()):
        state = msgspec.convert(erase(msgspec.to_builtins(saved.checkpoint)), Checkpoint)
        if state != saved.checkpoint and user in (None, saved.user) and project in (None, saved.project):
            store.checkpoints.put(saved._replace(checkpoint=replace(state, task_id=saved.checkpoint.task_id)))


def scrub_arriving(store: Transaction, run: Run) -> Run:
    """Return a new run without any forgotten note that its user states again.

    Only the note's hash is stored, so its text is found by hashing each possible statement in the run's messages.
    """
    if not store.tombstones.exist():
        return run
    scopes = list(store.caller.scopes(run.project))
    pieces = {piece for message in (run.task, *run.said) for piece in possible_statements(message)}
    by_hash = {mark: piece for piece in pieces for mark in tombstone_hashes.of_notes(scopes, piece)}
    if found := store.tombstones.among(by_hash):
        return scrubbed(run, Eraser(with_shortened_forms(by_hash[mark] for mark in found)))
    return run


def scrubbed(run: Run, erase: Eraser) -> Run:
    """Erase phrases from all of a run's text. Use this for a run that no record depends on yet."""
    return _erase_in_fields(run, _MESSAGE_FIELDS + _STEP_FIELDS, erase)


def _unquoted_phrases(store: Transaction, project: str, phrases: Collection[str]) -> list[str]:
    """Return the phrases that no remaining pitfall or command quotes. The others must stay in the runs' steps."""
    directives = store.records.select(project, [kind for kind, traits in KINDS.items() if traits.is_directive])
    advice = [record.content.casefold() for record in directives]
    return [phrase for phrase in phrases if not any(phrase.casefold() in text for text in advice)]


def _erase_in_fields(run: Run, fields: Iterable[str], erase: Eraser) -> Run:
    plain = msgspec.to_builtins(run)
    return msgspec.convert(plain | {name: erase(plain[name]) for name in fields}, Run)
