"""Tasks that ask for one Python function, and an agent simple enough for a small model. No Docker is needed."""

import ast
import doctest
import inspect
import json
import re
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hardwon.core.errors import SandboxError, UsageError
from hardwon.core.hashing import digest
from hardwon.core.run import Run, Step
from hardwon.lab.experiment import grader
from hardwon.lab.experiment.config import TransferConfig, located
from hardwon.lab.experiment.lesson_pools import Adviser
from hardwon.lab.experiment.trial import Trial, TrialKey, sample
from hardwon.lab.experiment.workspace import Keep, Workspace
from hardwon.lab.retrieval_set import rows
from hardwon.providers.chat import ChatModel, ChatRequest
from hardwon.providers.prompts import render_prompt
from hardwon.providers.sandbox import Sandbox
from hardwon.providers.sandbox_limits import SandboxLimits
from hardwon.signals.text_cleaning import head_and_tail, shorten

# Many times what one small function needs.
_LIMITS, _SECONDS = SandboxLimits(memory_mb=1024, disk_mb=64, processes=64), 20
_OUTPUT_LENGTH, _FAULT_LENGTH = 600, 300
_BLOCK = re.compile(r"```[^\n]*\n(.*?)(?:```|\Z)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class _Task:
    id: str
    domain: str
    prompt: str
    """A signature and a docstring."""
    test: str
    """Hidden: only `_passes` runs it."""


_TRIVIAL = _Task("", "", "def nothing(): ...", "nothing()")


class FunctionTasks:
    def __init__(self, workspace: Workspace, config: TransferConfig, base: Path) -> None:
        self._workspace, self._config = workspace, config
        self._tasks: dict[tuple[str, str], _Task] = {}
        for domain in config.domains:
            found = list(rows(folder := located(domain.folder, base), "tasks", _Task))
            if not (own := {task.id: task for task in found if task.domain == domain.name}):
                known = ", ".join(sorted({task.domain for task in found})) or "none"
                raise UsageError(f"No task in {folder} is of the domain {domain.name}. Its domains are: {known}.")
            self._tasks |= {(domain.name, name): own[name] for name in sample(own, domain.tasks, config.seed, folder)}
        for name, task in self._tasks.items():
            if name not in workspace.skipped and (flaw := _flaw(task)):
                raise UsageError(f"The task {task.id} cannot be graded: {flaw}. Mend it, or list it under `skip`.")
        # Or every task would fail, at the price of its replies.
        if not _passes(_TRIVIAL, ""):
            raise SandboxError("`python3` does not run in the sandbox.")

    @property
    def tasks(self) -> list[tuple[str, str]]:
        return list(self._tasks)

    @property
    def content(self) -> str:
        return digest(*self._tasks.values())

    def run(self, keys: Sequence[TrialKey], model: str, advise: Callable[[TrialKey], Adviser], keep: Keep) -> None:
        def attempt(key: TrialKey) -> None:
            task, chat = self._tasks[key.domain, key.task], self._workspace.agent(model, key)
            with advise(key) as adviser:
                code, steps = _solve(task.prompt, chat, adviser, self._config.steps)
            trial = Trial(key=key, passed=_passes(task, code), steps=len(steps), agent=chat.budget.spent)
            keep(adviser.signed(trial), Run(task=task.prompt, steps=steps, model=chat.name, cwd="/app"))

        self._workspace.each(keys, attempt)

    def close(self) -> None:
        """Each sandbox ends with its trial."""


def _solve(prompt: str, model: ChatModel, adviser: Adviser, most_steps: int) -> tuple[str, list[Step]]:
    """The model writes the function, and again for as long as the docstring's own examples fail."""
    steps: list[Step] = []
    briefings, code, fault = [adviser.at_start(prompt)], "", ""
    with _sandbox() as sandbox:
        sandbox.run(f"{_setting_up(prompt)}\n{_saving('check.py', _check(prompt))}")
        while True:
            text = render_prompt(
                "write_function", briefings=filter(None, briefings), code=code, fault=fault, **_parts(prompt)
            )
            reply = model.complete(ChatRequest(text, {}, "agent", is_usable=lambda reply: False)).text
            code = (block[1] if (block := _BLOCK.search(reply)) else reply).strip("\n")
            action = f"{_saving('solution.py', code)}\npython3 check.py"
            done = sandbox.run(action, timeout=_SECONDS)
            output = "It did not end in time." if done.timed_out else head_and_tail(done.output, _OUTPUT_LENGTH)
            steps.append(Step(action=action, observation=output, exit_code=done.exit_code))
            if not done.exit_code or len(steps) == most_steps:
                return code, steps
            fault = shorten(output.strip().rpartition("\n")[2], _FAULT_LENGTH)
            briefings.append(adviser.after(action, output))


def _flaw(task: _Task) -> str:
    """What would make every solution pass, or every one fail."""
    if not _parts(task.prompt):
        return "its prompt is not Python that ends with a function"
    try:
        statements = ast.parse(task.test).body
    except (SyntaxError, ValueError) as error:
        return f"its test is not Python ({error})"
    executed = (each for each in statements if not isinstance(each, ast.FunctionDef | ast.ClassDef))
    if not any(isinstance(node, ast.Assert | ast.Call) for each in executed for node in ast.walk(each)):
        return "its test calls and asserts nothing, as when `check` is defined and never called"
    return ""


def _parts(prompt: str) -> dict[str, str]:
    """The task as prose. Shown a docstring in a code block, a small model spends its reply on copying it."""
    with suppress(SyntaxError, ValueError):
        match ast.parse(prompt).body:
            case [*given, ast.FunctionDef() as function]:
                texts = (str(node.value) for node in ast.walk(function) if isinstance(node, ast.Constant))
                return {
                    "given": "\n".join(map(ast.unparse, given)),
                    "name": function.name,
                    "signature": ast.unparse(function).partition("\n")[0],
                    "description": ast.get_docstring(function) or "\n".join(texts),
                }
    return {}


def _check(prompt: str) -> str:
    """A script that tries the solution on the examples which the task itself shows."""
    examples = list(_examples(prompt))
    return "\n".join(
        (
            "globals().update(__import__('grader').load())",
            *examples,
            f"print('It loads, and passes the {len(examples)} examples that can be run.')",
        )
    )


def _examples(prompt: str) -> Iterator[str]:
    claims = re.findall(r"\bassert (.+)", prompt)
    with suppress(ValueError):  # Its examples are not laid out as doctest wants them.
        shown = doctest.DocTestParser().get_examples(re.sub("\"\"\"|'''", "\n", prompt))
        claims += (f"{one.source.strip()} == {one.want}" if one.want else one.source for one in shown)
    for claim in claims:
        with suppress(SyntaxError):
            match ast.parse(claim.strip(), mode="eval").body:
                case ast.Compare(left=left) as whole:
                    claim, call = ast.unparse(whole), ast.unparse(left)
                    yield f"assert {claim}, {f'expected {claim}, but got '!r} + repr({call})"


def _passes(task: _Task, code: str) -> bool:
    """In a sandbox that the agent never saw. Nothing but the verdict leaves it."""
    proof = secrets.token_hex(8)
    hidden = json.dumps([_parts(task.prompt)["name"], task.test, proof])
    files = _setting_up(task.prompt), _saving("solution.py", code), _saving("hidden.json", hidden)
    with _sandbox() as sandbox:
        command = "\n".join((*files, f"python3 grader.py && test -f {proof}"))
        return sandbox.run(command, timeout=_SECONDS).exit_code == 0


def _setting_up(prompt: str) -> str:
    return f"{_saving('task.py', prompt)}\n{_saving('grader.py', inspect.getsource(grader))}"


def _saving(name: str, text: str) -> str:
    end = "EOF"
    while end in text:
        end += "_"
    return f"cat > {name} <<'{end}'\n{text}\n{end}"


def _sandbox() -> Sandbox:
    """With the Python that runs hardwon, and none of the packages of its virtual environment."""
    return Sandbox(tools=[sys.base_prefix], limits=_LIMITS)
