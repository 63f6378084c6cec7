"""What `--help` shows."""

import re

import pytest
from typer.main import get_command

from hardwon.cli.app import COMMANDS, GROUPS, build


def listed_commands(text):
    return re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE)


def test_every_command_is_listed_once_and_the_everyday_ones_first(hardwon):
    printed = hardwon("--help").stdout
    assert re.findall(r"^(\S.*):$", printed, re.MULTILINE) == ["Options", *GROUPS]
    assert listed_commands(printed) == list(COMMANDS)
    everyday = printed.partition("Everyday:")[2].partition("\n\n")[0]
    assert listed_commands(everyday) == ["init", "why", "remember", "search", "list", "doctor"]


@pytest.mark.parametrize("group", [(), ("checkpoint",), ("project",), ("token",), ("eval",)], ids=" ".join)
def test_no_summary_is_cut_short(hardwon, group):
    listing = hardwon(*group, "--help").stdout.partition("Options:")[2]
    assert listed_commands(listing)
    assert "..." not in listing


def test_every_option_and_argument_has_help():
    def without_help(path, command):
        yield from (f"{path} {parameter.name}" for parameter in command.params if not parameter.help)
        for name, subcommand in getattr(command, "commands", {}).items():
            yield from without_help(f"{path} {name}", subcommand)

    assert list(without_help("hardwon", get_command(build()))) == []
