"""What a step that has just ended amounts to: whether it failed, and which files it had in hand.

The step hook reads every step so. Nothing that this imports may import `dataclasses`, which alone would take
half of the hook's time; that is why the types of these modules are named tuples.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hardwon.signals.files import Verb, command_touches, tool_touches
from hardwon.signals.paths import is_project_path, listed, locate
from hardwon.signals.programs import Invocation, invocations
from hardwon.signals.toolchains import LISTERS
from hardwon.signals.tools import is_search, path_of
from hardwon.signals.verdict import State, Verdict, judge

if TYPE_CHECKING:
    from hardwon.core.run import Step

_OPENINGS = (Verb.READ, Verb.WRITE, Verb.EDIT)


def read_step(step: "Step", root: str) -> tuple[Verdict, dict[str, bool]]:
    """The verdict, and the project's files that the step opened (True) or merely found by a search (False)."""
    calls = invocations(step.action) if step.action else []
    verdict = judge(step, calls)
    # A script may fail after some of its commands have done their work.
    is_void = verdict.state is State.REFUSED or (verdict.state is State.FAILED and not calls)
    return verdict, {} if is_void else _in_hand(step, calls, root)


def writes(step: "Step") -> bool:
    """Whether a step wrote or edited any file."""
    calls = invocations(step.action) if step.action else []
    touches = (*tool_touches(step), *(touch for call in calls for touch in command_touches(call)))
    return any(touch.verb in (Verb.WRITE, Verb.EDIT) for touch in touches)


def _in_hand(step: "Step", calls: Sequence[Invocation], root: str) -> dict[str, bool]:
    touches = [(touch, step.cwd) for touch in tool_touches(step)]
    searched = [step.cwd] if is_search(step.tool) else []
    for call in calls:
        folder = locate(call.command.folder, step.cwd, root)
        touches += ((touch, folder) for touch in command_touches(call))
        if not call.command.piped and LISTERS & {call.tool, call.program}:
            searched.append(folder)
    files = {locate(touch.path, folder, root): True for touch, folder in touches if touch.verb in _OPENINGS}
    # A search within one file does not repeat its name.
    if is_search(step.tool) and step.observation and (place := path_of(step)):
        files.setdefault(locate(place, step.cwd, root), False)
    for folder in dict.fromkeys(searched):
        for path in listed(step.observation):
            files.setdefault(locate(path, folder, root), False)
    return {path: is_opened for path, is_opened in files.items() if is_project_path(path)}
