"""Find the errors in a command's output, with their category and the names that they mention."""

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
    """A person, a sandbox or a policy refused the action."""
    ASSERTION = auto()
    SYNTAX = auto()
    MISSING = auto()
    """A program or a module is absent."""
    DENIED = auto()
    """The system or a service denied access."""
    TRANSIENT = auto()
    """The error may go away on a retry: a network failure, a lock, a rate limit."""
    BUG = auto()
    """A generic error that any mistake in code can raise, so its message says little about the cause."""
    OTHER = auto()


class Error(NamedTuple):
    """One error found in an output."""

    line: str
    """The error's message, without prefixes or hints."""
    signature: str
    category: ErrorCategory
    subjects: frozenset[str]
    """The names that the error mentions, in lower case: those that are quoted, missing, or spelled like code."""
    files: tuple[str, ...] = ()
    """The files in which the error was raised, innermost first."""
    is_diagnostic: bool = False
    """Whether a compiler or a linter reported it for a line of source code."""


_CATEGORY_PATTERNS = {
    ErrorCategory.REFUSAL: error_patterns.REFUSAL,
    ErrorCategory.ASSERTION: error_patterns.ASSERTION,
    ErrorCategory.SYNTAX: error_patterns.SYNTAX,
    ErrorCategory.DENIED: error_patterns.DENIED,
    ErrorCategory.TRANSIENT: error_patterns.TRANSIENT,
    ErrorCategory.BUG: error_patterns.BUG,
}
_TRACEBACK = regex(r"^Traceback \(most recent call last\):\n((?:[ \t].*\n|\n)+)([\w.]+(?::.*)?)$", re.MULTILINE)
_FRAME = regex(r'File "([^"]+)", line \d+')
_SOURCE_LOCATION = regex(r"(?<![\w.@/+-])([\w.@/+-]+\.[a-zA-Z]\w{0,5})(?::\[?\d+|\(\d+,)")
_QUOTED = regex(r"(?<!\w)['\"`‘“]([^'\"`’”\s]{2,80})['\"`’”]")
_CODE_LIKE = regex(r"(?<![\w./-])(?:--?[a-zA-Z][\w-]+|[\w@.~/-]*\w[._/]\w[\w./-]*|[A-Z][A-Z\d_]{2,})")
_LABELLED = regex(r"([\w.-]{2,}): (?i:no |not |cannot |perm)|: ([\w.-]{2,})$")
_MAX_LINE = 1000
# When no line looks like an error, the last line of an output this short is taken to be one.
_SHORT_OUTPUT = 2
# A rejection is printed first, or last if stdout and stderr are joined. In between, such a line is a file's content.
_REJECTION_LINES = 2


def find_errors(output: str, *, failed: bool = True) -> list[Error]:
    """Return the errors in an output, the likeliest cause first.

    If `failed` is false, only lines that are certainly errors count.
    """
    output = error_patterns.RUNNER_PREFIX.sub("", output)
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
        errors = [_error_at(lines, at) for at in _likeliest_lines(lines)]
    errors = [error for error in errors if error.signature and not error_patterns.PROMPT_INJECTION.search(error.line)]
    return list({error.signature: error for error in reversed(errors)}.values())[::-1]


def has_error_line(output: str) -> bool:
    """Return whether any line of an output looks like an error."""
    return any(map(_looks_like_error, output.splitlines()))


def find_rejection(output: str) -> Error | None:
    """Return the error with which a shell or a program rejected the command line, if it opens or ends the output."""
    lines = output[:_MAX_LINE].splitlines()[:_REJECTION_LINES] + output[-_MAX_LINE:].splitlines()[-_REJECTION_LINES:]
    found = (read_error(line.rstrip()) for line in lines if error_patterns.REJECTION.search(line.rstrip()))
    return next((error for error in found if not error_patterns.PROMPT_INJECTION.search(error.line)), None)


def read_error(line: str) -> Error:
    """Parse a single line as an error."""
    return _error(line, files=())


def _likeliest_lines(lines: list[str]) -> list[int]:
    """Return the indices of the lines that most likely state a failure's cause.

    These are the first and last error-like lines, or else the last line of a short output, or else the first line that
    names a failed test.
    """
    suspects = [at for at, line in enumerate(lines) if not line.startswith("    ") and _looks_like_error(line)]
    if suspects:
        return suspects[:1] + suspects[1:][-1:]
    stated = (at for at, line in enumerate(lines) if line.strip() and not error_patterns.SUMMARY.search(line))
    first = list(islice(stated, _SHORT_OUTPUT + 1))
    if 0 < len(first) <= _SHORT_OUTPUT:
        return first[-1:]
    return [at for at, line in enumerate(lines) if error_patterns.FAILED_TEST.search(line)][:1]


def _error_at(lines: list[str], at: int) -> Error:
    following = lines[at + 1] if at + 1 < len(lines) and "-->" in lines[at + 1] else ""
    is_diagnostic = bool(error_patterns.DIAGNOSTIC.search(lines[at]) or error_patterns.DIAGNOSTIC.search(following))
    return _error(_with_continuation(lines, at), files=_files_near(lines, at))._replace(is_diagnostic=is_diagnostic)


def _looks_like_error(line: str) -> bool:
    return bool(error_patterns.LIKELY.search(line)) and not error_patterns.SUMMARY.search(line)


@lru_cache(maxsize=256)
def _error(line: str, *, files: tuple[str, ...]) -> Error:
    text, missing = headline(line), missing_name(line)
    if missing:
        return Error(text, signature(line), ErrorCategory.MISSING, frozenset({missing.lower()}), files)
    category = next(
        (category for category, pattern in _CATEGORY_PATTERNS.items() if pattern.search(text)), ErrorCategory.OTHER
    )
    subjects = {*_QUOTED.findall(text), *_CODE_LIKE.findall(text), *map("".join, _LABELLED.findall(text))}
    named = frozenset(subject.strip(".").lower() for subject in subjects if re.search("[a-zA-Z]", subject))
    return Error(text, signature(line), category, named, files)


def _with_continuation(lines: list[str], at: int) -> str:
    """Return the line at `at`, joined with the next non-blank line if it ends in a colon."""
    following = next(filter(None, map(str.strip, lines[at + 1 : at + 4])), "")
    return f"{lines[at]} {following}" if lines[at].endswith(":") else lines[at]


def _files_near(lines: list[str], at: int) -> tuple[str, ...]:
    """Return the file that a compiler or a stack trace names on an error's line, just after it or just before it."""
    nearby = (*lines[at : at + 4], *reversed(lines[max(at - 5, 0) : at]))
    return next(((found[1],) for line in nearby if (found := _FRAME.search(line) or _SOURCE_LOCATION.search(line))), ())
