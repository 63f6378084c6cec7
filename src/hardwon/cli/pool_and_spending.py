"""The commands about the chat model's work: pool and spending."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hardwon import Memory, Report
from hardwon.cli.options import Json
from hardwon.cli.output import progress_display, say, say_json, say_table, warn
from hardwon.core.home_directory import default_home
from hardwon.core.lesson import Recipe
from hardwon.core.model_spending import Usage, total
from hardwon.flows.models.daily_budget import DailyBudget
from hardwon.signals.text_cleaning import count

Estimate = Annotated[
    bool,
    typer.Option("--estimate", help="Do what rules can, and tell what the chat model would take without asking it."),
]
MaxTokens = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Stop before the chat model takes more tokens.")
]
MaxCost = Annotated[float | None, typer.Option(metavar="X", min=0, help="Stop before the chat model costs more.")]


def pool(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of the new store.")],
    recipe: Annotated[Recipe, typer.Option(case_sensitive=False, help="How its lessons are made.")] = Recipe.PAPER,
    domain: Annotated[list[str] | None, typer.Option(metavar="D", help="Only this domain's runs. Repeatable.")] = None,
    estimate: Estimate = False,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    as_json: Json = False,
) -> None:
    """Copy your runs to a store of their own and distil them there, for an experiment. Run it again to resume."""
    with Memory.open() as memory, progress_display() as progress:
        report = memory.lessons.build_pool(
            folder,
            recipe,
            domains=domain or (),
            max_tokens=max_tokens,
            max_cost=max_cost,
            estimate=estimate,
            progress=progress,
        )
    if as_json:
        counts = {"runs_read": report.runs_read, "runs_new": report.runs_new, "written": report.written}
        say_json({**counts, "skipped": report.skipped, **model_work(report)})
    else:
        say(f"The pool has {count(report.runs_read, 'run')}, {report.runs_new:,} of them new.")
        say_model_work(report)
    for entry in report.skipped:
        warn(f"Skipped {entry.path}: {entry.reason}")
    if report.stopped:
        warn("Run the same command to go on.")
    if report.skipped or report.stopped:
        raise typer.Exit(1)


def spending(as_json: Json = False) -> None:
    """Show what calls to models have taken, by day, model and purpose, and how much of the daily cap."""
    with Memory.open() as memory:
        entries = memory.lessons.spending()
        allowance = DailyBudget.of(default_home(), memory.settings, entries)
        waiting = len(memory.lessons.waiting()) if memory.settings.has_chat_model else 0
    whole = total(entry.usage for entry in entries)
    if as_json:
        rows = [{**entry._asdict(), "usage": _fields(entry.usage)} for entry in entries]
        today = {"today": _fields(allowance.spent), "daily_limit": allowance.limit._asdict()}
        say_json({"entries": rows, "total": _fields(whole), **today, "paused": allowance.paused, "waiting": waiting})
        return
    groups: dict[tuple[str, ...], list[Usage]] = {}
    for entry in entries:
        groups.setdefault((str(entry.day), entry.model, entry.purpose), []).append(entry.usage)
    if groups:
        say_table([["DAY", "MODEL", "PURPOSE", "SPENT"], *([*key, _told(total(own))] for key, own in groups.items())])
    say(f"In all: {_told(whole)}.")
    left = f"The chat model has yet to read {count(waiting, 'run')}." if waiting else ""
    for line in filter(None, (allowance.text, allowance.paused, left)):
        say(line)


def model_work(report: Report) -> dict[str, Any]:
    """For a JSON report."""
    estimate = None if report.estimate is None else _fields(report.estimate)
    return {"spent": _fields(report.spent), "estimate": estimate, "waiting": report.waiting, "stopped": report.stopped}


def say_model_work(report: Report) -> None:
    if report.estimate is not None:
        say(f"The chat model would take about {_told(report.estimate)}. It was not asked.")
    elif report.spent != Usage():
        say(f"The chat model took {_told(report.spent)}.")


def _fields(usage: Usage) -> dict[str, Any]:
    return {**usage._asdict(), "tokens": usage.tokens}


def _told(usage: Usage) -> str:
    cached = f" (and {usage.cached:,} from the cache)" if usage.cached else ""
    cost = f", costing {usage.cost:,.4f}" if usage.cost else ""
    return f"{count(usage.tokens, 'token')} in {count(usage.calls, 'call')}{cached}{cost}"
