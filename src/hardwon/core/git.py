"""Running git to read a repository."""

import os
from pathlib import Path

from hardwon.core.errors import LogError

# A git hook exports these, and they would outrank the folder that we name.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# Whatever the user has configured, the output must be git's plain one.
_PLAIN = ("core.quotePath=false", "color.ui=false", "log.showSignature=false", "diff.relative=false")


def git(folder: Path, *arguments: str, timeout: float | None = None) -> str:
    """What a git command prints."""
    return git_bytes(folder, *arguments, timeout=timeout).decode("utf-8", "replace")


def git_bytes(folder: Path, *arguments: str, given: str = "", timeout: float | None = None) -> bytes:
    """What a git command prints, for this standard input."""
    import subprocess

    settings = [word for setting in _PLAIN for word in ("-c", setting)]
    command = ["git", "--no-optional-locks", "-C", str(folder), *settings, *arguments]
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
    try:
        done = subprocess.run(
            command, capture_output=True, input=given.encode(), env=environment, timeout=timeout, check=False
        )
    except OSError as error:
        raise LogError(f"git cannot be run ({error.strerror}); install it") from error
    except subprocess.TimeoutExpired as error:
        raise LogError(f"git took more than {timeout} seconds") from error
    if done.returncode:
        complaint = done.stderr.decode("utf-8", "replace").strip().partition("\n")[0]
        raise LogError(f"git says: {complaint.removeprefix('fatal: ')}")
    return done.stdout
