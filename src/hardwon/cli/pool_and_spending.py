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
    typer.Option(
        "--estimate",
        help="Estimate the chat model's tokens and cost without calling it. Learning by rules still happens.",
    ),
]
MaxTokens = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Stop before the chat model uses more than this many tokens.")
]
MaxCost = Annotated[
    float | None, typer.Option(metavar="X", min=0, help="Stop before the chat model costs more than this.")
]


def pool(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of the new store.")],
    recipe: Annotated[
        Recipe, typer.Option(case_sensitive=False, help="How the pool's lessons are written.")
    ] = Recipe.PAPER,
    domain: Annotated[
        list[str] | None, typer.Option(metavar="D", help="Copy only this domain's runs. Repeatable.")
    ] = None,
    estimate: Estimate = False,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    as_json: Json = False,
) -> None:
    """Build a separate store of lessons for an experiment.

    It copies your runs there, and has the chat model write their lessons. Run it again to resume.
    """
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
        say_json({**counts, "skipped": report.skipped, **model_work_json(report)})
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
    """Show the tokens and cost of model calls.

    They are listed by day, model and purpose, with how much of the daily cap is used.
    """
    with Memory.open() as memory:
        entries = memory.lessons.spending()
        budget = DailyBudget.of(default_home(), memory.settings, entries)
        waiting = len(memory.lessons.waiting()) if memory.settings.has_chat_model else 0
    overall = total(entry.usage for entry in entries)
    if as_json:
        rows = [{**entry._asdict(), "usage": _usage_json(entry.usage)} for entry in entries]
        today = {"today": _usage_json(budget.spent), "daily_limit": budget.limit._asdict()}
        say_json({"entries": rows, "total": _usage_json(overall), **today, "paused": budget.paused, "waiting": waiting})
        return
    groups: dict[tuple[str, ...], list[Usage]] = {}
    for entry in entries:
        groups.setdefault((str(entry.day), entry.model, entry.purpose), []).append(entry.usage)
    if groups:
        say_table(
            [
                ["DAY", "MODEL", "PURPOSE", "SPENT"],
                *([*key, _describe_usage(total(usages))] for key, usages in groups.items()),
            ]
        )
    say(f"In all: {_describe_usage(overall)}.")
    left = f"The chat model has yet to read {count(waiting, 'run')}." if waiting else ""
    for line in filter(None, (budget.text, budget.paused, left)):
        say(line)


def model_work_json(report: Report) -> dict[str, Any]:
    """Return the fields of a JSON report that describe the chat model's spending and backlog."""
    estimate = None if report.estimate is None else _usage_json(report.estimate)
    return {
        "spent": _usage_json(report.spent),
        "estimate": estimate,
        "waiting": report.waiting,
        "stopped": report.stopped,
    }


def say_model_work(report: Report) -> None:
    """Print the chat model's estimated or actual spending, if there is any."""
    if report.estimate is not None:
        say(f"The chat model would take about {_describe_usage(report.estimate)}. It was not asked.")
    elif report.spent != Usage():
        say(f"The chat model took {_describe_usage(report.spent)}.")


def _usage_json(usage: Usage) -> dict[str, Any]:
    return {**usage._asdict(), "tokens": usage.tokens}


def _describe_usage(usage: Usage) -> str:
    cached = f" (and {usage.cached:,} from the cache)" if usage.cached else ""
    cost = f", costing {usage.cost:,.4f}" if usage.cost else ""
    return f"{count(usage.tokens, 'token')} in {count(usage.calls, 'call')}{cached}{cost}"
