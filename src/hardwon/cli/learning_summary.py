"""What `init` and `learn` show of a history: the lessons that it paid for most, and what may have gone astray."""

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

# Of errors and of instructions, each.
_SHOWN = 5
_HEADINGS = {Kind.PITFALL: "Errors that your agents kept making", Kind.NOTE: "What you kept telling them"}
_ID_LENGTH = 10
_CHOICES = "[k]eep, [d]rop, or [s]top asking"


def costliest(records: Iterable[Record]) -> list[Record]:
    """The active pitfalls and notes that several conversations paid for: the costliest few of each kind."""
    paid = [record for record in records if record.status is Status.ACTIVE and conversations_affected(record) > 1]
    paid.sort(key=lambda record: (-conversations_affected(record), record.id))
    return [record for kind in _HEADINGS for record in [own for own in paid if own.kind is kind][:_SHOWN]]


def say_costliest(records: Sequence[Record]) -> None:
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


def offer_choice(memory: Memory, records: Sequence[Record], *, ask: bool) -> None:
    """Lets a person keep or drop each record. What they do not drop stays in use."""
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
    places = " or ".join(client.logs_folder() for client in clients)
    say(
        f"\nNo conversation of this project was found in {places}.\n"
        "hardwon will learn from the next ones, and has nothing to tell until a lesson is paid for.\n"
        "If the repository has moved, or its logs are elsewhere, run `hardwon learn PATH --project .` on them."
    )


def warn_if_scattered(memory: Memory, written: Iterable[Record]) -> None:
    for target, strays in find_split_projects(written, memory.project, Path.cwd()).items():
        commands = "".join(f"\n  hardwon project merge {shlex.quote(own)} {shlex.quote(target)}" for own in strays)
        warn(
            f"These logs seem to be of one repository, but went to {count(len(strays), 'project')} beside {target}, "
            "because their folders are not on this machine. What one project learns, the others are not told. "
            f"To join them, run:{commands}\nNext time, name the project: `hardwon learn PATH --project .`"
        )
