"""The JSON schemas in which a model writes lessons, and the conversion of a reply to a lesson's fields."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, make_dataclass
from functools import cache
from typing import Annotated, Any

import msgspec

from hardwon.core.record import Kind
from hardwon.providers.chat import AnswerError
from hardwon.providers.lenient_json import field_aliases
from hardwon.signals.redaction import sanitise_and_redact
from hardwon.signals.text_cleaning import shorten

Words = Mapping[str, Any]
"""A lesson's fields, by their names in its schema."""

MAX_ACTIONS = 8
INSIGHTS_IN_A_BANK = 3
# Length limits in characters. Three typical insights fit a briefing of the default budget, and a long command fits an
# action.
_LINE_LENGTH, _ACTION_LENGTH, _PARAGRAPH_LENGTH = 160, 300, 400


@dataclass(frozen=True)
class _Field:
    length: int
    synonyms: Sequence[str] = ()
    is_list: bool = False

    def annotation(self, *, is_required: bool) -> Any:
        """Return the field's type, annotated with its limits and aliases.

        If the schema is enforced, the limits stop a small model from running on. Otherwise the excess is truncated.
        """
        text: Any = Annotated[str, _limits({"maxLength": self.length} | ({"minLength": 1} if is_required else {}))]
        if self.is_list:
            text = Annotated[list[text], _limits({"maxItems": MAX_ACTIONS} | ({"minItems": 1} if is_required else {}))]
        return Annotated[text, field_aliases(*self.synonyms)]


# If a lesson's first field is empty or "None", the model abstained.
_FIELDS = {
    Kind.WORKFLOW: {
        "goal": _Field(_LINE_LENGTH),
        "actions": _Field(_ACTION_LENGTH, ("key_actions", "steps", "workflow"), is_list=True),
    },
    Kind.SUMMARY: {
        "task_summary": _Field(_PARAGRAPH_LENGTH, ("task", "summary")),
        "explanation": _Field(
            _PARAGRAPH_LENGTH, ("experience_summary", "experience", "why", "analysis", "reason", "summary")
        ),
    },
    Kind.INSIGHT: {
        "title": _Field(_LINE_LENGTH),
        "description": _Field(_LINE_LENGTH),
        "content": _Field(_PARAGRAPH_LENGTH),
    },
}
_CONDITIONS = {
    "applies_when": _Field(_LINE_LENGTH, ("when_to_apply", "when_to_use", "applies", "when")),
    "not_when": _Field(_LINE_LENGTH, ("does_not_apply_when", "does_not_apply", "not_applies_when", "when_not")),
}
_Succeeded = Annotated[bool, field_aliases("success", "passed", "outcome", "verdict")]
_NUMBERING = re.compile(r"^\s*(?:(?:step )?\d+[.):]|[-*])\s+", re.IGNORECASE)
# The prompt asks for "None", but models also abstain in words of their own.
_ABSTENTION = re.compile(
    r"\W*(?:(?:none|null|n/a|nothing|not applicable|no \w+)\W*$"
    r"|(?:there (?:is|are|was) |(?:this|the) (?:run|log|task) \w+ )?"
    r"(?:no (?:[\w-]+,? ){0,3}(?:lesson|insight|takeaway)s?\b"
    r"|nothing (?:\w+ )?(?:reusable|notable|noteworthy|general|transferable|worth|to (?:learn|reuse|report|note))))",
    re.IGNORECASE,
)


# The reply to the `verdict` prompt. The class's name, in lower case, labels the call in the spending ledger.
@dataclass(frozen=True, kw_only=True)
class Verdict:
    evidence: Annotated[str, msgspec.Meta(extra_json_schema={"maxLength": _LINE_LENGTH})] = ""
    succeeded: _Succeeded


@cache
def lesson_schema(*kinds: Kind, is_published: bool, has_verdict: bool = False) -> type:
    """Return a flat dataclass with the fields of some kinds of lesson. The published recipes have no conditions.

    The schema requires text in every field of a lesson, or a small model would leave them empty by accident.
    """
    # The observation comes first: a model that has not yet said what happened gives unrelated advice.
    columns: list[Any] = [("observation", _Field(_PARAGRAPH_LENGTH).annotation(is_required=False), "")]
    columns += [("succeeded", _Succeeded)] if has_verdict else []
    wanted = {name: spec for kind in kinds for name, spec in _FIELDS[kind].items()}
    for name, spec in (wanted if is_published else wanted | _CONDITIONS).items():
        default = field(default_factory=list) if spec.is_list else ""
        columns.append((name, spec.annotation(is_required=name in wanted), default))
    return make_dataclass(kinds[0].capitalize() if len(kinds) == 1 else "Lessons", columns, frozen=True, kw_only=True)


@cache
def reasoning_bank_schema() -> type:
    """Return the dataclass for ReasoningBank's list of insights."""
    insight: Any = lesson_schema(Kind.INSIGHT, is_published=True)
    insights = Annotated[list[insight], _limits({"minItems": 1, "maxItems": INSIGHTS_IN_A_BANK})]
    return make_dataclass("Insights", [("insights", insights)], frozen=True)


def words_of(answer: Any, kind: Kind) -> Words | None:
    """Return one lesson's fields from an answer, or None if the model abstained. Raises AnswerError if incomplete."""
    wanted = _FIELDS[kind] | (_CONDITIONS if hasattr(answer, "applies_when") else {})
    words: dict[str, Any] = {}
    for name, spec in wanted.items():
        value = getattr(answer, name)
        if spec.is_list:
            actions = (_clean(_NUMBERING.sub("", action), spec.length) for action in value)
            words[name] = list(dict.fromkeys(filter(None, actions)))[:MAX_ACTIONS]
        else:
            words[name] = _clean(value, spec.length)
    key, *_, body = _FIELDS[kind]
    if not words[key] or any(_ABSTENTION.match(text_of({name: words[name]})) for name in (key, body)):
        return None
    if blank := next((name for name in _FIELDS[kind] if not words[name]), None):
        raise AnswerError(f"The model's answer cannot be used: its {blank} is blank.")
    return words


def text_of(words: Words) -> str:
    return "\n".join(value if isinstance(value, str) else "\n".join(value) for value in words.values())


def _limits(limits: dict[str, int]) -> msgspec.Meta:
    return msgspec.Meta(extra_json_schema=limits)


def _clean(text: str, length: int) -> str:
    """Redact a text and put it on one line. If it reached its limit, cut it after its last whole sentence."""
    line = " ".join(sanitise_and_redact(text).split())
    if len(text) < length:
        return line
    whole = re.match(r".{20,}[.!?。](?= |$)", line[:length])
    return whole[0] if whole else shorten(f"{line[:length].rpartition(' ')[0] or line}…", length)
