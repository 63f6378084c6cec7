"""Ask a chat model to describe what artifacts contributed to a run.

The description is stored in the run's findings under the key "account", beside what the rules found. It is therefore
copied and deleted together with them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import msgspec

from hardwon.core.artifact import Snippet, Use
from hardwon.core.evidence import Finding
from hardwon.core.hashing import digest
from hardwon.core.record import Kind
from hardwon.core.run import Run
from hardwon.providers.chat import ChatModel
from hardwon.providers.prompts import ask_within
from hardwon.signals.redaction import sanitise_and_redact
from hardwon.signals.snippets import find
from hardwon.signals.text_cleaning import shorten

# Small models lose track of longer lists.
_MAX_ARTIFACTS, _MAX_PAIRS = 6, 3
_PHRASE_LENGTH = 160
# With a maximum length, an endpoint that enforces the schema stops a small model from repeating itself until its tokens
# run out.
_ShortText = Annotated[str, msgspec.Meta(max_length=600)]


@dataclass(frozen=True, slots=True)
class _OnArtifact:
    id: _ShortText
    helped: bool
    contribution: _ShortText
    snippet: _ShortText = ""


@dataclass(frozen=True, slots=True)
class _OnPair:
    number: int
    reason: _ShortText


@dataclass(frozen=True, slots=True)
class _Account:
    artifacts: Annotated[list[_OnArtifact], msgspec.Meta(max_length=_MAX_ARTIFACTS)]
    pairs: Annotated[list[_OnPair], msgspec.Meta(max_length=_MAX_PAIRS)] = field(default_factory=list)


def is_due(findings: Sequence[Finding], model: ChatModel) -> bool:
    """Return whether a run has artifacts that this model has not described yet."""
    authors = {finding.detail.get("account", {}).get("by") for finding in findings if finding.kind is Kind.ARTIFACT}
    return bool(authors) and model.name not in authors


def write(model: ChatModel, run: Run, findings: Sequence[Finding], context_tokens: int) -> list[Finding]:
    """Ask the model to describe a run's artifacts and pairs, and return the findings with descriptions attached.

    Findings that the model skipped are left out. The prompt includes any earlier description, for the model to check.
    """
    artifacts = [
        candidate for candidate in findings if candidate.kind is Kind.ARTIFACT and candidate.detail["use"] != Use.UNDONE
    ]
    artifacts = sorted(artifacts, key=lambda finding: -Use(finding.detail["use"]).rank)[:_MAX_ARTIFACTS]
    pairs = [finding for finding in findings if finding.kind is Kind.PAIR][:_MAX_PAIRS]
    answer = ask_within(
        model,
        "account",
        context_tokens,
        lambda max_chars: _prompt_variables(run, artifacts, pairs, max_chars),
        _Account,
    )
    entries = {entry.id: entry for entry in reversed(answer.artifacts) if _clean_phrase(entry.contribution)}
    accounts = [
        (candidate, _validate_description(candidate, entries[candidate.topic]))
        for candidate in artifacts
        if candidate.topic in entries
    ]
    # Accept the model's reason for a pair only if its descriptions of both artifacts were valid.
    validated = {finding.topic for finding, account in accounts if account}
    reasons = {entry.number: _clean_phrase(entry.reason) for entry in answer.pairs}
    accounts += [
        (pair, {"reason": reasons[number]})
        for number, pair in enumerate(pairs, 1)
        if reasons.get(number) and validated.issuperset(pair.detail["artifacts"])
    ]
    return [
        _with_description(finding, {**account, "by": model.name, "of": fingerprint(run)})
        for finding, account in accounts
    ]


def carry_over(findings: Iterable[Finding], earlier: Iterable[Finding], runs: Sequence[Run]) -> Iterator[Finding]:
    """Yield the findings with the descriptions copied from earlier ones.

    A description is dropped if its run has since grown or had text forgotten.
    """
    accounts = {(old.run, old.kind, old.topic): old.detail["account"] for old in earlier if "account" in old.detail}
    current = set(map(fingerprint, runs)) if accounts else set()
    for finding in findings:
        account = accounts.get((finding.run, finding.kind, finding.topic))
        yield _with_description(finding, account) if account and account["of"] in current else finding


def _prompt_variables(
    run: Run, artifacts: Sequence[Finding], pairs: Sequence[Finding], max_chars: int
) -> dict[str, object]:
    return {
        "task": shorten(run.task, 2 * max_chars),
        "outcome": run.outcome,
        "answer": shorten(run.answer, max_chars),
        "artifacts": [
            {
                "id": finding.topic,
                "use": finding.detail["use"],
                "text": shorten(_artifact_text(finding.detail), max_chars),
                "thought": shorten(_reasoning_after(run, finding), max_chars // 2),
                "draft": finding.detail.get("account", {}).get("contribution"),
            }
            for finding in artifacts
        ],
        "pairs": [f"{' and '.join(finding.detail['artifacts'])} {finding.detail['reason']}" for finding in pairs],
    }


def _artifact_text(detail: Mapping[str, Any]) -> str:
    shown = "\n".join(snippet["text"] for snippet in detail.get("snippets", ()))
    return detail.get("text") or shown or ", ".join(detail.get("names", ()))


def _reasoning_after(run: Run, finding: Finding) -> str:
    return " ".join(step.reasoning for place in finding.places for step in run.steps[place.step : place.step + 1])


def _validate_description(finding: Finding, entry: _OnArtifact) -> dict[str, Any]:
    """Return the fields to store for the model's description of an artifact, or {} if the run contradicts it."""
    use, detail = Use(finding.detail["use"]), finding.detail
    # The model cannot overrule that a run changed a file, or that the caller reported an artifact as used.
    is_fact = use is Use.CHANGED or (use is Use.USED and "version" in detail)
    quoted = _locate_snippet(entry.snippet, detail)
    # The snippet is the only part of a description that can be checked, so an invented one discredits the rest.
    if (is_fact and not entry.helped) or (entry.snippet.strip() and not quoted):
        return {}
    return {
        "use": use if is_fact else Use.USED if entry.helped else Use.LACKED,
        "contribution": _clean_phrase(entry.contribution),
        "snippets": [msgspec.to_builtins(quoted), *detail.get("snippets", ())] if quoted else [],
    }


def _locate_snippet(text: str, detail: Mapping[str, Any]) -> Snippet | None:
    """Return the model's snippet with its line and offset, or None if it is not in the text that the run saw."""
    whole = [Snippet(detail["text"], offset=0)] if "text" in detail else []
    for shown in (*(Snippet(**snippet) for snippet in detail.get("snippets", ())), *whole):
        if found := find(Snippet(text.strip(), offset=0), shown.text):
            at = found.offset or 0
            line = shown.line and shown.line + shown.text.count("\n", 0, at)
            return Snippet(found.text, line, None if shown.offset is None else shown.offset + at)
    return None


def _clean_phrase(text: str) -> str:
    return shorten(sanitise_and_redact(text), _PHRASE_LENGTH).rstrip(".")


def _with_description(finding: Finding, account: Mapping[str, Any]) -> Finding:
    return replace(finding, detail={**finding.detail, "account": account})


def fingerprint(run: Run) -> str:
    """Return a hash of the parts of a run that a model is shown.

    Keys are sorted first, because an export reorders the keys of a tool's arguments.
    """
    return digest(run.id, msgspec.json.encode([run.task, run.steps, run.used, run.answer], order="deterministic"))
