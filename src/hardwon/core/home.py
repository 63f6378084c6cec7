"""Where hardwon keeps its store and settings."""

import os
import sys
from pathlib import Path


def default_home() -> Path:
    """`HARDWON_HOME`, else the platform's data folder."""
    if home := os.environ.get("HARDWON_HOME"):
        return Path(home).expanduser()
    # Every hook asks this, and importing platformdirs would cost a third of a Python start. These are its answers.
    usual = {"linux": "~/.local/share", "darwin": "~/Library/Application Support"}.get(sys.platform)
    if usual and not os.environ.get("XDG_DATA_HOME"):
        return Path(usual, "hardwon").expanduser()
    if sys.platform == "linux" and (data := Path(os.environ["XDG_DATA_HOME"].strip())).is_absolute():
        return data / "hardwon"
    from platformdirs import user_data_path

    return user_data_path("hardwon", appauthor=False)
