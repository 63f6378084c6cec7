"""An error's signature: what stays the same when the error happens again elsewhere."""

import re
from collections.abc import Iterable

WILDCARD = "*"
"""Stands in a signature for a value that belongs to one run alone."""

# What tools put before a message: their own name, a place in a file, a time, a level, an error code.
_PREFIX = re.compile(
    r"""^(?:
        \s+ | E\s{2,} | INTERNALERROR> | \S+:\d+:in\ \S+:\ | [>✖✗×❌⨯!]+\s* | \*\*\*\s* | Caused\ by:\s* | Uncaught\s+ | Exception\ in\ thread\ "[^"]*"\s*
      | \[?\d{4}[-/]\d\d[-/]\d\d[T\ ][\d:.,]+Z?\]?\s* | \[(?i:error|fatal|err)\]:?\s* | npm\ (?:ERR!|error)\s*
      | (?:\S*/)?-?(?:ba|z|da)?sh(?::\ ?(?:line\ )?\d+)?:\s+ | \(eval\):\d+:\s* | make(?:\[\d+\])?:\s+
      | (?:\S*[/\\])?python[\d.]*(?:\.exe)?:\s+ | \S+:\ (?:line\ )?\d+:\s+
      | (?:[A-Za-z]:)?[^\s:]+(?::\d+(?::\d+)?:|\(\d+,\d+\):|:\[\d+,\d+\]|:\d+:\d+\ -)\s+ | psql:(?:\S+:\d+:)?\s+
      | (?:[/~]|[A-Za-z]:\\)\S+:\s+(?=(?i:error))
      | (?i:fatal\ error|parse\ error|runtime\ error|error|fatal)(?:\[\w+\]|\ [A-Z]+\d+|\ \d+\ \(\w+\))?
        (?:\ (?:near|at)\ line\ \d+)?:\s+ | in\ prepare,\s+
    )+""",
    re.VERBOSE,
)
_EXCEPTION = re.compile(r"(?P<module>(?:\w+(?:\.|::))*)(?P<name>[A-Z]\w*)(?: \[\w+\])?: +(?P<message>.+)")
_HINT = re.compile(r"[.;,]? *\(?(?:Did you mean|Perhaps you meant|Maybe you meant)\b.*", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[a-z'\"`)\]])[.!] +(?=[A-Z])")
_PATH = re.compile(r"(?<![\w<])(?:[A-Za-z]:)?[\w.~@+%-]*(?:[/\\]+[\w.~@+%-]+)+[/\\]?")
_URL = re.compile(r"\b\w+://([^/\s:'\"]+)[^\s'\")]*")
_NUMBERS = re.compile(
    r"""
      \b0x[0-9a-fA-F]+\b | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b(?=[a-f]*\d)[0-9a-f]{7,}\b
    | \b(?=[A-Z]*\d)[A-Z\d]{5,}\b | \w*\d{3}\w* | \bv?\d+(?:[.:-]\d+)*(?:[a-zA-Z]{1,3}\d*)?\b | (?<=\w)\d+(?:\.\d+)+
    """,
    re.VERBOSE,
)
_TOKEN = re.compile(r"[\w*]+(?:[.-]\w+)*")
# In these errors the file is the point: another missing file is another error.
_ABSENCE = re.compile(
    r"no such|no matching|not found|not exist|(?:can ?not|can't|could ?not|couldn't|unable to|failed to) (?:find|resolve|load|"
    r"import)|ENOENT|missing|no rule to make|no required module|not in std|unresolved|can't open",
    re.IGNORECASE,
)
_MISSING = [
    re.compile(pattern)
    for pattern in (
        r"command not found: (\S+)$",
        r"^(?:env: |exec: )?['‘\"]?([^\s:'’\"]+)['’\"]?: (?:command )?not found$",
        r"'([^\s']+)' is not recognized as (?:an internal|the name of|a name of)",
        r"exec: \"([^\s\"]+)\": executable file not found",
        r"Failed to spawn: `(\S+)`",
        r"^No module named ['\"]?([\w.]*\w)",
        r"^Cannot find (?:module|package) ['\"]([\w@][^'\":]*)['\"]",
        r"cannot load such file -- (\S+)",
    )
]
_EMPTY_WORDS = frozenset(
    """
    * a an the is not to be of in with at line error errors failed failure exception assert assertion assertionerror
    expected received actual got want but was true false none null exit status code left right expect tobe toequal
    """.split()  # noqa: SIM905
)
_STOCK_MESSAGES = {
    "no such file or directory",
    "permission denied",
    "something went wrong",
    "list index out of range",
}
# Enough words to tell errors apart; what follows is mostly data.
_MAX_WORDS = 24
_MAX_LINE = 400


def headline(line: str) -> str:
    """An error line without its prefixes, hints and later sentences: what a person would quote."""
    text = _HINT.sub("", _PREFIX.sub("", line[:_MAX_LINE])).strip()
    for end in _SENTENCE_END.finditer(text):
        if len(text[: end.start()].split()) > 3:
            text = text[: end.start()]
            break
    match = _EXCEPTION.fullmatch(text)
    return text[match.end("module") :] if match else text


def missing_name(line: str) -> str:
    """The program or module whose absence an error reports, or ""."""
    message = _message(headline(line))
    return next((match[1] for pattern in _MISSING if (match := pattern.search(message))), "")


def signature(line: str) -> str:
    """Lower-case words, without paths, numbers and versions. Every way to say "x is missing" gives one."""
    if name := missing_name(line):
        return "missing " + name.rsplit("/", 1)[-1].lower()
    text = _URL.sub(r"\1", _message(headline(line)))
    keeps_name = _ABSENCE.search(text) or "denied" in text
    text = _PATH.sub(lambda path: re.split(r"[/\\]", path[0].rstrip("/\\"))[-1] if keeps_name else " ", text)
    return " ".join(_TOKEN.findall(_NUMBERS.sub(" ", text).lower())[:_MAX_WORDS])


def is_vague(signature: str) -> bool:
    """Whether a signature could stand for any number of unrelated errors."""
    words = set(signature.split()) - _EMPTY_WORDS
    return len(words) < 2 or signature in _STOCK_MESSAGES


def is_about_absence(line: str) -> bool:
    return bool(missing_name(line) or _ABSENCE.search(line))


def without(line: str, values: Iterable[str]) -> str:
    """The line with a wildcard in place of each of the values."""
    for value in sorted(values, key=len, reverse=True):
        line = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", WILDCARD, line, flags=re.IGNORECASE)
    return line


def without_numbers(line: str) -> str:
    """The line with `N` in place of each number and id."""
    return _NUMBERS.sub("N", line)


def _message(text: str) -> str:
    # People quote a message with and without its exception class; a short one needs it (KeyError: 'id').
    match = _EXCEPTION.fullmatch(text)
    return match["message"] if match and len(match["message"].split()) > 2 else text
