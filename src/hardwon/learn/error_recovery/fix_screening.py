"""Filter out the fixes that would not help, or should not be taught to, other runs."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.command_generalisation import general_text
from hardwon.learn.error_recovery.edits_and_operations import mentions
from hardwon.learn.error_recovery.fix import Fix
from hardwon.learn.timeline import Timeline
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import Error, ErrorCategory
from hardwon.signals.error_patterns import ROUTINE
from hardwon.signals.remote_code_detection import runs_download
from hardwon.signals.risky_actions import RUNS_DOWNLOAD

# A temporary file, a commit, a date, a variable that only that run's script set, or an issue or job number.
_RUN_SPECIFIC = re.compile(
    r"<(temp file|commit|date)>|\$\{?[a-z_]+\b(?!:)|--(pr|mr|pull-request|issue|run|job)(-id|-number)?[ =]#?\d+\b"
)
# A path on one Windows machine's disk, as Git Bash or Windows itself spells it.
_ON_A_DRIVE = re.compile(r"""[\s=`'"](/[a-z]/|[A-Z]:[/\\])\w""")
_NO_PATH = re.compile(r"no such file or directory|cannot find (the )?path", re.IGNORECASE)
# A longer command carries one task's text or data.
_MAX_COMMAND_LENGTH = 250


def screen_fix(fix: Fix, error: Error, failed: AgentAction, end: AgentAction | None, timeline: Timeline) -> Fix | None:
    """Return the fix, or None if it is not worth keeping. If it is unclear what failed, it needs a second witness."""
    if fix.setup and not fix.risk and _runs_download(timeline.actions[failed.index + 1 : end.index if end else None]):
        fix = replace(fix, risk=RUNS_DOWNLOAD)
    if ROUTINE.search(error.line):
        # Any agent can handle these. Only a risky option that overrides git is kept, for a person to review.
        return fix if fix.is_other_way and fix.risk and end and _has_new_option(failed, end) else None
    if _is_access_denied(failed, error) and not fix.risk:
        return None  # A person may approve sudo. A less visible way around a denial must not be taught at all.
    if failed.call is None:
        return fix
    if fix.is_obvious and fix.setup and fix.setup in error.line:
        return None  # The advice would only repeat the error.
    is_elsewhere = bool(failed.run.cwd) and failed.folder.startswith(("/", "~", "$"))
    is_data = error.line.startswith('{"') or any(len(code) > _MAX_COMMAND_LENGTH for code in fix.advice.split("`"))
    if is_elsewhere or is_data or _RUN_SPECIFIC.search(general_text(f"{error.line} {fix.advice}", timeline.root)):
        return fix if fix.risk and not (is_elsewhere or is_data or _RUN_SPECIFIC.search(fix.advice)) else None
    is_doubtful = _is_for_wrong_path(fix, error) or _ON_A_DRIVE.search(fix.advice)
    return replace(fix, needs_second_witness=True) if is_doubtful or not _is_surely_to_blame(failed, timeline) else fix


def _is_for_wrong_path(fix: Fix, error: Error) -> bool:
    """Return whether another command got past a path that was not found, which is usually a one-off slip."""
    return (
        fix.is_other_way
        and not mentions(fix.setup, error)
        and error.category is not ErrorCategory.MISSING
        and bool(_NO_PATH.search(error.line))
    )


def _runs_download(actions: Sequence[AgentAction]) -> bool:
    """Return whether the actions run a downloaded script.

    They are checked together, because a fix may name the step that runs the script but not the one that fetches it.
    """
    return runs_download("\n".join(dict.fromkeys(action.step.action for action in actions if action.call)))


def _has_new_option(failed: AgentAction, attempt: AgentAction) -> bool:
    return bool(failed.call and attempt.call and set(attempt.call.settings) - set(failed.call.settings))


def _is_access_denied(failed: AgentAction, error: Error) -> bool:
    """Return whether access was denied, other than to a script that merely lacks its executable bit."""
    script = failed.call.launcher[0] if failed.call and failed.call.script else ""
    return error.category is ErrorCategory.DENIED and error.line != f"{script}: Permission denied"


def _is_surely_to_blame(failed: AgentAction, timeline: Timeline) -> bool:
    """Return whether it is clear which command failed.

    In a script of several programs, the last is only a guess unless the output shows that the others passed.
    """
    others = (action for action in timeline.step_of(failed) if action.index < failed.index and not action.is_cleared)
    return (
        failed.is_own
        or sum(
            action.purpose not in (CommandPurpose.LOOK, CommandPurpose.FILE, CommandPurpose.SETUP) for action in others
        )
        < 2
    )
