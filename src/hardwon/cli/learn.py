"""The commands that take in runs: learn, inspect and grade."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from hardwon import Memory, Outcome, Record, Report
from hardwon.cli import learning_summary
from hardwon.cli.open_memory import Team, both_memories, open_chosen
from hardwon.cli.options import EndUser, Json, Paths
from hardwon.cli.output import progress_display, say, say_json, say_table, warn
from hardwon.cli.pool_and_spending import Estimate, MaxCost, MaxTokens, model_work_json, say_model_work
from hardwon.core import project_id
from hardwon.core.errors import LogError, UsageError
from hardwon.core.home_directory import user_path
from hardwon.core.run import OutcomeSource
from hardwon.flows.curating.records import awaits_review, most_repeated
from hardwon.flows.learning import inspect_logs
from hardwon.signals.text_cleaning import count, title
from hardwon.traces import Log, Skipped
from hardwon.traces.git_history import DEFAULT_COMMITS

_MISTAKES_IN_JSON = 5


def learn(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Log files or folders. Give - to read standard input."),
    ] = None,
    doc: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Learn from a document, such as AGENTS.md, a SKILL.md or an issue's text. Repeatable."
        ),
    ] = None,
    git: Annotated[
        bool, typer.Option("--git", help="Learn from the history of the repository at PATH, or of the current one.")
    ] = False,
    entire: Annotated[
        bool,
        typer.Option(
            "--entire",
            help="Learn the conversations that the Entire CLI stored in the repository at PATH, or the current one.",
        ),
    ] = False,
    commits: Annotated[
        int, typer.Option(metavar="N", min=1, help="The number of commits that --git reads.")
    ] = DEFAULT_COMMITS,
    revise_notes: Annotated[
        bool,
        typer.Option("--revise-notes", "--audit", help="Have the chat model revise the project's notes on artifacts."),
    ] = False,
    distill: Annotated[
        bool,
        typer.Option(
            "--distill",
            help="Have the chat model write the lessons that stored runs lack, in all projects or in --project.",
        ),
    ] = False,
    estimate: Estimate = False,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    project: Annotated[
        str | None,
        typer.Option(metavar="P", help="The project of all the runs. Default: the one each log names."),
    ] = None,
    domain: Annotated[
        str | None,
        typer.Option(metavar="D", help="The domain of the runs: their family of tasks. Default: the project."),
    ] = None,
    outcome: Annotated[
        Outcome | None,
        typer.Option(case_sensitive=False, help="The outcome of all the runs, overriding what the logs say."),
    ] = None,
    end_user: EndUser = None,
    as_json: Json = False,
) -> None:
    """Learn from agents' logs, documents and git history.

    A run that was learned before is not counted twice.
    """
    if revise_notes and estimate:
        raise UsageError("--estimate does not cover --revise-notes. Limit it with --max-tokens or --max-cost.")
    if (git or entire) and len(paths or ()) > 1:
        raise UsageError(
            "With --git or --entire, the one PATH is the repository. Learn logs in a command of their own."
        )
    report, interrupted, repository = Report(), False, (paths or ["."])[0]
    with Memory.open(project=project) as memory:
        if not (paths or doc or git or entire or revise_notes or distill or memory.lessons.waiting()):
            raise UsageError("Give the path of a log, or --doc FILE, --git, --entire, --distill or --revise-notes.")
        try:
            with progress_display() as progress:
                model_options: dict[str, Any] = {"max_tokens": max_tokens, "max_cost": max_cost, "estimate": estimate}
                model_options |= {"progress": progress, "report": report}
                memory.learn(
                    _entire_conversations(repository, report) if entire else () if git else paths or (),
                    git=repository if git else None,
                    commits=commits,
                    documents=doc or (),
                    end_user=end_user,
                    domain=domain,
                    outcome=outcome,
                    ask_model=not distill and bool(paths or not revise_notes),
                    **model_options,
                )
                if distill:
                    memory.lessons.distill(all_projects=project is None, **model_options)
                if revise_notes:
                    memory.revise_artifact_notes(
                        max_tokens=max_tokens, max_cost=max_cost, progress=progress, report=report
                    )
        except KeyboardInterrupt:
            interrupted = True
        written = _written_records(memory, report)
    mistakes = most_repeated(written)[:_MISTAKES_IN_JSON]

    if as_json:
        say_json(
            {
                "runs_read": report.runs_read,
                "runs_new": report.runs_new,
                "runs_updated": report.runs_updated,
                "written": report.written,
                "skipped": report.skipped,
                "queued": report.queued,
                "interrupted": interrupted,
                **model_work_json(report),
                "mistakes": [{"id": record.id, "project": record.scope_id, **record.metadata} for record in mistakes],
            }
        )
        _warn_of_outbox(report)
    else:
        say_report(report, held=sum(map(awaits_review, written)))
        learning_summary.say_costliest(learning_summary.costliest(written))
    learning_summary.warn_of_split_projects(memory, written)
    if interrupted:
        warn("Interrupted. What was learned so far is kept; run the same command to go on.")
    elif report.stopped:
        warn("The next `hardwon learn` goes on with them.")
    finish(
        report.skipped,
        found=bool(report.runs_read or not (paths or git or entire)),
        failed=interrupted or bool(report.stopped),
    )


def inspect(paths: Paths, as_json: Json = False) -> None:
    """Show the runs in logs without storing them."""
    skipped: list[Skipped] = []
    here = project_id.from_folder(Path.cwd())
    runs, rows = [], [["FORMAT", "PROJECT", "OUTCOME", "ACTIONS", "TASK"]]
    for log, run in inspect_logs.inspect(paths, skipped):
        project, actions = run.project or here, len(run.steps)
        runs.append(
            {
                "format": run.format,
                "project": project,
                "task": run.task,
                "outcome": run.outcome,
                "outcome_source": run.outcome_source,
                "actions": actions,
                "path": log,
            }
        )
        outcome = f"{run.outcome} (by its tests)" if run.outcome_source is OutcomeSource.TESTS else run.outcome
        rows.append([run.format, project, outcome, str(actions), title(run.task)])
    if as_json:
        say_json({"runs": runs, "skipped": skipped})
    elif runs:
        say_table(rows)
    finish(skipped, found=bool(runs))


def grade(
    run: Annotated[str, typer.Argument(help="The run's id, or its benchmark instance.")],
    outcome: Annotated[Outcome, typer.Argument(case_sensitive=False, help="The outcome to set.")],
    team: Team = None,
    as_json: Json = False,
) -> None:
    """Set the outcome of a run that was learned earlier."""
    with open_chosen(team) as memory:
        report = Report()
        report.note(memory.runs.grade(run, outcome))
        if memory.lessons.waiting():  # A new grade withdraws the run's lessons, so the model writes them again.
            memory.learn(report=report)
    if as_json:
        say_json({"outcome": outcome, "written": report.written, "skipped": report.skipped, **model_work_json(report)})
    else:
        say(f"Graded as {outcome}; {count(len(report.records), 'record')} changed.")
        say_model_work(report)
    finish(report.skipped, found=True, failed=bool(report.stopped))


def _entire_conversations(repository: str, report: Report) -> Sequence[Log]:
    """Return the conversations that the Entire CLI stored. If they cannot be read, add that to the report."""
    from hardwon.traces import entire_cli

    try:
        return entire_cli.conversations(user_path(repository))
    except LogError as error:
        report.skipped.append(Skipped(repository, str(error)))
        return ()


def _written_records(memory: Memory, report: Report) -> list[Record]:
    """Return the records that a report names, from the local and team memories, those with most support first.

    All kinds are fetched, because a project that requires review holds back records of any kind.
    """
    wanted = set(report.records)
    found: list[Record] = []
    for source in both_memories(memory) if wanted else ():
        found += source.records.get(sorted(wanted - {record.id for record in found}))
        if len(found) == len(wanted):
            break
    return sorted(found, key=lambda record: (-record.witnesses, -record.confidence, record.id))


def say_report(report: Report, held: int) -> None:
    """Print what was read and written, and how many records wait for review."""
    updated = f", {report.runs_updated:,} updated" if report.runs_updated else ""
    written = ", ".join(f"{number:,} {kind}" for kind, number in report.written.items())
    if report.runs_read:
        say(f"Read {count(report.runs_read, 'run')}: {report.runs_new:,} new{updated}.")
    say(f"Records written: {written or 'none'}.")
    _warn_of_outbox(report)
    say_model_work(report)
    if held:
        say(f"Held back: {count(held, 'record')}. `hardwon review --all` goes through them.")


def _warn_of_outbox(report: Report) -> None:
    if report.queued:
        warn(f"Not learned yet: {report.queued:,} in the outbox. They go with the next command or session.")


def finish(skipped: Sequence[Skipped], *, found: bool, failed: bool = False) -> None:
    """Warn of skipped logs or an empty result. Exit with status 1 if a log was skipped or the command failed."""
    for entry in skipped:
        warn(f"Skipped {entry.path}: {entry.reason}")
    if not (found or skipped or failed):
        warn("No runs were found there.")
    if skipped or failed:
        raise typer.Exit(1)
