"""Store each run once, however often its log is copied, resumed, forked or extended."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hardwon.core.caller import Role
from hardwon.core.hashing import digest
from hardwon.core.record import SourceKind
from hardwon.core.run import Run, Step
from hardwon.flows.curating.scrub_forgotten_text import scrub_arriving
from hardwon.flows.learning.read_logs import with_paths_relative_to
from hardwon.policy import notes
from hardwon.signals import tombstone_hashes
from hardwon.store import StoredRun, Transaction


class IncomingRun(NamedTuple):
    """A run that is about to be stored, with the name of its log."""

    run: Run
    log: str
    is_placed: bool
    """Whether its project was chosen explicitly, rather than inferred from the log."""


class StoredResult(NamedTuple):
    """A run as it was stored, and whether it was new rather than updated."""

    run: Run
    is_new: bool


def with_known_project(store: Transaction, incoming: IncomingRun) -> Run:
    """Return the run with its project resolved. A known run stays in its project, even if its folder is gone."""
    run = incoming.run
    # The log names only a folder. While that existed, a hook may have seen its project and its checkout.
    first_thread = store.conversations.beginning(run.conversation) if run.cwd else None
    if first_thread and not os.path.isdir(run.cwd):  # noqa: PTH112  Unlike `Path`, it takes any name that a log may hold.
        if not incoming.is_placed and run.project == run.cwd:
            run = replace(run, project=first_thread.project)
        if top := next((folder for folder in Path(run.cwd).parents if digest(folder) == first_thread.place), None):
            run = with_paths_relative_to(top, run)
    run = replace(run, project=store.project_merges.current(run.project))
    known = [] if incoming.is_placed else store.runs.projects_of(run.id)
    project = known[0] if known and run.project not in known else run.project
    return replace(run, project=project, domain=run.domain or project)


def store_if_new(store: Transaction, run: Run, log: str) -> StoredResult | None:
    """Store a new run, or merge it into its stored copy. Return None if nothing changed."""
    stored = to_store(store, run, log)
    if stored is None:
        return None
    is_new = not store.runs.has(stored.run.id)
    if not is_new and stored.run.format and not stored.run.said:
        _withdraw_statements(store, stored.run.id)
    store.runs.put(stored)
    return StoredResult(stored.run, is_new)


def _withdraw_statements(store: Transaction, run_id: str) -> None:
    """Withdraw the notes made from a run's messages, once its log shows that they were rewound or not a person's."""
    said = store.testimony.given(runs=[run_id])
    earlier = store.runs.get(run_id) if said else None
    for note in store.records.get({record for record, _ in said} if earlier and earlier.run.said else ()):
        # A note that a person has since approved or edited no longer depends on the run.
        if not note.curated and note.source.kind is not SourceKind.HUMAN_CONFIRMATION:
            store.testimony.withdraw(entry.id for record, entry in said if record == note.id)
            notes.reconsider(store, note, "The message that said it was taken back, or was not a person's.")


def to_store(store: Transaction, run: Run, log: str = "") -> StoredRun | None:
    """Return what `store_if_new` would store now, or None, without writing anything."""
    caller = store.caller
    witness = digest(run.instance or run.conversation or run.task)
    if caller.application:
        # Records quote tasks to the whole project, so store an end user's request in `said` and not as the task.
        said = run.said if run.said and (run.said[0] in run.task or not run.task) else (run.task, *run.said)
        run = replace(run, id=digest(caller.user, run.id), task="", said=said, person=caller.user)
    origin = _origin(store, run)
    calls = {tombstone_hashes.of_call(step.id): step.id for step in run.steps if step.id}
    forgotten = store.tombstones.among([tombstone_hashes.of_run(origin), *calls])
    if tombstone_hashes.of_run(origin) in forgotten or (calls and forgotten == calls.keys()):
        return None
    conversation = _stored_id(store, run.project, run.conversation or origin, store.runs.conversation)
    run = replace(run, id=_stored_id(store, run.project, origin), conversation=conversation)

    holders = store.runs.holders(run.project, calls.values())
    elsewhere = {call for call, holder in holders.items() if holder != run.id} | {calls[key] for key in forgotten}
    unseen = [step for step in run.steps if step.id not in elsewhere]
    stored = store.runs.get(run.id)
    if stored is None and holders and not any(step.id for step in unseen):
        return _regraded_duplicate(store, run, set(holders.values()))
    if stored and not _may_change(store, stored):
        return None

    unscrubbed = replace(run, steps=unseen)
    run = scrub_arriving(store, unscrubbed)
    copies = (store.runs.get(_stored_id(store, project, origin)) for project in store.runs.projects_of(origin))
    scrubbed = next((copy.run for copy in copies if copy and copy.is_scrubbed), None)
    run = _without_old_text(run, scrubbed) if scrubbed else run
    is_scrubbed = scrubbed is not None or run != unscrubbed
    if stored is None:
        return StoredRun(run, origin, caller.user, witness, log, is_scrubbed)
    run = _merged(stored.run, run)
    return None if run == stored.run else replace(stored, run=run, log=log, is_scrubbed=is_scrubbed)


def _may_change(store: Transaction, stored: StoredRun) -> bool:
    """Return whether the caller may rewrite or grade a stored run. Knowing its id or its calls' ids is not enough."""
    return stored.owner == store.caller.user or store.caller.is_at_least(Role.REVIEWER)


def _stored_id(store: Transaction, project: str, origin: str, is_taken: Callable[[str], object] | None = None) -> str:
    """Return the id under which a run or conversation is stored in a project, allowing for merged projects."""
    organization = store.caller.organization
    return store.project_merges.id_in(
        project, lambda name: digest(organization, name, origin), is_taken or store.runs.has
    )


def _origin(store: Transaction, run: Run) -> str:
    """Return the id that identifies a run across projects.

    A run without call ids is identified by how it starts. If a stored run starts the same way but then differs, this is
    another attempt, and gets another id.
    """
    origin = run.id
    while run.format and not any(step.id for step in run.steps):
        stored = store.runs.get(_stored_id(store, run.project, origin))
        pairs = zip(stored.run.steps, run.steps, strict=False) if stored and not stored.is_scrubbed else ()
        if all((old.action, old.arguments) == (new.action, new.arguments) for old, new in pairs):
            break
        origin = digest(origin, "another try")
    return origin


def _without_old_text(new: Run, scrubbed: Run) -> Run:
    """Extend a run from which forgotten text was erased with only the steps and messages that are new."""
    steps = (*scrubbed.steps, *new.steps[len(scrubbed.steps) :])
    said = (*scrubbed.said, *new.said[len(scrubbed.said) :])
    answer = new.answer if len(steps) > len(scrubbed.steps) else scrubbed.answer
    return replace(new, task=scrubbed.task, used=scrubbed.used, steps=steps, said=said, answer=answer)


def _regraded_duplicate(store: Transaction, run: Run, duplicates: set[str]) -> StoredRun | None:
    """Return the stored duplicate of a run, from another format or file, if the run brings it a new grade."""
    duplicate = store.runs.get(duplicates.pop()) if len(duplicates) == 1 else None
    if duplicate is None or not _may_change(store, duplicate) or not _has_new_grade(run, duplicate.run):
        return None
    return replace(duplicate, run=replace(duplicate.run, outcome=run.outcome, outcome_source=run.outcome_source))


def _merged(old: Run, new: Run) -> Run:
    """Merge a new reading of a run into the stored one, keeping the more complete content and the better grade."""
    if new.person not in ("", old.person) and old.said and not new.said:
        return old  # A copy from git is read without the user's words, which does not retract them.
    steps = _merged_steps(old.steps, new.steps)
    # Even the earliest copy of a run has its first message. If that is missing, the request was rewound.
    says_more = len(new.said) > len(old.said) or (bool(old.said) and not new.said)
    more_complete = new if len(new.steps) == len(steps) and (new.steps != old.steps or new.answer or says_more) else old
    located = old if old.machine else new
    graded = new if _has_new_grade(new, old) else old
    return replace(
        more_complete,
        steps=steps,
        conversation=old.conversation,
        tokens=max(old.tokens or 0, new.tokens or 0) or more_complete.tokens,
        machine=located.machine,
        person=located.person,
        domain=new.domain or old.domain,
        outcome=graded.outcome,
        outcome_source=graded.outcome_source,
    )


def _merged_steps(old: Sequence[Step], new: Sequence[Step]) -> Sequence[Step]:
    """Merge two copies of a run's steps. A fork adds its own steps, and an older copy never removes any."""
    if all(step.id for step in (*old, *new)):
        steps = {step.id: step for step in old}
        steps.update({step.id: step for step in new if step.finished or step.id not in steps})
        return list(steps.values())
    return max(new, old, key=lambda steps: (len(steps), sum(step.finished for step in steps)))


def _has_new_grade(new: Run, old: Run) -> bool:
    """Return whether `new` has a different grade from a source that ranks at least as high."""
    is_different = (new.outcome, new.outcome_source) != (old.outcome, old.outcome_source)
    return is_different and new.outcome_source.is_grade and new.outcome_source.rank >= old.outcome_source.rank
