"""The client's folder for a server as a whole: bringing it level, and taking a project or a login out of it."""

import shutil
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from hardwon.core.caller import Caller
from hardwon.core.errors import HardwonError, RefusedError, StoreError
from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.flows.models.embedding import Embedding
from hardwon.remote import replica_updates
from hardwon.remote.outbox import REFUSED, WAITING, Outbox
from hardwon.remote.replica import Replica
from hardwon.remote.team_client import Link
from hardwon.signals.text import count


def join(new: Login, old: Login, settings: Settings, projects: Iterable[str]) -> Caller:
    """Checks a token and its access to some projects, and clears away the login that it replaces."""
    was_known = Path(new.folder).exists()
    try:
        with closing(Link.open(new, settings)) as link:
            link.identify(link.connection.fair)
            for project in projects:
                link.require_access(project)
            caller = link.replica.caller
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


def sync(login: Login, settings: Settings, *, may_download: bool = False) -> int:
    """Returns how much the outbox sent."""
    with closing(Link.open(login, settings)) as link:
        sent = link.sync()
        if link.needs_own_vectors:
            Embedding(link.replica.store, settings).catch_up(link.replica.custodian, download=may_download)
        return sent


def leave(login: Login, project: str | None, *, discard: bool) -> None:
    """Removes what this machine has of one project at a server, or of all. What is yet to be sent needs `discard`."""
    server = Path(login.folder).parent
    outboxes = [Outbox(folder) for folder in server.glob("*")]
    unsent = [path for outbox in outboxes for path in outbox.about(project)]
    if unsent and not discard:
        raise RefusedError(
            f"The outbox holds {count(len(unsent), 'request')} for {login.url}. "
            "Send what it holds with `hardwon sync`, or drop it with --discard."
        )
    for path in [server] if project is None else unsent:
        _remove(path)
    if project is not None and Path(login.folder).is_dir():
        with closing(Replica(login)) as replica:
            replica_updates.leave(replica, project)


def drop_refused(login: Login) -> None:
    """The logs that they came from count as unsent again."""
    if refused := Outbox(login.folder).paths(REFUSED):
        with closing(Replica(login)) as replica, replica.store.write(replica.custodian) as store:
            store.replica.forget_logs()
    for path in refused:
        _remove(path)


def _remove(path: Path) -> None:
    try:
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    except OSError as error:
        raise StoreError(f"Cannot remove {error.filename}: {error.strerror}.") from error
