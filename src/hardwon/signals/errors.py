"""The error in an output: which line states it, what sort it is, and what it is about."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from hardwon.signals.signature import headline, missing_name, signature


class Nature(Enum):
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


@dataclass(frozen=True, slots=True)
class Error:
    line: str
    """As a person would quote it."""
    signature: str
    nature: Nature
    subjects: frozenset[str]
    """The names that it is about, in lower case: what is quoted, missing, or spelled like code."""
    files: tuple[str, ...] = ()
    """Where it was raised, innermost first."""
    certain: bool = True
    """Its form marks it as an error even where no exit code does."""


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


REFUSAL = _any(
    r"\b(user|operator|reviewer|admin\w*) (has )?(rejected|denied|declined|cancell?ed|aborted|doesn't want)",
    r"\b(rejected|denied|declined|blocked|refused|forbidden|prohibited|disallowed|disabled|not allowed|not permitted)"
    r"\b.{0,40}\b(by|under|per|in|due to) .{0,30}\b(user|polic\w+|sandbox|hook|admin\w*|organi[sz]ation|rules?)\b",
    r"\b(sandbox|policy|seatbelt|landlock)\b.{0,40}\b(den(y|ied|ies)|block|violat|restrict|prevent|forbid|reject)",
    r"\b(requires?|needs?|awaiting) (\w+ )?approval|haven't granted|protected branch|hook declined",
    r"permission to use .{0,200} denied|(violates|against) .{0,30}policy|rule violations",
)
_NATURES = [
    (Nature.REFUSAL, REFUSAL),
    (
        Nature.ASSERTION,
        _any(
            r"Assertion(Failed)?Error|^assert\b|assertion .{0,80}failed|ComparisonFailure|^expect\(|^Failed: ",
            r"\bexpected\b.{0,120}\b(got|but was|to (be|equal|have|contain))\b|\bgot\b.{0,120}\bwant\b",
        ),
    ),
    (
        Nature.SYNTAX,
        _any(
            r"^(Indentation|Tab|Name|UnboundLocal)Error|^SyntaxError(?!.*(import statement|export|module))",
            r"syntax error near unexpected|unexpected (EOF|end of file)|unterminated |unmatched ",
            r"^expected .{1,40}(before|found)|^syntax error: |bad substitution|-e expression #|^'.{1,3}' expected",
        ),
    ),
    (
        Nature.DENIED,
        _any(
            r"permission denied|not permitted|EACCES|EPERM|access (is )?denied|read-only file system|forbidden",
            r"unauthori[sz]ed|not authori[sz]ed|insufficient (priv|perm)",
        ),
    ),
    (
        Nature.TRANSIENT,
        _any(
            r"timed? ?out|deadline exceeded|ETIMEDOUT|ECONNRESET|EAI_AGAIN|connection (reset|closed|aborted)|socket hang up|deadlock",
            r"temporar|try again|unavailable|bad gateway|rate.?limit|too many requests|is (locked|busy)|\b50[234]\b",
        ),
    ),
    (
        Nature.BUG,
        _any(
            r"^(Type|Value|Index|Key|Attribute|ZeroDivision|Recursion|Overflow|NotImplemented|Range|Reference)Error",
            r"^(NullPointer|ClassCast|\w*IndexOutOfBounds)Exception|^NoMethodError|nil pointer|index out of",
        ),
    ),
]

# The forms of an error line, the most telling first. Compilers state the cause first, so the first match wins.
_CERTAIN = [
    re.compile(pattern)
    for pattern in (
        r"command not found|: not found$|is not recognized as|python[\d.]*(\.exe)?: (No module named|can't open)",
        r"^\s*(E +|Caused by: |Uncaught |Exception in thread \S+ )?[\w.:$]*[a-z](Error|Exception)( \[\w+\])?(: |$)"
        r"|^E {3,}\S|\(\w*Error\)$",
        r"^\S+(:\d+(:\d+)?:|\(\d+,\d+\):|:\d+:\d+ -) (fatal )?error\b|undefined reference to|^\S+\.go:\d+:\d+: "
        r"|ld: (cannot find|library not found)|^\[ERROR\] \S+:\[\d+,\d+\] ",
        r"^\s*(\S+: ){0,2}((Parse|Runtime|Fatal|Usage) )?(?i:error|fatal|panic)(\[\w+\]| [A-Z]*\d+( \(\w+\))?)?"
        r"( (near|at) line \d+)?: +\S|^\[(ERROR|FATAL)\] +\S|^npm (ERR!|error) \S|^error [A-Z]|^\s*ERR_\w+ "
        r"|^(\S+: )?(\d+: )?\*\*\* \S|^go: .*(not |cannot|no |missing|requires)|^\*\* \(\S+\) |^E: "
        r"|^\S+: (line \d+: )?\S+: (No such file or directory|Permission denied)$",
    )
]
_LIKELY = _any(
    r"\b(not found|no such|can ?not|can't|could ?not|couldn't|unable to|invalid|unknown|unrecognized|illegal)\b",
    r"\b(denied|refused|missing|required|requires|must|not set|unset|does not|doesn't|unsupported|timed out)\b",
    r"\b(error|failed|fatal|in use|no matching|exclude all|no \w+ files|out of date|not (a|an|be|running|installed|allowed|defined))\b",
)
# Lines that say that something failed, or where to read more, but not what.
_SUMMARY = _any(
    r"\*\*\* \[.*\] Error \d|\*\*\* Waiting|^npm (ERR!|error) (code|errno|syscall|path|command|workspace|location"
    r"|A complete log|Lifecycle|To see|Did you mean|signal| )|could not compile|aborting due to|ld returned",
    r"^\W*(error:? +)?(build|compilation|command|tests?|process|task)( \w+)? (fail|error|completed|exited|terminated)",
    r"^(ERROR|FAIL): \w+ \(|^(ERROR|FAILED) \S+\.py|^\W*FAIL(ED|URE)?\b|Failed to import test module|exit(ed with)? (status|code)",
    r"^\[ERROR\] *(->|To see|Re-run|For more|\[Help|Tests run|Failures|Errors|$)|^\s*(warning|note|hint|help|usage)\b",
    r"Warning: |^npm warn|^\[(WARN|INFO)|^\s*at |\b0 (errors|failed)|^found \d+ error|test suite failed",
    r"^[_=]+ .* [_=]+$|^collected \d+ item|^(DEBUG|INFO)\b|^\s*(raise|throw|warn)\b",
    r"dependency resolver does not|subprocess-exited-with-error|^error: (test|recipe) .*failed|^ERROR: usage",
)
_WORTH_READING = re.compile(r"rror|RROR|ERR|xception|not |No |fatal|FATAL|panic|denied|\*\*|go:|^E|undefined")
_TRACEBACK = re.compile(
    r"^Traceback \(most recent call last\):\n((?:[ \t].*\n|\n)+)([\w.]+(?::.*)?)$", re.MULTILINE
)
# Messages that begin on the line after their announcement.
_HEADING = re.compile(r"^(\S.{0,60}(?i:error|exception|issues|failed)\b[^\n:]{0,40}:)\n+\s*", re.MULTILINE)
_JEST = re.compile(r"● Test suite failed to run\s+")
_FRAME = re.compile(r'File "([^"]+)", line \d+')
_PLACE = re.compile(r"(?<![\w.@/+-])([\w.@/+-]+\.[a-zA-Z]\w{0,5})(?::\[?\d+|\(\d+,)")
_QUOTED = re.compile(r"(?<!\w)['\"`‘“]([^'\"`’”\s]{2,80})['\"`’”]")
_CODE_LIKE = re.compile(r"(?<![\w./-])(?:--?[a-zA-Z][\w-]+|[\w@.~/-]*\w[._/]\w[\w./-]*|[A-Z][A-Z\d_]{2,})")
_LABELLED = re.compile(r"([\w.-]{2,}): (?i:no |not |cannot |perm)|: ([\w.-]{2,})$")
_MAX_LINE = 1000
# When no line looks like an error, the last line of an output this short is taken to be one.
_SHORT_OUTPUT = 2


def find_errors(output: str, *, failed: bool = True) -> list[Error]:
    """The errors in an output, the likeliest cause first. Unless it is known to have `failed`, certain ones only."""
    errors = [
        _error(match[2], files=tuple(reversed(_FRAME.findall(match[1]))))
        for match in reversed(list(_TRACEBACK.finditer(output))[-3:])
    ]
    lines = [
        line[:_MAX_LINE].rstrip() for line in _HEADING.sub(r"\1 ", _JEST.sub("Error: ", output)).splitlines()
    ]
    marked = [
        at for at, line in enumerate(lines) if _WORTH_READING.search(line) and not _SUMMARY.search(line)
    ]
    for form in _CERTAIN:
        at = next((at for at in marked if form.search(lines[at])), None)
        if at is not None:
            errors.append(_error(lines[at], files=_files_near(lines, at)))
    if failed and not errors:
        stated = [at for at, line in enumerate(lines) if line.strip() and not _SUMMARY.search(line)]
        likely = [at for at in stated if _LIKELY.search(lines[at]) and not lines[at].startswith("    ")]
        for at in likely[:1] + likely[1:][-1:] or (stated[-1:] if len(stated) <= _SHORT_OUTPUT else []):
            errors.append(_error(lines[at], files=_files_near(lines, at), certain=False))
    return list({error.signature: error for error in reversed(errors) if error.signature}.values())[::-1]


def has_complaint(output: str) -> bool:
    return any(_LIKELY.search(line) and not _SUMMARY.search(line) for line in output.splitlines())


def read_error(line: str) -> Error:
    """The error that one line states."""
    return _error(line, files=())


def _error(line: str, *, files: tuple[str, ...], certain: bool = True) -> Error:
    text, missing = headline(line), missing_name(line)
    nature = next((nature for nature, pattern in _NATURES if pattern.search(text)), Nature.OTHER)
    if missing:
        return Error(text, signature(line), Nature.MISSING, frozenset({missing.lower()}), files)
    subjects = {*_QUOTED.findall(text), *_CODE_LIKE.findall(text), *map("".join, _LABELLED.findall(text))}
    named = frozenset(subject.strip(".").lower() for subject in subjects if re.search("[a-zA-Z]", subject))
    return Error(text, signature(line), nature, named, files, certain)


def _files_near(lines: list[str], at: int) -> tuple[str, ...]:
    """The place that a compiler or a stack trace gives on an error's line, just after it or just before it."""
    nearby = (*lines[at : at + 4], *reversed(lines[max(at - 5, 0) : at]))
    return next(((found[1],) for line in nearby if (found := _FRAME.search(line) or _PLACE.search(line))), ())
