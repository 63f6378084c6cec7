"""Joining and leaving a team's server: checks a new login, and removes the replica and outbox of an old one."""

import shutil
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from hardwon.core.caller import Caller
from hardwon.core.errors import HardwonError, RefusedError, StoreError
from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.remote import replica_updates
from hardwon.remote.outbox import REFUSED, WAITING, Outbox
from hardwon.remote.replica import TeamReplica
from hardwon.remote.team_client import TeamClient
from hardwon.signals.text_cleaning import count


def prepare_login(new: Login, old: Login, settings: Settings, projects: Iterable[str]) -> Caller:
    """Verify a new token and its access to `projects`, delete the old login's data, and return the token's owner."""
    was_known = Path(new.folder).exists()
    try:
        with closing(TeamClient.open(new, settings)) as client:
            client.identify(client.http.short)
            for project in projects:
                client.require_access(project)
            caller = client.replica.caller
    except HardwonError:
        if not was_known and not Outbox(new.folder).paths(WAITING, REFUSED):
            _remove(Path(new.folder))
        raise
    if old.url and old.folder != new.folder:
        if unsent := Outbox(old.folder).paths(WAITING, REFUSED):
            raise RefusedError(
                f"The outbox of your present login holds {count(len(unsent), 'request')}. "
                "Run `hardwon sync` or `hardwon logout --discard` first."
            )
        _remove(Path(old.folder))
    return caller


def remove_local_copy(login: Login, project: str | None, *, discard: bool) -> None:
    """Delete this machine's data for one of a server's projects, or for all of them if `project` is None.

    Raises RefusedError while requests wait in the outbox, unless `discard` is set.
    """
    server = Path(login.folder).parent
    outboxes = [Outbox(folder) for folder in server.glob("*")]
    unsent = [path for outbox in outboxes for path in outbox.paths_of_project(project)]
    if unsent and not discard:
        raise RefusedError(
            f"The outbox holds {count(len(unsent), 'request')} for {login.url}. "
            "Send what it holds with `hardwon sync`, or drop it with --discard."
        )
    for path in [server] if project is None else unsent:
        _remove(path)
    if project is not None and Path(login.folder).is_dir():
        with closing(TeamReplica(login)) as replica:
            replica_updates.erase_project(replica, project)


def discard_refused(login: Login) -> None:
    """Delete the requests that the server refused. The logs that they came from then count as unsent."""
    if refused := Outbox(login.folder).paths(REFUSED):
        with closing(TeamReplica(login)) as replica, replica.store.write(replica.admin) as store:
            store.replica_state.forget_logs()
    for path in refused:
        _remove(path)


def _remove(path: Path) -> None:
    try:
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    except OSError as error:
        raise StoreError(f"Cannot remove {error.filename}: {error.strerror}.") from error
