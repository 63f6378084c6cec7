"""Read logs as `learn` would, without storing anything."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from hardwon import learn
from hardwon.core.run import OutcomeSource, Run
from hardwon.flows.learning.read_logs import LogReader, relocate_and_redact
from hardwon.traces import Skipped, find_logs


def inspect(paths: Iterable[str | os.PathLike[str]], skipped: list[Skipped]) -> Iterator[tuple[str, Run]]:
    """Yield each run with the name of its log. Logs that cannot be read are added to `skipped`."""
    reader = LogReader(skipped)
    for log in find_logs(paths):
        if isinstance(log, Skipped):
            skipped.append(log)
            continue
        for run in map(relocate_and_redact, reader.runs(log)):
            if not run.outcome_source.is_grade:
                outcome = learn.tested_outcome(next(learn.analyse_threads([run])), run)
                run = replace(run, outcome=outcome, outcome_source=OutcomeSource.TESTS)
            yield log.name, run
