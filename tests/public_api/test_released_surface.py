"""All that the release offered is still there. `record.py` wrote down what that was."""

import json
import shlex

import pytest

import hardwon
from tests.public_api import process_surface, python_surface
from tests.public_api.record import RELEASED

SURFACE = json.loads(RELEASED.read_text())


@pytest.fixture
def machine(tmp_path):
    return process_surface.Machine(tmp_path)


def breaks(released, current):
    """What would stop a program that was written against `released`."""
    for entry, members in released.items():
        if entry not in current:
            yield f"{entry} is gone"
            continue
        for name, traits in members.items():
            if name not in current[entry]:
                yield f"{entry}: {name} is gone"
            elif not set(traits) - {"required"} <= set(current[entry][name]):
                yield f"{entry}: {name} was {traits} and is {current[entry][name]}"
        for name, traits in current[entry].items():
            if "required" in traits and "required" not in members.get(name, ()):
                yield f"{entry}: {name} is newly required"


def test_python_programs_keep_working():
    current = python_surface.describe(SURFACE["import_paths"]["all"])
    assert "\n".join(breaks(SURFACE["python"], current)) == ""


def test_released_exports_are_still_listed():
    released = {path.removeprefix("hardwon.") for path in SURFACE["import_paths"]["all"]}
    assert set(filter(str.isidentifier, released)) - set(hardwon.__all__) == set()


@pytest.mark.parametrize("section", process_surface.SECTIONS)
def test_scripts_and_clients_keep_working(section, machine):
    assert "\n".join(breaks(SURFACE[section], process_surface.SECTIONS[section](machine))) == ""


@pytest.mark.parametrize("line", SURFACE["hooks"])
def test_installed_hooks_keep_briefing(line, machine):
    machine.run(f"remember {shlex.quote(process_surface.NOTE)}")
    command = line.replace("HOME", shlex.quote(str(machine.home)))
    # Only the command line says where the store is.
    elsewhere = {"HARDWON_HOME": str(machine.folder / "elsewhere")}
    printed = {
        event: machine.run(command, process_surface.hook_payload(machine, event), **elsewhere)
        for event in SURFACE["hooks"][line]
    }
    answers = {event: json.loads(text)["hookSpecificOutput"] for event, text in printed.items() if text}
    assert all(answer["hookEventName"] == event for event, answer in answers.items())
    assert any(process_surface.NOTE in answer["additionalContext"] for answer in answers.values())


@pytest.mark.parametrize(
    ("current", "found"),
    [
        ({"f()": {"a": ["at 0"], "b": []}, "g()": {"c": ["required"]}}, []),
        ({}, ["f() is gone"]),
        ({"f()": {}}, ["f(): a is gone"]),
        ({"f()": {"a": ["at 1"]}}, ["f(): a was ['at 0', 'required'] and is ['at 1']"]),
        ({"f()": {"a": ["at 0"], "b": ["required"]}}, ["f(): b is newly required"]),
    ],
)
def test_only_additions_pass_the_comparison(current, found):
    assert list(breaks({"f()": {"a": ["at 0", "required"]}}, current)) == found
