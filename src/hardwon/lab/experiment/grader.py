"""Runs a model's solution, and the test of it. Its text is copied into a sandbox, and it is never called outside one.

Solution and test share a process, as in HumanEval, so code that is written to search that process can still cheat.
"""

import json
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any


def load() -> dict[str, Any]:
    """As a module, so that a demonstration under `if __name__ == "__main__"` does not run."""
    module = sys.modules["solution"] = ModuleType("solution")
    task, code = Path("task.py").read_text(), Path("solution.py").read_text()
    # Apart, since a `__future__` import must come first; but a bare body only continues the task.
    for part in (task, code) if _stands_alone(code) else (f"{task}\n{code}",):
        exec(compile(part, "solution", "exec"), vars(module))
    return vars(module)


def grade() -> None:
    """The proof is made only once the test has ended, so a solution that exits before then does not pass."""
    hidden = Path("hidden.json")
    name, test, proof = json.loads(hidden.read_text())
    hidden.unlink()
    scope = {**load(), "__name__": "__main__"}
    scope[name] = _guarded(scope[name])
    exec(compile(test, "test", "exec"), scope)
    Path(proof).touch()


def _stands_alone(code: str) -> bool:
    try:
        compile(code, "solution", "exec")
    except SyntaxError:
        return False
    return True


def _guarded(function: Callable[..., object]) -> Callable[..., object]:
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
