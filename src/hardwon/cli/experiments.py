"""The commands that run and analyze experiments: experiment and analyze."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hardwon.cli.options import Json
from hardwon.cli.output import progress_display, say, say_json, say_table, warn
from hardwon.signals.text_cleaning import count

if TYPE_CHECKING:
    from hardwon.lab.analysis import Analysis
    from hardwon.lab.experiment.report import ArmFigure, ExperimentReport

_TASKS_SHOWN = 12
_RESUME_HINT = "What is done is kept, and the same command goes on from there."


def experiment(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="The experiment's TOML file.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The folder for the results. Default: experiments/NAME, where NAME is CONFIG's name."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare agents with and without memory.

    Run it again to resume. Your store is not changed.
    """
    from hardwon.lab.experiment import run_experiment

    folder = out or Path("experiments", config.stem)
    with _resumable(), progress_display() as progress:
        report = run_experiment(config, folder, progress)
    if as_json:
        say_json(report)
    elif any(arm.tasks for arm in report.arms):
        _say_report(report)
    warn(f"Its trials and report.json are in {folder}.")
    _finish(report.stopped)


def analyze(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of an experiment's results.")],
    no_model: Annotated[
        bool,
        typer.Option("--no-model", help="Do not ask the chat model. This leaves out task specificity and the reasons."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Analyze the results of an experiment.

    It shows why a format of lesson transfers, and why memory fixed or broke a task.
    """
    from hardwon.lab import analysis

    with _resumable(), progress_display() as progress:
        result = analysis.analyze(folder, ask_model=not no_model, progress=progress)
    if as_json:
        say_json(result)
    else:
        _say_analysis(result)
    _finish(result.stopped)


@contextmanager
def _resumable() -> Iterator[None]:
    """On Ctrl-C, tell the user that the command can be resumed."""
    try:
        yield
    except KeyboardInterrupt:
        warn(f"Interrupted. {_RESUME_HINT}")
        raise


def _finish(stopped: str) -> None:
    """Exit with status 1 if there is a reason why the work stopped early."""
    if stopped:
        warn(f"Stopped early: {stopped}\n{_RESUME_HINT}")
        raise typer.Exit(1)


def _say_report(report: "ExperimentReport") -> None:
    from hardwon.lab.experiment.report import MEASURES

    say(f"{count(report.tasks, 'task')}, {count(report.attempts, 'attempt')} each, seed {report.seed}.")
    arms = {arm.name: arm.figures for arm in report.arms}
    for name, measure in MEASURES.items():
        if name != "cost" or any(name in figures and figures[name].value.value for figures in arms.values()):
            is_rounds = (name, report.family) == ("steps", "search")
            _say_measure("Search rounds" if is_rounds else measure.label, name, arms)
    if len({domain for arm in report.arms for domain in arm.domains}) > 1:
        parts = [(domain, arm.name, figures) for arm in report.arms for domain, figures in arm.domains.items()]
        parts.sort(key=lambda part: part[0])
        _say_measure("Pass@1 by domain", "pass_at_1", {f"{domain}: {arm}": figures for domain, arm, figures in parts})
    say()
    for arm in report.arms[1:]:
        names = [task for _, task in arm.broken[:_TASKS_SHOWN]] + ["…"] * (len(arm.broken) > _TASKS_SHOWN)
        changes = f"fixed {count(len(arm.fixed), 'task')} and broke {len(arm.broken)}"
        say(f"{arm.name} {changes if arm.tasks else 'has not run'}{': ' * bool(names)}{', '.join(names)}.")
    say()
    spent = (
        [name, f"{usage['calls']:,}", f"{usage['tokens']:,}", f"{usage['cost']:.4f}"]
        for name, usage in report.spending.items()
    )
    say_table([["SPENT ON", "CALLS", "TOKENS", "COST"], *spent])


def _say_measure(label: str, name: str, groups: "Mapping[str, Mapping[str, ArmFigure]]") -> None:
    """Print one measure as a table, with a row for each group and its difference from no memory."""
    from hardwon.lab.experiment.report import MEASURES

    style = MEASURES[name].style
    rows = [
        [group, *figure.value.cells(style), *(figure.difference.cells(f"+{style}") if figure.difference else [""] * 3)]
        for group, figures in groups.items()
        if (figure := figures.get(name))
    ]
    if rows:
        say()
        say_table([[label.upper(), "VALUE", "95% INTERVAL", "N", "VS NO MEMORY", "95% INTERVAL", "PAIRS"], *rows])


def _say_analysis(result: "Analysis") -> None:
    for heading, rows in _tables(result):
        if rows:
            say_table([heading, *rows])
            say()
    for line in (*result.left_out, *(f"Plot: {each.plot}" for each in result.formats)):
        say(line)


def _tables(result: "Analysis") -> Iterator[tuple[list[str], list[list[str]]]]:
    """Yield the heading and the rows of each table of an analysis."""
    figure = ["VALUE", "95% INTERVAL", "N"]
    for label, name in (("DAVIES-BOULDIN", "davies_bouldin"), ("LISI", "lisi"), ("ABSTRACTION", "abstraction")):
        metrics = {f"{each.pool}: {each.format}": getattr(each, name) for each in result.formats}
        rows = [[title, *metric.value.cells(".2f"), f"{metric.shuffled:.2f}"] for title, metric in metrics.items()]
        yield [label, *figure, "DOMAINS SHUFFLED"], rows
    ends = ("all", "top", "bottom")
    rows = [[f"{each.pool}: {end}", *getattr(each, end).cells(".2f")] for each in result.specificity for end in ends]
    yield ["TASK SPECIFICITY", *figure], rows
    tally = Counter((each.arm, each.change, each.reason) for each in result.reasons)
    yield ["ARM", "CHANGE", "REASON (MODEL-LABELLED)", "TASKS"], [[*key, str(tally[key])] for key in sorted(tally)]
