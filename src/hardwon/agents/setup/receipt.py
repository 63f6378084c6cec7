"""What `init` found in place but empty. `uninstall` removes what it leaves empty, unless it is listed here."""

import json
from pathlib import Path

from hardwon.agents.setup import documents
from hardwon.agents.setup.json_text import Keys
from hardwon.flows.files import replacing
from hardwon.traces.fields import Fields, embedded

ITSELF: Keys = ("",)
"""Stands for the file or folder, as other keys do for a container in it."""
MADE: Keys = ("", "made")
"""Stands for a folder that `init` created."""


class Receipt:
    def __init__(self, home: Path) -> None:
        self._path = home / "found-empty.json"
        # A lost or damaged receipt costs no more than an empty table.
        saved = Fields(embedded(documents.read(self._path) or "")).raw
        self._saved = {path: places for path, places in saved.items() if isinstance(places, list)}
        self._found = dict(self._saved)

    def found(self, path: Path) -> list[Keys]:
        return [tuple(keys) for keys in self._found.get(str(path), ()) if isinstance(keys, list)]

    def note(self, path: Path, keys: Keys) -> None:
        if keys not in self.found(path):
            self._found[str(path)] = [*self._found.get(str(path), ()), list(keys)]

    def drop(self, path: Path) -> None:
        self._found.pop(str(path), None)

    def save(self) -> None:
        if self._found and self._found != self._saved:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self._path, mode=0o600) as file:
                file.write(json.dumps(self._found, indent=2).encode())
        elif self._saved and not self._found:
            self._path.unlink(missing_ok=True)
        self._saved = dict(self._found)
