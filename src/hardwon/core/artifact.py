"""Types that describe an artifact: a file, table, document or URL with a stable id that an agent consults."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import auto
from typing import Any, Self

from hardwon.core.enum_base import Choice
from hardwon.core.hashing import sha256
from hardwon.core.lazy_regex import regex

_VERSION = regex(r"sha256:[0-9a-f]{16}")


class Form(Choice):
    """The type of an artifact."""

    UNKNOWN = auto()
    """A caller named the artifact without giving its type."""
    DOCUMENT = auto()
    URL = auto()
    TABLE = auto()
    FILE = auto()


class Use(Choice):
    """How a task used an artifact."""

    UNDONE = auto()
    """The run changed it, and a person undid the change."""
    RETURNED = auto()
    """A search listed it, but nothing shows that the agent opened it."""
    LACKED = auto()
    """It was consulted, and did not have what was needed."""
    READ = auto()
    USED = auto()
    CHANGED = auto()

    @property
    def served(self) -> bool:
        """Whether the artifact contributed to the task: it was used or changed."""
        return self in (Use.USED, Use.CHANGED)


class Relation(Choice):
    """Why two artifacts belong together."""

    USED_TOGETHER = auto()
    CHANGED_TOGETHER = auto()
    ENTITY = auto()
    """One artifact mentions what the other is about."""
    TEST = auto()
    JOIN = auto()

    @property
    def is_proof(self) -> bool:
        """Whether the relation follows from the artifacts' content, so that one run is enough evidence."""
        return self in (Relation.ENTITY, Relation.TEST, Relation.JOIN)


@dataclass(frozen=True, slots=True)
class Snippet:
    """A part of an artifact that a task used."""

    text: str
    line: int | None = None
    """The line on which the snippet begins, counted from 1, if that is known."""
    offset: int | None = None
    """The character offset at which it begins, counted from 0, for an artifact that was not read by lines."""
    is_fragment: bool = False
    """Whether it may begin or end within a line or a sentence. If so, the text around it is not checked."""


@dataclass(frozen=True, slots=True, kw_only=True)
class State:
    """A snapshot of an artifact at the time when something was learned about it.

    A record's metadata lists its states, newest first.
    """

    artifact: str
    form: Form = Form.UNKNOWN
    use: Use = Use.USED
    version: str = ""
    snippets: Sequence[Snippet] = ()
    extent: str = ""
    """If the snippets are only a sample of a longer text, that text's fingerprint: `signals.snippets.extent_of`."""
    sought: Sequence[str] = ()
    """What the agent searched it for and did not find, or else the columns on which it is joined."""
    contribution: str = ""
    run: str = ""
    time: str = ""
    model: str = ""

    @classmethod
    def read(cls, metadata: Mapping[str, Any], artifact: str | None = None) -> list[Self]:
        """Return the states in a record's metadata: those of one artifact, or all if `artifact` is None."""
        return [
            cls(**{name: _READERS[name](value) if name in _READERS else value for name, value in stored.items()})
            for stored in metadata.get("states", ())
            if artifact in (None, stored["artifact"])
        ]

    @staticmethod
    def as_metadata(states: Iterable["State"]) -> dict[str, Any]:
        """Serialise states for a record's metadata, leaving out empty fields."""
        plain = [{name: value for name, value in asdict(state).items() if value} for state in states]
        return {"states": plain} if plain else {}


_READERS: dict[str, Callable[[Any], Any]] = {
    "form": Form,
    "use": Use,
    "snippets": lambda parts: [Snippet(**part) for part in parts],
}


def form_in(metadata: Mapping[str, Any], artifact: str) -> Form:
    """Return the form that a record's metadata gives for one of its artifacts."""
    forms = (stored.get("form") for stored in metadata.get("states", ()) if stored["artifact"] == artifact)
    return Form(next(forms, None) or Form.UNKNOWN)


def version_of(content: str) -> str:
    """Hash an artifact's content, ignoring line endings and trailing white space, which logs and editors change."""
    lines = "\n".join(line.rstrip() for line in content.strip().splitlines())
    return f"sha256:{sha256(lines.encode('utf-8', 'surrogatepass'))[:16]}"


def is_version(text: str) -> bool:
    return bool(_VERSION.fullmatch(text))
