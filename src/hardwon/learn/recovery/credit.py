"""What made the difference between a failure and the attempt that got through."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from hardwon.learn.forms import exact_form, general_form
from hardwon.learn.recovery.attempts import Attempt, is_about_command, names_operand
from hardwon.learn.recovery.changes import (
    Edit,
    both,
    edit_fix,
    edits_of,
    is_local,
    is_operation,
    mentions,
    run_fix,
)
from hardwon.learn.recovery.fix import FLAKY, Fix
from hardwon.learn.timeline import Act, Timeline
from hardwon.signals.errors import Error, Nature
from hardwon.signals.programs import Role
from hardwon.signals.risk import command_risk
from hardwon.signals.signature import is_about_absence
from hardwon.signals.toolchains import TEST_FILE

# With more changes than these between two tries, nobody can say which one mattered.
_MAX_OPERATIONS = 3
_MAX_FILES = 2
_REVERTS = {"git stash", "git checkout", "git restore", "git reset", "git switch"}


class Gap:
    """What happened between the first time an error was seen and a later attempt."""

    def __init__(self, timeline: Timeline, error: Error, failures: Sequence[Act], attempt: Act) -> None:
        self.timeline, self.error, self.attempt = timeline, error, attempt
        self.first, self.failed = failures[0], failures[-1]
        acts = [act for act in timeline.acts[self.first.index + 1 : attempt.index] if act not in failures]
        prelude = attempt.call.command.prelude if attempt.call else ()
        operations = [
            act
            for act in acts
            if is_operation(act, timeline)
            and not (act.step is attempt.step and act.call and act.call.command.text in prelude)
        ]
        self.all_edits = [edit for act in acts for edit in edits_of(act, timeline)]
        self.aimed = [act for act in operations if self._is_aimed(act)]
        # What came before the last failure did not help, unless it was aimed at the error.
        self.operations = [act for act in operations if act.index > self.failed.index]
        self.edits = [edit for edit in self.all_edits if edit.act.index > self.failed.index]

    def credit(self, how: Attempt, faulted: Act) -> Fix | None:
        """The fix, given how the attempt relates to the command that failed. None where it is unclear."""
        assert faulted.call is not None
        if how is Attempt.ALTERNATIVE and is_about_command(self.error, faulted.call):
            return self._other_way(faulted)
        if aimed := self.aimed_fix():
            return aimed
        if how is Attempt.SAME:
            return self._credit_changes()
        if how is Attempt.OTHER_TARGET:
            return self._credit_other_target(faulted)
        if how is Attempt.RELATED:
            return self._credit_edits() if self._covers(faulted) else None
        return self._credit_other_way(how, faulted)

    def aimed_fix(self) -> Fix | None:
        """From the changes that name what the error is about."""
        aimed = [act for act in self.aimed if act.index > self.failed.index]
        if aimed:
            # An install may need the removal or the update that came with it.
            beside = [
                act
                for act in self.operations
                if act.index < aimed[-1].index and act.call and self._goes_with(act, aimed)
            ]
            chosen = sorted({*aimed[:_MAX_OPERATIONS], *beside}, key=lambda act: act.index)
            return run_fix(chosen, self.error, self.timeline)
        created = [edit for edit in self.edits if edit.is_new_file and self._supplies(edit.path)]
        if created:
            fix = edit_fix(created[:_MAX_FILES], self.error)
            return replace(
                fix, needs_second_witness=self._is_raised_in_own_code() or not created[0].is_config
            )
        return None

    def _is_aimed(self, act: Act) -> bool:
        call = act.call
        assert call is not None
        if act.role is Role.FILE:
            return any(self._supplies(touch.path) for touch in act.touches) or (
                not act.touches and mentions(" ".join(call.operands), self.error)
            )
        failed = self.failed.call
        if failed and call.program == failed.program and call.operands == failed.operands:
            return False
        is_suggested = bool(call.subcommand or call.script) and call.program in self.failed.step.observation
        if is_suggested and not (failed and call.program == failed.program):
            return True
        if call.program in _REVERTS:
            return False
        return act.role is Role.SETUP and mentions(" ".join(call.command.words[1:]), self.error)

    def _supplies(self, path: str) -> bool:
        return is_about_absence(self.error.line) and mentions(path, self.error)

    def _goes_with(self, act: Act, aimed: Sequence[Act]) -> bool:
        assert act.call is not None
        in_same_step = any(act.step is other.step for other in aimed)
        return in_same_step and bool(command_risk(act.call.command.text) or act.call.command.prelude)

    def _credit_changes(self) -> Fix | None:
        """For the same command, which got through this time."""
        error, operations = self.error, self.operations
        if error.nature is Nature.TRANSIENT:
            operations = [act for act in operations if act.call and command_risk(act.call.command.text)]
        edits = [edit for edit in self.edits if self._may_matter(edit)]
        if not operations and not edits:
            # Between two requests a person may have done anything, and what is absent does not appear by itself.
            by_itself = self.attempt.run is self.failed.run and not is_about_absence(error.line)
            return (
                FLAKY if by_itself and not self.failed.is_own and error.nature is not Nature.DENIED else None
            )
        if self._has_reverted():
            return None
        if edits and (not operations or any(edit.mentions(error) for edit in edits)):
            fix = self._credit_edits()
            setup = [act for act in operations if act.role is Role.SETUP][-1:]
            is_applied = fix and setup and all(edit.is_config for edit in edits)
            if fix and is_applied:
                return both(fix, run_fix(setup, error, self.timeline))
            if fix or error.nature is not Nature.MISSING:
                return fix
        return self._credit_operations(operations, is_sure=not edits or error.nature is Nature.MISSING)

    def _credit_operations(self, operations: Sequence[Act], *, is_sure: bool) -> Fix | None:
        telling = [act for act in operations if act.role is not Role.RUN or act.step is self.attempt.step]
        chosen = telling or list(operations)
        if not chosen or len(chosen) > _MAX_OPERATIONS or (not is_sure and self._is_raised_in_own_code()):
            return None
        return replace(run_fix(chosen, self.error, self.timeline), needs_second_witness=not is_sure)

    def _credit_edits(self) -> Fix | None:
        error = self.error
        edits = [edit for edit in self.edits if self._may_matter(edit)]
        if not edits or error.nature in (Nature.ASSERTION, Nature.SYNTAX) or self._is_the_task():
            return None
        project = [edit for edit in edits if not self._is_own_script(edit.path)]
        if not project:
            return self._credit_own_script(edits)
        named = [
            edit for edit in self.all_edits if edit.mentions(error) and not self._is_own_script(edit.path)
        ]
        chosen = named if any(edit in project for edit in named) else project
        paths = {edit.path for edit in chosen}
        earlier = {
            path for path in self.timeline.changed_before(self.first) if not self.timeline.is_scratch(path)
        }
        if len(paths) > _MAX_FILES or paths & earlier:
            return None
        fix = edit_fix(chosen, error)
        if all(edit.is_config for edit in chosen):
            return fix
        if self._is_raised_in_own_code() or any(TEST_FILE.search(path) for path in paths):
            return replace(fix, needs_second_witness=True) if fix.risk or self.failed.is_own else None
        if any(not TEST_FILE.search(path) for path in earlier):
            # The agent's change here needed one there, which the next agent would like to know.
            values = self._new_names()
            return replace(
                fix,
                values=values,
                needs_second_witness=self.failed.is_own or (error.nature is Nature.BUG and not values),
            )
        is_failing_test = self.failed.role is Role.TEST and self.failed.worked
        return (
            None
            if is_failing_test
            else replace(
                fix, needs_second_witness=self.failed.is_own or error.nature is Nature.BUG or not named
            )
        )

    def _credit_own_script(self, edits: Sequence[Edit]) -> Fix | None:
        """A library that refuses the same thing in the scripts of several runs has set a trap."""
        if self._is_raised_in_own_code() or not self.error.files or self.error.nature is Nature.MISSING:
            return None
        lines = tuple(dict.fromkeys(line for edit in edits for line in edit.added))
        return Fix(key="own script", advice="add to the script", lines=lines[:40], needs_second_witness=True)

    def _credit_other_target(self, faulted: Act) -> Fix | None:
        old, new = faulted.call, self.attempt.call
        assert old is not None and new is not None
        if is_about_command(self.error, old) or self.error.nature is Nature.MISSING and self.operations:
            return self._credit_operations(self.operations, is_sure=True)
        if (
            self.operations
            or self.edits
            or faulted.is_own
            or faulted.role is Role.LOOK
            or self._has_tried_others()
        ):
            return None
        if old.operands and not names_operand(self.error, old):
            return None
        command = exact_form(self.attempt, self.timeline.root)
        is_guess = bool(old.operands) and (
            faulted.role is not Role.SETUP or any("/" in word for word in old.operands)
        )
        return Fix(
            key=f"use {new.program} {' '.join(new.operands)}",
            advice=f"run `{command}` instead",
            risk=command_risk(command),
            needs_second_witness=is_guess or (faulted.role is Role.TEST and faulted.worked),
        )

    def _credit_other_way(self, how: Attempt, faulted: Act) -> Fix | None:
        assert faulted.call is not None
        about_command = is_about_command(self.error, faulted.call)
        if not about_command and self._has_reverted():
            return None
        edits = [edit for edit in self.edits if self._may_matter(edit)]
        added = set(self._words(self.attempt)) - set(self._words(faulted))
        is_aimed = about_command or mentions(" ".join(added), self.error)
        if edits and not is_aimed and self.error.nature is not Nature.MISSING:
            return self._credit_edits()
        fix = self._other_way(faulted)
        setup = [act for act in self.operations if act.role in (Role.SETUP, Role.BUILD)]
        if not setup or (is_aimed and self.error.nature is not Nature.MISSING):
            return replace(fix, needs_second_witness=bool(edits) and not is_aimed)
        prepared = self._credit_operations(setup, is_sure=True)
        is_same_way = how is Attempt.VARIANT and not any(re.search(r"=|^cd |/bin/", word) for word in added)
        return prepared and (prepared if is_same_way else both(prepared, fix))

    def _other_way(self, faulted: Act) -> Fix:
        attempt, root = self.attempt, self.timeline.root
        call = attempt.call
        assert call is not None and faulted.call is not None
        command = general_form(attempt, root)
        variables = sorted(word.split("=")[0] for word in (*call.command.env, *call.command.prelude))
        flags = (
            sorted(set(call.settings) - set(faulted.call.settings))
            if call.program == faulted.call.program
            else []
        )
        program = call.launcher[0] if attempt.is_own else posixpath.basename(call.program)
        old_risk, risk = (command_risk(" ".join(self._words(act))) for act in (faulted, attempt))
        if "||" in attempt.step.action and "||" not in faulted.step.action:
            risk = risk or command_risk(attempt.step.action)
        return Fix(
            key=" ".join(
                ("use", program, *variables, *flags, *([attempt.folder] if attempt.folder != "." else []))
            ),
            advice=f"run `{command}` instead",
            risk=risk or old_risk and "",
            is_local=is_local(" ".join((*call.command.prelude, *call.command.env, *call.launcher))),
        )

    @staticmethod
    def _words(act: Act) -> list[str]:
        assert act.call is not None
        command = act.call.command
        return [f"cd {act.folder}", *command.prelude, *command.env, *command.spelled]

    def _may_matter(self, edit: Edit) -> bool:
        if self.error.nature is Nature.TRANSIENT and not edit.is_config and not self.failed.is_own:
            return edit.mentions(self.error) or self.failed.role is Role.TEST
        return (
            not self.timeline.is_scratch(edit.path)
            or self._is_own_script(edit.path)
            and bool(self.failed.source)
        )

    def _is_own_script(self, path: str) -> bool:
        return self.timeline.is_scratch(path) or self.timeline.created_before(path, self.first)

    def _is_raised_in_own_code(self) -> bool:
        if not self.error.files:
            return self.failed.is_own
        file = self.error.files[0]
        path = self.timeline.locate(file, self.first)
        changed = self.timeline.changed_before(self.first)
        return file.startswith("<s") or any(own == path or own.endswith(f"/{file}") for own in changed)

    def _is_the_task(self) -> bool:
        """Whether the user asked for this very error to be mended in the code."""
        task = " ".join(self.first.run.task.lower().split())
        message = self.error.line.lower().split(": ", 1)[-1]
        if len(message.split()) > 2 and message[:60] in task:
            return True
        return not self.timeline.changed_before(self.first) and any(
            posixpath.basename(edit.path).lower() in task and not edit.is_config for edit in self.edits
        )

    def _new_names(self) -> tuple[str, ...]:
        """The names in the error that the agent had just brought into the code."""
        edits = [
            edit for act in self.timeline.acts[: self.first.index] for edit in edits_of(act, self.timeline)
        ]
        defined = {
            match[1]
            for edit in edits
            for line in edit.added
            if not TEST_FILE.search(edit.path)
            and (match := re.match(r"\W*(?:case )?([A-Z]\w+)\s*([=,(]|$)", line))
        }
        return tuple(name for name in sorted(defined) if re.search(rf"\b{name}\b", self.error.line))

    def _covers(self, faulted: Act) -> bool:
        """Whether the attempt checks all that the failed command did: a test run after a failed build."""
        call = self.attempt.call
        is_whole = (
            call is not None
            and set(call.operands) <= {".", "./..."}
            and self.attempt.folder == faulted.folder
        )
        return is_whole and faulted.role is Role.BUILD and self.attempt.role in (Role.BUILD, Role.TEST)

    def _has_reverted(self) -> bool:
        """Whether the agent undid its edits, which ends any error that they caused."""
        is_git = self.failed.call is not None and self.failed.call.tool == "git"
        undone = any(act.call and act.call.program in _REVERTS for act in self.operations)
        return undone and not is_git

    def _has_tried_others(self) -> bool:
        between = self.timeline.acts[self.failed.index + 1 : self.attempt.index]
        return any(act.role is self.attempt.role and act.worked for act in between)
