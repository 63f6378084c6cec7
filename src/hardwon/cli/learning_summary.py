"""The summary that `init` and `learn` print: the most repeated mistakes, and warnings about split projects."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from hardwon import Kind, Memory, Record
from hardwon.cli.output import say, say_table, warn
from hardwon.core.record import Status
from hardwon.flows.learning.split_projects import find_split_projects
from hardwon.recall.mistake_cost import conversations_affected
from hardwon.signals.rules_file_block import rule_of
from hardwon.signals.text_cleaning import count

if TYPE_CHECKING:
    from hardwon.clients import Client

_SHOWN_PER_KIND = 5
_HEADINGS = {Kind.PITFALL: "Errors that your agents kept making", Kind.NOTE: "What you kept telling them"}
_ID_LENGTH = 10
_CHOICES = "[k]eep, [d]rop, or [s]top asking"


def costliest(records: Iterable[Record]) -> list[Record]:
    """Return the active pitfalls and notes that affected the most conversations: a few of each kind.

    A record that affected only one conversation is left out.
    """
    repeated = [record for record in records if record.status is Status.ACTIVE and conversations_affected(record) > 1]
    repeated.sort(key=lambda record: (-conversations_affected(record), record.id))
    return [
        record for kind in _HEADINGS for record in [each for each in repeated if each.kind is kind][:_SHOWN_PER_KIND]
    ]


def say_costliest(records: Sequence[Record]) -> None:
    """Print the records in one table for each kind."""
    has_several_projects = len({record.scope_id for record in records if record.kind is Kind.PITFALL}) > 1
    for kind, heading in _HEADINGS.items():
        rows = [
            [
                record.id[:_ID_LENGTH],
                count(conversations_affected(record), "conversation"),
                *([record.scope_id] if has_several_projects else []),
                rule_of(record),
            ]
            for record in records
            if record.kind is kind
        ]
        if rows:
            say(f"\n{heading}:")
            say_table(rows, indent="  ")


def ask_keep_or_drop(memory: Memory, records: Sequence[Record], *, ask: bool) -> None:
    """Ask the user to keep or drop each record. Those that are not dropped stay in use."""
    if not (ask and sys.stdin.isatty()):
        say("\nAgents are told these when they apply. `hardwon deprecate ID` drops one.")
        return
    say("\nAgents will be told these when they apply. Keep or drop each:")
    for record in records:
        say(f"\n  {rule_of(record)}")
        while (answer := typer.prompt(f"  {_CHOICES}", default="k").strip().lower()[:1]) not in ("k", "d", "s"):
            warn("  Answer k, d or s.")
        if answer == "s":
            return
        if answer == "d":
            memory.records.deprecate(record.id, "A person dropped it at the first run.")
            say(f"  Dropped. `hardwon restore {record.id[:_ID_LENGTH]}` brings it back.")


def say_no_logs(clients: Sequence["Client"]) -> None:
    """Print where logs were looked for, and what to do if they are elsewhere."""
    places = " or ".join(client.logs_folder() for client in clients)
    say(
        f"\nNo conversation of this project was found in {places}.\n"
        "hardwon will learn from the next ones, and tells agents nothing until it has learned something.\n"
        "If the repository has moved, or its logs are elsewhere, run `hardwon learn PATH --project .` on them."
    )


def warn_of_split_projects(memory: Memory, written: Iterable[Record]) -> None:
    """Warn if one repository's logs seem to have gone to several projects, and show how to merge them."""
    for target, others in find_split_projects(written, memory.project, Path.cwd()).items():
        commands = "".join(f"\n  hardwon project merge {shlex.quote(name)} {shlex.quote(target)}" for name in others)
        warn(
            f"These logs seem to be of one repository, but went to {count(len(others), 'project')} beside {target}, "
            "because their folders are not on this machine. What one project learns, the others are not told. "
            f"To join them, run:{commands}\nNext time, name the project: `hardwon learn PATH --project .`"
        )
