"""Replay logs as a back-test: what would hardwon have told each run, knowing only the earlier runs?

`ordered_runs` sorts the runs, `earlier_runs` holds the memory available to each, `replay_run` compares the advice with
what the run did, and `report` aggregates the results.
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
    """Replay the runs of some logs in order, and report on the advice that each would have been given.

    It uses temporary stores and no chat model. If `project` is given, every run is assigned to that project.
    """
    if settings.embedding_base_url:
        # A back-test spends nothing and sends nothing anywhere.
        settings = replace(settings, embedding_base_url="", embedding_model=DEFAULT_MODEL)
    default_project = project_id.from_folder(Path.cwd()) if project is None else project_id.from_name(project)
    with (
        tempfile.TemporaryDirectory(prefix="hardwon-replay-") as scratch,
        closing(SqliteStore(Path(scratch, "history"), is_durable=False)) as history_store,
        closing(SqliteStore(Path(scratch, "past"), is_durable=False)) as past_store,
    ):
        context = replace(
            Context.open(past_store, settings, default_project, Path(scratch), is_in_project=False), is_past=True
        )
        history, past = OrderedRuns(history_store, context.caller), EarlierRuns(context)
        history.read(paths, default_project, moves_logs=project is not None, progress=progress)
        trials = []
        for done, replayed in enumerate(history):
            progress("Replaying", done, len(history))
            past.prepare_for(replayed)
            trials.append(try_run(replayed, past))
            past.add(replayed, trials[-1].signatures)
        return report(trials, history.skipped)
