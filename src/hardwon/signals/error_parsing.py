"""The error in an output: which line states it, what sort it is, and what it is about."""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from hardwon.core.lazy_regex import regex
from hardwon.signals import error_patterns
from hardwon.signals.error_signature import headline, missing_name, signature


class ErrorCategory(Enum):
    REFUSAL = auto()
    """A person, a sandbox or a policy said no."""
    ASSERTION = auto()
    SYNTAX = auto()
    MISSING = auto()
    """A program or a module is absent."""
    DENIED = auto()
    """The system or a service withheld access."""
    TRANSIENT = auto()
    """May pass by itself: the network, a lock, a rate limit."""
    BUG = auto()
    """The kind that any mistake in code raises, so that its wording says little of its cause."""
    OTHER = auto()


class Error(NamedTuple):
    line: str
    """As a person would quote it."""
    signature: str
    nature: ErrorCategory
    subjects: frozenset[str]
    """The names that it is about, in lower case: what is quoted, missing, or spelled like code."""
    files: tuple[str, ...] = ()
    """Where it was raised, innermost first."""
    is_diagnostic: bool = False
    """A compiler or a linter found it on a line of source code."""


_NATURES = {
    ErrorCategory.REFUSAL: error_patterns.REFUSAL,
    ErrorCategory.ASSERTION: error_patterns.ASSERTION,
    ErrorCategory.SYNTAX: error_patterns.SYNTAX,
    ErrorCategory.DENIED: error_patterns.DENIED,
    ErrorCategory.TRANSIENT: error_patterns.TRANSIENT,
    ErrorCategory.BUG: error_patterns.BUG,
}
_TRACEBACK = regex(r"^Traceback \(most recent call last\):\n((?:[ \t].*\n|\n)+)([\w.]+(?::.*)?)$", re.MULTILINE)
_FRAME = regex(r'File "([^"]+)", line \d+')
_PLACE = regex(r"(?<![\w.@/+-])([\w.@/+-]+\.[a-zA-Z]\w{0,5})(?::\[?\d+|\(\d+,)")
_QUOTED = regex(r"(?<!\w)['\"`‘“]([^'\"`’”\s]{2,80})['\"`’”]")
_CODE_LIKE = regex(r"(?<![\w./-])(?:--?[a-zA-Z][\w-]+|[\w@.~/-]*\w[._/]\w[\w./-]*|[A-Z][A-Z\d_]{2,})")
_LABELLED = regex(r"([\w.-]{2,}): (?i:no |not |cannot |perm)|: ([\w.-]{2,})$")
_MAX_LINE = 1000
# When no line looks like an error, the last line of an output this short is taken to be one.
_SHORT_OUTPUT = 2
# A rejection comes before any work, or last where the two streams are joined. Further in, it is a file's text.
_REJECTION_LINES = 2


def find_errors(output: str, *, failed: bool = True) -> list[Error]:
    """The errors in an output, the likeliest cause first. Unless it is known to have `failed`, certain ones only."""
    output = error_patterns.RELAYED.sub("", output)
    errors = [
        _error(match[2], files=tuple(reversed(_FRAME.findall(match[1]))))
        for match in reversed(list(_TRACEBACK.finditer(output))[-3:])
    ]
    lines = [line[:_MAX_LINE].rstrip() for line in error_patterns.ANNOUNCEMENT.sub("Error: ", output).splitlines()]
    marked = [
        at
        for at, line in enumerate(lines)
        if error_patterns.MARKED.search(line) and not error_patterns.SUMMARY.search(line)
    ]
    for form in error_patterns.CERTAIN:
        at = next((at for at in marked if form.search(lines[at])), None)
        if at is not None:
            errors.append(_error_at(lines, at))
    if failed and not errors:
        errors = [_error_at(lines, at) for at in _likeliest(lines)]
    errors = [error for error in errors if error.signature and not error_patterns.ORDERS.search(error.line)]
    return list({error.signature: error for error in reversed(errors)}.values())[::-1]


def has_complaint(output: str) -> bool:
    return any(map(_is_complaint, output.splitlines()))


def find_rejection(output: str) -> Error | None:
    """The line in which a shell or a program rejects the command as typed, if the output opens or ends with one."""
    lines = output[:_MAX_LINE].splitlines()[:_REJECTION_LINES] + output[-_MAX_LINE:].splitlines()[-_REJECTION_LINES:]
    found = (read_error(line.rstrip()) for line in lines if error_patterns.REJECTION.search(line.rstrip()))
    return next((error for error in found if not error_patterns.ORDERS.search(error.line)), None)


def read_error(line: str) -> Error:
    """The error that one line states."""
    return _error(line, files=())


def _likeliest(lines: list[str]) -> list[int]:
    """The places of the first and the last complaint, or else of a short output's last words."""
    complaints = [at for at, line in enumerate(lines) if not line.startswith("    ") and _is_complaint(line)]
    if complaints:
        return complaints[:1] + complaints[1:][-1:]
    stated = (at for at, line in enumerate(lines) if line.strip() and not error_patterns.SUMMARY.search(line))
    first = list(islice(stated, _SHORT_OUTPUT + 1))
    if 0 < len(first) <= _SHORT_OUTPUT:
        return first[-1:]
    return [at for at, line in enumerate(lines) if error_patterns.FAILED_TEST.search(line)][:1]


def _error_at(lines: list[str], at: int) -> Error:
    following = lines[at + 1] if at + 1 < len(lines) and "-->" in lines[at + 1] else ""
    is_diagnostic = bool(error_patterns.DIAGNOSTIC.search(lines[at]) or error_patterns.DIAGNOSTIC.search(following))
    return _error(_whole(lines, at), files=_files_near(lines, at))._replace(is_diagnostic=is_diagnostic)


def _is_complaint(line: str) -> bool:
    return bool(error_patterns.LIKELY.search(line)) and not error_patterns.SUMMARY.search(line)


@lru_cache(maxsize=256)
def _error(line: str, *, files: tuple[str, ...]) -> Error:
    text, missing = headline(line), missing_name(line)
    if missing:
        return Error(text, signature(line), ErrorCategory.MISSING, frozenset({missing.lower()}), files)
    nature = next((nature for nature, pattern in _NATURES.items() if pattern.search(text)), ErrorCategory.OTHER)
    subjects = {*_QUOTED.findall(text), *_CODE_LIKE.findall(text), *map("".join, _LABELLED.findall(text))}
    named = frozenset(subject.strip(".").lower() for subject in subjects if re.search("[a-zA-Z]", subject))
    return Error(text, signature(line), nature, named, files)


def _whole(lines: list[str], at: int) -> str:
    """A line that ends in a colon only announces its message."""
    following = next(filter(None, map(str.strip, lines[at + 1 : at + 4])), "")
    return f"{lines[at]} {following}" if lines[at].endswith(":") else lines[at]


def _files_near(lines: list[str], at: int) -> tuple[str, ...]:
    """The place that a compiler or a stack trace gives on an error's line, just after it or just before it."""
    nearby = (*lines[at : at + 4], *reversed(lines[max(at - 5, 0) : at]))
    return next(((found[1],) for line in nearby if (found := _FRAME.search(line) or _PLACE.search(line))), ())
