"""Flatten the steps of some runs into one list of actions, and track the files that the agent wrote."""

import fnmatch
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from hardwon.core.evidence import Place
from hardwon.core.run import Run, Step
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.failure_attribution import attribute_results
from hardwon.signals.command_classification import CommandPurpose, Invocation, invocations
from hardwon.signals.file_access import AccessKind, FileAccess, command_file_accesses, tool_file_accesses
from hardwon.signals.paths import is_project_path, locate
from hardwon.signals.step_result import StepResult, StepStatus, judge_step, was_cancelled
from hardwon.signals.tool_classification import ToolPurpose, purpose_of
from hardwon.signals.toolchains import LINT_TOOLS

_TOOL_PURPOSES = {
    ToolPurpose.WRITE: CommandPurpose.FILE,
    ToolPurpose.EDIT: CommandPurpose.FILE,
    ToolPurpose.PATCH: CommandPurpose.FILE,
    ToolPurpose.SERVICE: CommandPurpose.RUN,
}
_WRITES_FILES = re.compile(r"""open\([^\n]*['"][wa]\+?['"]|write_text\(|writeFile(Sync)?\(|File\.write|inplace=""")
_PATH_LITERAL = re.compile(r"""['"]([\w./-]+\.\w+)['"]""")
_REPLACEMENT = re.compile(r"""\.replace\(\s*(['"])([^\n]+?)\1,\s*(['"])([^\n]*?)\3\s*\)""")
_SCRATCH_NAME = re.compile(
    r"(^|[/_.-])(repro|reproduc[a-z]+|scratch|te?mp)\d*([/_.-]|$)|^(test_)?(debug|verify|issue|check)[_\d][^/]*$"
    r"|\.(backup|diff|patch|out)$|^patch\.txt$"
)
_BY_PRODUCT = re.compile(
    r"\.(bak|orig|log|pyc)$|^repro(duc[a-z]+)?[_\d][^/]*(/|$)|(^|/)(node_modules|site-packages|_build|\.git|\.venv)/"
)
_USUAL_ROOT = re.compile(r"/(testbed|app|repo|workspace/[\w.-]+(?=/)|workspace)(?![\w.-])")


class Timeline:
    """The actions of one thread in order, with what is known of each file at each point."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.actions: list[AgentAction] = []
        self.root = next((run.cwd for run in runs if run.cwd), "") or _likely_root(runs)
        self._steps: dict[Place, list[AgentAction]] = {}
        self._created: dict[str, int] = {}
        self._changed: dict[str, int] = {}
        self._contents: dict[str, str] = {}
        self._seen: set[str] = set()
        self._discarded: set[str] = set()
        self._executed: set[str] = set()
        self._runs: dict[str, list[AgentAction]] = {}
        for run in runs:
            first = len(self.actions)
            for number, step in enumerate(run.steps, 1):
                self._add(run, Place(run.id, number), step)
            self._runs[run.id] = self.actions[first:]

    def actions_of(self, run: Run) -> list[AgentAction]:
        return self._runs[run.id]

    def locate(self, path: str, action: AgentAction) -> str:
        """Return a path that an action named, made relative to the project's root if it is inside it."""
        return locate(path, action.folder, self._root_of(action.run))

    def has_created(self, path: str) -> bool:
        return path in self._created

    def created_before(self, path: str, action: AgentAction) -> bool:
        return self._created.get(path, action.index) < action.index

    def created_by(self, path: str, action: AgentAction) -> bool:
        return self._created.get(path) == action.index

    def step_of(self, action: AgentAction) -> list[AgentAction]:
        """Return all the actions of the step to which an action belongs."""
        return self._steps[action.place]

    def changed_before(self, action: AgentAction) -> set[str]:
        """Return the paths that the agent had changed before an action."""
        return {path for path, index in self._changed.items() if index < action.index}

    def is_scratch(self, path: str) -> bool:
        """Return whether a file is no part of the work: a temporary file, a by-product, or outside the project."""
        if not is_project_path(path) or self.is_in_scratch_folder(path):
            return True
        if path not in self._created:
            return bool(_BY_PRODUCT.search(path))
        is_loose_script = "/" not in path and path in self._executed and self._has_other_work
        return (
            is_loose_script or path in self._discarded or bool(_SCRATCH_NAME.search(path) or _BY_PRODUCT.search(path))
        )

    def is_in_scratch_folder(self, path: str) -> bool:
        folder = path
        while "/" in folder:
            folder = folder.rpartition("/")[0]
            if folder in self._created and (folder in self._discarded or _SCRATCH_NAME.search(folder)):
                return True
        return path.startswith("/tmp/")

    def is_experiment(self, action: AgentAction) -> bool:
        """Return whether an action ran the agent's own code, or worked on its scratch files."""
        if action.is_own or self.is_in_scratch_folder(f"{action.folder}/"):
            return True
        paths = (self.locate(word.split("::")[0], action) for word in (action.call.operands if action.call else ()))
        return any(
            self.is_in_scratch_folder(path) or (path in self._created and self.is_scratch(path)) for path in paths
        )

    def is_own_error(self, action: AgentAction) -> bool:
        """Return whether an action's error was raised in a file that the agent had written or changed."""
        if not (action.error and action.error.files):
            return action.is_own
        file = action.error.files[0]
        path = self.locate(file, action)
        return file.startswith("<s") or any(
            own == path or own.endswith(f"/{file}") for own in self.changed_before(action)
        )

    @property
    def _has_other_work(self) -> bool:
        # If the agent touched no existing file, its script is the work itself rather than scratch.
        return len(self._seen) > len(self._created)

    def _root_of(self, run: Run) -> str:
        """Return the project's root for a run. A conversation may move to another checkout, such as a worktree."""
        return run.cwd if run.cwd and locate(run.cwd, "", self.root).startswith("/") else self.root

    def _add(self, run: Run, place: Place, step: Step) -> None:
        calls = invocations(step.action) if step.action else []
        result = judge_step(step, calls)
        first = len(self.actions)
        is_dropped = step.undone or was_cancelled(step)
        parts: Sequence[Invocation | None] = calls
        for call in parts or [None]:
            folder = locate(call.command.folder if call else "", step.cwd or run.cwd, self._root_of(run))
            purpose = (
                _purpose(call, calls, result) if call else _TOOL_PURPOSES.get(purpose_of(step), CommandPurpose.LOOK)
            )
            action = AgentAction(len(self.actions), run, place, step, result, call, purpose, folder)
            # A shell step may fail after some of its commands have done their work.
            has_no_effect = is_dropped or (call.command.is_fallback if call else result.status is StepStatus.FAILED)
            action.took_effect = result.status is not StepStatus.REFUSED and not has_no_effect
            self.actions.append(action)
            if action.took_effect:
                self._track_files(action)
        self._steps[place] = self.actions[first:]
        attribute_results(self._steps[place])

    def _track_files(self, action: AgentAction) -> None:
        file_accesses = list(command_file_accesses(action.call) if action.call else tool_file_accesses(action.step))
        if action.call and action.purpose is not CommandPurpose.LOOK:
            self._track_code(action, action.call)
            if edits := list(self._scripted_edits(action)):
                file_accesses, action.purpose = [*file_accesses, *edits], CommandPurpose.FILE
        action.file_accesses = tuple(
            self._track_access(access._replace(path=self.locate(access.path, action)), action)
            for access in file_accesses
        )

    def _track_code(self, action: AgentAction, call: Invocation) -> None:
        """Record whether an action runs code that the agent wrote, and what that code is."""
        named = (call.script, call.command.source, *(word.split("::")[0] for word in call.operands))
        paths = [self.locate(path, action) for path in named if path]
        own = [path for path in paths if path in self._created]
        if action.purpose is not CommandPurpose.FILE:
            self._executed.update(own)
            action.is_own = bool(call.code) or (bool(call.script) and paths[0] in own)
            action.source = call.code or "\n".join(self._contents.get(path, "") for path in own)

    def _scripted_edits(self, action: AgentAction) -> Iterator[FileAccess]:
        """Yield the edits made by a script that rewrites an existing file, as agents without an edit tool do."""
        if not action.is_own or action.result.status is StepStatus.FAILED or not _WRITES_FILES.search(action.source):
            return
        pairs = _REPLACEMENT.findall(action.source)
        old, new = ("\n".join(pair[side] for pair in pairs) for side in (1, 3))
        for literal in dict.fromkeys(_PATH_LITERAL.findall(action.source)):
            path = self.locate(literal, action)
            if path in self._seen and path not in self._created:
                yield FileAccess(AccessKind.EDIT, literal, old, new)

    def _track_access(self, access: FileAccess, action: AgentAction) -> FileAccess:
        """Update what is known of a file after one access, and return the access completed with that knowledge."""
        path = access.path
        if access.verb is AccessKind.DELETE:
            self._discarded.add(path)
            if "*" in path:
                self._discarded.update(fnmatch.filter(self._created, path))
            return access
        name, opening = posixpath.basename(path), action.step.observation[:400]
        if access.verb is AccessKind.READ and (f"{name}: No such" in opening or f"{name}': No such" in opening):
            return access._replace(path="")
        if access.verb in (AccessKind.WRITE, AccessKind.MAKE_FOLDER) and path not in self._seen:
            exists = access.verb is AccessKind.MAKE_FOLDER and any(seen.startswith(f"{path}/") for seen in self._seen)
            if exists:
                return access
            self._created[path] = action.index
            # `mkdir -p` also creates parent folders. Only a scratch-like name shows that such a folder is new.
            top = path.split("/")[0]
            if access.verb is AccessKind.MAKE_FOLDER and _SCRATCH_NAME.search(top):
                self._created.setdefault(top, action.index)
        if access.verb is AccessKind.WRITE:
            access = access._replace(old=self._contents.get(path, ""))
            self._contents[path] = access.new
        elif access.verb is AccessKind.EDIT and (text := self._contents.get(path)):
            # If the edit's position is unknown, append its text, so that the file is still known to contain it.
            is_placed = bool(access.old) and access.old in text
            self._contents[path] = text.replace(access.old, access.new) if is_placed else f"{text}\n{access.new}"
        if access.verb is not AccessKind.READ:
            self._changed.setdefault(path, action.index)
        self._seen.add(path)
        return access


def _purpose(call: Invocation, step: Sequence[Invocation], result: StepResult) -> CommandPurpose:
    """Return a command's purpose. One that is only named like a linter (`check`) is a test if it prints test totals."""
    if call.purpose is not CommandPurpose.LINT or call.tool in LINT_TOOLS or not (result.tally and result.tally.ran):
        return call.purpose
    is_alone = all(
        other is call or other.purpose in (CommandPurpose.LOOK, CommandPurpose.FILE, CommandPurpose.SETUP)
        for other in step
    )
    return CommandPurpose.TEST if is_alone else CommandPurpose.LINT


def _likely_root(runs: Sequence[Run]) -> str:
    """Guess the root for a log with no working folder: where the agent most often goes, or a container's usual one."""
    steps = [step for run in runs for step in run.steps]
    visited: Counter[str] = Counter(
        found for step in steps for found in re.findall(r"\bcd (/(?!tmp)[\w./-]+)", step.action)
    )
    if visited:
        usual = visited.most_common(1)[0][0]
        return min((folder for folder in visited if usual.startswith(folder)), key=len)
    texts = (step.action or str(step.arguments) for step in steps)
    return next((match[0] for text in texts if (match := _USUAL_ROOT.search(text))), "")
