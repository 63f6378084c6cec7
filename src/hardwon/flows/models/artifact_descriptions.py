"""Having a chat model tell what artifacts gave to a run, or revise what rules or another model told."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hardwon.core.evidence import Finding
from hardwon.core.record import Kind, Record, Sensitivity
from hardwon.core.run import Run
from hardwon.flows.context import Context
from hardwon.flows.learning.derive import derive_again
from hardwon.flows.learning.evidence import Topic
from hardwon.learn import artifact_descriptions
from hardwon.learn.lessons.findings import DistillationMarker
from hardwon.providers.chat import ChatModel
from hardwon.store import Transaction

# Redaction knows a secret by its form or its name. In these files anything may be one.
_CREDENTIALS = re.compile(
    r"(?:^|[/\\])(?:\.env(?!\.(?:example|sample|template))(?:\.[\w.]+)?|\.(?:envrc|netrc|npmrc|pypirc|pgpass|git-credentials)"
    r"|(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml))?|id_(?:rsa|ecdsa|ed25519)|[^/\\]+\.(?:pem|key|tfvars))$"
)


def sendable_sensitivity(context: Context, store: Transaction, run: Run) -> Sensitivity | None:
    """How sensitive a run is, or None if that is too much to send to a model.

    It is as sensitive as what is learned from it, since its task or its answer may quote that.
    """
    findings = (finding for finding in store.evidence.of_run(run.id) if finding.kind is not Kind.NOTE)
    records = [record for finding in findings for record in store.records.on(run.project, finding.kind, finding.topic)]
    level = max((Sensitivity.INTERNAL, *(record.sensitivity for record in records)), key=lambda level: level.rank)
    ceilings = context.settings.for_project(run.project).ceiling, context.caller.ceiling
    return level if all(level.rank <= ceiling.rank for ceiling in ceilings) else None


def is_withheld(context: Context, run: Run, paths: Iterable[str]) -> bool:
    """Whether one of a run's files is ignored or holds credentials, so that a model is shown nothing of it."""
    settings = context.settings.for_project(run.project)
    return any(settings.ignores(path) or _CREDENTIALS.search(path) for path in paths)


def ask_for_account(context: Context, model: ChatModel, run: Run, *, insists: bool = False) -> list[Finding] | None:
    """Of a run that is cleared to be sent.

    None if this model has told of it already, or has been asked in vain and the caller does not insist.
    """
    with context.read() as store:
        # A pool is only ever asked for lessons. An account is for everybody, and could repeat an end user's values.
        if store.model_backlog.recipe() or run.is_private:
            return None
        stored = store.evidence.of_run(run.id)
    if DistillationMarker.among(stored).unaccounted == model.name and not insists:
        return None
    findings = [own for own in stored if own.kind in (Kind.ARTIFACT, Kind.PAIR)]
    findings = [own for own in findings if not is_withheld(context, run, own.detail.get("artifacts", [own.topic]))]
    if not artifact_descriptions.is_due(findings, model):
        return None
    return artifact_descriptions.write(model, run, findings, context.settings.prompt_tokens)


def keep_account(context: Context, model: ChatModel, run: Run, told: Sequence[Finding]) -> list[Record]:
    """Returns the records that it changed."""
    with context.write() as store:
        # The run may have grown, or been forgotten, while the model was writing.
        if not (stored := store.runs.get(run.id)):
            store.reply_cache.clear()
            return []
        findings = list(artifact_descriptions.carry_over(store.evidence.of_run(run.id), told, [stored.run]))
        if not told and stored.run == run:
            receipt = replace(
                DistillationMarker.among(findings), of=artifact_descriptions.fingerprint(run), unaccounted=model.name
            )
            findings = receipt.put_in(findings, run.id)
        store.evidence.replace(run.project, [run.id], findings)
        return derive_again(context, store, (), {Topic(run.project, finding.kind, finding.topic) for finding in told})
