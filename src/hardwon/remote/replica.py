"""The local copy of a team's records, from which agents are briefed. It uses no network, so step hooks can read it."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from hardwon.core import private_files
from hardwon.core.caller import Caller, Role
from hardwon.core.errors import AccessError
from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.flows.context import Context
from hardwon.store.protocol import WAIT_SECONDS
from hardwon.store.replica_state import Feed
from hardwon.store.sqlite import SqliteStore

# A placeholder until the server identifies the token. The replica is empty then, and the server checks every request.
_UNKNOWN_CALLER = Caller(user="unknown", organization="unknown", role=Role.WRITER, is_application=True)


class TokenStatus(NamedTuple):
    """The server's last report on the token: its owner, each project's holdout share, and whether it was refused."""

    caller: Caller | None = None
    holdouts: dict[str, float] = {}  # noqa: RUF012  It is never changed in place.
    refusal: str = ""
    """Why the server refused the token, if it did."""

    @classmethod
    def load(cls, folder: Path) -> "TokenStatus":
        try:
            fields = json.loads((folder / "standing.json").read_bytes())
            caller = fields["caller"] or {}
            caller = {name: tuple(value) if isinstance(value, list) else value for name, value in caller.items()}
            return cls(Caller(**caller) if caller else None, fields["holdouts"], fields["refusal"])
        except (OSError, ValueError, LookupError, TypeError):  # The next sync writes the file again.
            return cls()


class TeamReplica:
    """The SQLite store and the token's status, in the folder of one login."""

    def __init__(self, login: Login, *, wait: float = WAIT_SECONDS) -> None:
        self.login, self.folder = login, Path(login.folder)
        if not (self.folder / "server").exists():  # Lets a person see which server this folder belongs to.
            private_files.write(self.folder / "server", login.url.encode(), is_durable=False)
        self.store = SqliteStore(self.folder, wait=wait)

    @property
    def token_status(self) -> TokenStatus:
        """The token's status. It is read from its file each time, since any process may have changed it."""
        return TokenStatus.load(self.folder)

    def save_token_status(self, status: TokenStatus) -> None:
        if status != self.token_status:
            fields = status._asdict() | {"caller": status.caller and asdict(status.caller)}
            private_files.write(self.folder / "standing.json", json.dumps(fields).encode())

    @property
    def caller(self) -> Caller:
        return self.token_status.caller or _UNKNOWN_CALLER

    @property
    def admin(self) -> Caller:
        """A caller with the rights to write whatever the server sends. Briefings use `caller` instead."""
        return Caller(user=self.caller.user, organization=self.caller.organization)

    def require_token(self) -> None:
        """Raise AccessError if the server has refused the token."""
        if refusal := self.token_status.refusal:
            raise AccessError(refusal)

    def context(self, settings: Settings, project: str, folder: Path, *, is_in_project: bool = True) -> Context:
        """Open a project in the replica. The server's holdout applies where the settings have none."""
        context = Context.open(self.store, settings, project, folder, caller=self.caller, is_in_project=is_in_project)
        holdout = self.token_status.holdouts.get(context.project, 0)
        return replace(context, settings=replace(settings, holdout=settings.holdout or holdout))

    def feeds(self) -> dict[Feed, str]:
        """Return each feed that the replica follows, with its cursor."""
        with self.store.read(self.caller) as store:
            return store.replica_state.feeds()

    def cursor(self, feed: Feed) -> str | None:
        with self.store.read(self.caller) as store:
            return store.replica_state.cursor(feed)

    def follows(self, feed: Feed) -> bool:
        """Return whether the feed has ever been requested, even if the server did not answer."""
        return self.cursor(feed) is not None

    def close(self) -> None:
        self.store.close()
