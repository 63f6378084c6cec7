"""The `eval` commands, which score memory on data sets."""

from pathlib import Path
from typing import Annotated

import typer

from hardwon.cli.options import Json
from hardwon.cli.output import progress_display, say, say_json, say_table
from hardwon.core.home_directory import default_home
from hardwon.core.settings import Settings
from hardwon.lab.retrieval_evaluation import evaluate
from hardwon.lab.retrieval_set import RetrievalSet
from hardwon.signals.text_cleaning import count

evaluation = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Score memory on a data set.")


@evaluation.command()
def artifacts(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="The set's folder, which holds artifacts, tasks and search as .jsonl.gz files."
        ),
    ],
    as_json: Json = False,
) -> None:
    """Score artifact retrieval on a retrieval set.

    It learns the set's past tasks into a temporary store, and scores its test tasks.
    """
    with progress_display() as progress:
        result = evaluate(RetrievalSet.read(folder), Settings.load(default_home()).embedding_model, progress)
    if as_json:
        say_json(result)
        return
    say(f"{result.set}: {count(result.past, 'task')} learned, {result.test:,} scored.")
    rows = [["", "RECALL@5", "RECALL@10", "ALL-GOLD@10", "MEAN", "UNSEEN RECALL@10"]]
    for name, scores in (
        ("search alone", result.search),
        ("single experience", result.single),
        ("pairs", result.pairs),
    ):
        figures = (
            scores.recall_at_5,
            scores.recall_at_10,
            scores.all_gold_at_10,
            scores.mean,
            scores.unseen_recall_at_10,
        )
        rows.append([name, *("-" if figure is None else f"{figure:.3f}" for figure in figures)])
    say_table(rows)
