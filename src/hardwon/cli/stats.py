"""The `stats` command, which shows memory's effect on live work."""

from typing import Annotated

import typer

from hardwon import Memory
from hardwon.cli.options import Json, Project
from hardwon.cli.output import say, say_json, say_table
from hardwon.core.confidence_intervals import Estimate
from hardwon.core.errors import UsageError
from hardwon.core.record import Status
from hardwon.flows.effectiveness.holdout_comparison import ENOUGH, NOT_ENOUGH, Holdout
from hardwon.flows.effectiveness.stat_labels import COMPARED, figures_of
from hardwon.flows.effectiveness.statistics import Stats
from hardwon.signals.text_cleaning import count, shorten

_CONTENT_LENGTH = 70
_MISSED_SHOWN = 5


def stats(
    project: Project = None,
    all_projects: Annotated[bool, typer.Option("--all", help="Cover every project.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="PERIOD", help="Cover only this recent period, such as 7d.")
    ] = None,
    limit: Annotated[
        int, typer.Option(metavar="N", min=0, help="List at most this many records. --json lists all.")
    ] = 10,
    as_json: Json = False,
) -> None:
    """Show what agents were told, its effect and its cost."""
    if project and all_projects:
        raise UsageError("Give either --project or --all.")
    with Memory.open(project=project) as memory:
        result = memory.stats(since=since, all_projects=all_projects)
        if as_json:
            say_json(result)
            return
        learned = sum(runs for name, runs in memory.runs.projects().items() if result.project in (None, name))
    period = f" since {result.since.astimezone():%Y-%m-%d %H:%M}" if result.since else ""
    briefed = f"{count(result.conversations, 'conversation')} briefed{period}"
    say(f"{result.project or 'All projects'}: {count(learned, 'run')} learned.")
    say(f"{briefed}, with {count(result.runs, 'run')} measured.")
    if not (result.conversations or result.holdout.withheld):
        say("Not enough data yet. The figures come from agents' hooks, which `hardwon init` installs.")
    say()
    _say_figures(result)
    _say_spending(result)
    _say_holdout(result.holdout)
    _say_records(result, limit)


def _say_figures(result: Stats) -> None:
    rows = [["", "VALUE", "95% INTERVAL", "N"]]
    for label, estimate, style in figures_of(result):
        value, interval, n = estimate.cells(style)
        rows.append([label, value, interval or NOT_ENOUGH, n])
    say_table(rows)
    if missed := result.missed_artifacts[:_MISSED_SHOWN]:
        say("\nNeeded, and not offered in time:")
        say_table([[count(each.tasks, "task"), each.artifact] for each in missed], indent="  ")


def _say_spending(result: Stats) -> None:
    if not result.spending_by_purpose:
        say("\nModel spending: none.")
        return
    say("\nModel spending:")
    rows = [["PURPOSE", "CALLS", "CACHED", "TOKENS", "COST"]]
    for purpose, usage in (*result.spending_by_purpose.items(), ("total", result.spending)):
        numbers = usage["calls"], usage["cached"], usage["prompt_tokens"] + usage["reply_tokens"]
        rows.append([purpose, *(f"{number:,}" for number in numbers), f"{usage['cost']:,.4f}"])
    say_table(rows, indent="  ")


def _say_holdout(holdout: Holdout) -> None:
    if not holdout.share:
        say("\nHoldout: off. With `holdout = 0.2` in the settings, a fifth of conversations go unbriefed, to compare.")
        return
    arms = f"{count(holdout.briefed, 'conversation')} briefed, {holdout.withheld:,} withheld"
    if holdout.finding == NOT_ENOUGH:
        say(f"\nHoldout of {holdout.share:.0%}: {holdout.finding} ({arms}; each needs {ENOUGH}).")
        return
    say(f"\nHoldout of {holdout.share:.0%}: {arms}.")
    rows = [["PER TASK", "BRIEFED", "WITHHELD", "DIFFERENCE", ""]]
    for name, comparison in holdout.comparisons.items():
        label, style = COMPARED[name]
        difference = _format_estimate(comparison.difference, f"+{style}") if comparison.difference else "-"
        rows.append(
            [
                label,
                _format_estimate(comparison.briefed, style),
                _format_estimate(comparison.withheld, style),
                difference,
                comparison.finding,
            ]
        )
    say_table(rows, indent="  ")


def _format_estimate(estimate: Estimate, style: str) -> str:
    """Format an estimate in one cell, with its interval and sample size."""
    value, interval, n = estimate.cells(style)
    return f"{value} ({f'{interval}, ' if interval else ''}n={n})"


def _say_records(result: Stats, limit: int) -> None:
    if not (shown := result.records[:limit]):
        return
    say(f"\nRecords, counted in conversations ({len(shown)} of {len(result.records):,}):")
    rows = [["ID", "KIND", "GIVEN", "FOLLOWED", "WORKED", "FAILED", "REPORTS", "CONTENT"]]
    for each in shown:
        numbers = map(str, (each.given, each.followed, each.worked, each.failed))
        reports = (
            f"+{each.reported_helpful} -{each.reported_wrong}" if each.reported_helpful + each.reported_wrong else ""
        )
        status = "" if each.status is Status.ACTIVE else f"[{each.status}] "
        rows.append([each.id[:8], each.kind, *numbers, reports, shorten(status + each.content, _CONTENT_LENGTH)])
    say_table(rows, indent="  ")
    if held := sum(each.status is Status.PENDING for each in result.records):
        say(f"No longer injected: {count(held, 'record')}. `hardwon review` goes through them.")
