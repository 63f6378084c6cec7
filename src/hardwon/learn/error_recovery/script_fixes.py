"""What got the agent's own script past an error that a library raised.

A rewritten script differs in many ways, so one run gives only hunches. The one that other runs share is the fix.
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
# What any script gains as it is worked on.
_STOCK_WORDS = frozenset(
    """
    print println printf log exit format str repr int len list dict set type isinstance hasattr getattr range append
    join get main for while assert return function
    """.split()  # noqa: SIM905
)
# With more new calls than these it is another script.
_MAX_HUNCHES = 12
_LINE_LENGTH = 110


def misuses_library(act: AgentAction, timeline: Timeline) -> bool:
    """Whether the agent's own code failed inside code that is not its own, with words that say why."""
    is_telling = act.error is not None and act.error.nature is ErrorCategory.OTHER
    return is_telling and act.is_own and bool(act.source) and not timeline.is_own_error(act)


def general_error(act: AgentAction) -> str:
    """An act's error without the names of its script's types, also where a table's name ends in a model's.

    What comes before the name stays: it often tells one cause from another.
    """
    assert act.error is not None
    line = act.error.line
    for name in _types(act):
        line = re.sub(rf"(?:(?<=[._]){name}|(?<=_){name.lower()}|\b{name}(?=['\"`]))(?![^\W_])\w*", WILDCARD, line)
    return line


def candidate_fixes(failed: AgentAction, later: AgentAction) -> list[Fix]:
    """Each call that a later version of a script has gained, or now makes before the line that failed."""
    old, new = _code(failed.source), _code(later.source)
    known = {word for line in old for word in _words(line)} | set(symbols(later.source))
    found: dict[str, Fix] = {}
    for at, line in enumerate(new):
        for word in _words(line) - known:
            lines = [_without_types(part, later) for part in _statement(new, at, known)]
            found.setdefault(word, _to_add(word, lines))
    moves = _moves(old, new, failed.step.observation)
    return [*(found[word] for word in sorted(found) if len(found) <= _MAX_HUNCHES), *moves]


def _moves(old: Sequence[str], new: Sequence[str], output: str) -> Iterator[Fix]:
    quoted = {line.strip() for line in output.splitlines()}
    faulted = next((line for line in old if line in quoted and line in new and len(line.split()) > 1), None)
    if faulted is None:
        return
    passed = set(old[old.index(faulted) + 1 :]) - set(old[: old.index(faulted)])
    # Of all that now comes first, the last whole statement is the place to put it after.
    calls = [line for line in new[: new.index(faulted)] if line in passed and re.fullmatch(r"[\w.]+\(.*\);?", line)]
    for line in [line for line in calls if _words(line)][-1:]:
        advice = f"in your script, put lines like {_shown([faulted])} after {_shown([line])}"
        yield Fix(key=f"code after {min(_words(line))}", advice=advice, needs_second_witness=True)


def _to_add(word: str, lines: Sequence[str]) -> Fix:
    code = "\n".join(lines)
    return Fix(
        key=f"code {word}",
        advice=f"in your script, add code like {_shown(lines)}",
        risk=edit_risk([], [], lines) or command_risk(code) or call_risk(_words(code)),
        needs_second_witness=True,
    )


def _statement(lines: Sequence[str], at: int, known: set[str]) -> Sequence[str]:
    """A line, with the one that it opens or the new one that opens it."""
    if lines[at].endswith((":", "{", "(")):
        return lines[at : at + 2]
    is_opened = at > 0 and lines[at - 1].endswith((":", "{", "(")) and bool(_words(lines[at - 1]) - known)
    return lines[at - is_opened : at + 1]


def _types(act: AgentAction) -> list[str]:
    return [name for name in symbols(act.source) if name[0].isupper()]


def _without_types(line: str, act: AgentAction) -> str:
    types = _types(act)
    return re.sub(r"(?<![\w.])\w+", lambda word: "<name>" if word[0] in types else word[0], line)


def _code(source: str) -> list[str]:
    return [line for line in map(str.strip, source.splitlines()) if line and not line.startswith(("#", "//"))]


def _words(line: str) -> set[str]:
    return set(_CALL_OR_KEYWORD.findall(_TEXT_OR_COMMENT.sub("", line))) - _STOCK_WORDS


def _shown(lines: Sequence[str]) -> str:
    return " ".join(f"`{shorten(line, _LINE_LENGTH)}`" for line in lines)
