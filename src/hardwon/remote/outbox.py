"""The queue of requests that wait to be sent to the server, in order. Each is one private file, already redacted.

An entry is deleted only after the server acknowledges it, so it may be sent twice. The server ignores the duplicate.
"""

import os
import time
from pathlib import Path
from typing import Any

import msgspec

from hardwon.core import private_files
from hardwon.core.errors import StoreError
from hardwon.remote.http_client import HttpRequest, to_json

WAITING, REFUSED = "waiting", "refused"


class OutboxEntry(msgspec.Struct, frozen=True):
    """A queued request, as its file holds it."""

    method: str
    path: str
    body: msgspec.Raw
    query: dict[str, Any]
    project: str
    reason: str = ""
    """Why the server refused it."""

    @property
    def request(self) -> HttpRequest:
        return HttpRequest(self.method, self.path, self.body, self.query)


class Outbox:
    """A folder of entries. The suffix of each file is its state: waiting or refused."""

    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder, "outbox")

    def put(self, request: HttpRequest, project: str) -> None:
        entry = OutboxEntry(
            request.method, request.path, msgspec.Raw(to_json(request.body)), dict(request.query), project
        )
        private_files.write(self._folder / f"{time.time_ns():020}-{os.urandom(4).hex()}.{WAITING}", to_json(entry))

    def paths(self, *states: str) -> list[Path]:
        """Return the files of the entries in these states, oldest first."""
        return sorted(path for state in states for path in self._folder.glob(f"*.{state}"))

    def paths_of_project(self, project: str | None) -> list[Path]:
        """Return the files of a project's entries in any state, or with None those of all projects."""
        paths = self.paths(WAITING, REFUSED)
        return [path for path in paths if project is None or ((entry := self.read(path)) and entry.project == project)]

    def read(self, path: Path) -> OutboxEntry | None:
        """Read an entry, or return None if another process has removed it. A damaged entry has an empty `method`."""
        try:
            return msgspec.json.decode(path.read_bytes(), type=OutboxEntry)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError:
            return OutboxEntry("", "", msgspec.Raw(b"null"), {}, "", f"{path} is damaged.")
        except OSError as error:
            raise StoreError(f"Cannot read {path}: {error.strerror}.") from error

    def mark_refused(self, path: Path, entry: OutboxEntry, reason: str) -> None:
        """Set an entry aside with the server's reason, where a person can inspect it and it does not block the rest."""
        private_files.write(path.with_suffix(f".{REFUSED}"), to_json(msgspec.structs.replace(entry, reason=reason)))
        path.unlink(missing_ok=True)

    def requeue(self, paths: list[Path]) -> None:
        """Move entries into this outbox as waiting, in their old order."""
        for path in paths:
            try:
                private_files.make_folder(self._folder)
                path.replace(self._folder / f"{path.stem}.{WAITING}")
            except FileNotFoundError:  # Another process has already moved it.
                continue
