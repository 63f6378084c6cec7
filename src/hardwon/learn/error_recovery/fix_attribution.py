"""Decide which change made the difference between a failure and the attempt that succeeded.

Each function returns None if that is unclear, or if the change would not help other runs.
"""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.command_generalisation import exact_form
from hardwon.learn.error_recovery import fix_wording
from hardwon.learn.error_recovery.between_attempts import BetweenAttempts
from hardwon.learn.error_recovery.edits_and_operations import mentions
from hardwon.learn.error_recovery.fix import Fix, flaky
from hardwon.learn.error_recovery.retry_matching import RetryKind, is_about_command, names_operand, new_words
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import ErrorCategory
from hardwon.signals.error_signature import is_about_absence
from hardwon.signals.risky_actions import command_risk
from hardwon.signals.step_result import timed_out
from hardwon.signals.toolchains import PLAIN_TOOLS, SERVICE_CLIENTS, TEST_FILE, TEST_TOOLS

# With more changes than this between two attempts, it is impossible to say which one mattered.
_MAX_OPERATIONS = 3
_MAX_FILES = 2
# With more new words than this, a command other than a check has a different purpose.
_MAX_NEW_WORDS = 4


def attribute_fix(gap: BetweenAttempts, retry_kind: RetryKind, retried: AgentAction) -> Fix | None:
    """Return the fix that let an attempt succeed.

    `retried` is one of the commands that hit the error, and `retry_kind` says how the attempt relates to it.
    """
    if retry_kind is RetryKind.ALTERNATIVE and is_about_command(gap.error, retried):
        return _replacement_fix(gap, retried) if _is_same_goal(gap, retried) else None
    # If the retry itself changed what the error names, the commands run before it may have played no part.
    is_retry_targeted = gap.error.category is not ErrorCategory.MISSING and mentions(
        " ".join(new_words(retried, gap.attempt)), gap.error
    )
    if not is_retry_targeted and (targeted := targeted_fix(gap)):
        return targeted
    if retry_kind is RetryKind.SAME:
        return _fix_for_same_command(gap)
    if retry_kind is RetryKind.OTHER_TARGET:
        return _fix_for_other_target(gap, retried)
    if retry_kind is RetryKind.RELATED:
        return _fix_from_edits(gap) if _covers(gap.attempt, retried) else None
    return _fix_for_other_command(gap, retry_kind, retried)


def targeted_fix(gap: BetweenAttempts) -> Fix | None:
    """Return the fix made of the changes that create or name what the error is about. These need less proof."""
    if targeted := gap.targeted_operations[:_MAX_OPERATIONS]:
        # An install may have needed the removal that came with it.
        risky = [action for action in gap.candidate_operations if action.step is targeted[0].step and _is_risky(action)]
        chosen = sorted(
            {*targeted, *(action for action in risky if action.index < targeted[0].index)},
            key=lambda action: action.index,
        )
        # Creating a file that its own script invented only fixes the agent's slip, unless other agents invent it too.
        is_made_up = (
            targeted[0].purpose is CommandPurpose.FILE and gap.failed.is_own and mentions(gap.failed.source, gap.error)
        )
        are_suggested = all(action.call and gap.is_suggested(action.call) for action in chosen)
        fix = fix_wording.to_run(chosen, gap.error, gap.timeline.root)
        return replace(fix, needs_second_witness=is_made_up, is_obvious=are_suggested)
    if created := [edit for edit in gap.edits if edit.is_new_file and gap.supplies(edit.path, gap.error)]:
        # Writing a missing source file is usually the task itself.
        is_setup = created[0].is_config and not gap.timeline.is_experiment(gap.failed)
        return replace(fix_wording.to_edit(created[:1], gap.error), needs_second_witness=not is_setup)
    return None


def _fix_for_same_command(gap: BetweenAttempts) -> Fix | None:
    """Return the fix for an error that disappeared when the same command was run again."""
    error, operations = gap.error, gap.candidate_operations
    if error.category is ErrorCategory.TRANSIENT and not gap.edits:
        operations = [action for action in operations if _is_risky(action)]
        return _fix_from_operations(gap, operations) if operations else _flaky(gap)
    if gap.is_unchanged:
        return _flaky(gap)
    if gap.has_reverted:
        return None
    if not gap.edits:
        return _fix_from_operations(gap, operations)
    fix = _fix_from_edits(gap)
    installs = [action for action in operations if _installs_project(action)]
    if fix and installs and all(edit.is_config for edit in gap.edits):
        return fix.then(fix_wording.to_run(installs[-1:], error, gap.timeline.root))
    if error.category is ErrorCategory.MISSING and installs:
        return _fix_from_operations(gap, installs)
    if operations and not gap.targeted_edits:
        # Either the edits or the operations may be the fix. If other runs repeat the operations, it was those.
        fix = None if gap.timeline.is_own_error(gap.first) else _fix_from_operations(gap, operations)
        return fix and replace(fix, needs_second_witness=True)
    return fix


def _flaky(gap: BetweenAttempts) -> Fix | None:
    # Between requests the user may have changed anything, and a missing thing does not appear by itself.
    by_itself = gap.attempt.run is gap.failed.run and not is_about_absence(gap.error.line)
    old, new = gap.failed.call, gap.attempt.call
    assert old is not None and new is not None
    is_repeatable = gap.error.is_diagnostic or gap.error.category in (ErrorCategory.ASSERTION, ErrorCategory.SYNTAX)
    if not by_itself or is_repeatable or gap.timeline.is_experiment(gap.failed) or old.command.text != new.command.text:
        return None
    # A write that reported an error may have gone through all the same.
    return flaky(gap.error, command_risk(new.command.text))


def _fix_from_operations(gap: BetweenAttempts, operations: Sequence[AgentAction]) -> Fix | None:
    chosen = [action for action in operations if action.purpose is not CommandPurpose.RUN] or operations
    if not 0 < len(chosen) <= _MAX_OPERATIONS:
        return None
    fix = fix_wording.to_run(chosen, gap.error, gap.timeline.root)
    is_only_change = len({action.place for action in chosen}) == 1 or all(
        action.purpose is not CommandPurpose.RUN for action in chosen
    )
    return replace(fix, needs_second_witness=not (gap.is_soon and is_only_change))


def _fix_from_edits(gap: BetweenAttempts) -> Fix | None:
    error, timeline = gap.error, gap.timeline
    if error.category in (ErrorCategory.ASSERTION, ErrorCategory.SYNTAX) or gap.is_the_task:
        return None
    is_targeted = any(edit in gap.edits for edit in gap.targeted_edits)
    edits = gap.targeted_edits if is_targeted else gap.edits
    paths = {edit.path for edit in edits}
    # An agent that goes back to a file that it had already changed is fixing its own mistake.
    if not 0 < len(paths) <= _MAX_FILES or paths & gap.earlier_changes or any(map(gap.is_own, paths)):
        return None
    fix, is_experiment = fix_wording.to_edit(edits, error), timeline.is_experiment(gap.failed)
    if all(edit.is_config for edit in edits):
        return replace(fix, needs_second_witness=is_experiment or not (is_targeted or gap.is_soon))
    # Fixing what a compiler or a test finds in the code is the task itself.
    if error.is_diagnostic or timeline.is_own_error(gap.first) or any(TEST_FILE.search(path) for path in paths):
        return None
    if any(not TEST_FILE.search(path) for path in gap.earlier_changes):
        return _companion_edit(gap, fix, is_unsure=is_experiment or not gap.new_names)
    if gap.failed.purpose is CommandPurpose.TEST and gap.failed.worked:
        return None
    return replace(fix, needs_second_witness=True)


def _companion_edit(gap: BetweenAttempts, fix: Fix, *, is_unsure: bool) -> Fix:
    """Return the fix for a change in one file that required a change in another, as the next agent's will too."""
    names = gap.new_names
    example = f", as was done for {' and '.join(names)}" if names else ""
    return replace(fix, advice=fix.advice + example, values=names, needs_second_witness=is_unsure)


def _fix_for_other_target(gap: BetweenAttempts, retried: AgentAction) -> Fix | None:
    """Return the fix for an error that disappeared when the command was run on something else."""
    error, attempt = gap.error, gap.attempt
    assert retried.call is not None and attempt.call is not None
    if _is_narrowed(gap, retried):
        return fix_wording.to_narrow(attempt, gap.timeline.root)
    if is_about_command(error, retried):
        return _fix_from_operations(gap, gap.candidate_operations)
    if error.category is ErrorCategory.MISSING and (
        installs := list(filter(_installs_project, gap.candidate_operations))
    ):
        return _fix_from_operations(gap, installs)
    has_moved_on = any(action.purpose is attempt.purpose and action.worked for action in gap.actions)
    if (
        not gap.is_unchanged
        or has_moved_on
        or retried.purpose is CommandPurpose.LOOK
        or gap.timeline.is_experiment(retried)
    ):
        return None
    operands = retried.call.operands
    if not gap.is_soon or retried.call.tool in SERVICE_CLIENTS:
        return None
    if (operands and not names_operand(error, retried)) or (retried.purpose is CommandPurpose.TEST and retried.worked):
        return None
    if operands and retried.purpose is CommandPurpose.SETUP and not _is_same_package(retried, attempt):
        return None
    command = exact_form(attempt, gap.timeline.root)
    is_a_guess = (
        (retried.purpose is not CommandPurpose.SETUP or "/" in "".join(operands))
        if operands
        else retried.purpose is CommandPurpose.TEST
    )
    return Fix(
        key=f"use {attempt.call.program} {' '.join(attempt.call.operands)}",
        advice=f"run `{command}` instead",
        risk=command_risk(command),
        # A wrongly guessed path is a slip, unless other agents guess the same.
        needs_second_witness=is_a_guess,
    )


def _fix_for_other_command(gap: BetweenAttempts, retry_kind: RetryKind, retried: AgentAction) -> Fix | None:
    """Return the fix for an error that disappeared with other flags, variables, folder or program."""
    error, added = gap.error, new_words(retried, gap.attempt)
    is_targeted = is_about_command(error, retried) or mentions(" ".join(added), error)
    is_about_environment = is_targeted or error.category is ErrorCategory.MISSING
    if not is_about_environment and (gap.edits or gap.has_reverted):
        return None if gap.has_reverted else _fix_from_edits(gap)
    changes_environment = any("=" in word or word.startswith(("cd ", "source ")) or "/bin/" in word for word in added)
    if gap.timeline.is_experiment(retried) and not (changes_environment or is_about_command(error, retried)):
        return None
    if not _is_same_goal(gap, retried):
        return None
    fix = _replacement_fix(gap, retried)
    # Different targets, or a change made long afterwards, may have had any reason.
    if not (_has_same_targets(retried, gap.attempt) and (is_targeted or gap.is_soon)):
        fix = replace(fix, needs_second_witness=True)
    fix = replace(fix, is_obvious=not added - _operands(gap.attempt) and not fix.risk)
    setup = [
        action
        for action in gap.candidate_operations
        if action.purpose in (CommandPurpose.SETUP, CommandPurpose.BUILD) or _is_risky(action)
    ]
    if not setup or (is_targeted and error.category is not ErrorCategory.MISSING):
        # A time-out is identified only by its script's name, which no other run will share.
        is_unsure = retried.is_own and (
            error.category is ErrorCategory.TRANSIENT or (bool(gap.edits) and not is_targeted)
        )
        return replace(fix, needs_second_witness=fix.needs_second_witness or is_unsure)
    prepared = _fix_from_operations(gap, setup)
    return prepared and (prepared.then(fix) if changes_environment or retry_kind is RetryKind.ALTERNATIVE else prepared)


def _replacement_fix(gap: BetweenAttempts, retried: AgentAction) -> Fix:
    fix = fix_wording.to_run_instead(gap.attempt, retried, gap.error, gap.timeline.root)
    is_wrong_path = is_about_command(gap.error, retried) and retried.call and TEST_FILE.search(retried.call.script)
    # Any way of running tests will do. But another linter checks other things, and another program may do other work.
    old, new = retried.call, gap.attempt.call
    assert old is not None and new is not None
    is_other_tool = old.tool != new.tool and retried.purpose not in (
        CommandPurpose.TEST,
        CommandPurpose.BUILD,
        CommandPurpose.SETUP,
    )
    is_late = old.tool != new.tool and not gap.is_soon and old.tool not in TEST_TOOLS
    return replace(fix, needs_second_witness=bool(is_wrong_path) or is_other_tool or is_late)


def _has_same_targets(retried: AgentAction, attempt: AgentAction) -> bool:
    old, new = retried.call, attempt.call
    assert old is not None and new is not None
    is_other_way = (old.program, retried.folder) != (new.program, attempt.folder) and retried.purpose.is_check
    has_new_setting = retried.purpose is CommandPurpose.TEST and bool(
        {*new.settings, *new.command.env} - {*old.settings, *old.command.env}
    )
    return is_other_way or has_new_setting or _operands(attempt) <= _operands(retried)


def _operands(action: AgentAction) -> set[str]:
    return {operand for operand in action.call.operands if operand} if action.call else set()


def _is_same_goal(gap: BetweenAttempts, retried: AgentAction) -> bool:
    """Return whether an attempt has the failed command's goal.

    Tests and builds do whatever their targets. Any other command must stay nearly the same.
    """
    old, new = retried.call, gap.attempt.call
    assert old is not None and new is not None
    if retried.purpose.is_check or retried.is_own:
        return True
    if old.tool in PLAIN_TOOLS and f"{old.tool}: " not in retried.step.observation:
        return False  # It was blamed only because it came last in a script that failed.
    added = set(new.command.words) - set(old.command.words)
    # Rewriting a message or a query fixes this task only.
    is_reworded = any(len(word.split()) > 1 for word in set(old.command.words) - set(new.command.words))
    keeps_targets = set(old.operands) <= set(new.operands) or old.tool != new.tool
    return len(added) <= _MAX_NEW_WORDS and keeps_targets and not is_reworded


def _is_narrowed(gap: BetweenAttempts, retried: AgentAction) -> bool:
    """Return whether the agent got past a test time-out by selecting only some of the tests."""
    old, new = retried.call, gap.attempt.call
    assert old is not None and new is not None
    is_a_part = bool(new.selection) and not old.selection and set(new.operands) <= set(old.operands or new.operands)
    return retried.purpose is CommandPurpose.TEST and timed_out(retried.step) and is_a_part and gap.is_unchanged


def _covers(attempt: AgentAction, retried: AgentAction) -> bool:
    """Return whether an attempt checks everything that a failed build did."""
    is_whole = attempt.call is not None and set(attempt.call.operands) <= {".", "./..."}
    builds = retried.purpose is CommandPurpose.BUILD and attempt.purpose in (CommandPurpose.BUILD, CommandPurpose.TEST)
    return is_whole and builds and attempt.folder == retried.folder


def _is_same_package(failed: AgentAction, attempt: AgentAction) -> bool:
    """Return whether a later install is of the package that was meant: another version, or the error's suggestion."""
    old, new = (" ".join(action.call.operands).lower() if action.call else "" for action in (failed, attempt))
    is_suggested = bool(new) and new in failed.step.observation.lower()
    shared = SequenceMatcher(None, old, new).find_longest_match().size
    return (
        is_suggested or 2 * shared >= min(len(old), len(new)) or (failed.call is not None and failed.call.tool == "git")
    )


def _installs_project(action: AgentAction) -> bool:
    """Return whether a command installs all the project's dependencies, rather than a named package."""
    call = action.call
    return (
        action.purpose is CommandPurpose.SETUP
        and call is not None
        and bool(call.subcommand)
        and set(call.operands) <= {"."}
    )


def _is_risky(action: AgentAction) -> bool:
    return action.call is not None and bool(command_risk(action.call.command.text))
