"""One process's connection to a team's server for one project. It decides when the replica is updated."""

import logging
import math
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Self

from hardwon.core import project_id
from hardwon.core.errors import AccessError, HardwonError, RefusedError, ServerError, StoreError
from hardwon.core.login import SYNC_SECONDS, Login
from hardwon.core.settings import Settings
from hardwon.flows.context import Context, ProjectLocation
from hardwon.remote import replica_updates
from hardwon.remote.http_client import HttpRequest
from hardwon.remote.team_client import TeamClient, sync_replica
from hardwon.store.replica_state import Feed

logger = logging.getLogger("hardwon")


class ProjectSession:
    """Holds a client and the replica's context for one project, and keeps both up to date. Threads may share it."""

    def __init__(self, client: TeamClient, location: ProjectLocation) -> None:
        self.client, self.location = client, location
        self.context = self._open_context()
        self._has_warned = self._has_failed = self._is_closed = False
        self._last_sync = time.monotonic()
        self._sync_thread: threading.Thread | None = None
        self._lock = threading.Lock()

    @classmethod
    def open(cls, login: Login, settings: Settings, location: ProjectLocation) -> Self:
        """Open a session, even if the server is down. Raises AccessError if the token is known to be refused."""
        with ExitStack() as on_failure:
            client = TeamClient.open(login, settings)
            on_failure.callback(client.close)
            session = cls(client, location)
            if session.is_shared:
                session._identify_if_unknown()
            on_failure.pop_all()
        return session

    @property
    def is_shared(self) -> bool:
        """Whether the project is shared. If it is not, the session only uploads the runs of other, shared projects."""
        return self.client.login.shares(self.location.project)

    def context_for(self, end_user: str | None) -> Context:
        """Return the context of one of an application's end users, or the caller's own if `end_user` is None."""
        if end_user is not None and not self.context.caller.is_application:
            raise AccessError("Only an application's token names end users; see `hardwon token create --help`.")
        return self.context.for_end_user(end_user)

    def refresh(self, end_user: str | None = None, *, warn: bool = True, deadline: float = math.inf) -> Context:
        """Send the outbox, update the replica, and return the context to recall from.

        If the server is down, the replica is used as it is, unless its token was refused. Changes that have not arrived
        by the deadline are fetched in the background.
        """
        client, timeouts = self.client, self.client.http.interactive
        self.context_for(end_user)  # Raises for an invalid end user before any request names them.
        try:
            client.flush_outbox(timeouts, deadline=time.monotonic() + client.settings.server_timeout)
            if not client.pull(Feed(self.location.project), timeouts, deadline):
                self._last_sync = -math.inf
            if end_user is not None:
                client.pull(Feed(self.location.project, end_user.strip()), timeouts)
            replica_updates.wipe(client.replica)
            self._has_warned = self._has_failed = False
        except ServerError as error:
            self._has_failed = True
            client.replica.require_token()
            if warn:
                self.fall_back(error)
        self._update_context()
        self.sync_in_background()
        return self.context_for(end_user)

    def fall_back(self, error: ServerError) -> None:
        """Warn, once per outage, that the replica will be read instead of the server.

        Raises if the token was refused.
        """
        self.client.replica.require_token()
        if not self._has_warned:
            logger.warning("%s This machine's replica answers instead, and may be behind.", error)
        self._has_warned = self._has_failed = True

    def sync_in_background(self) -> None:
        """Start a full sync in a thread if one is due, so that a long task gets deletions without waiting for them."""
        with self._lock:
            is_idle = not (self._is_closed or (self._sync_thread and self._sync_thread.is_alive()))
            if is_idle and time.monotonic() - self._last_sync >= SYNC_SECONDS:
                self._last_sync = time.monotonic()
                self._sync_thread = threading.Thread(target=self._sync, name="hardwon-sync", daemon=True)
                self._sync_thread.start()

    def request(self, method: str, path: str, body: Any = None, **query: Any) -> HttpRequest:
        """Build a request for this project.

        With `all_projects` it names no project, since the token may lack access to this one.
        """
        project = None if query.get("all_projects") else self.context.project
        return HttpRequest(method, path, body, {"project": project, **query})

    def shared_project_id(self, name: str) -> str:
        """Resolve a project's name to the id to send to the server. Raises RefusedError if it is not shared."""
        project = project_id.from_name(name)
        if project != self.context.project and not self.client.login.shares(project):
            raise RefusedError(f"The project {project} is not shared with {self.client.url}; see `hardwon share`.")
        return project

    def close(self) -> None:
        """Report the logged briefings to the server, and close. Anything unsent is left for the next process."""
        with self._lock:
            was_closed, self._is_closed = self._is_closed, True
        if was_closed:
            return
        try:
            if self._sync_thread:
                self._sync_thread.join(self.client.settings.server_timeout)
            status = self.client.replica.token_status  # After a logout it has no caller.
            if status.caller and not (status.refusal or self._has_failed):
                self.client.send_activity(self.client.http.interactive)
        except (ServerError, AccessError, StoreError) as error:
            logger.info("%s", error)
        finally:
            self.client.close()

    def _identify_if_unknown(self) -> None:
        """Ask the server who owns the token, unless the replica already knows and the token has not been refused."""
        status = self.client.replica.token_status
        if status.caller is None or status.refusal:
            try:
                self.client.identify(self.client.http.interactive)
            except ServerError:
                self.client.replica.require_token()
            self._update_context()

    def _sync(self) -> None:
        """Sync with a client of its own, because the session may be closed meanwhile."""
        try:
            sync_replica(self.client.login, self.client.settings)
        except HardwonError as error:
            logger.info("%s", error)

    def _open_context(self) -> Context:
        project, folder, is_in_project = self.location
        return self.client.replica.context(self.client.settings, project, folder, is_in_project=is_in_project)

    def _update_context(self) -> None:
        """Adopt the caller, project and settings that the server last sent, keeping the embedding model loaded."""
        new = self._open_context()
        self.context = replace(self.context, caller=new.caller, project=new.project, settings=new.settings)


@dataclass(frozen=True, slots=True)
class ConversationSync:
    """Updates the replica for a `Conversation`. A user's request waits for the server; an agent's step does not."""

    session: ProjectSession
    end_user: str | None

    def before_request(self) -> Context:
        deadline = time.monotonic() + self.session.client.settings.server_timeout
        return self.session.refresh(self.end_user, deadline=deadline)

    def before_step(self) -> Context | None:
        """Start a background sync if one is due.

        This blocks only if the replica has never pulled this project, and then returns the new context.
        """
        replica = self.session.client.replica
        context = None if replica.follows(Feed(self.session.location.project)) else self.before_request()
        replica.require_token()
        self.session.sync_in_background()
        return context
