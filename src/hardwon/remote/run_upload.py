"""Learning for a team: reads and redacts logs, documents and git history here, and uploads them to the server."""

import logging
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from hardwon.core import http_api
from hardwon.core.errors import AccessError, LogError, RefusedError, ServerError, TokenError, UsageError
from hardwon.core.hashing import digest
from hardwon.core.progress import Progress
from hardwon.core.upload import MAX_RUNS, Batch, Upload, UploadState
from hardwon.flows.context import Context
from hardwon.flows.curating.submit_notes import Document, read_document
from hardwon.flows.learning.batches import RunBatch
from hardwon.flows.learning.deduplicate import IncomingRun, with_known_project
from hardwon.flows.learning.ingest import PART_SEPARATOR, Ingest, Input, Labels
from hardwon.flows.learning.report import Report
from hardwon.policy import statement_screening
from hardwon.remote.http_client import HttpRequest
from hardwon.remote.team_client import RUNS_PATH, TeamClient
from hardwon.signals.redaction import redact, redact_value
from hardwon.store.processed_logs import LogReading
from hardwon.traces import Skipped, git_history

logger = logging.getLogger("hardwon")
_POLL_SECONDS = 20
# Seconds to wait for one upload. Without a limit, a server with no live workers would be waited for forever.
_MAX_WAIT_SECONDS = 300


class RunUploader:
    """Uploads what `learn` was given to the server. Call `finish` last.

    Its context is the replica's, which records the logs that were sent.
    """

    def __init__(
        self,
        client: TeamClient,
        context: Context,
        labels: Labels,
        report: Report,
        *,
        end_user: str | None,
        ask_model: bool,
    ) -> None:
        self._context, self._labels, self._report = context, labels, report
        self._ingest = Ingest(context, labels, report)
        self._client, self._end_user, self._ask_model = client, end_user, ask_model
        self._uploads: list[tuple[Upload, set[str]]] = []
        self._sent: dict[str, LogReading] = {}
        self._failed_logs: set[str] = set()
        self._is_down = False

    def upload_inputs(self, inputs: Sequence[Input], progress: Progress) -> None:
        """Upload the given runs, and those of the logs that have changed since they were last sent."""
        for batch in self._ingest.read_inputs(inputs, progress):
            self._upload(batch)

    def upload_documents(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        """Upload each document's statements, redacted, or queue them if the server is down."""
        project = self._context.project
        for path in paths:
            try:
                document = _redact_document(read_document(Path(path)))
            except LogError as error:
                self._report.skipped.append(Skipped(str(path), str(error)))
                continue
            request = HttpRequest("POST", "/documents", document, {"project": project, "end_user": self._end_user})
            if changed := self._client.call_or_queue(request, http_api.RecordsResponse, project):
                self._report.note(changed.records)
            else:
                self._report.queued += 1

    def upload_commits(self, folder: Path, limit: int, progress: Progress) -> None:
        """Upload a git history, unless the same commits were sent before.

        The replica holds no runs, so this compares the history as a whole and not each commit.
        """
        name, labels = str(folder.absolute()), self._labels
        try:
            stamp = digest(*git_history.commits(folder, limit), labels, labels.only, self._context.project)
        except LogError as error:
            self._report.skipped.append(Skipped(str(folder), str(error)))
            return
        with self._context.read() as store:
            last = store.processed_logs.last_reading(name)
        if last and last.stamp == stamp:
            self._report.runs_read += last.runs
            return
        read, skipped = self._report.runs_read, len(self._report.skipped)
        for batch in self._ingest.read_commits(folder, limit, progress):
            self._upload(batch)
        if len(self._report.skipped) == skipped:
            self._sent[name] = LogReading(stamp, (), self._report.runs_read - read)

    def finish(self, progress: Progress) -> None:
        """Wait until the server has learned the uploads, and record which logs were sent."""
        try:
            for done, (upload, logs) in enumerate(self._uploads):
                progress("Learning on the server", done, len(self._uploads))
                self._add_to_report(self._wait_for(upload), logs)
        except ServerError as error:
            self._report.stopped = f"{error} It has the runs, and learns them when it can."
            logger.warning("%s", self._report.stopped)
        if sent := {path: reading for path, reading in self._sent.items() if not self._has_failed(path)}:
            with self._context.write() as store:
                for path, reading in sent.items():
                    store.processed_logs.note(path, reading)

    def _upload(self, batch: RunBatch) -> None:
        """Upload a batch of runs, grouped by project. Runs that may belong to an opted-out project are skipped."""
        self._sent.update(batch.readings)
        by_project: dict[str, list[IncomingRun]] = {}
        with self._context.read() as store:
            for arrival in (arrival._replace(run=with_known_project(store, arrival)) for arrival in batch.runs):
                if self._may_be_private(arrival):
                    reason = "its folder is gone, so it may be of a project that was opted out; name its --project"
                    self._fail({arrival.log}, reason)
                else:
                    by_project.setdefault(arrival.run.project, []).append(arrival)
        for project, arrivals in by_project.items():
            for start in range(0, len(arrivals), MAX_RUNS):
                self._send(project, arrivals[start : start + MAX_RUNS])

    def _has_failed(self, name: str) -> bool:
        return redact(name.partition(PART_SEPARATOR)[0]) in self._failed_logs

    def _may_be_private(self, arrival: IncomingRun) -> bool:
        """Return whether a run could belong to an opted-out project, because its folder no longer exists."""
        login, run = self._client.login, arrival.run
        is_unknown = not arrival.is_placed and run.project == run.cwd and not os.path.isdir(run.cwd)  # noqa: PTH112
        return is_unknown and bool(login.private) and run.project not in login.shared

    def _send(self, project: str, arrivals: Sequence[IncomingRun]) -> None:
        """Upload one project's runs, or put them in the outbox if the server is down."""
        client, logs = self._client, {arrival.log for arrival in arrivals}
        batch = Batch(runs=[arrival.run for arrival in arrivals], ask_model=self._ask_model)
        query = {"project": project, "end_user": self._end_user}
        try:
            if not self._is_down:
                client.require_access(project)
                client.send_activity()
                client.flush_outbox()
                self._uploads += ((upload, logs) for upload in client.upload(batch, query))
        except ServerError as error:
            logger.warning("%s", error)
            self._is_down = True
        except TokenError:
            raise
        except (AccessError, RefusedError, UsageError) as error:
            # Retry each run alone, so that one oversized run does not fail the rest.
            if len(arrivals) > 1 and isinstance(error, http_api.TooLargeError):
                for arrival in arrivals:
                    self._send(project, [arrival])
            else:
                self._fail(logs, str(error))
            return
        self._report.runs_read += len(arrivals)
        if self._is_down:
            client.outbox.put(HttpRequest("POST", RUNS_PATH, batch, query), project)
            self._report.queued += len(arrivals)

    def _wait_for(self, upload: Upload) -> Upload:
        """Poll an upload until the server has finished it, and return its final state."""
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        query = {"wait": _POLL_SECONDS, "end_user": self._end_user}
        while not upload.state.is_final:
            if time.monotonic() > deadline:
                raise ServerError(f"{self._client.url} has learned nothing for {_MAX_WAIT_SECONDS} seconds.")
            upload = self._client.call(HttpRequest("GET", f"/uploads/{upload.id}", query=query), Upload)
        return upload

    def _add_to_report(self, upload: Upload, logs: set[str]) -> None:
        report = self._report
        report.runs_new += upload.runs_new
        report.runs_updated += upload.runs_updated
        report.runs += upload.runs
        report.records.update(upload.records)
        if upload.state is UploadState.FAILED:
            self._fail(logs, f"the server could not learn all of the runs that were sent with it: {upload.failure}")

    def _fail(self, logs: set[str], reason: str) -> None:
        self._report.skipped += (Skipped(log or "the runs given", reason) for log in sorted(logs - self._failed_logs))
        self._failed_logs |= logs


def _redact_document(document: Document) -> Document:
    """Return a document with its statements redacted, leaving out those that the gate would refuse for a secret."""
    statements = {
        statement_screening.redact_statement(text): redact_value(msgspec.to_builtins(states))
        for text, states in document.statements.items()
        if not statement_screening.hard_refusal(text)
    }
    return Document(replace(document.source, reference=redact(document.source.reference)), statements)
