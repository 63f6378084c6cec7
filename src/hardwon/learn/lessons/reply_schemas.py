"""The JSON in which a model writes lessons, and how its fields become a lesson's words."""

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
"""A lesson's fields, as its form names them."""

MAX_ACTIONS = 8
INSIGHTS_IN_A_BANK = 3
# In characters. Three usual insights fit a briefing of the default budget, and a long command fits an action.
_LINE, _ACTION, _PARAGRAPH = 160, 300, 400


@dataclass(frozen=True)
class _Field:
    length: int
    synonyms: Sequence[str] = ()
    is_list: bool = False

    def annotation(self, *, is_required: bool) -> Any:
        """The limits stop a small model from running on, where the schema is enforced. Elsewhere the excess is cut."""
        text: Any = Annotated[str, _limits({"maxLength": self.length} | ({"minLength": 1} if is_required else {}))]
        if self.is_list:
            text = Annotated[list[text], _limits({"maxItems": MAX_ACTIONS} | ({"minItems": 1} if is_required else {}))]
        return Annotated[text, field_aliases(*self.synonyms)]


# A lesson whose first field is empty or "None" was not written.
_FIELDS = {
    Kind.WORKFLOW: {
        "goal": _Field(_LINE),
        "actions": _Field(_ACTION, ("key_actions", "steps", "workflow"), is_list=True),
    },
    Kind.SUMMARY: {
        "task_summary": _Field(_PARAGRAPH, ("task", "summary")),
        "explanation": _Field(_PARAGRAPH, ("experience_summary", "experience", "why", "analysis", "reason", "summary")),
    },
    Kind.INSIGHT: {"title": _Field(_LINE), "description": _Field(_LINE), "content": _Field(_PARAGRAPH)},
}
_CONDITIONS = {
    "applies_when": _Field(_LINE, ("when_to_apply", "when_to_use", "applies", "when")),
    "not_when": _Field(_LINE, ("does_not_apply_when", "does_not_apply", "not_applies_when", "when_not")),
}
_Succeeded = Annotated[bool, field_aliases("success", "passed", "outcome", "verdict")]
_NUMBERING = re.compile(r"^\s*(?:(?:step )?\d+[.):]|[-*])\s+", re.IGNORECASE)
# The prompt asks for "None", but models find words of their own.
_ABSTENTION = re.compile(
    r"\W*(?:(?:none|null|n/a|nothing|not applicable|no \w+)\W*$"
    r"|(?:there (?:is|are|was) |(?:this|the) (?:run|log|task) \w+ )?"
    r"(?:no (?:[\w-]+,? ){0,3}(?:lesson|insight|takeaway)s?\b"
    r"|nothing (?:\w+ )?(?:reusable|notable|noteworthy|general|transferable|worth|to (?:learn|reuse|report|note))))",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class _Verdict:
    evidence: Annotated[str, msgspec.Meta(extra_json_schema={"maxLength": _LINE})] = ""
    succeeded: _Succeeded


@cache
def lesson_schema(*kinds: Kind, is_published: bool, has_verdict: bool = False) -> type:
    """One flat object for some kinds of lesson. The published recipes have no conditions.

    The schema asks for text in every field of a lesson, or a small model would leave them empty by accident.
    """
    # A model that has not first said what happened gives advice that has nothing to do with it.
    columns: list[Any] = [("observation", _Field(_PARAGRAPH).annotation(is_required=False), "")]
    columns += [("succeeded", _Succeeded)] if has_verdict else []
    wanted = {name: own for kind in kinds for name, own in _FIELDS[kind].items()}
    for name, own in (wanted if is_published else wanted | _CONDITIONS).items():
        default = field(default_factory=list) if own.is_list else ""
        columns.append((name, own.annotation(is_required=name in wanted), default))
    return make_dataclass(kinds[0].capitalize() if len(kinds) == 1 else "Lessons", columns, frozen=True, kw_only=True)


@cache
def reasoning_bank_schema() -> type:
    """ReasoningBank's list of insights."""
    insight: Any = lesson_schema(Kind.INSIGHT, is_published=True)
    insights = Annotated[list[insight], _limits({"minItems": 1, "maxItems": INSIGHTS_IN_A_BANK})]
    return make_dataclass("Insights", [("insights", insights)], frozen=True)


def words_of(answer: Any, kind: Kind) -> Words | None:
    """One lesson of an answer, or None if the model abstained. Raises AnswerError if it wrote only a part of it."""
    wanted = _FIELDS[kind] | (_CONDITIONS if hasattr(answer, "applies_when") else {})
    words: dict[str, Any] = {}
    for name, own in wanted.items():
        value = getattr(answer, name)
        if own.is_list:
            actions = (_tidy(_NUMBERING.sub("", action), own.length) for action in value)
            words[name] = list(dict.fromkeys(filter(None, actions)))[:MAX_ACTIONS]
        else:
            words[name] = _tidy(value, own.length)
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


def _tidy(text: str, length: int) -> str:
    """A text that reached its limit ends with its last whole sentence."""
    line = " ".join(sanitise_and_redact(text).split())
    if len(text) < length:
        return line
    whole = re.match(r".{20,}[.!?。](?= |$)", line[:length])
    return whole[0] if whole else shorten(f"{line[:length].rpartition(' ')[0] or line}…", length)
