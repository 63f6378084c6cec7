"""Having a chat model tell what artifacts gave to a run, or audit what rules or another model told."""

from collections.abc import Sequence

from hardwon.core.evidence import Finding
from hardwon.core.record import Kind, Record, Sensitivity
from hardwon.core.run import Run
from hardwon.flows.context import Context
from hardwon.flows.relearning import Topic, relearn
from hardwon.learn import account
from hardwon.providers.chat import ChatModel
from hardwon.store import Transaction


def clearance(context: Context, store: Transaction, run: Run) -> Sensitivity | None:
    """How sensitive a run is, or None if that is too much to send to a model.

    It is as sensitive as what is learned from it, since its task or its answer may quote that.
    """
    findings = (finding for finding in store.evidence.of_run(run.id) if finding.kind is not Kind.NOTE)
    records = [record for finding in findings for record in store.records.on(run.project, finding.kind, finding.topic)]
    level = max((Sensitivity.INTERNAL, *(record.sensitivity for record in records)), key=lambda level: level.rank)
    ceilings = context.settings.for_project(run.project).ceiling, context.caller.ceiling
    return level if all(level.rank <= ceiling.rank for ceiling in ceilings) else None


def ask_for_account(context: Context, model: ChatModel, run: Run) -> list[Finding]:
    """Of a run that is cleared to be sent. Nothing is asked if this model has told of it already."""
    ignores = context.settings.for_project(run.project).ignores
    with context.read() as store:
        if store.backlog.recipe():  # A pool is only ever asked for lessons.
            return []
        findings = [own for own in store.evidence.of_run(run.id) if own.kind in (Kind.ARTIFACT, Kind.PAIR)]
    findings = [own for own in findings if not any(map(ignores, own.detail.get("artifacts", [own.topic])))]
    if not account.is_due(findings, model):
        return []
    return account.write(model, run, findings, context.settings.llm_context_tokens)


def keep_account(context: Context, run: Run, told: Sequence[Finding]) -> list[Record]:
    """Returns the records that it changed."""
    with context.write() as store:
        # The run may have grown, or been forgotten, while the model was writing.
        if not (stored := store.runs.get(run.id)):
            store.replies.clear()
            return []
        findings = account.kept(store.evidence.of_run(run.id), told, [stored.run])
        store.evidence.replace(run.project, [run.id], list(findings))
        return relearn(context, store, (), {Topic(run.project, finding.kind, finding.topic) for finding in told})
