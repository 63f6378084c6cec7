"""Run a command-line program as a chat model, isolated from the user's project and from hardwon's secrets."""

import atexit
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

MARK = "This request was made by hardwon itself, and is not to be learned from."
"""The first line of every prompt.

If the program is an agent whose logs hardwon reads, this tells hardwon to skip them.
"""
_SECRET_VARIABLES = ("HARDWON_LLM_API_KEY", "HARDWON_EMBEDDING_API_KEY", "HARDWON_TOKEN", "HARDWON_DATABASE_URL")


def marked(prompt: str) -> str:
    """Return the prompt with `MARK` and an instruction to use no tools in front of it."""
    return f"{MARK}\nUse no tools; only answer.\n\n{prompt}"


def environment(without: Collection[str] = ()) -> dict[str, str]:
    """Return the child's environment: ours, minus hardwon's secrets and `without`, with hardwon's hooks disabled."""
    kept = {name: value for name, value in os.environ.items() if name not in (*_SECRET_VARIABLES, *without)}
    return kept | {"HARDWON_DISABLE": "1"}


@contextmanager
def empty_folder() -> Iterator[Path]:
    """Yield a temporary working directory for the program.

    An agent started in the user's project would read its rules files, and could change its code.
    """
    with tempfile.TemporaryDirectory(prefix="hardwon-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def run(
    arguments: Sequence[str], text: str, folder: Path, variables: Mapping[str, str], timeout: float | None
) -> "subprocess.CompletedProcess[str]":
    """Run a program with `text` on standard input, then kill any processes that it left behind.

    Raises OSError and TimeoutExpired.
    """
    program = shutil.which(os.path.expanduser(arguments[0]))  # noqa: PTH111 (pathlib's drops a leading ./)
    if program is None:
        raise FileNotFoundError(f"there is no program {arguments[0]}")
    with subprocess.Popen(
        [Path(program).absolute(), *arguments[1:]],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=folder,
        env=variables,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as child:
        # Ctrl-C reaches neither a child in its own session nor a thread that waits for it, so also kill it at exit.
        kill = atexit.register(partial(_kill_process_group, child))
        try:
            output, errors = child.communicate(text, timeout)
        finally:
            atexit.unregister(kill)
            kill()
    return subprocess.CompletedProcess(arguments, child.returncode, output, errors)


def _kill_process_group(child: "subprocess.Popen[str]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
