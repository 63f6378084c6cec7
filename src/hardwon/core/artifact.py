"""An artifact: anything with a stable id that an agent consults."""

import re
from dataclasses import dataclass
from enum import auto
from hashlib import sha256

from hardwon.core.choice import Choice

_VERSION = re.compile(r"sha256:[0-9a-f]{16}")


class Form(Choice):
    UNKNOWN = auto()
    """A caller named it, and did not say what it is."""
    DOCUMENT = auto()
    URL = auto()
    TABLE = auto()
    FILE = auto()


@dataclass(frozen=True, slots=True)
class Snippet:
    """A part of an artifact that a task used."""

    text: str
    line: int | None = None
    """Where it begins, counted from 1, if that is known."""
    offset: int | None = None
    """The same in characters from 0, for an artifact that was not read by lines."""


def version_of(content: str) -> str:
    """A hash that ignores what logs and editors do to the ends of lines."""
    lines = "\n".join(line.rstrip() for line in content.strip().splitlines())
    return f"sha256:{sha256(lines.encode('utf-8', 'surrogatepass')).hexdigest()[:16]}"


def is_version(text: str) -> bool:
    return bool(_VERSION.fullmatch(text))
