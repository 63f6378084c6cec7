"""The `worker` command, which learns in the background."""

import signal
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from hardwon.cli.output import say, warn
from hardwon.core.errors import UsageError
from hardwon.core.home_directory import default_home
from hardwon.core.settings import Settings
from hardwon.flows.learning.log_queue import FAILED, WAITING, Queue
from hardwon.signals.text_cleaning import count
from hardwon.store import open_store


def worker(
    retry: Annotated[bool, typer.Option("--retry", help="Retry the logs that failed.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Drop the logs that failed from the queue.")] = False,
    once: Annotated[
        bool, typer.Option("--once", help="Exit when the queue is empty, even if the store is PostgreSQL.")
    ] = False,
    wait: Annotated[
        bool,
        typer.Option("--wait", help="Wait until the conversations are idle, then have the chat model reflect on them."),
    ] = False,
) -> None:
    """Learn the logs that hooks have queued.

    Hooks start it automatically, and it exits when the queue is empty. With HARDWON_DATABASE_URL set, it keeps running
    and learns what is uploaded to that store's servers.
    """
    from hardwon.agents.worker import work

    if retry and clear:
        raise UsageError("Give --retry or --clear, not both.")
    home = default_home()
    if not (once or retry or clear) and (settings := Settings.load(home)).database_url:
        _work_for_team(home, settings)
        return
    queue = Queue(home)
    for entry in queue.entries(FAILED) if retry else ():
        queue.put(entry._replace(time=time.time(), tries=0, reason=""), WAITING)
    if clear:
        queue.drop(states=(FAILED,))
    done = work(home, wait=wait)
    if done is None:
        say("Another worker is at it, and will learn all that is queued.")
        return
    failed = [entry for entry in done if entry.reason]
    say(f"Learned {count(len(done) - len(failed), 'log')}.")
    for entry in failed:
        warn(f"Skipped {entry.log}: {entry.reason}")
    if failed:
        raise typer.Exit(1)


def _work_for_team(home: Path, settings: Settings) -> None:
    """Run a team store's background jobs until interrupted. Exit with status 1 if they stop by themselves."""
    from hardwon.flows.models.embedding import Embedding
    from hardwon.server.jobs import Jobs
    from hardwon.server.logging_setup import set_up_logging

    set_up_logging()
    # Container orchestrators stop a process with SIGTERM, so treat it like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), closing(open_store(home, settings)) as store:
        with Jobs(store, settings, Embedding(store, settings)).working() as has_stopped:
            warn(f"Working for {store.name}")
            has_stopped.wait()
        raise typer.Exit(1)
