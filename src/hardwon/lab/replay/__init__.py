"""A back-test: what hardwon would have said to each run, from earlier runs alone.

`ordered_runs` puts the runs in order, `earlier_runs` holds what may be known at each, `replay_run` asks the product and
compares its answer with what the run did, and `report` adds that up.
"""

import os
import tempfile
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from hardwon.core import project_id
from hardwon.core.progress import Progress, silent
from hardwon.core.settings import DEFAULT_MODEL, Settings
from hardwon.flows.context import Context
from hardwon.lab.replay.earlier_runs import EarlierRuns
from hardwon.lab.replay.ordered_runs import OrderedRuns
from hardwon.lab.replay.replay_run import try_run
from hardwon.lab.replay.report import Replay, report
from hardwon.store.sqlite import SqliteStore

__all__ = ["Replay", "replay"]


def replay(
    paths: Iterable[str | os.PathLike[str]],
    settings: Settings,
    *,
    project: str | None = None,
    progress: Progress = silent,
) -> Replay:
    """In stores of its own, by rules alone. With a `project`, every run is taken to be of that one."""
    if settings.embedding_base_url:
        # A back-test spends nothing and sends nothing anywhere.
        settings = replace(settings, embedding_base_url="", embedding_model=DEFAULT_MODEL)
    here = project_id.from_folder(Path.cwd()) if project is None else project_id.from_name(project)
    with (
        tempfile.TemporaryDirectory(prefix="hardwon-replay-") as scratch,
        closing(SqliteStore(Path(scratch, "history"), is_durable=False)) as everything,
        closing(SqliteStore(Path(scratch, "past"), is_durable=False)) as earlier,
    ):
        context = replace(Context.open(earlier, settings, here, Path(scratch), is_in_project=False), is_past=True)
        history, past = OrderedRuns(everything, context.caller), EarlierRuns(context)
        history.read(paths, here, moves_logs=project is not None, progress=progress)
        trials = []
        for done, turn in enumerate(history):
            progress("Replaying", done, len(history))
            past.prepare_for(turn)
            trials.append(try_run(turn, past))
            past.add(turn, trials[-1].signatures)
        return report(trials, history.skipped)
