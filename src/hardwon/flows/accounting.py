"""Having a chat model tell what artifacts gave to runs, or audit what rules or another model told."""

import logging
from collections.abc import Callable, Iterator, Sequence

from hardwon.core.errors import ModelError
from hardwon.core.evidence import Finding
from hardwon.core.record import Kind, Record, Sensitivity
from hardwon.core.run import Run
from hardwon.flows.context import Context
from hardwon.flows.relearning import Topic, relearn
from hardwon.learn import account
from hardwon.providers.chat import AnswerError, ChatModel
from hardwon.store import Transaction

logger = logging.getLogger("hardwon")


def give_accounts(
    context: Context, model: ChatModel, run_ids: Sequence[str], progress: Callable[[str, int, int], None]
) -> Iterator[list[Record]]:
    """Yields the records that each run's account changed. Raises ModelError if the model cannot be reached."""
    for done, run_id in enumerate(run_ids):
        progress("Asking the model", done, len(run_ids))
        with context.read() as store:
            stored = store.runs.get(run_id)
            findings = _sendable(context, store, stored.run) if stored and not stored.run.is_commit else []
        if not (stored and account.is_due(findings, model)):
            continue
        try:
            told = account.write(model, stored.run, findings, context.settings.llm_context_tokens)
        except AnswerError as error:
            logger.warning("%s Run %s keeps what was known of it.", error, run_id)
        else:
            yield _keep(context, stored.run, told)


def try_accounts(
    context: Context, model: ChatModel, run_ids: Sequence[str], progress: Callable[[str, int, int], None]
) -> Iterator[list[Record]]:
    """The same, where the rules' work is done and a model that fails must not undo it."""
    try:
        yield from give_accounts(context, model, run_ids, progress)
    except ModelError as error:
        logger.warning("%s The rules' notes are kept; `hardwon learn --audit` asks the model again.", error)


def _sendable(context: Context, store: Transaction, run: Run) -> list[Finding]:
    """Nothing of a run that touched something above the ceiling, since its task or its answer may quote that."""
    settings = context.settings.for_project(run.project)
    findings = [finding for finding in store.evidence.of_run(run.id) if finding.kind is not Kind.NOTE]
    records = [record for finding in findings for record in store.records.on(run.project, finding.kind, finding.topic)]
    # A run is as sensitive as what is learned from it.
    levels = {Sensitivity.INTERNAL, *(record.sensitivity for record in records)}
    if max(level.rank for level in levels) > min(settings.ceiling.rank, context.caller.ceiling.rank):
        return []
    return [own for own in findings if not any(map(settings.ignores, own.detail.get("artifacts", [own.topic])))]


def _keep(context: Context, run: Run, told: Sequence[Finding]) -> list[Record]:
    with context.write() as store:
        # The run may have grown, or been forgotten, while the model was writing.
        if not (stored := store.runs.get(run.id)):
            return []
        findings = account.kept(store.evidence.of_run(run.id), told, [stored.run])
        store.evidence.replace(run.project, [run.id], list(findings))
        return relearn(context, store, (), {Topic(run.project, finding.kind, finding.topic) for finding in told})
