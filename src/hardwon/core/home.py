"""Where hardwon keeps its store and settings."""

from pathlib import Path

from hardwon.core.folders import home_folder


def default_home() -> Path:
    return Path(home_folder())
