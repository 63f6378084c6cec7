"""The `replay` command, which back-tests memory on logs."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hardwon.cli.learn import finish
from hardwon.cli.options import Json, Paths
from hardwon.cli.output import progress_display, say, say_json, say_table, warn
from hardwon.core.errors import UsageError
from hardwon.core.home_directory import default_home
from hardwon.core.settings import Settings
from hardwon.flows.file_writing import write_user_file
from hardwon.signals.text_cleaning import shorten

if TYPE_CHECKING:
    from hardwon.lab.replay import Replay

_MISTAKES_SHOWN = 5
_ADVICE_LENGTH = 150


def replay(
    paths: Paths,
    project: Annotated[
        str | None, typer.Option(metavar="P", help="The project of all the runs. Default: the one each log names.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the report as an HTML page with charts.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Back-test memory on logs.

    It measures what each run would have been told from the earlier ones. Your store is not changed.
    """
    from hardwon.lab import replay as lab
    from hardwon.lab.replay.html_report import page

    # `--html logs/*` would otherwise overwrite the first log with the page.
    if html and html.is_file() and html.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--html takes the page's name, and would overwrite {html}. Give one such as replay.html.")
    settings = Settings.load(default_home())
    # Opened first, so that a wrong path is reported before the long replay.
    with write_user_file(html, mode=0o600) if html else nullcontext() as file:
        with progress_display() as progress:
            result = lab.replay(paths, settings, project=project, progress=progress)
        if file:
            file.write(page(result).encode())
    if as_json:
        say_json(result)
    elif result.runs:
        _say_replay(result)
    if html:
        warn(f"The page is in {html}.")
    finish(result.skipped, found=bool(result.runs))


def _say_replay(result: "Replay") -> None:
    from hardwon.lab.replay.summary_figures import figures, summary

    say("\n".join(summary(result)) + "\n")
    rows = [[figure.label, *figure.estimate.cells(figure.style), figure.of] for figure in figures(result)]
    say_table([["", "VALUE", "95% INTERVAL", "N", ""], *rows])

    say("\nLearning curve:")
    rows = [["RUNS", "GOT A FIX", "", "N", "CHANGED FILE BRIEFED", "", "N"]]
    rows += (
        [part.name, *part.advised.cells(".0%"), *part.runs_with_a_changed_file.cells(".0%")] for part in result.curve
    )
    say_table(rows, indent="  ")

    if mistakes := result.mistakes[:_MISTAKES_SHOWN]:
        say("\nErrors that got a fix most often:")
    for each in mistakes:
        say(f"  {each.project}: {each.advised} advised, {each.checked} got past, {each.matched} as advised")
        say(f"    {shorten(each.advice, _ADVICE_LENGTH)}")
    say(f"\n{result.caveat}")
