"""Summarise the lessons that a model wrote about some runs into a candidate."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hardwon.core.advice.lessons import LessonAdvice
from hardwon.core.evidence import Candidate, Evidence, IndexKeys
from hardwon.core.lesson import KEY_WEIGHT, Recipe
from hardwon.core.record import Kind, Sensitivity, Type
from hardwon.core.run import Outcome
from hardwon.signals import lesson_matching

_TITLE_FIELDS = {Kind.WORKFLOW: "goal", Kind.SUMMARY: "task_summary", Kind.INSIGHT: "title"}
_ENDINGS = {Outcome.SUCCESS: "succeeded", Outcome.FAILURE: "failed"}
_UNCONFIRMED_HOLD = (
    "Only a model's opinion says how its run ended. It waits for a grade, for a run that agrees, or for review."
)
# An insight that many runs agree on is indexed by only a few of their tasks.
_MAX_TASKS, _MAX_RUNS = 5, 50
_OTHER_PASSAGE_WEIGHT = 0.9


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield the candidate for one lesson."""
    support = [item for item in evidence if "words" in item.detail]
    if not support:
        return
    # Take the wording from the run with the strongest evidence.
    support.sort(key=lambda item: (bool(item.detail["hold"]), _is_opinion(item), not item.detail["rival"]))
    best = support[0]
    kind, detail, words = best.kind, best.detail, best.detail["words"]
    is_opinion = all(map(_is_opinion, support)) and not Recipe(detail["recipe"]).is_published
    is_alone = len({item.witness for item in support}) == 1
    key, body = words[_TITLE_FIELDS[kind]], _body(kind, words, Outcome(detail["outcome"]))
    other_passages = [f"{body}\n{words.get('applies_when', '')}", *(item.task for item in support[:_MAX_TASKS])]
    yield Candidate(
        kind=kind,
        type=Type.TASK_SUMMARY if kind is Kind.SUMMARY else Type.PROCEDURAL,
        topic=best.topic,
        advice=LessonAdvice(kind=kind, title=_with_full_stop(key), explanation=body, conditions=_conditions(words)),
        counts=_counts(support),
        support=support,
        keys=IndexKeys(
            anchors=frozenset(
                {lesson_matching.ANY, *(anchor for item in support for anchor in item.detail["anchors"])}
            ),
            passages={**dict.fromkeys(other_passages, _OTHER_PASSAGE_WEIGHT), key: KEY_WEIGHT},
        ),
        hold=detail["hold"] or (_UNCONFIRMED_HOLD if is_opinion and is_alone else ""),
        is_opinion=is_opinion,
        user=best.owner if detail["travels"] else "",
        sensitivity=max((Sensitivity(item.detail["sensitivity"]) for item in support), key=lambda level: level.rank),
        metadata={
            **words,
            "outcome": detail["outcome"],
            "is_opinion": all(map(_is_opinion, support)),
            "is_contrast": bool(detail["rival"]),
            "written_by": detail["by"],
            "run_ids": [item.run for item in support[:_MAX_RUNS]],
            "origins": list({str(item.detail["origin"]): item.detail["origin"] for item in support}.values()),
        },
    )


def _is_opinion(item: Evidence) -> bool:
    return item.outcome is Outcome.UNKNOWN or Recipe(item.detail["recipe"]).is_published


def _counts(support: Sequence[Evidence]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for outcome in _ENDINGS:
        items = {item.run: item for item in support if item.detail["outcome"] == outcome}.values()
        proven = [item for item in items if not _is_opinion(item)]
        counts |= {
            outcome.value: len(items),
            f"{outcome}:proven": len(proven),
            f"{outcome}:graded": sum(item.outcome_source.is_grade for item in proven),
            f"{outcome}:contrasted": sum(bool(item.detail["rival"]) for item in items),
        }
    return counts


def _body(kind: Kind, words: Mapping[str, Any], outcome: Outcome) -> str:
    if kind is Kind.WORKFLOW:
        warning = [] if outcome is Outcome.SUCCESS else ["These actions did not work; do not copy them:"]
        return "\n".join((*warning, *(f"{number}. {action}" for number, action in enumerate(words["actions"], 1))))
    if kind is Kind.SUMMARY:
        return f"Why it {_ENDINGS[outcome]}: {_with_full_stop(words['explanation'])}"
    return " ".join(dict.fromkeys(map(_with_full_stop, (words["description"], words["content"]))))


def _conditions(words: Mapping[str, Any]) -> str:
    """Return the text on when a lesson applies, with cautious defaults. The published recipes have none."""
    if "applies_when" not in words:
        return ""
    when = words["applies_when"] or "Only where your situation is the one described"
    unless = words["not_when"] or "Where your task only looks alike"
    return f"Applies: {_with_full_stop(when)} Does not apply: {_with_full_stop(unless)}"


def _with_full_stop(text: str) -> str:
    return text if text.endswith((*".!?…。",)) else f"{text}."
