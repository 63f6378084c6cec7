"""Compute an error's signature: the part of its message that stays the same when it happens again elsewhere."""

import re
from collections.abc import Iterable

from hardwon.core.lazy_regex import any_of, regex
from hardwon.signals import error_patterns

WILDCARD = "*"
"""Stands in a signature for a value that is specific to one run."""

_PREFIX = regex(f"^(?:{'|'.join(error_patterns.PREFIXES)})+")
_EXCEPTION = regex(r"(?P<module>(?:\w+(?:\.|::))*)(?P<name>[A-Z]\w*)(?: \[\w+\])?: +(?P<message>.+)")
_HINT = regex(r"[.;,]? *\(?(?:Did you mean|Perhaps you meant|Maybe you meant|imported by)\b.*", re.IGNORECASE)
_SENTENCE_END = regex(r"(?<=[a-z'\"`)\]])[.!] +(?=[A-Z])")
_PATH = regex(r"(?<![\w<])(?:[A-Za-z]:)?[\w.~@+%-]*(?:[/\\]+[\w.~@+%-]+)+[/\\]?")
_SPACED_PATH = regex(r"""(?<=['"])(?:[A-Za-z]:\\|/)[^'"]*(?=['"])""")
_COMMON_NAME = regex(r"(index|main|mod|__init__)\.")
_STATUS = regex(r"(?i:\b(HTTP(?:/[\d.]+)?(?: error)?|status(?: code)?|returned error)):? ([45]\d\d)\b")
_DIGIT_NAMES = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
_URL = regex(r"\b\w+://([^/\s:'\"]+)[^\s'\")]*")
_ESCAPE = regex(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4})\b")
_NUMBERS = any_of(
    r"\b0x[0-9a-fA-F]+\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?=[a-f]*\d)[0-9a-f]{7,}\b",  # hashes
    r"\b(?=[A-Z]*\d)[A-Z\d]{5,}\b|\w*\d{3}\w*",  # ids; the digit in h5py or sqlite3 is part of the name
    r"\bv?\d+(?:[.:-]\d+)*(?:-?(?:rc|alpha|beta|dev)\d*|[a-zA-Z]{1,3}\d*)?\b",  # numbers, versions and times
    r"(?<=\w)\d+(?:\.\d+)+",  # a version on a name
)
_TOKEN = regex(r"[\w*]+(?:-\w+)*")
_MISSING = [regex(pattern) for pattern in error_patterns.MISSING]
_GENERIC_WORDS = frozenset(
    """
    * a an the is not to be of in with at line error errors failed failure exception assert assertion assertionerror
    expected received actual got want but was true false none null exit status code left right expect tobe toequal
    """.split()  # noqa: SIM905
)
_GENERIC_MESSAGES = {
    "no such file or directory",
    "permission denied",
    "something went wrong",
    "list index out of range",
}
# Enough words to tell errors apart; what follows is mostly data.
_MAX_WORDS = 24
_MAX_LINE = 400


def headline(line: str) -> str:
    """Return an error line without its prefixes, hints and later sentences."""
    text = _HINT.sub("", _PREFIX.sub("", line[:_MAX_LINE])).strip()
    for end in _SENTENCE_END.finditer(text):
        if len(text[: end.start()].split()) > 3:
            text = text[: end.start()]
            break
    match = _EXCEPTION.fullmatch(text)
    return text[match.end("module") :] if match else text


def missing_name(line: str) -> str:
    """Return the program or module that an error reports as missing, or ""."""
    message = _message(headline(line))
    return next((match[1] for pattern in _MISSING if (match := pattern.search(message))), "")


def signature(line: str) -> str:
    """Return an error's words in lower case, without paths, numbers and versions.

    All the ways of saying that x is not installed give the same signature, "missing x".
    """
    if name := missing_name(line):
        return "missing " + (_distinctive_name(name) if name.startswith(("/", ".", "~")) else name).lower()
    if cause := error_patterns.ONE_CAUSE.match(headline(line)):
        return cause[0]
    text = _ESCAPE.sub(" ", _URL.sub(r"\1", _message(headline(line))))
    # If a file is missing or access is denied, keep its name: the same message for another file is another error.
    keeps_name = error_patterns.ABSENCE.search(text) or "denied" in text
    text = _SPACED_PATH.sub(lambda path: path[0].replace(" ", "_"), text)
    text = _PATH.sub(lambda path: _distinctive_name(path[0]) if keeps_name else " ", text)
    # An HTTP status identifies the error, so spell it out before the numbers are removed.
    text = _STATUS.sub(lambda status: status[1] + " http-" + "-".join(_DIGIT_NAMES[int(n)] for n in status[2]), text)
    return " ".join(_TOKEN.findall(_NUMBERS.sub(" ", text).lower())[:_MAX_WORDS])


def is_vague(signature: str) -> bool:
    """Return whether a signature is too generic to identify one error."""
    words = set(re.split("[ -]", signature)) - _GENERIC_WORDS
    return len(words) < 2 or signature in _GENERIC_MESSAGES


def is_about_absence(line: str) -> bool:
    return bool(missing_name(line) or error_patterns.ABSENCE.search(line))


def without(line: str, values: Iterable[str]) -> str:
    """Replace each of the values in a line with the wildcard."""
    for value in sorted(values, key=len, reverse=True):
        line = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", WILDCARD, line, flags=re.IGNORECASE)
    return line


def without_numbers(line: str) -> str:
    """Replace each number and id in a line with `N`."""
    return _NUMBERS.sub("N", line)


def _distinctive_name(path: str) -> str:
    """Return a path's file name, with its package's name if the file name is generic, such as `index.js`."""
    parts = re.split(r"[/\\]+", path.rstrip("/\\"))
    folders = [part for part in parts[:-1] if part not in ("dist", "lib", "src", "build")]
    return " ".join((*folders[-1:], parts[-1])) if _COMMON_NAME.match(parts[-1]) else parts[-1]


def _message(text: str) -> str:
    # People quote a message with and without its exception class; a short one needs it (KeyError: 'id').
    match = _EXCEPTION.fullmatch(text)
    return match["message"] if match and len(match["message"].split()) > 2 else text
