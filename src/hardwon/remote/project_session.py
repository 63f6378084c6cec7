"""The team's memory as one process sees it from one project, and when that process asks for news."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hardwon.core import project as projects
from hardwon.core.briefing import Briefing
from hardwon.core.errors import AccessError, HardwonError, RefusedError, ServerError, StoreError
from hardwon.core.login import SYNC_SECONDS
from hardwon.core.run import Step
from hardwon.flows.advising.conversation import Conversation
from hardwon.flows.context import Context, ProjectLocation
from hardwon.remote import replica_updates
from hardwon.remote.http_client import Request
from hardwon.remote.team_client import Link
from hardwon.store.replica import Feed

if TYPE_CHECKING:
    from hardwon.core.checkpoint import Checkpoint

logger = logging.getLogger("hardwon")


class View:
    def __init__(self, link: Link, place: ProjectLocation) -> None:
        self.link, self.place = link, place
        self.context = self._opened()
        self.on_change: Callable[[Context], None] = lambda context: None
        self._has_warned = self._has_failed = self._is_closed = False
        self._tended = time.monotonic()
        self._upkeep: threading.Thread | None = None
        self._lock = threading.Lock()

    def introduce(self) -> None:
        """Finds out whose the token is, unless that is known."""
        standing = self.link.replica.standing
        if standing.caller is None or standing.refusal:
            try:
                self.link.identify(self.link.connection.brisk)
            except ServerError:
                self.link.replica.require_token()
            self._reopen()

    def seen_by(self, end_user: str | None) -> Context:
        if end_user is not None and not self.context.caller.is_application:
            raise AccessError("Only an application's token names end users; see `hardwon token create --help`.")
        return self.context.for_end_user(end_user)

    def refresh(self, end_user: str | None, *, is_silent: bool = False, deadline: float = math.inf) -> Context:
        """Asks for news. Without them the replica serves as it is, unless its token was refused.

        What has not come by the deadline is fetched in the background.
        """
        link, brisk = self.link, self.link.connection.brisk
        self.seen_by(end_user)
        try:
            link.deliver(brisk, deadline=time.monotonic() + link.settings.server_timeout)
            if not link.pull(Feed(self.place.project), brisk, deadline):
                self._tended = -math.inf
            if end_user is not None:
                link.pull(Feed(self.place.project, end_user.strip()), brisk)
            replica_updates.wipe(link.replica)
            self._has_warned = self._has_failed = False
        except ServerError as error:
            self._has_failed = True
            link.replica.require_token()
            if not is_silent:
                self.fall_back(error)
        self._reopen()
        self.tend()
        return self.seen_by(end_user)

    def fall_back(self, error: ServerError) -> None:
        """Says once that answers come from the replica."""
        self.link.replica.require_token()
        if not self._has_warned:
            logger.warning("%s This machine's replica answers instead, and may be behind.", error)
        self._has_warned = self._has_failed = True

    def tend(self) -> None:
        """Now and then has a thread do all that is due, so that a long task too gets deletions and never waits."""
        with self._lock:
            is_idle = not (self._is_closed or (self._upkeep and self._upkeep.is_alive()))
            if is_idle and time.monotonic() - self._tended >= SYNC_SECONDS:
                self._tended = time.monotonic()
                self._upkeep = threading.Thread(target=self._sync, name="hardwon-sync", daemon=True)
                self._upkeep.start()

    def request(self, method: str, path: str, body: Any = None, **query: Any) -> Request:
        """About this project. One about all of them names none, which may be closed to the token."""
        project = None if query.get("all_projects") else self.context.project
        return Request(method, path, body, {"project": project, **query})

    def shared_id(self, name: str) -> str:
        """The id of another project, for a request that names it."""
        project = projects.from_name(name)
        if project != self.context.project and not self.link.replica.login.shares(project):
            raise RefusedError(f"The project {project} is not shared with {self.link.url}; see `hardwon share`.")
        return project

    def close(self) -> None:
        """What cannot be reported now stays in the replica for the next process."""
        with self._lock:
            was_closed, self._is_closed = self._is_closed, True
        if was_closed:
            return
        try:
            if self._upkeep:
                self._upkeep.join(self.link.settings.server_timeout)
            standing = self.link.replica.standing  # A logout has taken it away.
            if standing.caller and not (standing.refusal or self._has_failed):
                self.link.report(self.link.connection.brisk)
        except (ServerError, AccessError, StoreError) as error:
            logger.info("%s", error)
        finally:
            self.link.close()

    def _sync(self) -> None:
        """With a link of its own, which outlasts this view's being closed."""
        from hardwon.remote.membership import sync

        try:
            sync(self.link.replica.login, self.link.settings)
        except HardwonError as error:
            logger.info("%s", error)

    def _opened(self) -> Context:
        project, folder, is_in_project = self.place
        return self.link.replica.context(self.link.settings, project, folder, is_in_project=is_in_project)

    def _reopen(self) -> None:
        """The embedding model stays loaded."""
        new = self._opened()
        self.context = replace(self.context, caller=new.caller, project=new.project, settings=new.settings)
        self.on_change(self.context)


class TeamConversation(Conversation):
    """It asks for news at a request, and never at a step."""

    def __init__(self, view: View, name: str, *, agent: str, thread: str, end_user: str | None) -> None:
        super().__init__(view.seen_by(end_user), name, agent=agent, thread=thread)
        self._view, self._end_user = view, end_user

    def request(self, text: str) -> Briefing:
        self._refresh()
        return super().request(text)

    def before(self, step: Step) -> Briefing:
        self._tend()
        return super().before(step)

    def observe(self, step: Step, *, root: str = "") -> Briefing:
        self._tend()
        return super().observe(step, root=root)

    def resume(
        self, checkpoint: Checkpoint | None = None, *, compacted: bool = True, artifacts: Sequence[str] = ()
    ) -> Briefing:
        self._refresh()
        return super().resume(checkpoint, compacted=compacted, artifacts=artifacts)

    def _refresh(self) -> None:
        """The news may be of another caller or project than the conversation began with."""
        deadline, thread = time.monotonic() + self._view.link.settings.server_timeout, self._thread
        context = self._view.refresh(self._end_user, deadline=deadline)
        super().__init__(context, self.id, agent=thread.agent, thread=thread.name)

    def _tend(self) -> None:
        """Only a replica that was never asked for this project is filled first."""
        replica = self._view.link.replica
        if not replica.follows(Feed(self._view.place.project)):
            self._refresh()
        replica.require_token()
        self._view.tend()
