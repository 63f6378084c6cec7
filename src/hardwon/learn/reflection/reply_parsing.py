"""Ask a model to reflect, and parse its reply. A malformed item is skipped without affecting the others."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from enum import auto
from typing import Annotated, Any, TypeVar

import msgspec

from hardwon.core.enum_base import Choice
from hardwon.core.lesson import WRITTEN_KINDS
from hardwon.learn.lessons.reply_schemas import Words, lesson_schema, words_of
from hardwon.providers.chat import AnswerError, ChatModel, ChatRequest
from hardwon.providers.lenient_json import coerce, field_aliases, json_objects

PURPOSE = "reflection"
# A model that gives more than this for one conversation is not being selective.
MAX_ITEMS = 12
_RETRY_PROMPT = "Your last answer held no JSON object of that form. Answer with one, and nothing else."

_LESSONS = lesson_schema(*WRITTEN_KINDS, is_published=False)

_Item = TypeVar("_Item")


class Action(Choice):
    ADD = auto()
    CONFIRM = auto()
    AMEND = auto()
    RETIRE = auto()


# The reply's classes have no docstrings, because msgspec would copy them into the schema that the model is sent.
@dataclass(frozen=True, kw_only=True)
class Note:
    quote: Annotated[str, field_aliases("quotation", "evidence")]
    text: Annotated[str, field_aliases("note", "advice", "content")] = ""
    type: str = ""
    reason: str = ""
    cues: list[str] = field(default_factory=list)
    action: str = Action.ADD
    records: Annotated[list[str], field_aliases("record")] = field(default_factory=list)
    about: list[str] = field(default_factory=list)
    holds: str = ""
    """`machine` or `everywhere`, if the note does not apply to just this project."""


@dataclass(frozen=True)
class RecordVerdict:
    record: str
    right: bool


@dataclass(frozen=True)
class File:
    path: str
    purpose: str


@dataclass(frozen=True)
class Pair:
    paths: tuple[str, str]
    reason: str


@dataclass(frozen=True)
class Reflection:
    notes: list[Note] = field(default_factory=list)
    idle: list[str] = field(default_factory=list)
    verdicts: list[RecordVerdict] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    lessons: dict[str, Any] = field(default_factory=dict)
    """Each lesson's fields, by kind. In the reply they are top-level fields, as in `lesson_schema`."""


def request(prompt: str, *, is_brief: bool) -> ChatRequest:
    """Return the chat request for a prompt. `is_brief` matches the short instructions, which ask only for notes."""
    return ChatRequest(prompt, _BRIEF_SCHEMA if is_brief else _schema(), PURPOSE, lambda text: read(text) is not None)


def ask(model: ChatModel, question: ChatRequest) -> Reflection:
    """Send a request and return the reflection, retrying once if the reply cannot be parsed. Raises ModelError."""
    for prompt in (question.prompt, f"{question.prompt}\n\n{_RETRY_PROMPT}"):
        reply = model.complete(question._replace(prompt=prompt))
        if (reflection := read(reply.text)) is not None:
            return reflection
    problem = "it was cut short" if reply.is_cut else "it holds no JSON object of the form asked for"
    raise AnswerError(f"The model's answer cannot be used: {problem}.")


def read(reply: str) -> Reflection | None:
    """Parse a reply, or return None if it has no reflection. An empty object means that nothing is worth keeping."""
    names = {each.name for shape in (Reflection, _LESSONS) for each in fields(shape)}
    for value in json_objects(reply):
        if isinstance(value, Mapping) and (not value or names & value.keys()):
            return Reflection(
                _parse_items(value.get("notes"), Note),
                _parse_items(value.get("idle"), str),
                _parse_items(value.get("verdicts"), RecordVerdict),
                _parse_items(value.get("files"), File),
                _parse_items(value.get("pairs"), Pair),
                _lessons(value),
            )
    return None


def _lessons(value: Mapping[str, object]) -> dict[str, Words]:
    written: dict[str, Words] = {}
    for kind in WRITTEN_KINDS:
        with suppress(AnswerError):
            answers: list[Any] = _parse_items(value, lesson_schema(kind, is_published=False))
            if words := answers and words_of(answers[0], kind):
                written[kind] = words
    return written


def _parse_items(given: object, shape: type[_Item]) -> list[_Item]:
    items = []
    for value in given if isinstance(given, list) else [given]:
        with suppress(msgspec.ValidationError):
            items.append(msgspec.convert(coerce(value, msgspec.inspect.type_info(shape)), shape, strict=False))
    return items[:MAX_ITEMS]


def _schema() -> dict[str, Any]:
    _, definitions = msgspec.json.schema_components([Reflection, _LESSONS], ref_template="#/$defs/{name}")
    own, lessons = (definitions.pop(shape.__name__)["properties"] for shape in (Reflection, _LESSONS))
    properties = {name: each for name, each in (own | lessons).items() if name not in ("lessons", "observation")}
    return {"type": "object", "properties": properties, "required": ["notes"], "$defs": definitions}


def _object(**properties: object) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


# If an endpoint enforces the schema, these limits stop a small model from running on until its tokens are spent.
_PHRASE = {"type": "string", "maxLength": 200}
_PHRASES = {"type": "array", "items": {"type": "string", "maxLength": 60}, "maxItems": 3}
_BRIEF_NOTE = _object(
    quote=_PHRASE,
    text=_PHRASE,
    type=_PHRASES["items"],
    reason=_PHRASE,
    cues=_PHRASES,
    action={"enum": list(Action)},
    records=_PHRASES,
)
_BRIEF_SCHEMA = _object(notes={"type": "array", "items": _BRIEF_NOTE, "maxItems": 2})
