"""Read and edit a JSON or TOML settings file, preserving its other settings, comments and layout."""

import codecs
import json
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any

import tomlkit

from hardwon.agents.hook.settings_entries import without_comments
from hardwon.agents.setup import json_editing, text_block_editing
from hardwon.agents.setup.json_editing import Keys
from hardwon.core.errors import RefusedError

_EMPTY_OBJECT = re.compile(r"\s*\{\s*\}\n?")


def read(path: Path) -> str | None:
    """Return a file's text with its original line endings and byte order mark, or None if it does not exist."""
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise RefusedError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    except UnicodeError as error:
        raise RefusedError(f"{path} is not text in UTF-8, so it is left alone. Save it as that.") from error


class SettingsDocument(ABC):
    """A settings file that is edited in memory. The caller writes its `text` to disk."""

    _FORMAT: str

    def __init__(self, path: Path) -> None:
        self.path, self.original = path, read(path)
        self._body = (self.original or "").removeprefix(codecs.BOM_UTF8.decode())
        self._bom = (self.original or "").removesuffix(self._body)
        try:
            self.get(())
        except (ValueError, RecursionError) as error:
            raise RefusedError(
                f"{path} is not valid {self._FORMAT} ({error}), so it is left alone. Mend it."
            ) from error

    @staticmethod
    def at(path: Path, *, allow_comments: bool = False) -> "SettingsDocument":
        """Parse a file as TOML or JSON, depending on its suffix. `allow_comments` applies to JSON."""
        return _Toml(path) if path.suffix == ".toml" else _Json(path, allow_comments=allow_comments)

    @property
    def text(self) -> str:
        return self._bom + self._body

    def get(self, keys: Keys) -> Any:
        """Return the value at `keys`, or None if there is none."""
        value = self._parsed()
        for key in keys:
            if isinstance(key, str):
                value = value.get(key) if isinstance(value, dict) else None
            else:
                value = value[key] if isinstance(value, list) and key < len(value) else None
        return value

    def depth(self, keys: Keys, kind: type = dict) -> int:
        """Return how many of the keys to a container already exist. Raises RefusedError if one has the wrong type."""
        for depth in range(len(keys) + 1):
            value = self.get(keys[:depth])
            if depth and keys[depth - 1] not in self.get(keys[: depth - 1]):
                return depth - 1
            if not isinstance(value, kind if depth == len(keys) else dict):
                name = ".".join(map(str, keys[:depth])) or "its top level"
                raise RefusedError(
                    f"In {self.path}, {name} is not what the agent expects, so it is left alone. Mend it."
                )
        return len(keys)

    @abstractmethod
    def add(self, container: Keys, key: str | None, value: Any) -> None:
        """Add a value to a table, or to a list if `key` is None. Missing containers are created."""

    @abstractmethod
    def remove(self, keys: Keys, keeping: Collection[Keys]) -> None:
        """Remove the value at `keys`, and any containers that this leaves empty, except those in `keeping`."""

    @abstractmethod
    def _parsed(self) -> Any: ...


class _Json(SettingsDocument):
    _FORMAT = "JSON"

    def __init__(self, path: Path, *, allow_comments: bool) -> None:
        self._allow_comments = allow_comments
        super().__init__(path)

    def add(self, container: Keys, key: str | None, value: Any) -> None:
        depth = self.depth(container, dict if key else list)
        for name in reversed(container[depth:]):
            key, value = str(name), {key: value} if key else [value]
        text = self._body if without_comments(self._body).strip() else "{}\n" + self._body
        self._body = json_editing.add(text, container[:depth], key, value)

    def remove(self, keys: Keys, keeping: Collection[Keys]) -> None:
        self._body = json_editing.remove(self._body, keys)
        if self.get(parent := keys[:-1]) or parent in keeping:
            return
        if parent:
            self.remove(parent, keeping)
        else:
            self._body = _EMPTY_OBJECT.sub("", self._body)

    def _parsed(self) -> Any:
        text = without_comments(self._body) if self._allow_comments else self._body
        return json.loads(text) if text.strip() else {}


class _Toml(SettingsDocument):
    """A TOML file. Tables are added and removed as text blocks, as tomlkit would delete the comments after them."""

    _FORMAT = "TOML"

    def add(self, container: Keys, key: str | None, value: Any) -> None:
        depth = self.depth(container)
        before = self._body
        self._body = text_block_editing.add(before, _toml_block((*container, str(key)), value))
        try:
            self._parsed()
        except tomllib.TOMLDecodeError:  # An inline table cannot be extended from outside its braces.
            document = tomlkit.parse(before)
            for name in reversed(container[depth:]):
                key, value = str(name), {key: value}
            _table_at(document, container[:depth])[key] = value
            self._body = document.as_string()

    def remove(self, keys: Keys, keeping: Collection[Keys]) -> None:
        # The block of a plain value includes its table's header, which other keys may need by now.
        if isinstance(self.get(keys), dict) or len(self.get(keys[:-1])) == 1:
            self._body = text_block_editing.remove(self._body, _toml_block(keys, self.get(keys)))
        if self.get(keys) is not None:  # The block was edited after it was added.
            document = tomlkit.parse(self._body)
            del _table_at(document, keys[:-1])[keys[-1]]
            self._body = document.as_string()

    def _parsed(self) -> Any:
        return tomllib.loads(self._body)


def _toml_block(keys: Keys, value: Any) -> str:
    for key in reversed(keys):
        value = {key: value}
    return tomlkit.dumps(value)


def _table_at(table: Any, keys: Keys) -> Any:
    for key in keys:
        table = table[key]
    return table
