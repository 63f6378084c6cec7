"""The two ways in: with a token on a team's server, and with the link that `hardwon ui` prints."""

import secrets
from datetime import timedelta
from typing import Protocol

from hardwon.core.caller import Caller, Role
from hardwon.core.errors import TokenError
from hardwon.core.hashing import sha256
from hardwon.core.times import now
from hardwon.memory import Memory
from hardwon.server.service import Service

# A working day.
_SESSION_LENGTH = timedelta(hours=12)
_NOBODY = Caller(role=Role.READER)


class SignIn(Protocol):
    """A session is a secret of its own, so a browser's cookie is worth nothing to the API."""

    is_by_link: bool

    def enter(self, token: str) -> str | None:
        """A new session, if the token is good."""

    def caller(self, session: str) -> Caller | None:
        """None once the session is over."""

    def leave(self, session: str) -> None: ...

    def memory(self, caller: Caller, project: str) -> Memory:
        """The project is empty for a page about all of them."""


class TeamSignIn:
    """Sessions are in the store, so every server knows them, and each lasts only while its token is valid."""

    is_by_link = False

    def __init__(self, service: Service) -> None:
        self._service = service

    def enter(self, token: str) -> str | None:
        try:
            known = self._service.tokens.check(token)
        except TokenError:
            return None
        session = secrets.token_urlsafe()
        with self._service.store.side_write(known.caller) as store:
            store.browser_sessions.remove_expired(now())
            store.browser_sessions.add(_digest(session), known.id, now() + _SESSION_LENGTH)
        return session

    def caller(self, session: str) -> Caller | None:
        with self._service.store.read(_NOBODY) as store:
            token_id = store.browser_sessions.token_of(_digest(session), now())
        token = self._service.tokens.valid(token_id) if token_id else None
        return token.caller if token else None

    def leave(self, session: str) -> None:
        with self._service.store.side_write(_NOBODY) as store:
            store.browser_sessions.remove(_digest(session))

    def memory(self, caller: Caller, project: str) -> Memory:
        return self._service.memory(caller, project)


class LocalSignIn:
    """For the one person at this machine. Its token and sessions end with the process."""

    is_by_link = True

    def __init__(self, service: Service, here: Memory) -> None:
        """`here` is the memory of the current folder, whose files show whether its records are fresh."""
        self.token = secrets.token_urlsafe()
        self._service, self._here = service, here
        self._tickets: set[str] = set()
        self._sessions: set[str] = set()

    def ticket(self) -> str:
        """A token that works once. Other users of the machine can read the arguments that a browser is started with."""
        ticket = secrets.token_urlsafe()
        self._tickets.add(_digest(ticket))
        return ticket

    def enter(self, token: str) -> str | None:
        if _digest(token) not in {_digest(self.token), *self._tickets}:
            return None
        self._tickets.discard(_digest(token))
        session = secrets.token_urlsafe()
        self._sessions.add(_digest(session))
        return session

    def caller(self, session: str) -> Caller | None:
        return self._here.caller if _digest(session) in self._sessions else None

    def leave(self, session: str) -> None:
        self._sessions.discard(_digest(session))

    def memory(self, caller: Caller, project: str) -> Memory:
        return self._here if project == self._here.project else self._service.memory(caller, project)


def _digest(secret: str) -> str:
    """Only digests are kept and compared, so neither the store nor the time of a look-up gives a secret away."""
    return sha256(secret.encode("utf-8", "replace"))
