"""A chat model's account of what artifacts gave to a run.

It is kept in the run's findings, beside what the rules found, so it goes wherever they go and ends when they do.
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

# Small models lose count in a longer list.
_MAX_ARTIFACTS, _MAX_PAIRS = 6, 3
_PHRASE_LENGTH = 160
# An endpoint that enforces the schema then stops a small model from repeating itself until its tokens run out.
_Words = Annotated[str, msgspec.Meta(max_length=600)]


@dataclass(frozen=True, slots=True)
class _OnArtifact:
    id: _Words
    helped: bool
    contribution: _Words
    snippet: _Words = ""


@dataclass(frozen=True, slots=True)
class _OnPair:
    number: int
    reason: _Words


@dataclass(frozen=True, slots=True)
class _Account:
    artifacts: Annotated[list[_OnArtifact], msgspec.Meta(max_length=_MAX_ARTIFACTS)]
    pairs: Annotated[list[_OnPair], msgspec.Meta(max_length=_MAX_PAIRS)] = field(default_factory=list)


def is_due(findings: Sequence[Finding], model: ChatModel) -> bool:
    """Whether a run has artifacts, and this model has yet to tell of them."""
    authors = {finding.detail.get("account", {}).get("by") for finding in findings if finding.kind is Kind.ARTIFACT}
    return bool(authors) and model.name not in authors


def write(model: ChatModel, run: Run, findings: Sequence[Finding], context_tokens: int) -> list[Finding]:
    """The findings that the model gave an account of, with it. It is shown any earlier account, to audit."""
    artifacts = [own for own in findings if own.kind is Kind.ARTIFACT and own.detail["use"] != Use.UNDONE]
    artifacts = sorted(artifacts, key=lambda finding: -Use(finding.detail["use"]).rank)[:_MAX_ARTIFACTS]
    pairs = [finding for finding in findings if finding.kind is Kind.PAIR][:_MAX_PAIRS]
    answer = ask_within(
        model, "account", context_tokens, lambda room: _variables(run, artifacts, pairs, room), _Account
    )
    told = {entry.id: entry for entry in reversed(answer.artifacts) if _phrase(entry.contribution)}
    accounts = [(own, _of_artifact(own, told[own.topic])) for own in artifacts if own.topic in told]
    # A model that could not tell of two artifacts is not believed on what ties them.
    sound = {finding.topic for finding, account in accounts if account}
    reasons = {entry.number: _phrase(entry.reason) for entry in answer.pairs}
    accounts += [
        (pair, {"reason": reasons[number]})
        for number, pair in enumerate(pairs, 1)
        if reasons.get(number) and sound.issuperset(pair.detail["artifacts"])
    ]
    return [_with(finding, {**account, "by": model.name, "of": fingerprint(run)}) for finding, account in accounts]


def carry_over(findings: Iterable[Finding], earlier: Iterable[Finding], runs: Sequence[Run]) -> Iterator[Finding]:
    """The findings with the accounts of the earlier ones, where the run has neither grown nor had text forgotten."""
    accounts = {(old.run, old.kind, old.topic): old.detail["account"] for old in earlier if "account" in old.detail}
    current = set(map(fingerprint, runs)) if accounts else set()
    for finding in findings:
        account = accounts.get((finding.run, finding.kind, finding.topic))
        yield _with(finding, account) if account and account["of"] in current else finding


def _variables(run: Run, artifacts: Sequence[Finding], pairs: Sequence[Finding], room: int) -> dict[str, object]:
    return {
        "task": shorten(run.task, 2 * room),
        "outcome": run.outcome,
        "answer": shorten(run.answer, room),
        "artifacts": [
            {
                "id": finding.topic,
                "use": finding.detail["use"],
                "text": shorten(_text(finding.detail), room),
                "thought": shorten(_thought(run, finding), room // 2),
                "draft": finding.detail.get("account", {}).get("contribution"),
            }
            for finding in artifacts
        ],
        "pairs": [f"{' and '.join(finding.detail['artifacts'])} {finding.detail['reason']}" for finding in pairs],
    }


def _text(detail: Mapping[str, Any]) -> str:
    shown = "\n".join(snippet["text"] for snippet in detail.get("snippets", ()))
    return detail.get("text") or shown or ", ".join(detail.get("names", ()))


def _thought(run: Run, finding: Finding) -> str:
    return " ".join(step.reasoning for place in finding.places for step in run.steps[place.step : place.step + 1])


def _of_artifact(finding: Finding, told: _OnArtifact) -> dict[str, Any]:
    use, detail = Use(finding.detail["use"]), finding.detail
    # That a run changed a file, or that its caller says an artifact served, is no matter of opinion.
    is_fact = use is Use.CHANGED or (use is Use.USED and "version" in detail)
    quoted = _quoted(told.snippet, detail)
    # The snippet is all of an account that can be checked, so a made-up one discredits the rest.
    if (is_fact and not told.helped) or (told.snippet.strip() and not quoted):
        return {}
    return {
        "use": use if is_fact else Use.USED if told.helped else Use.LACKED,
        "contribution": _phrase(told.contribution),
        "snippets": [msgspec.to_builtins(quoted), *detail.get("snippets", ())] if quoted else [],
    }


def _quoted(text: str, detail: Mapping[str, Any]) -> Snippet | None:
    """The model's snippet with its place, or None if the run never showed it."""
    whole = [Snippet(detail["text"], offset=0)] if "text" in detail else []
    for shown in (*(Snippet(**snippet) for snippet in detail.get("snippets", ())), *whole):
        if found := find(Snippet(text.strip(), offset=0), shown.text):
            at = found.offset or 0
            line = shown.line and shown.line + shown.text.count("\n", 0, at)
            return Snippet(found.text, line, None if shown.offset is None else shown.offset + at)
    return None


def _phrase(text: str) -> str:
    return shorten(sanitise_and_redact(text), _PHRASE_LENGTH).rstrip(".")


def _with(finding: Finding, account: Mapping[str, Any]) -> Finding:
    return replace(finding, detail={**finding.detail, "account": account})


def fingerprint(run: Run) -> str:
    """Of all that a model is shown of a run. An export sorts the keys of a tool's arguments, which changes nothing."""
    return digest(run.id, msgspec.json.encode([run.task, run.steps, run.used, run.answer], order="deterministic"))
