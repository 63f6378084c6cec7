"""Settings: from arguments, then `HARDWON_*` variables, then `config.toml` in hardwon's folder."""

import codecs
import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from hardwon.core.errors import UsageError

FILE_NAME = "config.toml"
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
NO_MODEL = "none"


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    budget: int = 600
    """The most tokens in a briefing."""
    threshold: float = 0.5
    """Records of lower confidence are never recalled."""
    embedding_model: str = DEFAULT_MODEL
    """A Hugging Face repository or a folder; `none` to search by keywords alone."""

    def __post_init__(self) -> None:
        if self.budget < 1:
            raise UsageError(f"The budget is {self.budget}; it must be at least 1 token.")
        if not 0 <= self.threshold <= 1:
            raise UsageError(f"The threshold is {self.threshold}; it must be from 0 to 1.")

    @classmethod
    def load(cls, home: Path) -> Self:
        path = home / FILE_NAME
        stated = {name: (value, f"{name} in {path}") for name, value in _read_toml(path).items()}
        defaults = {field.name: field.default for field in fields(cls)}
        if unknown := stated.keys() - defaults.keys():
            raise UsageError(f"{path} sets {min(unknown)}, which is no setting. Known: {', '.join(defaults)}.")
        for name in defaults:
            variable = f"HARDWON_{name.upper()}"
            if value := os.environ.get(variable, "").strip():
                stated[name] = value, variable
        return cls(**{name: _convert(*stated[name], like=defaults[name]) for name in stated})


def default_home() -> Path:
    """The folder of the embedded store and the user's settings."""
    if home := os.environ.get("HARDWON_HOME"):
        return Path(home).expanduser()
    from platformdirs import user_data_path

    return user_data_path("hardwon", appauthor=False)


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    import tomllib

    try:
        data = path.read_bytes()
        # Windows PowerShell saves UTF-16, and Notepad may add a byte order mark.
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads(data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the settings in {path}: {error}") from error


def _convert(value: object, origin: str, *, like: object) -> Any:
    wanted = {int: "a whole number", float: "a number", str: "text"}[type(like)]
    try:
        if isinstance(value, str | int | float):
            return type(like)(str(value))  # type: ignore[call-arg]
    except ValueError:
        pass
    raise UsageError(f"{origin} is {value!r}; it must be {wanted}.")
