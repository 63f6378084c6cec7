"""Finding where a conversation stood, for an agent that has lost its context."""

from dataclasses import replace
from pathlib import Path

from hardwon.core.checkpoint import Checkpoint
from hardwon.flows.advising.checkpoints import LocalCheckpoints
from hardwon.flows.context import Context
from hardwon.flows.curating.scrub_forgotten_text import scrub_arriving
from hardwon.flows.learning.read_logs import relocate_and_redact
from hardwon.learn.checkpoint import checkpoint_of
from hardwon.traces import Log
from hardwon.traces.multi_file_logs import DatabaseSession

_LISTS = ("plan", "finished", "results", "assumptions", "questions", "constraints")


def from_log(context: Context, conversation: str, thread: str, log: Path) -> tuple[Checkpoint | None, list[str]]:
    """The checkpoint, with what the agent saved under the conversation's id, and the files that it has changed.

    Nothing is stored: the log has it all. Raises LogError if there is a log and it cannot be read.
    """
    saved = LocalCheckpoints(context).load(conversation)
    # The agent is writing the log, so a broken last line is no news.
    source = Log(log) if log.is_file() and log.stat().st_size else DatabaseSession.at(log)
    found = source.runs(lambda damage: None) if source else ()
    runs = [run for run in found if run.thread == thread]
    if not runs:
        return saved, []
    *earlier, last = (replace(run, project=context.project) for run in runs)
    with context.read() as store:
        runs = [scrub_arriving(store, run) for run in (*earlier, relocate_and_redact(last))]
    checkpoint, files = checkpoint_of(runs, conversation)
    if saved:
        both = {name: tuple(dict.fromkeys((*getattr(checkpoint, name), *getattr(saved, name)))) for name in _LISTS}
        checkpoint = replace(checkpoint, **both)  # type: ignore[arg-type]
    return checkpoint, files
