"""Derive cues for a note from the errors and commands that it quotes."""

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
# These errors are too common to identify one failure.
_COMMON_ERRORS = frozenset({"ModuleNotFoundError", "FileNotFoundError", "NullPointerException"})
# A quotation that is not a known command counts as an error message if it has at least this many words.
_MIN_MESSAGE_WORDS = 3
_MAX_CUES = 4


def quoted_cues(text: str) -> list[Cue]:
    """Return an error cue for each error that a note quotes, and a command cue for each command."""
    quotations = ["".join(groups).strip() for groups in _QUOTED.findall(text)]
    cues = [cue for quotation in quotations for cue in _cues_for_quotation(quotation)]
    if not any(cue.when is CueTrigger.ERROR for cue in cues):
        cues += (Cue(CueTrigger.ERROR, name) for name in _ERROR_NAME.findall(text) if name not in _COMMON_ERRORS)
    return list(dict.fromkeys(cues))[:_MAX_CUES]


def _cues_for_quotation(quotation: str) -> Iterator[Cue]:
    # "git: 'lfs' is not a git command" begins like a command.
    calls = [] if ": " in quotation else invocations(quotation)
    if known := [call for call in calls if call.toolchain or call.subcommand or call.tool in toolchains.DISPATCHERS]:
        # Read-only and file commands, such as `git status`, are run too often to make useful cues.
        yield from (
            Cue(CueTrigger.COMMAND, call.program)
            for call in known
            if call.purpose not in (CommandPurpose.LOOK, CommandPurpose.FILE)
        )
    elif len(quotation.split()) >= _MIN_MESSAGE_WORDS or not calls:
        yield Cue(CueTrigger.ERROR, headline(quotation) or quotation)
