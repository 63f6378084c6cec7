"""Find what got the agent's own script past an error that a library raised.

A rewritten script differs in many ways, so one run gives only possible fixes. The one that other runs share is the fix.
"""

import re
from collections.abc import Iterator, Sequence

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.fix import Fix
from hardwon.learn.timeline import Timeline
from hardwon.signals.error_parsing import ErrorCategory
from hardwon.signals.error_signature import WILDCARD
from hardwon.signals.risky_actions import call_risk, command_risk, edit_risk
from hardwon.signals.snippets import symbols
from hardwon.signals.text_cleaning import shorten

_CALL_OR_KEYWORD = re.compile(r"\b([a-z]\w{2,})(?:\(|=(?!=))")
_TEXT_OR_COMMENT = re.compile(r"""(['"`]).*?\1|(?:#|//).*""")
# Words that any script gains as it is worked on.
_COMMON_WORDS = frozenset(
    """
    print println printf log exit format str repr int len list dict set type isinstance hasattr getattr range append
    join get main for while assert return function
    """.split()  # noqa: SIM905
)
# With more new calls than this, it is a different script.
_MAX_NEW_CALLS = 12
_LINE_LENGTH = 110


def misuses_library(action: AgentAction, timeline: Timeline) -> bool:
    """Return whether the agent's own code failed inside a library, with a message that says why."""
    is_informative = action.error is not None and action.error.category is ErrorCategory.OTHER
    return is_informative and action.is_own and bool(action.source) and not timeline.is_own_error(action)


def general_error(action: AgentAction) -> str:
    """Return an action's error with a wildcard for each of its script's type names.

    This includes a table name that ends in a model's name. The text before the name is kept, because it often
    distinguishes one cause from another.
    """
    assert action.error is not None
    line = action.error.line
    for name in _types(action):
        line = re.sub(rf"(?:(?<=[._]){name}|(?<=_){name.lower()}|\b{name}(?=['\"`]))(?![^\W_])\w*", WILDCARD, line)
    return line


def candidate_fixes(failed: AgentAction, later: AgentAction) -> list[Fix]:
    """Return a possible fix for each call that a script gained, or now makes before the line that failed."""
    old, new = _code(failed.source), _code(later.source)
    known = {word for line in old for word in _words(line)} | set(symbols(later.source))
    found: dict[str, Fix] = {}
    for at, line in enumerate(new):
        for word in _words(line) - known:
            lines = [_without_types(part, later) for part in _statement(new, at, known)]
            found.setdefault(word, _to_add(word, lines))
    moves = _reordering_fixes(old, new, failed.step.observation)
    return [*(found[word] for word in sorted(found) if len(found) <= _MAX_NEW_CALLS), *moves]


def _reordering_fixes(old: Sequence[str], new: Sequence[str], output: str) -> Iterator[Fix]:
    quoted = {line.strip() for line in output.splitlines()}
    failed_line = next((line for line in old if line in quoted and line in new and len(line.split()) > 1), None)
    if failed_line is None:
        return
    passed = set(old[old.index(failed_line) + 1 :]) - set(old[: old.index(failed_line)])
    # Of the calls that were moved before the failed line, advise putting it after the last.
    calls = [line for line in new[: new.index(failed_line)] if line in passed and re.fullmatch(r"[\w.]+\(.*\);?", line)]
    for line in [line for line in calls if _words(line)][-1:]:
        advice = f"in your script, put lines like {_as_inline_code([failed_line])} after {_as_inline_code([line])}"
        yield Fix(key=f"code after {min(_words(line))}", advice=advice, needs_second_witness=True)


def _to_add(word: str, lines: Sequence[str]) -> Fix:
    code = "\n".join(lines)
    return Fix(
        key=f"code {word}",
        advice=f"in your script, add code like {_as_inline_code(lines)}",
        risk=edit_risk([], [], lines) or command_risk(code) or call_risk(_words(code)),
        needs_second_witness=True,
    )


def _statement(lines: Sequence[str], at: int, known: set[str]) -> Sequence[str]:
    """Return a line, together with the first line of the block that it opens or the new line that opens its block."""
    if lines[at].endswith((":", "{", "(")):
        return lines[at : at + 2]
    is_opened = at > 0 and lines[at - 1].endswith((":", "{", "(")) and bool(_words(lines[at - 1]) - known)
    return lines[at - is_opened : at + 1]


def _types(action: AgentAction) -> list[str]:
    return [name for name in symbols(action.source) if name[0].isupper()]


def _without_types(line: str, action: AgentAction) -> str:
    types = _types(action)
    return re.sub(r"(?<![\w.])\w+", lambda word: "<name>" if word[0] in types else word[0], line)


def _code(source: str) -> list[str]:
    return [line for line in map(str.strip, source.splitlines()) if line and not line.startswith(("#", "//"))]


def _words(line: str) -> set[str]:
    return set(_CALL_OR_KEYWORD.findall(_TEXT_OR_COMMENT.sub("", line))) - _COMMON_WORDS


def _as_inline_code(lines: Sequence[str]) -> str:
    return " ".join(f"`{shorten(line, _LINE_LENGTH)}`" for line in lines)
