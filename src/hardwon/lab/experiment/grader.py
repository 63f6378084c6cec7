"""Run a model's solution and its test. This file's source is copied into a sandbox, and never runs outside one.

The solution and the test share a process, as in HumanEval, so code written to inspect that process can still cheat.
"""

import json
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any


def load() -> dict[str, Any]:
    """Execute the task and the solution, and return their globals.

    They run as a module, so that a demonstration under `if __name__ == "__main__"` is skipped.
    """
    module = sys.modules["solution"] = ModuleType("solution")
    task, code = Path("task.py").read_text(), Path("solution.py").read_text()
    # Compile them separately, since a `__future__` import must come first. A bare function body needs its signature.
    for part in (task, code) if _compiles(code) else (f"{task}\n{code}",):
        exec(compile(part, "solution", "exec"), vars(module))
    return vars(module)


def grade() -> None:
    """Run the hidden test, and then create the marker file. A solution that exits early leaves none, and so fails."""
    hidden = Path("hidden.json")
    name, test, marker = json.loads(hidden.read_text())
    hidden.unlink()
    scope = {**load(), "__name__": "__main__"}
    scope[name] = _guarded(scope[name])
    exec(compile(test, "test", "exec"), scope)
    Path(marker).touch()


def _compiles(code: str) -> bool:
    try:
        compile(code, "solution", "exec")
    except SyntaxError:
        return False
    return True


def _guarded(function: Callable[..., object]) -> Callable[..., object]:
    """Wrap a function so that the process exits if it returns a value that compares equal to anything."""

    @wraps(function)
    def guarded(*args: object, **keywords: object) -> object:
        if _equals_anything(result := function(*args, **keywords), set()):
            sys.exit("The result would pass any comparison.")
        return result

    return guarded


def _equals_anything(value: object, seen: set[int]) -> bool:
    if (value == object()) is True:
        return True
    if not isinstance(value, list | tuple | dict) or id(value) in seen:
        return False
    seen.add(id(value))
    return any(_equals_anything(part, seen) for part in (value.values() if isinstance(value, dict) else value))


if __name__ == "__main__":
    grade()
