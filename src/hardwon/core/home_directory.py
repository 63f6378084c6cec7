"""Resolve hardwon's home folder, and paths that a user typed."""

import os
from pathlib import Path

from hardwon.core.folder_lookup import home_folder


def default_home() -> Path:
    return Path(home_folder())


def user_path(given: str | os.PathLike[str]) -> Path:
    """Expand `~` in a path, since not every Windows shell does. `~name` is kept if there is no such user."""
    return Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib's raises for an unknown user)
