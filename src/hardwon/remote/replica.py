"""The copy of a team's records that agents are briefed from. It never touches the network, so step hooks use it."""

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
from hardwon.store.replica import Feed
from hardwon.store.sqlite import SqliteStore

# Until the server has said whose the token is. There are no records yet, and the server checks all that is sent.
_STRANGER = Caller(user="unknown", organization="unknown", role=Role.WRITER, is_application=True)


class Standing(NamedTuple):
    """What the server last said of the token."""

    caller: Caller | None = None
    holdouts: dict[str, float] = {}  # noqa: RUF012  It is never changed in place.
    refusal: str = ""
    """Why the token is good no more."""

    @classmethod
    def kept_in(cls, folder: Path) -> "Standing":
        try:
            fields = json.loads((folder / "standing.json").read_bytes())
            own = fields["caller"] or {}
            own = {name: tuple(value) if isinstance(value, list) else value for name, value in own.items()}
            return cls(Caller(**own) if own else None, fields["holdouts"], fields["refusal"])
        except (OSError, ValueError, LookupError, TypeError):  # The server will say it again.
            return cls()


class Replica:
    def __init__(self, login: Login, *, wait: float = WAIT_SECONDS) -> None:
        self.login, self.folder = login, Path(login.folder)
        if not (self.folder / "server").exists():  # For a person who wonders whose folder this is.
            private_files.write(self.folder / "server", login.url.encode(), is_durable=False)
        self.store = SqliteStore(self.folder, wait=wait)

    @property
    def standing(self) -> Standing:
        """Read each time, since any process may have heard news."""
        return Standing.kept_in(self.folder)

    def set_standing(self, standing: Standing) -> None:
        if standing != self.standing:
            fields = standing._asdict() | {"caller": standing.caller and asdict(standing.caller)}
            private_files.write(self.folder / "standing.json", json.dumps(fields).encode())

    @property
    def caller(self) -> Caller:
        return self.standing.caller or _STRANGER

    @property
    def custodian(self) -> Caller:
        """Writes whatever the server has sent. Agents are briefed as the `caller`."""
        return Caller(user=self.caller.user, organization=self.caller.organization)

    def require_token(self) -> None:
        if refusal := self.standing.refusal:
            raise AccessError(refusal)

    def context(self, settings: Settings, project: str, folder: Path, *, is_in_project: bool = True) -> Context:
        """The server's holdout counts where the settings have none, so that a team need set it only once."""
        context = Context.open(self.store, settings, project, folder, caller=self.caller, is_in_project=is_in_project)
        holdout = self.standing.holdouts.get(context.project, 0)
        return replace(context, settings=replace(settings, holdout=settings.holdout or holdout))

    def feeds(self) -> dict[Feed, str]:
        with self.store.read(self.caller) as store:
            return store.replica.feeds()

    def cursor(self, feed: Feed) -> str | None:
        with self.store.read(self.caller) as store:
            return store.replica.cursor(feed)

    def follows(self, feed: Feed) -> bool:
        """Whether it has been asked for, be it in vain."""
        return self.cursor(feed) is not None

    def close(self) -> None:
        self.store.close()
