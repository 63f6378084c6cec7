"""An artifact: anything with a stable id that an agent consults."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import auto
from typing import Any, Self

from hardwon.core.enum_base import Choice
from hardwon.core.hashing import sha256
from hardwon.core.lazy_regex import regex

_VERSION = regex(r"sha256:[0-9a-f]{16}")


class Form(Choice):
    UNKNOWN = auto()
    """A caller named it, and did not say what it is."""
    DOCUMENT = auto()
    URL = auto()
    TABLE = auto()
    FILE = auto()


class Use(Choice):
    """What an artifact was to a task."""

    UNDONE = auto()
    """The run changed it, and a person took that back."""
    RETURNED = auto()
    """A search listed it, and nothing shows that the agent looked."""
    LACKED = auto()
    """It was consulted, and did not have what was needed."""
    READ = auto()
    USED = auto()
    CHANGED = auto()

    @property
    def served(self) -> bool:
        return self in (Use.USED, Use.CHANGED)


class Relation(Choice):
    """Why two artifacts belong together."""

    USED_TOGETHER = auto()
    CHANGED_TOGETHER = auto()
    ENTITY = auto()
    """One names what the other is about."""
    TEST = auto()
    JOIN = auto()

    @property
    def is_proof(self) -> bool:
        """It lies in the artifacts themselves, so one run is enough to show it."""
        return self in (Relation.ENTITY, Relation.TEST, Relation.JOIN)


@dataclass(frozen=True, slots=True)
class Snippet:
    """A part of an artifact that a task used."""

    text: str
    line: int | None = None
    """Where it begins, counted from 1, if that is known."""
    offset: int | None = None
    """The same in characters from 0, for an artifact that was not read by lines."""
    is_fragment: bool = False
    """It may begin or end within a line or a sentence, so what adjoins it tells nothing."""


@dataclass(frozen=True, slots=True, kw_only=True)
class State:
    """An artifact as it was when something was learned of it. A record's metadata has its states, newest first."""

    artifact: str
    form: Form = Form.UNKNOWN
    use: Use = Use.USED
    version: str = ""
    snippets: Sequence[Snippet] = ()
    extent: str = ""
    """Where the snippets are only a sample of a whole text: that text's `signals.snippets.extent_of`."""
    sought: Sequence[str] = ()
    """What it was searched for in vain, or else the columns on which it is joined."""
    contribution: str = ""
    run: str = ""
    time: str = ""
    model: str = ""

    @classmethod
    def read(cls, metadata: Mapping[str, Any], artifact: str | None = None) -> list[Self]:
        """Those of one artifact, or of all."""
        return [
            cls(**{name: _READERS[name](value) if name in _READERS else value for name, value in own.items()})
            for own in metadata.get("states", ())
            if artifact in (None, own["artifact"])
        ]

    @staticmethod
    def as_metadata(states: Iterable["State"]) -> dict[str, Any]:
        plain = [{name: value for name, value in asdict(state).items() if value} for state in states]
        return {"states": plain} if plain else {}


_READERS: dict[str, Callable[[Any], Any]] = {
    "form": Form,
    "use": Use,
    "snippets": lambda parts: [Snippet(**part) for part in parts],
}


def form_in(metadata: Mapping[str, Any], artifact: str) -> Form:
    """What a record knows one of its artifacts to be."""
    forms = (own.get("form") for own in metadata.get("states", ()) if own["artifact"] == artifact)
    return Form(next(forms, None) or Form.UNKNOWN)


def version_of(content: str) -> str:
    """A hash that ignores what logs and editors do to the ends of lines."""
    lines = "\n".join(line.rstrip() for line in content.strip().splitlines())
    return f"sha256:{sha256(lines.encode('utf-8', 'surrogatepass'))[:16]}"


def is_version(text: str) -> bool:
    return bool(_VERSION.fullmatch(text))
