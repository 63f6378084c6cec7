"""Prints cli.md, the reference of the command line, from the commands themselves. `make docs` saves it."""

import inspect
import re
from collections.abc import Iterable, Iterator
from typing import Any

from typer.main import get_command

from hardwon.cli.app import GROUPS, build

_OPENING = """\
# Command reference

`make docs` writes this page from the commands' own help. [Scripting](scripting.md) has the JSON and the exit statuses.
"""


def page() -> str:
    app, index, sections = get_command(build()), ["| Group | Commands |", "|---|---|"], []
    for heading, names in GROUPS.items():
        commands = dict(_commands(app, names, "hardwon"))
        links = (f"[`{name.removeprefix('hardwon ')}`](#{name.replace(' ', '-')})" for name in commands)
        index.append(f"| {heading} | {' · '.join(links)} |")
        sections += [_section(*command) for command in commands.items()]
    return "\n".join([_OPENING, *index, "", *sections])


def _commands(group: Any, names: Iterable[str], prefix: str) -> Iterator[tuple[str, Any]]:
    for name in names:
        command = group.commands[name]
        if hasattr(command, "commands"):
            yield from _commands(command, command.commands, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def _section(name: str, command: Any) -> str:
    context = command.context_class(command, info_name=name)
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    rows = [f"| `{_cell(_without_type(form))}` | {_cell(meaning)} |" for form, meaning in records]
    table = ["| Takes | Meaning |", "|---|---|", *rows, ""] if rows else []
    return "\n".join([f"## {name}", "", inspect.cleandoc(command.help), "", *table])


def _without_type(form: str) -> str:
    return re.sub(r" <(list\[)?(str|int|float|path)]?>", "", form)


def _cell(text: str) -> str:
    return re.sub(r"\s+", " ", text).replace("|", r"\|")


if __name__ == "__main__":
    print(page(), end="")
