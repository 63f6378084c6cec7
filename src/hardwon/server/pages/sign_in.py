"""The two ways to sign in: with a token on a team's server, and with the link that `hardwon ui` prints."""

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
_ANONYMOUS = Caller(role=Role.READER)


class SignIn(Protocol):
    """A way to sign in. A session has its own secret, so a browser's cookie gives no access to the API."""

    is_by_link: bool

    def start_session(self, token: str) -> str | None:
        """Return a new session's secret, or None if the token is not valid."""

    def caller(self, session: str) -> Caller | None:
        """Return the caller of a session, or None if the session has ended."""

    def end_session(self, session: str) -> None: ...

    def memory(self, caller: Caller, project: str) -> Memory:
        """Return the caller's memory. `project` is empty for a page about all projects."""


class TeamSignIn:
    """Sign-in with an API token. Sessions are in the store, so all servers share them, and end with their token."""

    is_by_link = False

    def __init__(self, service: Service) -> None:
        self._service = service

    def start_session(self, token: str) -> str | None:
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
        with self._service.store.read(_ANONYMOUS) as store:
            token_id = store.browser_sessions.token_of(_digest(session), now())
        token = self._service.tokens.valid(token_id) if token_id else None
        return token.caller if token else None

    def end_session(self, session: str) -> None:
        with self._service.store.side_write(_ANONYMOUS) as store:
            store.browser_sessions.remove(_digest(session))

    def memory(self, caller: Caller, project: str) -> Memory:
        return self._service.memory(caller, project)


class LocalSignIn:
    """Sign-in for the one user of this machine. The token and the sessions end with the process."""

    is_by_link = True

    def __init__(self, service: Service, here: Memory) -> None:
        """`here` is the memory of the current folder, whose files show whether its records are fresh."""
        self.token = secrets.token_urlsafe()
        self._service, self._local_memory = service, here
        self._tickets: set[str] = set()
        self._sessions: set[str] = set()

    def ticket(self) -> str:
        """Return a single-use token, for the browser's command line, which other users of the machine can read."""
        ticket = secrets.token_urlsafe()
        self._tickets.add(_digest(ticket))
        return ticket

    def start_session(self, token: str) -> str | None:
        if _digest(token) not in {_digest(self.token), *self._tickets}:
            return None
        self._tickets.discard(_digest(token))
        session = secrets.token_urlsafe()
        self._sessions.add(_digest(session))
        return session

    def caller(self, session: str) -> Caller | None:
        return self._local_memory.caller if _digest(session) in self._sessions else None

    def end_session(self, session: str) -> None:
        self._sessions.discard(_digest(session))

    def memory(self, caller: Caller, project: str) -> Memory:
        return self._local_memory if project == self._local_memory.project else self._service.memory(caller, project)


def _digest(secret: str) -> str:
    """Hash a secret. Only hashes are stored and compared, so neither the store nor timing reveals a secret."""
    return sha256(secret.encode("utf-8", "replace"))
