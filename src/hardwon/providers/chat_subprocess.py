"""Running a program that stands in for a chat model."""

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
"""The first line of every prompt. The program may be an agent, whose logs hardwon reads."""
_OWN_KEYS = ("HARDWON_LLM_API_KEY", "HARDWON_EMBEDDING_API_KEY", "HARDWON_TOKEN", "HARDWON_DATABASE_URL")


def marked(prompt: str) -> str:
    return f"{MARK}\nUse no tools; only answer.\n\n{prompt}"


def environment(without: Collection[str] = ()) -> dict[str, str]:
    """This process's variables, without hardwon's own keys and with its hooks turned off."""
    kept = {name: value for name, value in os.environ.items() if name not in (*_OWN_KEYS, *without)}
    return kept | {"HARDWON_DISABLE": "1"}


@contextmanager
def empty_folder() -> Iterator[Path]:
    """An agent started in the user's project would read its rules, and could change its files."""
    with tempfile.TemporaryDirectory(prefix="hardwon-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def run(
    words: Sequence[str], text: str, folder: Path, variables: Mapping[str, str], timeout: float | None
) -> "subprocess.CompletedProcess[str]":
    """Run a program with a text on standard input, and end all that it started. Raises OSError and TimeoutExpired."""
    program = shutil.which(os.path.expanduser(words[0]))  # noqa: PTH111 (pathlib's drops a leading ./)
    if program is None:
        raise FileNotFoundError(f"there is no program {words[0]}")
    with subprocess.Popen(
        [Path(program).absolute(), *words[1:]],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=folder,
        env=variables,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as child:
        # Ctrl-C does not reach a child in a session of its own, nor a thread that waits for one.
        end = atexit.register(partial(_end, child))
        try:
            output, errors = child.communicate(text, timeout)
        finally:
            atexit.unregister(end)
            end()
    return subprocess.CompletedProcess(words, child.returncode, output, errors)


def _end(child: "subprocess.Popen[str]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
