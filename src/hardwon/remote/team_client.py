"""The client of a team's server: it calls the API, sends the outbox and pulls changes into the replica."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from hardwon.core import http_api, private_files
from hardwon.core.caller import Role
from hardwon.core.errors import HardwonError, NotFoundError, RefusedError, ServerError, TokenError, UsageError
from hardwon.core.feed import MAX_MOMENTS, MAX_USES, MAX_VECTORS, Activity, FeedPage, Following
from hardwon.core.login import Login
from hardwon.core.settings import NO_MODEL, Settings
from hardwon.core.upload import Batch, Upload
from hardwon.flows.learning.reindexing import reindex
from hardwon.remote import replica_updates
from hardwon.remote.http_client import HttpClient, HttpRequest, Timeouts
from hardwon.remote.outbox import WAITING, Outbox
from hardwon.remote.replica import TeamReplica, TokenStatus
from hardwon.store.replica_state import Feed

T = TypeVar("T")
logger = logging.getLogger("hardwon")
RUNS_PATH, FEEDBACK_PATH = "/runs", "/report"
# Marker files beside the replica: when it was last synced, the time of the last logged briefing that was sent to the
# server, and the embedding model for which it has every vector.
SYNCED, _REPORTED, _EMBEDDED = "synced", "reported", "embedded"


class TeamClient:
    """Talks to the server for one login.

    Threads and processes may do so concurrently, since every operation is safe to repeat.
    """

    def __init__(self, replica: TeamReplica, settings: Settings) -> None:
        self.replica, self.settings = replica, settings
        self.login, self.url = replica.login, replica.login.url
        self.http = HttpClient(replica.login, settings.server_timeout)
        self.outbox = Outbox(replica.folder)
        self.needs_own_vectors = False
        """Whether the last pull showed that the server's embedding model differs from this machine's."""

    @classmethod
    def open(cls, login: Login, settings: Settings) -> Self:
        return cls(TeamReplica(login), settings)

    def call(self, request: HttpRequest, kind: type[T], timeouts: Timeouts | None = None) -> T:
        """Send a request and decode the response. The outbox is sent first, to keep requests in order."""
        self.flush_outbox(timeouts)
        with self.handling_refused_token():
            return self.http.call(request, kind, timeouts)

    def call_or_queue(self, request: HttpRequest, kind: type[T], project: str) -> T | None:
        """Call the server about a project. If it is down, queue the request in the outbox and return None."""
        try:
            return self.call_for_project(request, kind, project)
        except ServerError as error:
            self.queue(request, project, error)
            return None

    def call_for_project(self, request: HttpRequest, kind: type[T], project: str) -> T:
        """Check the token's access to a project, and then call the server with a short timeout."""
        self.require_access(project, self.http.short)
        return self.call(request, kind, self.http.short)

    def queue(self, request: HttpRequest, project: str, cause: ServerError) -> None:
        """Put a request that could not be sent in the outbox, and warn of it."""
        self.outbox.put(request, project)
        logger.warning("%s The request waits in the outbox.", cause)

    def identify(self, timeouts: Timeouts | None = None) -> None:
        """Ask the server who owns the token, and save the answer beside the replica."""
        try:
            with self.handling_refused_token():
                caller = self.http.call(HttpRequest("GET", "/whoami"), http_api.WhoamiResponse, timeouts).caller
        except NotFoundError as error:
            raise ServerError(f"hardwon's API is not at {self.url}. Check the URL's path.") from error
        self.replica.save_token_status(TokenStatus(caller, self.replica.token_status.holdouts))
        self._adopt_earlier_outboxes()

    def require_access(self, project: str, timeouts: Timeouts | None = None) -> None:
        """Raise AccessError if the token has no access to a project.

        Call it before sending data, so that nothing leaves this machine only to be refused.
        """
        if self.replica.token_status.caller is None:
            self.identify(timeouts)
        # The id may be a former id of a project that the token can access.
        if not self.replica.caller.may_enter(project):
            with self.handling_refused_token():
                self.http.send(HttpRequest("GET", "/whoami", query={"project": project}), timeouts)

    def upload(self, batch: Batch, query: Mapping[str, Any], timeouts: Timeouts | None = None) -> Iterator[Upload]:
        """Upload a batch of runs and yield the server's receipts. A batch that is too large is sent in halves."""
        try:
            with self.handling_refused_token():
                upload = self.http.call(HttpRequest("POST", RUNS_PATH, batch, query), Upload, timeouts)
        except http_api.TooLargeError:
            if not (half := len(batch.runs) // 2):
                raise
            for runs in (batch.runs[:half], batch.runs[half:]):
                yield from self.upload(replace(batch, runs=runs), query, timeouts)
        else:
            yield upload

    def flush_outbox(self, timeouts: Timeouts | None = None, deadline: float = math.inf) -> int:
        """Send the requests that wait in the outbox, and return how many the server took."""
        paths, sent = self.outbox.paths(WAITING), 0
        if paths:
            self.send_activity(timeouts)  # The server needs a run's briefings to measure their effect.
        for path in paths:
            if time.monotonic() > deadline:
                break
            sent += self._send_entry(path, timeouts)
        return sent

    def send_activity(self, timeouts: Timeouts | None = None) -> None:
        """Report to the server the briefings logged since the last report, and which records were used."""
        replica, mark = self.replica, self.replica.folder / _REPORTED
        since = datetime.fromisoformat(text) if (text := _read_marker(mark)) else None
        with replica.store.read(replica.admin) as store:
            moments = [moment for moment in store.conversations.moments(since=since) if moment.time != since]
        while True:
            with replica.store.read(replica.admin) as store:
                uses = store.replica_state.uses(MAX_USES)
            sent, moments = moments[:MAX_MOMENTS], moments[MAX_MOMENTS:]
            if not (sent or uses):
                return
            activity = Activity(moments=sent, used=sorted(set(uses.values())))
            try:
                with self.handling_refused_token():
                    self.http.send(HttpRequest("POST", "/sync/activity", activity), timeouts)
            # Skip this report: retrying it would block every later upload.
            except (UsageError, http_api.TooLargeError) as error:
                logger.warning("The server refused a report of what agents were told: %s", error)
            if sent:
                private_files.write(mark, sent[-1].time.isoformat().encode())
            if uses:
                with replica.store.write(replica.admin) as store:
                    store.replica_state.drop_uses(uses)

    def pull(self, feed: Feed, timeouts: Timeouts | None = None, deadline: float = math.inf) -> bool:
        """Copy a feed's changes into the replica, page by page. Returns False if the deadline came first."""
        replica = self.replica
        if not replica.follows(feed):
            with replica.store.write(replica.admin) as store:
                store.replica_state.follow(feed)
        if replica.token_status.caller is None:
            self.identify(timeouts)
        if timeouts is self.http.interactive and not replica.cursor(feed):
            timeouts = self.http.full_page
        while time.monotonic() < deadline:
            page = self._pull_page(feed, timeouts)
            timeouts = self.http.full_page if timeouts is self.http.interactive else timeouts
            if page is None or not page.has_more:
                self.needs_own_vectors = bool(page and self._embedding_model not in ("", page.model))
                if page and page.model == self._embedding_model:
                    self._fetch_vectors(feed, timeouts)
                private_files.write(replica.folder / SYNCED, is_durable=False)
                return True
        return False

    def sync(self) -> int:
        """Send all pending data, and pull every feed that the replica follows.

        Return how many outbox requests were sent.
        """
        self.identify()
        self.send_activity()
        sent = self.flush_outbox()
        for feed in self.replica.feeds():
            self.pull(feed)
        reindex(partial(self.replica.store.write, self.replica.admin))
        replica_updates.wipe(self.replica)
        return sent

    @contextmanager
    def handling_refused_token(self) -> Iterator[None]:
        """If the server refuses the token in this block, save that status and empty the replica before raising.

        No process can then serve the team's records.
        """
        try:
            yield
        except TokenError as error:
            refusal = f"{self.url} refuses the token. {error}"
            self.replica.save_token_status(self.replica.token_status._replace(refusal=refusal))
            replica_updates.erase_all(self.replica)
            raise TokenError(refusal) from error

    def close(self) -> None:
        self.http.close()
        self.replica.close()

    @property
    def _embedding_model(self) -> str:
        return "" if self.settings.embedding_model.lower() == NO_MODEL else self.settings.embedding_model

    def _pull_page(self, feed: Feed, timeouts: Timeouts | None, **more: Any) -> FeedPage | None:
        """Fetch a feed's next page and apply it. Returns None if the replica no longer follows the feed."""
        if (cursor := self.replica.cursor(feed)) is None:
            return None
        following = Following(project=feed.project, cursor=cursor, model=self._embedding_model, **more)
        request = HttpRequest("POST", "/sync/changes", following, {"end_user": feed.end_user or None})
        with self.handling_refused_token():
            page = self.http.call(request, FeedPage, timeouts)
        if page.entries:
            (self.replica.folder / _EMBEDDED).unlink(missing_ok=True)
        replica_updates.apply_page(self.replica, feed, cursor, page)
        return page

    def _fetch_vectors(self, feed: Feed, timeouts: Timeouts | None) -> None:
        """Fetch the vectors that the replica lacks. The server embeds a record some time after writing it."""
        mark = self.replica.folder / _EMBEDDED
        if _read_marker(mark) == self._embedding_model:
            return
        with self.replica.store.read(self.replica.admin) as store:
            lacking = store.vectors.missing(self._embedding_model)
        for start in range(0, len(lacking), MAX_VECTORS):
            self._pull_page(feed, timeouts, lacking=lacking[start : start + MAX_VECTORS])
        if not lacking:
            private_files.write(mark, self._embedding_model.encode(), is_durable=False)

    def _send_entry(self, path: Path, timeouts: Timeouts | None) -> bool:
        """Send one entry of the outbox, and return whether the server took it. A refused one is set aside."""
        if (entry := self.outbox.read(path)) is None:
            return False
        if not entry.method:
            self.outbox.mark_refused(path, entry, entry.reason)
            return False
        try:
            self.require_access(entry.project, timeouts)
            if entry.path == RUNS_PATH:
                list(self.upload(msgspec.json.decode(entry.body, type=Batch), entry.query, timeouts))
            else:
                with self.handling_refused_token():
                    self._raise_if_rejected(self.http.send(entry.request, timeouts))
        except HardwonError as error:
            # Set aside an entry that triggers a server bug, or it would block later entries and the pull of deletions.
            if isinstance(error, ServerError | TokenError) and not isinstance(error, http_api.FaultError):
                raise
            if isinstance(error, NotFoundError) and entry.path.endswith(FEEDBACK_PATH):
                # The record was forgotten meanwhile. Delete the feedback, whose reason may quote it.
                path.unlink(missing_ok=True)
                return False
            self.outbox.mark_refused(path, entry, str(error))
            logger.warning("The server refused a request from the outbox, which `hardwon doctor` lists: %s", error)
            return False
        path.unlink(missing_ok=True)
        return True

    @staticmethod
    def _raise_if_rejected(answer: bytes) -> None:
        fields = msgspec.json.decode(answer or b"null")
        if isinstance(fields, dict) and fields.get("decision") == "rejected":
            raise RefusedError(f"The note was rejected. {fields.get('reason')}")

    def _adopt_earlier_outboxes(self) -> None:
        """Move into this outbox the requests that still wait under the same user's earlier tokens."""
        caller = self.replica.caller
        for folder in self.replica.folder.parent.iterdir() if caller.role is not Role.READER else ():
            earlier = TokenStatus.load(folder).caller if folder != self.replica.folder else None
            if earlier and (earlier.organization, earlier.user) == (caller.organization, caller.user):
                entries = {path: self.outbox.read(path) for path in Outbox(folder).paths(WAITING)}
                self.outbox.requeue(
                    [path for path, entry in entries.items() if entry and caller.may_enter(entry.project)]
                )


def sync_replica(login: Login, settings: Settings, *, may_download: bool = False) -> int:
    """Open a client and sync. Return how many outbox requests were sent.

    If the server uses a different embedding model, the records are also embedded locally.
    """
    with closing(TeamClient.open(login, settings)) as client:
        sent = client.sync()
        if client.needs_own_vectors:
            from hardwon.flows.models.embedding import Embedding  # A hook imports this module, and needs no model.

            Embedding(client.replica.store, settings).embed_missing(client.replica.admin, download=may_download)
        return sent


def _read_marker(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except FileNotFoundError:
        return ""
