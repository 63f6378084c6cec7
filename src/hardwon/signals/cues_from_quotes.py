"""The cues that a note suggests by what it quotes: errors and commands."""

from collections.abc import Iterator

from hardwon.core.cue import Cue, CueTrigger
from hardwon.core.lazy_regex import regex
from hardwon.signals import toolchains
from hardwon.signals.command_classification import CommandPurpose, invocations
from hardwon.signals.error_signature import headline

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
    if not any(cue.when is CueTrigger.ERROR for cue in cues):
        cues += (Cue(CueTrigger.ERROR, name) for name in _ERROR_NAME.findall(text) if name not in _COMMON_ERRORS)
    return list(dict.fromkeys(cues))[:_MOST]


def _of_quotation(quotation: str) -> Iterator[Cue]:
    # "git: 'lfs' is not a git command" begins like a command.
    calls = [] if ": " in quotation else invocations(quotation)
    if known := [own for own in calls if own.toolchain or own.subcommand or own.tool in toolchains.DISPATCHERS]:
        # A look, such as `git status`, is run all the time.
        yield from (
            Cue(CueTrigger.COMMAND, own.program)
            for own in known
            if own.role not in (CommandPurpose.LOOK, CommandPurpose.FILE)
        )
    elif len(quotation.split()) >= _WORDS_OF_MESSAGE or not calls:
        yield Cue(CueTrigger.ERROR, headline(quotation) or quotation)
