"""Logs that are spread over many files or rows. Each is assembled into the document that its agent would export."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from hardwon.core.errors import LogError
from hardwon.core.run import Run
from hardwon.traces.decompression import Warn
from hardwon.traces.harbor_folders import saved_as
from hardwon.traces.incremental_reading import IncrementalReader
from hardwon.traces.json_stream import read_document
from hardwon.traces.log_file import Log
from hardwon.traces.log_origin import LogOrigin

# Version 1 names an event `event-00007-<id>.json`; version 0, `7.json`.
_EVENT = re.compile(r"(?:(?P<v1>event-)(?=\d+-))?(?P<number>\d+)(?(v1)-.+)\.json(?:\.gz|\.zst)?")


class EventFolder(Log):
    """An OpenHands conversation, stored as one file per event."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._folder = folder

    @staticmethod
    def holds_events(folder: Path, names: list[str]) -> bool:
        return any(match["v1"] or folder.name == "events" for match in map(_EVENT.fullmatch, names) if match)

    @staticmethod
    def others(names: list[str]) -> list[str]:
        """Return the names that are not part of the conversation."""
        return [name for name in names if not _EVENT.fullmatch(name) and name != "base_state.json"]

    def _files(self) -> Iterable[Path]:
        return [*self._events(), *self._state()]

    def _read(self, origin: LogOrigin, warn: Warn, incremental: IncrementalReader | None) -> Iterator[Run]:
        state = next(_read_each(self._state(), warn), None)
        conversation = {"history": list(_read_each(self._events(), warn)), "base_state": state}
        return self._recognise([conversation], origin, warn)

    def _events(self) -> list[Path]:
        matches = filter(None, (_EVENT.fullmatch(path.name) for path in self._folder.iterdir()))
        return [self._folder / match[0] for match in sorted(matches, key=lambda match: int(match["number"]))]

    def _state(self) -> list[Path]:
        folder = self._folder.resolve()
        state = saved_as(folder.parent if folder.name == "events" else folder, "base_state.json")
        return [state] if state else []


class StoredSession(Log):
    """A session in OpenCode's older `storage/` tree, which has one file per session, message and part."""

    def __init__(self, session: Path, storage: Path) -> None:
        super().__init__(session)
        self._session = session
        self._storage = storage

    @staticmethod
    def is_storage(names: list[str]) -> bool:
        return "session" in names and "message" in names and "part" in names

    @classmethod
    def at(cls, path: Path) -> Self | None:
        """Return the session if the path is a session's file in such a tree, or else None."""
        if not path.name.startswith("ses_"):
            return None
        sessions = path.resolve().parent.parent
        is_stored = sessions.name == "session" and (sessions.parent / "message").is_dir()
        return cls(path, sessions.parent) if is_stored else None

    def _files(self) -> Iterable[Path]:
        yield self._session
        for message in self._children("message", self._session):
            yield message
            yield from self._children("part", message)

    def _read(self, origin: LogOrigin, warn: Warn, incremental: IncrementalReader | None) -> Iterator[Run]:
        messages = [
            {"info": info, "parts": list(_read_each(self._children("part", path), warn))}
            for path in self._children("message", self._session)
            for info in _read_each([path], warn)
        ]
        info = next(_read_each([self._session], warn), {"id": self._session.stem})
        return self._recognise([{"info": info, "messages": messages}], origin, warn)

    def _children(self, kind: str, owner: Path) -> list[Path]:
        """Return the files of a session's messages or of a message's parts, oldest first."""
        # OpenCode's ids ascend with time.
        return sorted((self._storage / kind / owner.stem).glob("*.json"))


def _read_each(paths: Iterable[Path], warn: Warn) -> Iterator[Any]:
    """Yield each file's JSON document, and warn of the files that cannot be read."""
    for path in paths:
        try:
            yield read_document(path)
        except LogError as error:
            warn(str(error))


class DatabaseSession(Log):
    """One session of OpenCode's database, named as `opencode.db#ses_ID`."""

    def __init__(self, path: Path, database: Path, session: str) -> None:
        super().__init__(path)
        self._database, self._session = database, session

    @classmethod
    def at(cls, path: Path) -> Self | None:
        """Return the session if the path has that form and the database exists, or else None."""
        name, mark, session = path.name.rpartition(".db#")
        database = path.parent / f"{name}.db"
        return cls(path, database, session) if mark and session and os.access(database, os.F_OK) else None

    def _files(self) -> Iterable[Path]:
        return [path for path in (self._database, Path(f"{self._database}-wal")) if path.exists()]

    def _read(self, origin: LogOrigin, warn: Warn, incremental: IncrementalReader | None) -> Iterator[Run]:
        from hardwon.traces.formats import opencode_database

        return self._recognise(opencode_database.sessions(self._database, warn, self._session), origin, warn)
