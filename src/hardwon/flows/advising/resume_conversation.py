"""Rebuild a conversation's checkpoint from its log, for an agent that has lost its context."""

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

_LIST_FIELDS = ("plan", "finished", "results", "assumptions", "questions", "constraints")


def from_log(context: Context, conversation: str, thread: str, log: Path) -> tuple[Checkpoint | None, list[str]]:
    """Return a checkpoint built from a log, and the files that the agent has changed.

    Any checkpoint that the agent saved under the conversation's id is merged in. Nothing is stored, since it can be
    read from the log again. Raises LogError if the log exists but cannot be read.
    """
    saved = LocalCheckpoints(context).load(conversation)
    # The agent is still writing the log, so a broken last line is expected and is not reported.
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
        merged = {
            name: tuple(dict.fromkeys((*getattr(checkpoint, name), *getattr(saved, name)))) for name in _LIST_FIELDS
        }
        checkpoint = replace(checkpoint, **merged)  # type: ignore[arg-type]
    return checkpoint, files
