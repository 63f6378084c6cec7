"""The commands that rerun the papers: experiment and analyze."""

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
_KEPT = "What is done is kept, and the same command goes on from there."


def experiment(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A TOML file.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where it is kept. Default: experiments/NAME, after CONFIG.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run agents with and without memory, and compare. Run it again to resume. Your store is not touched."""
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
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An experiment's folder.")],
    no_model: Annotated[bool, typer.Option("--no-model", help="Leave out task specificity and the reasons.")] = False,
    as_json: Json = False,
) -> None:
    """Show why a format of lesson transfers, and why memory fixed or broke a task."""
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
    try:
        yield
    except KeyboardInterrupt:
        warn(f"Interrupted. {_KEPT}")
        raise


def _finish(stopped: str) -> None:
    if stopped:
        warn(f"Stopped early: {stopped}\n{_KEPT}")
        raise typer.Exit(1)


def _say_report(report: "ExperimentReport") -> None:
    from hardwon.lab.experiment.report import MEASURES

    say(f"{count(report.tasks, 'task')}, {count(report.attempts, 'attempt')} each, seed {report.seed}.")
    arms = {arm.name: arm.figures for arm in report.arms}
    for name, measure in MEASURES.items():
        if name != "cost" or any(name in own and own[name].value.value for own in arms.values()):
            is_rounds = (name, report.family) == ("steps", "search")
            _say_measure("Search rounds" if is_rounds else measure.label, name, arms)
    if len({domain for arm in report.arms for domain in arm.domains}) > 1:
        parts = [(domain, arm.name, own) for arm in report.arms for domain, own in arm.domains.items()]
        parts.sort(key=lambda part: part[0])
        _say_measure("Pass@1 by domain", "pass_at_1", {f"{domain}: {arm}": own for domain, arm, own in parts})
    say()
    for arm in report.arms[1:]:
        names = [task for _, task in arm.broken[:_TASKS_SHOWN]] + ["…"] * (len(arm.broken) > _TASKS_SHOWN)
        changes = f"fixed {count(len(arm.fixed), 'task')} and broke {len(arm.broken)}"
        say(f"{arm.name} {changes if arm.tasks else 'has not run'}{': ' * bool(names)}{', '.join(names)}.")
    say()
    spent = (
        [name, f"{own['calls']:,}", f"{own['tokens']:,}", f"{own['cost']:.4f}"] for name, own in report.spending.items()
    )
    say_table([["SPENT ON", "CALLS", "TOKENS", "COST"], *spent])


def _say_measure(label: str, name: str, groups: "Mapping[str, Mapping[str, ArmFigure]]") -> None:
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
    for line in (*result.left_out, *(f"Plot: {own.plot}" for own in result.formats)):
        say(line)


def _tables(result: "Analysis") -> Iterator[tuple[list[str], list[list[str]]]]:
    figure = ["VALUE", "95% INTERVAL", "N"]
    for label, name in (("DAVIES-BOULDIN", "davies_bouldin"), ("LISI", "lisi"), ("ABSTRACTION", "abstraction")):
        metrics = {f"{own.pool}: {own.format}": getattr(own, name) for own in result.formats}
        rows = [[title, *metric.value.cells(".2f"), f"{metric.shuffled:.2f}"] for title, metric in metrics.items()]
        yield [label, *figure, "DOMAINS SHUFFLED"], rows
    ends = ("all", "top", "bottom")
    rows = [[f"{own.pool}: {end}", *getattr(own, end).cells(".2f")] for own in result.specificity for end in ends]
    yield ["TASK SPECIFICITY", *figure], rows
    tally = Counter((each.arm, each.change, each.reason) for each in result.reasons)
    yield ["ARM", "CHANGE", "REASON (MODEL-LABELLED)", "TASKS"], [[*key, str(tally[key])] for key in sorted(tally)]
