"""The `rebuild` command, and the automatic rebuild after an upgrade."""

import typer

from hardwon import Memory
from hardwon.cli.open_memory import Team, open_chosen
from hardwon.cli.options import Json
from hardwon.cli.output import progress_display, say, say_json, warn
from hardwon.core.errors import HardwonError
from hardwon.core.home_directory import default_home
from hardwon.core.settings import Settings
from hardwon.signals.text_cleaning import count
from hardwon.store import FILE_NAME


def rebuild(team: Team = None, as_json: Json = False) -> None:
    """Derive all learned records again from the stored runs.

    This also happens automatically after an upgrade. What people set, approved, reported or forgot is kept, and so is
    what a model wrote. No model is asked. A record that the rules no longer support is deprecated.
    """
    with open_chosen(team) as memory, progress_display() as progress:
        done = memory.rebuild(progress=progress)
    if as_json:
        say_json(done)
    else:
        say(f"Rebuilt {count(done.records, 'record')} from {count(done.runs, 'run')}: {done.new:,} new.")
        if done.deprecated:
            say(f"{done.deprecated:,} lost their support; `hardwon list --all --status deprecated` shows them.")
    if done.damaged:
        warn(f"Left out {count(done.damaged, 'damaged run')}.")
        raise typer.Exit(1)


def rebuild_if_outdated() -> None:
    """Rebuild this machine's store if the rules have changed. A failure does not stop the user's command."""
    try:
        home = default_home()
        if not (Settings.load(home).database_url or (home / FILE_NAME).exists()):
            return
        memory = Memory.open(use_login=False)
    except HardwonError:  # If the command needs this store, it hits the same error and reports it.
        return
    try:
        with memory:
            if memory.needs_rebuild():
                warn("The rules for learning have changed. Deriving the records again from the stored runs, once.")
                with progress_display() as progress:
                    memory.rebuild(only_if_needed=True, progress=progress)
    except HardwonError as error:
        warn(f"Warning: the rebuild has stopped, and will go on next time. {error}")
