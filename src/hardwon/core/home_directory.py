"""Where hardwon keeps its store and settings, and where a path that a person gave leads."""

import os
from pathlib import Path

from hardwon.core.folder_lookup import home_folder


def default_home() -> Path:
    return Path(home_folder())


def user_path(given: str | os.PathLike[str]) -> Path:
    """Neither Python nor every Windows shell expands `~`. As in a shell, `~name` stays if there is no such user."""
    return Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib's raises for an unknown user)
