"""Requests that wait for the server: one private file each, redacted already, and sent in their order.

An entry goes only once the server has acknowledged it. So it may be sent twice, and the server counts it once.
"""

import os
import time
from pathlib import Path
from typing import Any

import msgspec

from hardwon.core import private_files
from hardwon.core.errors import StoreError
from hardwon.remote.http_client import Request, encoded

WAITING, REFUSED = "waiting", "refused"


class Entry(msgspec.Struct, frozen=True):
    method: str
    path: str
    body: msgspec.Raw
    query: dict[str, Any]
    project: str
    reason: str = ""
    """Why the server refused it."""

    @property
    def request(self) -> Request:
        return Request(self.method, self.path, self.body, self.query)


class Outbox:
    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder, "outbox")

    def put(self, request: Request, project: str) -> None:
        entry = Entry(request.method, request.path, msgspec.Raw(encoded(request.body)), dict(request.query), project)
        private_files.write(self._folder / f"{time.time_ns():020}-{os.urandom(4).hex()}.{WAITING}", encoded(entry))

    def paths(self, *states: str) -> list[Path]:
        """Oldest first."""
        return sorted(path for state in states for path in self._folder.glob(f"*.{state}"))

    def about(self, project: str | None) -> list[Path]:
        """A project's entries in any state, or everybody's."""
        paths = self.paths(WAITING, REFUSED)
        return [path for path in paths if project is None or ((entry := self.read(path)) and entry.project == project)]

    def read(self, path: Path) -> Entry | None:
        """None if another process has dealt with it."""
        try:
            return msgspec.json.decode(path.read_bytes(), type=Entry)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError:
            return Entry("", "", msgspec.Raw(b"null"), {}, "", f"{path} is damaged.")
        except OSError as error:
            raise StoreError(f"Cannot read {path}: {error.strerror}.") from error

    def refuse(self, path: Path, entry: Entry, reason: str) -> None:
        """It is kept for a person to see, and holds up no other."""
        private_files.write(path.with_suffix(f".{REFUSED}"), encoded(msgspec.structs.replace(entry, reason=reason)))
        path.unlink(missing_ok=True)

    def take_over(self, paths: list[Path]) -> None:
        """They wait here from now on, in their old order."""
        for path in paths:
            try:
                private_files.make_folder(self._folder)
                path.replace(self._folder / f"{path.stem}.{WAITING}")
            except FileNotFoundError:  # Another process was quicker.
                continue
