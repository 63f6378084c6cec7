"""Have a chat model describe what artifacts contributed to a run, or revise the existing descriptions."""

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

# Redaction recognises a secret by its format or name, but anything in these files may be a secret.
_CREDENTIALS = re.compile(
    r"(?:^|[/\\])(?:\.env(?!\.(?:example|sample|template))(?:\.[\w.]+)?|\.(?:envrc|netrc|npmrc|pypirc|pgpass|git-credentials)"
    r"|(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml))?|id_(?:rsa|ecdsa|ed25519)|[^/\\]+\.(?:pem|key|tfvars))$"
)


def sendable_sensitivity(context: Context, store: Transaction, run: Run) -> Sensitivity | None:
    """Return a run's sensitivity, or None if it is too sensitive to send to a model.

    A run is as sensitive as the records learned from it, since its task or answer may quote them.
    """
    findings = (finding for finding in store.evidence.of_run(run.id) if finding.kind is not Kind.NOTE)
    records = [record for finding in findings for record in store.records.on(run.project, finding.kind, finding.topic)]
    level = max((Sensitivity.INTERNAL, *(record.sensitivity for record in records)), key=lambda level: level.rank)
    ceilings = context.settings.for_project(run.project).ceiling, context.caller.ceiling
    return level if all(level.rank <= ceiling.rank for ceiling in ceilings) else None


def is_withheld(context: Context, run: Run, paths: Iterable[str]) -> bool:
    """Return whether any of the paths is ignored or holds credentials, and so must not be shown to a model."""
    settings = context.settings.for_project(run.project)
    return any(settings.ignores(path) or _CREDENTIALS.search(path) for path in paths)


def request_descriptions(context: Context, model: ChatModel, run: Run, *, force: bool = False) -> list[Finding] | None:
    """Ask a model to describe a run's artifacts. The caller must have checked that the run may be sent.

    Returns None if no description is needed, or if this model failed on the run before and `force` is false.
    """
    with context.read() as store:
        # Pools need only lessons. Descriptions are shared with everybody, so they could leak an end user's values.
        if store.model_backlog.recipe() or run.is_private:
            return None
        stored = store.evidence.of_run(run.id)
    if DistillationMarker.among(stored).unaccounted == model.name and not force:
        return None
    findings = [finding for finding in stored if finding.kind in (Kind.ARTIFACT, Kind.PAIR)]
    findings = [
        finding
        for finding in findings
        if not is_withheld(context, run, finding.detail.get("artifacts", [finding.topic]))
    ]
    if not artifact_descriptions.is_due(findings, model):
        return None
    return artifact_descriptions.write(model, run, findings, context.settings.prompt_tokens)


def store_descriptions(context: Context, model: ChatModel, run: Run, descriptions: Sequence[Finding]) -> list[Record]:
    """Store a model's descriptions of a run's artifacts, and return the records that changed.

    If there are none, the run is marked so that the same model is not asked again.
    """
    with context.write() as store:
        # The run may have grown, or been forgotten, while the model was writing.
        if not (stored := store.runs.get(run.id)):
            store.reply_cache.clear()
            return []
        findings = list(artifact_descriptions.carry_over(store.evidence.of_run(run.id), descriptions, [stored.run]))
        if not descriptions and stored.run == run:
            marker = replace(
                DistillationMarker.among(findings), of=artifact_descriptions.fingerprint(run), unaccounted=model.name
            )
            findings = marker.put_in(findings, run.id)
        store.evidence.replace(run.project, [run.id], findings)
        return derive_again(
            context, store, (), {Topic(run.project, finding.kind, finding.topic) for finding in descriptions}
        )
