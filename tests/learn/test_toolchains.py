"""Extraction on sessions recorded with real toolchains, against labels made without sight of the rules."""

import json
from pathlib import Path

import pytest

from hardwon import Memory, Run, Step

FOLDER = Path(__file__).parent / "toolchains"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
ERRORS = [
    pytest.param(name, label, id=name)
    for name, labels in EXPECTED.items()
    for label in (labels, *labels.get("also", ()))
]
COMMANDS = [
    pytest.param(name, purpose, command, id=f"{name}-{purpose}")
    for name, labels in EXPECTED.items()
    for purpose, command in labels.get("commands", {}).items()
]


def learned(name, *, times=1):
    session = json.loads((FOLDER / "sessions" / f"{name}.json").read_text())
    steps = [Step(**step) for step in session["steps"]]
    memory = Memory.open(project="scratch")
    tasks = [session["task"], *(f"Chore number {n}" for n in range(1, times))]
    memory.learn(Run(task=task, cwd=session["cwd"], steps=steps, id=str(n)) for n, task in enumerate(tasks))
    return memory


@pytest.mark.parametrize(("name", "label"), ERRORS)
def test_an_error_is_answered_as_labelled(name, label):
    # An error that nobody fixed is kept only once another conversation meets it.
    with learned(name, times=2 if label["expect"] == "unfixed" else 1) as memory:
        answers = memory.recall(error=label["error"] or "").items
        held = memory.records.list(kinds="pitfall", statuses="pending")
        everything = memory.records.list(kinds="pitfall")
    print(*(f"{record.status} {record.content}" for record in everything), sep="\n")

    if label["expect"] == "nothing":
        assert not answers
        assert not held
        assert label["error"] or not everything
        return
    is_withheld = label["expect"] in ("review", "unfixed")
    assert bool(answers) != is_withheld
    record = (held if is_withheld else answers)[0]
    fix = record.metadata.get("fix", "")
    assert ("flaky" in fix) == (label["expect"] == "flaky")
    assert ("no known fix" in record.content) == (label["expect"] == "unfixed")
    assert [text for text in label.get("holds", ()) if text not in fix] == []
    assert [text for text in label.get("lacks", ()) if text in fix] == []


@pytest.mark.parametrize(("name", "purpose", "command"), COMMANDS)
def test_a_task_is_told_the_command_that_worked(name, purpose, command):
    with learned(name) as memory:
        told = {item.topic: item.content for item in memory.recall("Add a feature", kinds="command").items}
    assert command in told[purpose].split("Avoid")[0]
