"""Find mistakes in how a command was typed, and the later command that corrects each.

The error itself shows what was wrong, so the correction is searched for directly, whatever else happened in between.
Each module handles one kind of mistake.
"""

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.command_corrections import (
    api_routes,
    missing_programs,
    refused_arguments,
    wrong_folder,
    wrong_shell,
)
from hardwon.learn.error_recovery.command_corrections.mistake import Mistake, Retries
from hardwon.learn.timeline import Timeline

__all__ = ["Mistake", "find_mistake"]

# The shell's mistakes come first: it parses a command before the program sees it.
_FINDERS = (wrong_shell.find, wrong_folder.find, missing_programs.find, api_routes.find, refused_arguments.find)


def find_mistake(failed: AgentAction, timeline: Timeline) -> Mistake | None:
    """Return the mistake that made a command fail, or None if it is of no known kind."""
    if failed.call is None or failed.error is None:
        return None
    retries = Retries(timeline, failed, failed.call, failed.error)
    return next(filter(None, (find(retries) for find in _FINDERS)), None)
