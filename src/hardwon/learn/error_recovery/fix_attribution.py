"""What made the difference between a failure and the attempt that got through.

Each function returns None where that is unclear, or where it is no lesson for anybody else.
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

# With more changes than these between two tries, nobody can say which one mattered.
_MAX_OPERATIONS = 3
_MAX_FILES = 2
# With more new words than these, a command that is no check has another purpose.
_MAX_NEW_WORDS = 4


def attribute_fix(gap: BetweenAttempts, how: RetryKind, faulted: AgentAction) -> Fix | None:
    """`how` relates the attempt to `faulted`, one of the commands that met the error."""
    if how is RetryKind.ALTERNATIVE and is_about_command(gap.error, faulted):
        return _other_way(gap, faulted) if _is_same_goal(gap, faulted) else None
    # If the retry itself was changed where the error points, what was run before it may have had no part.
    is_retry_aimed = gap.error.nature is not ErrorCategory.MISSING and mentions(
        " ".join(new_words(faulted, gap.attempt)), gap.error
    )
    if not is_retry_aimed and (aimed := targeted_fix(gap)):
        return aimed
    if how is RetryKind.SAME:
        return _same_command(gap)
    if how is RetryKind.OTHER_TARGET:
        return _other_target(gap, faulted)
    if how is RetryKind.RELATED:
        return _edits(gap) if _covers(gap.attempt, faulted) else None
    return _other_command(gap, how, faulted)


def targeted_fix(gap: BetweenAttempts) -> Fix | None:
    """From the changes that supply or name what the error is about. They need less proof than others."""
    if aimed := gap.aimed_operations[:_MAX_OPERATIONS]:
        # An install may have needed the removal that came with it.
        drastic = [act for act in gap.free_operations if act.step is aimed[0].step and _is_risky(act)]
        chosen = sorted({*aimed, *(act for act in drastic if act.index < aimed[0].index)}, key=lambda act: act.index)
        # Creating what its own script made up mends the agent's slip, unless other agents make up the same.
        is_made_up = (
            aimed[0].role is CommandPurpose.FILE and gap.failed.is_own and mentions(gap.failed.source, gap.error)
        )
        is_told = all(act.call and gap.is_suggested(act.call) for act in chosen)
        fix = fix_wording.to_run(chosen, gap.error, gap.timeline.root)
        return replace(fix, needs_second_witness=is_made_up, is_obvious=is_told)
    if created := [edit for edit in gap.edits if edit.is_new_file and gap.supplies(edit.path, gap.error)]:
        # Writing a missing source file is usually the task itself.
        is_setup = created[0].is_config and not gap.timeline.is_experiment(gap.failed)
        return replace(fix_wording.to_edit(created[:1], gap.error), needs_second_witness=not is_setup)
    return None


def _same_command(gap: BetweenAttempts) -> Fix | None:
    error, operations = gap.error, gap.free_operations
    if error.nature is ErrorCategory.TRANSIENT and not gap.edits:
        operations = [act for act in operations if _is_risky(act)]
        return _operations(gap, operations) if operations else _flaky(gap)
    if gap.is_quiet:
        return _flaky(gap)
    if gap.has_reverted:
        return None
    if not gap.edits:
        return _operations(gap, operations)
    fix = _edits(gap)
    installs = [act for act in operations if _installs_project(act)]
    if fix and installs and all(edit.is_config for edit in gap.edits):
        return fix.then(fix_wording.to_run(installs[-1:], error, gap.timeline.root))
    if error.nature is ErrorCategory.MISSING and installs:
        return _operations(gap, installs)
    if operations and not gap.aimed_edits:
        # Either might have done it. If other runs do the same thing, it was the operation.
        fix = None if gap.timeline.is_own_error(gap.first) else _operations(gap, operations)
        return fix and replace(fix, needs_second_witness=True)
    return fix


def _flaky(gap: BetweenAttempts) -> Fix | None:
    # Between two requests a person may have done anything, and what is absent does not appear by itself.
    by_itself = gap.attempt.run is gap.failed.run and not is_about_absence(gap.error.line)
    old, new = gap.failed.call, gap.attempt.call
    assert old is not None and new is not None
    is_repeatable = gap.error.is_diagnostic or gap.error.nature in (ErrorCategory.ASSERTION, ErrorCategory.SYNTAX)
    if not by_itself or is_repeatable or gap.timeline.is_experiment(gap.failed) or old.command.text != new.command.text:
        return None
    # A write that reported an error may have gone through all the same.
    return flaky(gap.error, command_risk(new.command.text))


def _operations(gap: BetweenAttempts, operations: Sequence[AgentAction]) -> Fix | None:
    chosen = [act for act in operations if act.role is not CommandPurpose.RUN] or operations
    if not 0 < len(chosen) <= _MAX_OPERATIONS:
        return None
    fix = fix_wording.to_run(chosen, gap.error, gap.timeline.root)
    is_only_change = len({act.place for act in chosen}) == 1 or all(
        act.role is not CommandPurpose.RUN for act in chosen
    )
    return replace(fix, needs_second_witness=not (gap.is_short and is_only_change))


def _edits(gap: BetweenAttempts) -> Fix | None:
    error, timeline = gap.error, gap.timeline
    if error.nature in (ErrorCategory.ASSERTION, ErrorCategory.SYNTAX) or gap.is_the_task:
        return None
    is_aimed = any(edit in gap.edits for edit in gap.aimed_edits)
    edits = gap.aimed_edits if is_aimed else gap.edits
    paths = {edit.path for edit in edits}
    # Going back to a file that it had already changed, an agent mends its own mistake.
    if not 0 < len(paths) <= _MAX_FILES or paths & gap.earlier_changes or any(map(gap.is_own, paths)):
        return None
    fix, is_experiment = fix_wording.to_edit(edits, error), timeline.is_experiment(gap.failed)
    if all(edit.is_config for edit in edits):
        return replace(fix, needs_second_witness=is_experiment or not (is_aimed or gap.is_short))
    # To mend what a compiler or a test finds in the code is the task itself.
    if error.is_diagnostic or timeline.is_own_error(gap.first) or any(TEST_FILE.search(path) for path in paths):
        return None
    if any(not TEST_FILE.search(path) for path in gap.earlier_changes):
        return _companion_edit(gap, fix, is_unsure=is_experiment or not gap.new_names)
    if gap.failed.role is CommandPurpose.TEST and gap.failed.worked:
        return None
    return replace(fix, needs_second_witness=True)


def _companion_edit(gap: BetweenAttempts, fix: Fix, *, is_unsure: bool) -> Fix:
    """The agent's change in one file needed a change in another, as the next agent's will."""
    names = gap.new_names
    example = f", as was done for {' and '.join(names)}" if names else ""
    return replace(fix, advice=fix.advice + example, values=names, needs_second_witness=is_unsure)


def _other_target(gap: BetweenAttempts, faulted: AgentAction) -> Fix | None:
    error, attempt = gap.error, gap.attempt
    assert faulted.call is not None and attempt.call is not None
    if _is_narrowed(gap, faulted):
        return fix_wording.to_narrow(attempt, gap.timeline.root)
    if is_about_command(error, faulted):
        return _operations(gap, gap.free_operations)
    if error.nature is ErrorCategory.MISSING and (installs := list(filter(_installs_project, gap.free_operations))):
        return _operations(gap, installs)
    has_moved_on = any(act.role is attempt.role and act.worked for act in gap.acts)
    if not gap.is_quiet or has_moved_on or faulted.role is CommandPurpose.LOOK or gap.timeline.is_experiment(faulted):
        return None
    operands = faulted.call.operands
    if not gap.is_short or faulted.call.tool in SERVICE_CLIENTS:
        return None
    if (operands and not names_operand(error, faulted)) or (faulted.role is CommandPurpose.TEST and faulted.worked):
        return None
    if operands and faulted.role is CommandPurpose.SETUP and not _is_same_package(faulted, attempt):
        return None
    command = exact_form(attempt, gap.timeline.root)
    is_a_guess = (
        (faulted.role is not CommandPurpose.SETUP or "/" in "".join(operands))
        if operands
        else faulted.role is CommandPurpose.TEST
    )
    return Fix(
        key=f"use {attempt.call.program} {' '.join(attempt.call.operands)}",
        advice=f"run `{command}` instead",
        risk=command_risk(command),
        # A wrong guess at a path is a slip, unless others guess the same.
        needs_second_witness=is_a_guess,
    )


def _other_command(gap: BetweenAttempts, how: RetryKind, faulted: AgentAction) -> Fix | None:
    error, added = gap.error, new_words(faulted, gap.attempt)
    is_aimed = is_about_command(error, faulted) or mentions(" ".join(added), error)
    is_about_environment = is_aimed or error.nature is ErrorCategory.MISSING
    if not is_about_environment and (gap.edits or gap.has_reverted):
        return None if gap.has_reverted else _edits(gap)
    is_placed = any("=" in word or word.startswith(("cd ", "source ")) or "/bin/" in word for word in added)
    if gap.timeline.is_experiment(faulted) and not (is_placed or is_about_command(error, faulted)):
        return None
    if not _is_same_goal(gap, faulted):
        return None
    fix = _other_way(gap, faulted)
    # Other targets, or a change long after, may have had any reason.
    if not (_has_same_targets(faulted, gap.attempt) and (is_aimed or gap.is_short)):
        fix = replace(fix, needs_second_witness=True)
    fix = replace(fix, is_obvious=not added - _operands(gap.attempt) and not fix.risk)
    setup = [
        act for act in gap.free_operations if act.role in (CommandPurpose.SETUP, CommandPurpose.BUILD) or _is_risky(act)
    ]
    if not setup or (is_aimed and error.nature is not ErrorCategory.MISSING):
        # A time-out is known only by its script's name, which no other run will share.
        is_unsure = faulted.is_own and (error.nature is ErrorCategory.TRANSIENT or (bool(gap.edits) and not is_aimed))
        return replace(fix, needs_second_witness=fix.needs_second_witness or is_unsure)
    prepared = _operations(gap, setup)
    return prepared and (prepared.then(fix) if is_placed or how is RetryKind.ALTERNATIVE else prepared)


def _other_way(gap: BetweenAttempts, faulted: AgentAction) -> Fix:
    fix = fix_wording.to_run_instead(gap.attempt, faulted, gap.error, gap.timeline.root)
    is_wrong_path = is_about_command(gap.error, faulted) and faulted.call and TEST_FILE.search(faulted.call.script)
    # Any way to run tests serves. Another linter checks other things, and another program may do other work.
    old, new = faulted.call, gap.attempt.call
    assert old is not None and new is not None
    is_other_tool = old.tool != new.tool and faulted.role not in (
        CommandPurpose.TEST,
        CommandPurpose.BUILD,
        CommandPurpose.SETUP,
    )
    is_late = old.tool != new.tool and not gap.is_short and old.tool not in TEST_TOOLS
    return replace(fix, needs_second_witness=bool(is_wrong_path) or is_other_tool or is_late)


def _has_same_targets(faulted: AgentAction, attempt: AgentAction) -> bool:
    old, new = faulted.call, attempt.call
    assert old is not None and new is not None
    is_other_way = (old.program, faulted.folder) != (new.program, attempt.folder) and faulted.role.is_check
    has_new_setting = faulted.role is CommandPurpose.TEST and bool(
        {*new.settings, *new.command.env} - {*old.settings, *old.command.env}
    )
    return is_other_way or has_new_setting or _operands(attempt) <= _operands(faulted)


def _operands(act: AgentAction) -> set[str]:
    return {operand for operand in act.call.operands if operand} if act.call else set()


def _is_same_goal(gap: BetweenAttempts, faulted: AgentAction) -> bool:
    """Tests and builds have one goal whatever their targets. Any other command must stay much as it was."""
    old, new = faulted.call, gap.attempt.call
    assert old is not None and new is not None
    if faulted.role.is_check or faulted.is_own:
        return True
    if old.tool in PLAIN_TOOLS and f"{old.tool}: " not in faulted.step.observation:
        return False  # It came last in a script that failed, and is only blamed for that.
    added = set(new.command.words) - set(old.command.words)
    # A message or a query that was written anew is mended for this task alone.
    is_reworded = any(len(word.split()) > 1 for word in set(old.command.words) - set(new.command.words))
    keeps_targets = set(old.operands) <= set(new.operands) or old.tool != new.tool
    return len(added) <= _MAX_NEW_WORDS and keeps_targets and not is_reworded


def _is_narrowed(gap: BetweenAttempts, faulted: AgentAction) -> bool:
    """Whether tests that took too long were got through by picking some of them."""
    old, new = faulted.call, gap.attempt.call
    assert old is not None and new is not None
    is_a_part = bool(new.selection) and not old.selection and set(new.operands) <= set(old.operands or new.operands)
    return faulted.role is CommandPurpose.TEST and timed_out(faulted.step) and is_a_part and gap.is_quiet


def _covers(attempt: AgentAction, faulted: AgentAction) -> bool:
    """Whether an attempt checks all that a failed build did."""
    is_whole = attempt.call is not None and set(attempt.call.operands) <= {".", "./..."}
    builds = faulted.role is CommandPurpose.BUILD and attempt.role in (CommandPurpose.BUILD, CommandPurpose.TEST)
    return is_whole and builds and attempt.folder == faulted.folder


def _is_same_package(failed: AgentAction, attempt: AgentAction) -> bool:
    """Whether a later install names what the failed one meant: in another version, or as the error suggested."""
    old, new = (" ".join(act.call.operands).lower() if act.call else "" for act in (failed, attempt))
    is_suggested = bool(new) and new in failed.step.observation.lower()
    shared = SequenceMatcher(None, old, new).find_longest_match().size
    return (
        is_suggested or 2 * shared >= min(len(old), len(new)) or (failed.call is not None and failed.call.tool == "git")
    )


def _installs_project(act: AgentAction) -> bool:
    """An install of all that the project needs, unlike one of some named package."""
    call = act.call
    return (
        act.role is CommandPurpose.SETUP and call is not None and bool(call.subcommand) and set(call.operands) <= {"."}
    )


def _is_risky(act: AgentAction) -> bool:
    return act.call is not None and bool(command_risk(act.call.command.text))
