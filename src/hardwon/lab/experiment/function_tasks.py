"""Run tasks that ask for one Python function, with an agent simple enough for a small model. No Docker is needed."""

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
from hardwon.lab.experiment.config import TransferConfig, resolve_folder
from hardwon.lab.experiment.lesson_pools import Adviser
from hardwon.lab.experiment.trial import Trial, TrialKey, sample
from hardwon.lab.experiment.workspace import SaveTrial, Workspace
from hardwon.lab.retrieval_set import read_rows
from hardwon.providers.chat import ChatModel, ChatRequest
from hardwon.providers.prompts import render_prompt
from hardwon.providers.sandbox import Sandbox
from hardwon.providers.sandbox_limits import SandboxLimits
from hardwon.signals.text_cleaning import head_and_tail, shorten

# Many times what one small function needs.
_LIMITS, _TIMEOUT_SECONDS = SandboxLimits(memory_mb=1024, disk_mb=64, processes=64), 20
_OUTPUT_LENGTH, _ERROR_LENGTH = 600, 300
_CODE_BLOCK = re.compile(r"```[^\n]*\n(.*?)(?:```|\Z)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class _Task:
    id: str
    domain: str
    prompt: str
    """The function's signature and docstring."""
    test: str
    """The hidden test. Only `_passes` runs it."""


_TRIVIAL_TASK = _Task("", "", "def nothing(): ...", "nothing()")


class FunctionTasks:
    """The `TaskRunner` for function tasks. It solves and grades each one in a sandbox."""

    def __init__(self, workspace: Workspace, config: TransferConfig, base: Path) -> None:
        self._workspace, self._config = workspace, config
        self._tasks: dict[tuple[str, str], _Task] = {}
        for domain in config.domains:
            found = list(read_rows(folder := resolve_folder(domain.folder, base), "tasks", _Task))
            if not (in_domain := {task.id: task for task in found if task.domain == domain.name}):
                known = ", ".join(sorted({task.domain for task in found})) or "none"
                raise UsageError(f"No task in {folder} is of the domain {domain.name}. Its domains are: {known}.")
            self._tasks |= {
                (domain.name, name): in_domain[name] for name in sample(in_domain, domain.tasks, config.seed, folder)
            }
        for name, task in self._tasks.items():
            if name not in workspace.skipped and (problem := _grading_problem(task)):
                raise UsageError(f"The task {task.id} cannot be graded: {problem}. Mend it, or list it under `skip`.")
        # Check the sandbox first. Otherwise every task would fail, after its replies had been paid for.
        if not _passes(_TRIVIAL_TASK, ""):
            raise SandboxError("`python3` does not run in the sandbox.")

    @property
    def tasks(self) -> list[tuple[str, str]]:
        return list(self._tasks)

    @property
    def content(self) -> str:
        return digest(*self._tasks.values())

    def run(self, keys: Sequence[TrialKey], model: str, advise: Callable[[TrialKey], Adviser], save: SaveTrial) -> None:
        def attempt(key: TrialKey) -> None:
            task, chat = self._tasks[key.domain, key.task], self._workspace.agent(model, key)
            with advise(key) as adviser:
                code, steps = _solve(task.prompt, chat, adviser, self._config.steps)
            trial = Trial(key=key, passed=_passes(task, code), steps=len(steps), agent=chat.budget.spent)
            save(adviser.annotate(trial), Run(task=task.prompt, steps=steps, model=chat.name, cwd="/app"))

        self._workspace.run_trials(keys, attempt)

    def close(self) -> None:
        """Do nothing: each sandbox is closed when its trial ends."""


def _solve(prompt: str, model: ChatModel, adviser: Adviser, max_steps: int) -> tuple[str, list[Step]]:
    """Have the model write the function, retrying while the docstring's examples fail. Return the code and steps."""
    steps: list[Step] = []
    briefings, code, last_error = [adviser.at_start(prompt)], "", ""
    with _sandbox() as sandbox:
        sandbox.run(f"{_setup_commands(prompt)}\n{_write_command('check.py', _check_script(prompt))}")
        while True:
            text = render_prompt(
                "write_function",
                briefings=filter(None, briefings),
                code=code,
                fault=last_error,
                **_parse_prompt(prompt),
            )
            reply = model.complete(ChatRequest(text, {}, "agent", is_usable=lambda reply: False)).text
            code = (block[1] if (block := _CODE_BLOCK.search(reply)) else reply).strip("\n")
            action = f"{_write_command('solution.py', code)}\npython3 check.py"
            done = sandbox.run(action, timeout=_TIMEOUT_SECONDS)
            output = "It did not end in time." if done.timed_out else head_and_tail(done.output, _OUTPUT_LENGTH)
            steps.append(Step(action=action, observation=output, exit_code=done.exit_code))
            if not done.exit_code or len(steps) == max_steps:
                return code, steps
            last_error = shorten(output.strip().rpartition("\n")[2], _ERROR_LENGTH)
            briefings.append(adviser.after(action, output))


def _grading_problem(task: _Task) -> str:
    """Return why a task cannot be graded, because every solution would pass or every one would fail, or else ""."""
    if not _parse_prompt(task.prompt):
        return "its prompt is not Python that ends with a function"
    try:
        statements = ast.parse(task.test).body
    except (SyntaxError, ValueError) as error:
        return f"its test is not Python ({error})"
    executed = (each for each in statements if not isinstance(each, ast.FunctionDef | ast.ClassDef))
    if not any(isinstance(node, ast.Assert | ast.Call) for each in executed for node in ast.walk(each)):
        return "its test calls and asserts nothing, as when `check` is defined and never called"
    return ""


def _parse_prompt(prompt: str) -> dict[str, str]:
    """Split a task's prompt into its preamble, name, signature and description. Return {} if it cannot be parsed.

    The model is given the task as prose: shown a docstring in a code block, a small model spends its reply copying it.
    """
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


def _check_script(prompt: str) -> str:
    """Return a script that tests the solution on the examples in the task's prompt."""
    examples = list(_example_assertions(prompt))
    return "\n".join(
        (
            "globals().update(__import__('grader').load())",
            *examples,
            f"print('It loads, and passes the {len(examples)} examples that can be run.')",
        )
    )


def _example_assertions(prompt: str) -> Iterator[str]:
    """Yield an `assert` statement for each comparison among the prompt's assertions and doctests."""
    claims = re.findall(r"\bassert (.+)", prompt)
    with suppress(ValueError):  # The examples are not in valid doctest format.
        shown = doctest.DocTestParser().get_examples(re.sub("\"\"\"|'''", "\n", prompt))
        claims += (
            f"{example.source.strip()} == {example.want}" if example.want else example.source for example in shown
        )
    for claim in claims:
        with suppress(SyntaxError):
            match ast.parse(claim.strip(), mode="eval").body:
                case ast.Compare(left=left) as whole:
                    claim, call = ast.unparse(whole), ast.unparse(left)
                    yield f"assert {claim}, {f'expected {claim}, but got '!r} + repr({call})"


def _passes(task: _Task, code: str) -> bool:
    """Return whether the code passes the hidden test. It runs in a new sandbox, whose output is discarded."""
    marker = secrets.token_hex(8)
    hidden = json.dumps([_parse_prompt(task.prompt)["name"], task.test, marker])
    files = _setup_commands(task.prompt), _write_command("solution.py", code), _write_command("hidden.json", hidden)
    with _sandbox() as sandbox:
        command = "\n".join((*files, f"python3 grader.py && test -f {marker}"))
        return sandbox.run(command, timeout=_TIMEOUT_SECONDS).exit_code == 0


def _setup_commands(prompt: str) -> str:
    """Return shell commands that write the task and the grader into a sandbox."""
    return f"{_write_command('task.py', prompt)}\n{_write_command('grader.py', inspect.getsource(grader))}"


def _write_command(name: str, text: str) -> str:
    """Return a shell command that writes `text` to a file."""
    delimiter = "EOF"
    while delimiter in text:
        delimiter += "_"
    return f"cat > {name} <<'{delimiter}'\n{text}\n{delimiter}"


def _sandbox() -> Sandbox:
    """Return a sandbox with the Python that runs hardwon, but without the packages of its virtual environment."""
    return Sandbox(tools=[sys.base_prefix], limits=_LIMITS)
