"""Run git to read a repository."""

import os
from pathlib import Path

from hardwon.core.errors import LogError

# A git hook exports these, and they would override the folder that is passed with `-C`.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# Override the user's configuration, so that the output has git's default format.
_PLAIN_OUTPUT_SETTINGS = ("core.quotePath=false", "color.ui=false", "log.showSignature=false", "diff.relative=false")


def git(folder: Path, *arguments: str, timeout: float | None = None) -> str:
    """Run a git command in a folder, and return its output as text."""
    return git_bytes(folder, *arguments, timeout=timeout).decode("utf-8", "replace")


def git_bytes(folder: Path, *arguments: str, given: str = "", timeout: float | None = None) -> bytes:
    """Run a git command with `given` as its input, and return its output. Raise LogError if it fails."""
    import subprocess

    settings = [word for setting in _PLAIN_OUTPUT_SETTINGS for word in ("-c", setting)]
    command = ["git", "--no-optional-locks", "-C", str(folder), *settings, *arguments]
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}
    try:
        result = subprocess.run(
            command, capture_output=True, input=given.encode(), env=environment, timeout=timeout, check=False
        )
    except OSError as error:
        raise LogError(f"git cannot be run ({error.strerror}); install it") from error
    except subprocess.TimeoutExpired as error:
        raise LogError(f"git took more than {timeout} seconds") from error
    if result.returncode:
        message = result.stderr.decode("utf-8", "replace").strip().partition("\n")[0]
        raise LogError(f"git says: {message.removeprefix('fatal: ')}")
    return result.stdout
