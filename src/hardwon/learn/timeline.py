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
        self.acts: list[AgentAction] = []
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
            first = len(self.acts)
            for number, step in enumerate(run.steps, 1):
                self._add(run, Place(run.id, number), step)
            self._runs[run.id] = self.acts[first:]

    def acts_of(self, run: Run) -> list[AgentAction]:
        return self._runs[run.id]

    def locate(self, path: str, act: AgentAction) -> str:
        """Return a path that an action named, made relative to the project's root if it is inside it."""
        return locate(path, act.folder, self._root_of(act.run))

    def has_created(self, path: str) -> bool:
        return path in self._created

    def created_before(self, path: str, act: AgentAction) -> bool:
        return self._created.get(path, act.index) < act.index

    def created_by(self, path: str, act: AgentAction) -> bool:
        return self._created.get(path) == act.index

    def step_of(self, act: AgentAction) -> list[AgentAction]:
        """Return all the actions of the step to which an action belongs."""
        return self._steps[act.place]

    def changed_before(self, act: AgentAction) -> set[str]:
        """Return the paths that the agent had changed before an action."""
        return {path for path, index in self._changed.items() if index < act.index}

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

    def is_experiment(self, act: AgentAction) -> bool:
        """Return whether an action ran the agent's own code, or worked on its scratch files."""
        if act.is_own or self.is_in_scratch_folder(f"{act.folder}/"):
            return True
        paths = (self.locate(word.split("::")[0], act) for word in (act.call.operands if act.call else ()))
        return any(
            self.is_in_scratch_folder(path) or (path in self._created and self.is_scratch(path)) for path in paths
        )

    def is_own_error(self, act: AgentAction) -> bool:
        """Return whether an action's error was raised in a file that the agent had written or changed."""
        if not (act.error and act.error.files):
            return act.is_own
        file = act.error.files[0]
        path = self.locate(file, act)
        return file.startswith("<s") or any(own == path or own.endswith(f"/{file}") for own in self.changed_before(act))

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
        first = len(self.acts)
        is_dropped = step.undone or was_cancelled(step)
        parts: Sequence[Invocation | None] = calls
        for call in parts or [None]:
            folder = locate(call.command.folder if call else "", step.cwd or run.cwd, self._root_of(run))
            purpose = (
                _purpose(call, calls, result) if call else _TOOL_PURPOSES.get(purpose_of(step), CommandPurpose.LOOK)
            )
            act = AgentAction(len(self.acts), run, place, step, result, call, purpose, folder)
            # A shell step may fail after some of its commands have done their work.
            has_no_effect = is_dropped or (call.command.is_fallback if call else result.status is StepStatus.FAILED)
            act.took_effect = result.status is not StepStatus.REFUSED and not has_no_effect
            self.acts.append(act)
            if act.took_effect:
                self._track_files(act)
        self._steps[place] = self.acts[first:]
        attribute_results(self._steps[place])

    def _track_files(self, act: AgentAction) -> None:
        file_accesses = list(command_file_accesses(act.call) if act.call else tool_file_accesses(act.step))
        if act.call and act.purpose is not CommandPurpose.LOOK:
            self._track_code(act, act.call)
            if edits := list(self._scripted_edits(act)):
                file_accesses, act.purpose = [*file_accesses, *edits], CommandPurpose.FILE
        act.file_accesses = tuple(
            self._track_access(access._replace(path=self.locate(access.path, act)), act) for access in file_accesses
        )

    def _track_code(self, act: AgentAction, call: Invocation) -> None:
        """Record whether an action runs code that the agent wrote, and what that code is."""
        named = (call.script, call.command.source, *(word.split("::")[0] for word in call.operands))
        paths = [self.locate(path, act) for path in named if path]
        own = [path for path in paths if path in self._created]
        if act.purpose is not CommandPurpose.FILE:
            self._executed.update(own)
            act.is_own = bool(call.code) or (bool(call.script) and paths[0] in own)
            act.source = call.code or "\n".join(self._contents.get(path, "") for path in own)

    def _scripted_edits(self, act: AgentAction) -> Iterator[FileAccess]:
        """Yield the edits made by a script that rewrites an existing file, as agents without an edit tool do."""
        if not act.is_own or act.result.status is StepStatus.FAILED or not _WRITES_FILES.search(act.source):
            return
        pairs = _REPLACEMENT.findall(act.source)
        old, new = ("\n".join(pair[side] for pair in pairs) for side in (1, 3))
        for literal in dict.fromkeys(_PATH_LITERAL.findall(act.source)):
            path = self.locate(literal, act)
            if path in self._seen and path not in self._created:
                yield FileAccess(AccessKind.EDIT, literal, old, new)

    def _track_access(self, access: FileAccess, act: AgentAction) -> FileAccess:
        """Update what is known of a file after one access, and return the access completed with that knowledge."""
        path = access.path
        if access.verb is AccessKind.DELETE:
            self._discarded.add(path)
            if "*" in path:
                self._discarded.update(fnmatch.filter(self._created, path))
            return access
        name, opening = posixpath.basename(path), act.step.observation[:400]
        if access.verb is AccessKind.READ and (f"{name}: No such" in opening or f"{name}': No such" in opening):
            return access._replace(path="")
        if access.verb in (AccessKind.WRITE, AccessKind.MAKE_FOLDER) and path not in self._seen:
            exists = access.verb is AccessKind.MAKE_FOLDER and any(seen.startswith(f"{path}/") for seen in self._seen)
            if exists:
                return access
            self._created[path] = act.index
            # `mkdir -p` also creates parent folders. Only a scratch-like name shows that such a folder is new.
            top = path.split("/")[0]
            if access.verb is AccessKind.MAKE_FOLDER and _SCRATCH_NAME.search(top):
                self._created.setdefault(top, act.index)
        if access.verb is AccessKind.WRITE:
            access = access._replace(old=self._contents.get(path, ""))
            self._contents[path] = access.new
        elif access.verb is AccessKind.EDIT and (text := self._contents.get(path)):
            # If the edit's position is unknown, append its text, so that the file is still known to contain it.
            is_placed = bool(access.old) and access.old in text
            self._contents[path] = text.replace(access.old, access.new) if is_placed else f"{text}\n{access.new}"
        if access.verb is not AccessKind.READ:
            self._changed.setdefault(path, act.index)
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
