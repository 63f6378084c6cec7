"""The cues that a note suggests by what it quotes: errors and commands."""

from collections.abc import Iterator

from hardwon.core.cue import Cue, When
from hardwon.core.patterns import regex
from hardwon.signals import toolchains
from hardwon.signals.programs import Role, invocations
from hardwon.signals.signature import headline

_QUOTED = regex(
    r"`([^`\n]+)`|\"([^\"\n]+)\"|„([^“”\n]+)[“”]|“([^”\n]+)”|«([^»\n]+)»|「([^」\n]+)」|(?<!\w)'([^'\n]+)'(?!\w)"
)
# A name that only an error has: ECONNREFUSED, TS2307, ORA-00942, ImportError.
_ERROR_NAME = regex(r"\b(?:E[A-Z]{5,}|ERR_[A-Z_]+|[A-Z]{1,4}-?\d{4,5}|(?:[A-Z][a-z]+){2,}(?:Error|Exception))\b")
# Any failure may be one of these.
_COMMON_ERRORS = frozenset({"ModuleNotFoundError", "FileNotFoundError", "NullPointerException"})
# Quoted words that are no command are taken for a message from this many on.
_WORDS_OF_MESSAGE = 3
_MOST = 4


def quoted_cues(text: str) -> list[Cue]:
    """A note that quotes an error is given on that error, and one that quotes a command when that is run."""
    quotations = ["".join(groups).strip() for groups in _QUOTED.findall(text)]
    cues = [cue for quotation in quotations for cue in _of_quotation(quotation)]
    if not any(cue.when is When.ERROR for cue in cues):
        cues += (Cue(When.ERROR, name) for name in _ERROR_NAME.findall(text) if name not in _COMMON_ERRORS)
    return list(dict.fromkeys(cues))[:_MOST]


def _of_quotation(quotation: str) -> Iterator[Cue]:
    # "git: 'lfs' is not a git command" begins like a command.
    calls = [] if ": " in quotation else invocations(quotation)
    if known := [own for own in calls if own.toolchain or own.subcommand or own.tool in toolchains.DISPATCHERS]:
        # A look, such as `git status`, is run all the time.
        yield from (Cue(When.COMMAND, own.program) for own in known if own.role not in (Role.LOOK, Role.FILE))
    elif len(quotation.split()) >= _WORDS_OF_MESSAGE or not calls:
        yield Cue(When.ERROR, headline(quotation) or quotation)
