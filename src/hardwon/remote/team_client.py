"""All traffic with the team's server: requests, the outbox behind them, and the replica's upkeep."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from hardwon.core import http_api, private_files
from hardwon.core.caller import Role
from hardwon.core.errors import HardwonError, NotFoundError, RefusedError, ServerError, TokenError, UsageError
from hardwon.core.feed import MOST_MOMENTS, MOST_USES, MOST_VECTORS, Activity, Following, Page
from hardwon.core.login import Login
from hardwon.core.settings import NO_MODEL, Settings
from hardwon.core.upload import Batch, Upload
from hardwon.flows.learning.reindexing import reindex
from hardwon.remote import replica_updates
from hardwon.remote.http_client import Connection, Patience, Request
from hardwon.remote.outbox import WAITING, Outbox
from hardwon.remote.replica import Replica, Standing
from hardwon.store.replica import Feed

T = TypeVar("T")
logger = logging.getLogger("hardwon")
RUNS, REPORT = "/runs", "/report"
# Files beside the replica: when it was last level with the server, the time of the last moment that the server has,
# and the model for which it lacks no vector.
SYNCED, _REPORTED, _EMBEDDED = "synced", "reported", "embedded"


class Link:
    """Any number of threads and processes may do this at once, since every step may be repeated."""

    def __init__(self, replica: Replica, settings: Settings) -> None:
        self.replica, self.settings, self.url = replica, settings, replica.login.url
        self.connection = Connection(replica.login, settings.server_timeout)
        self.outbox = Outbox(replica.folder)
        self.needs_own_vectors = False
        """The server was found to have another embedding model than this machine."""

    @classmethod
    def open(cls, login: Login, settings: Settings) -> Self:
        return cls(Replica(login), settings)

    def ask(self, request: Request, kind: type[T], patience: Patience | None = None) -> T:
        """What waits in the outbox goes first, since it happened first."""
        self.deliver(patience)
        with self.minding_token():
            return self.connection.ask(request, kind, patience)

    def ask_or_keep(self, request: Request, kind: type[T], project: str) -> T | None:
        """None if the server cannot take it now, and it has gone to the outbox."""
        try:
            return self.ask_about(request, kind, project)
        except ServerError as error:
            self.keep(request, project, error)
            return None

    def ask_about(self, request: Request, kind: type[T], project: str) -> T:
        self.require_access(project, self.connection.fair)
        return self.ask(request, kind, self.connection.fair)

    def keep(self, request: Request, project: str, cause: ServerError) -> None:
        self.outbox.put(request, project)
        logger.warning("%s What was to be sent waits in the outbox.", cause)

    def identify(self, patience: Patience | None = None) -> None:
        try:
            with self.minding_token():
                caller = self.connection.ask(Request("GET", "/whoami"), http_api.WhoamiResponse, patience).caller
        except NotFoundError as error:
            raise ServerError(f"hardwon's API is not at {self.url}. Check the URL's path.") from error
        self.replica.set_standing(Standing(caller, self.replica.standing.holdouts))
        self._inherit_outboxes()

    def require_access(self, project: str, patience: Patience | None = None) -> None:
        """Asked before anything of a project is sent, so that nothing leaves only to be refused."""
        if self.replica.standing.caller is None:
            self.identify(patience)
        if not self.replica.caller.may_enter(project):  # It may be the former id of one that is open.
            with self.minding_token():
                self.connection.send(Request("GET", "/whoami", query={"project": project}), patience)

    def upload(self, batch: Batch, query: Mapping[str, Any], patience: Patience | None = None) -> Iterator[Upload]:
        """In halves, if the server takes less than this."""
        try:
            with self.minding_token():
                upload = self.connection.ask(Request("POST", RUNS, batch, query), Upload, patience)
        except http_api.TooLargeError:
            if not (half := len(batch.runs) // 2):
                raise
            for runs in (batch.runs[:half], batch.runs[half:]):
                yield from self.upload(replace(batch, runs=runs), query, patience)
        else:
            yield upload

    def deliver(self, patience: Patience | None = None, deadline: float = math.inf) -> int:
        """Sends what waits in the outbox, and returns how much."""
        paths, sent = self.outbox.paths(WAITING), 0
        if paths:
            self.report(patience)  # A run is measured against what it was told.
        for path in paths:
            if time.monotonic() > deadline:
                break
            sent += self._deliver(path, patience)
        return sent

    def report(self, patience: Patience | None = None) -> None:
        """Tells the server what agents were told, and which records were used."""
        replica, mark = self.replica, self.replica.folder / _REPORTED
        since = datetime.fromisoformat(text) if (text := _text_of(mark)) else None
        with replica.store.read(replica.custodian) as store:
            moments = [own for own in store.conversations.moments(since=since) if own.time != since]
        while True:
            with replica.store.read(replica.custodian) as store:
                uses = store.replica.uses(MOST_USES)
            sent, moments = moments[:MOST_MOMENTS], moments[MOST_MOMENTS:]
            if not (sent or uses):
                return
            activity = Activity(moments=sent, used=sorted(set(uses.values())))
            try:
                with self.minding_token():
                    self.connection.send(Request("POST", "/sync/activity", activity), patience)
            except (UsageError, http_api.TooLargeError) as error:  # It would hold up every run that comes after it.
                logger.warning("The server refused a report of what agents were told: %s", error)
            if sent:
                private_files.write(mark, sent[-1].time.isoformat().encode())
            if uses:
                with replica.store.write(replica.custodian) as store:
                    store.replica.drop_uses(uses)

    def pull(self, feed: Feed, patience: Patience | None = None, deadline: float = math.inf) -> bool:
        """Follows a feed to its end. False if the deadline came first."""
        replica = self.replica
        if not replica.follows(feed):
            with replica.store.write(replica.custodian) as store:
                store.replica.follow(feed)
        if replica.standing.caller is None:
            self.identify(patience)
        if patience is self.connection.brisk and not replica.cursor(feed):
            patience = self.connection.steady
        while time.monotonic() < deadline:
            page = self._turn_page(feed, patience)
            patience = self.connection.steady if patience is self.connection.brisk else patience
            if page is None or not page.has_more:
                self.needs_own_vectors = bool(page and self._model not in ("", page.model))
                if page and page.model == self._model:
                    self._fetch_vectors(feed, patience)
                private_files.write(replica.folder / SYNCED, is_durable=False)
                return True
        return False

    def sync(self) -> int:
        """All that is due, in every project that was used here. Returns how much the outbox sent."""
        self.identify()
        self.report()
        sent = self.deliver()
        for feed in self.replica.feeds():
            self.pull(feed)
        reindex(partial(self.replica.store.write, self.replica.custodian))
        replica_updates.wipe(self.replica)
        return sent

    @contextmanager
    def minding_token(self) -> Iterator[None]:
        """Once the server refuses the token, the replica is emptied, and no process serves it any more."""
        try:
            yield
        except TokenError as error:
            refusal = f"{self.url} refuses the token. {error}"
            self.replica.set_standing(self.replica.standing._replace(refusal=refusal))
            replica_updates.empty(self.replica)
            raise TokenError(refusal) from error

    def close(self) -> None:
        self.connection.close()
        self.replica.close()

    @property
    def _model(self) -> str:
        return "" if self.settings.embedding_model.lower() == NO_MODEL else self.settings.embedding_model

    def _turn_page(self, feed: Feed, patience: Patience | None, **more: Any) -> Page | None:
        """None if the feed has been left meanwhile."""
        if (cursor := self.replica.cursor(feed)) is None:
            return None
        following = Following(project=feed.project, cursor=cursor, model=self._model, **more)
        request = Request("POST", "/sync/changes", following, {"end_user": feed.end_user or None})
        with self.minding_token():
            page = self.connection.ask(request, Page, patience)
        if page.entries:
            (self.replica.folder / _EMBEDDED).unlink(missing_ok=True)
        replica_updates.apply(self.replica, feed, cursor, page)
        return page

    def _fetch_vectors(self, feed: Feed, patience: Patience | None) -> None:
        """The server embeds a passage some time after it has written the record."""
        mark = self.replica.folder / _EMBEDDED
        if _text_of(mark) == self._model:
            return
        with self.replica.store.read(self.replica.custodian) as store:
            lacking = store.vectors.missing(self._model)
        for start in range(0, len(lacking), MOST_VECTORS):
            self._turn_page(feed, patience, lacking=lacking[start : start + MOST_VECTORS])
        if not lacking:
            private_files.write(mark, self._model.encode(), is_durable=False)

    def _deliver(self, path: Path, patience: Patience | None) -> bool:
        if (entry := self.outbox.read(path)) is None:
            return False
        if not entry.method:
            self.outbox.refuse(path, entry, entry.reason)
            return False
        try:
            self.require_access(entry.project, patience)
            if entry.path == RUNS:
                list(self.upload(msgspec.json.decode(entry.body, type=Batch), entry.query, patience))
            else:
                with self.minding_token():
                    self._require_kept(self.connection.send(entry.request, patience))
        except HardwonError as error:
            # An entry that meets a bug would otherwise hold up all that follows it, news of deletions too.
            if isinstance(error, ServerError | TokenError) and not isinstance(error, http_api.FaultError):
                raise
            if isinstance(error, NotFoundError) and entry.path.endswith(REPORT):
                # Its record has been forgotten since, and its reason may quote that.
                path.unlink(missing_ok=True)
                return False
            self.outbox.refuse(path, entry, str(error))
            logger.warning("The server refused something from the outbox, which `hardwon doctor` lists: %s", error)
            return False
        path.unlink(missing_ok=True)
        return True

    @staticmethod
    def _require_kept(answer: bytes) -> None:
        fields = msgspec.json.decode(answer or b"null")
        if isinstance(fields, dict) and fields.get("decision") == "rejected":
            raise RefusedError(f"The note was rejected. {fields.get('reason')}")

    def _inherit_outboxes(self) -> None:
        """What waited under a person's earlier token is still theirs to send."""
        caller = self.replica.caller
        for folder in self.replica.folder.parent.iterdir() if caller.role is not Role.READER else ():
            earlier = Standing.kept_in(folder).caller if folder != self.replica.folder else None
            if earlier and (earlier.organization, earlier.user) == (caller.organization, caller.user):
                entries = {path: self.outbox.read(path) for path in Outbox(folder).paths(WAITING)}
                self.outbox.take_over([path for path, own in entries.items() if own and caller.may_enter(own.project)])


def _text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except FileNotFoundError:
        return ""
