"""Find hardwon's home folder, and the folders of a git checkout.

Every hook needs these, so paths are strings: importing `pathlib` takes a sixth of Python's start-up time.
"""

import os
import sys

_DATA_FOLDERS = {"linux": "~/.local/share", "darwin": "~/Library/Application Support"}


def home_folder() -> str:
    """Return the folder of the store and the settings: `HARDWON_HOME`, or one in the platform's data folder."""
    if home := os.environ.get("HARDWON_HOME"):
        return os.path.expanduser(home)
    # Give the same answers as platformdirs where possible, since it is even slower to import than pathlib.
    chosen = os.environ.get("XDG_DATA_HOME", "").strip()
    if sys.platform == "linux" and os.path.isabs(chosen):
        return os.path.join(chosen, "hardwon")
    if sys.platform in _DATA_FOLDERS and not chosen:
        return os.path.expanduser(f"{_DATA_FOLDERS[sys.platform]}/hardwon")
    from platformdirs import user_data_dir

    return user_data_dir("hardwon", appauthor=False)


def checkout_top(folder: str) -> str | None:
    """Return the root of the git checkout that contains a local folder, or None."""
    if not os.path.isdir(folder):
        return None
    while not os.access(os.path.join(folder, ".git"), os.R_OK):
        if (parent := os.path.dirname(folder)) == folder:
            return None
        folder = parent
    return folder or "."


def git_folder(checkout: str) -> str:
    """Return the git folder that a checkout shares with its worktrees."""
    git = os.path.join(checkout, ".git")
    if pointer := _first_line(git):
        git = os.path.join(checkout, pointer.removeprefix("gitdir:").strip())
    return os.path.realpath(os.path.join(git, _first_line(os.path.join(git, "commondir"))))


def main_checkout(checkout: str) -> str:
    """Return the main checkout of a worktree, or `checkout` itself if it is not a worktree."""
    if os.path.isfile(os.path.join(checkout, ".git")):
        folder, name = os.path.split(git_folder(checkout))
        return folder if name == ".git" else checkout
    return checkout


def _first_line(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.readline().strip()
    except OSError:
        return ""
