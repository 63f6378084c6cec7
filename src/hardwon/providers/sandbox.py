"""Run commands in a bubblewrap sandbox, with no network, no host variables, and only its own folders writable."""

import math
import os
import shutil
import signal
import stat
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Self

from hardwon.core.errors import SandboxError
from hardwon.core.home_directory import user_path
from hardwon.providers.sandbox_limits import SandboxLimits

TIMED_OUT = 124
"""The exit code of a command that ran out of time, as `timeout` gives it."""
KILLED = 137
"""The exit code of a command that was killed for exceeding a resource limit."""

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# What programs need in order to start. The rest of /etc may hold the host's secrets.
_ETC = ("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "passwd", "group", "nsswitch.conf")
_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")
_HOME = "/home/agent"
# Far more than a model can be shown, and little enough to hold in memory.
_MAX_OUTPUT_BYTES = 4_000_000
_TRANSFER_SECONDS = 600
_POLL_SECONDS = 0.05
# Checking the limits walks every file, so checks are spaced by this many times the duration of the last one.
_CHECK_INTERVAL_FACTOR = 10
_SHARED_MEMORY = "/dev/shm"
_DEFAULT_LIMITS = SandboxLimits()


@dataclass(frozen=True, slots=True)
class Finished:
    """The result of a command run in a sandbox."""

    output: str
    """Standard output and standard error, interleaved."""
    exit_code: int
    timed_out: bool = False


class Sandbox:
    """A thread-safe sandbox with empty writable folders and read-only access to the host's programs.

    Files persist from one command to the next; processes do not.
    """

    def __init__(
        self,
        *,
        workdir: str = "/app",
        folders: Iterable[str] = (),
        tools: Iterable[str | os.PathLike[str]] = (),
        limits: SandboxLimits = _DEFAULT_LIMITS,
    ) -> None:
        """Create a sandbox in which commands may write to `workdir`, `folders`, their home and /tmp.

        `tools` are host folders to mount read-only, such as a virtual environment. Each one's `bin` is put on PATH.
        """
        writable = {PurePosixPath(os.path.normpath(folder)) for folder in (workdir, *folders, _HOME, "/tmp")}
        for folder in writable:
            if folder.root != "/" or not folder.name or any(map(folder.is_relative_to, (*_SYSTEM, "/etc", "/dev"))):
                raise SandboxError(f"{folder} cannot be a sandbox's own folder; choose one such as /app.")
        self.workdir, self.limits = workdir, limits
        self._program = _find_bubblewrap()
        self._tools = [user_path(folder).resolve() for folder in tools]
        if missing := next((folder for folder in self._tools if not folder.is_dir()), None):
            raise SandboxError(f"There is no folder {missing} to show in the sandbox.")
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._is_closed = False
        self._folder = tempfile.TemporaryDirectory(prefix="hardwon-sandbox-")
        self._root = Path(self._folder.name).resolve()
        self._writable = sorted(folder for folder in writable if writable.isdisjoint(folder.parents))
        for folder in (*writable, PurePosixPath(_SHARED_MEMORY)):
            self._on_host(folder).mkdir(parents=True, exist_ok=True)
        try:
            self._script("true", failure="Bubblewrap cannot make a sandbox here")
        except SandboxError:
            self.close()
            raise

    def run(
        self,
        command: str,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        stop: threading.Event | None = None,
    ) -> Finished:
        """Run a command in Bash. Everything that it started is killed when it exits, times out or `stop` is set."""
        with tempfile.TemporaryFile() as script, tempfile.TemporaryFile() as output:
            # Pass the command on standard input, since an argument is limited to 128 KB.
            script.write(command.encode(errors="replace"))
            script.seek(0)
            arguments = ["bash", "-c", f'{self.limits.ulimit}; eval "$(cat)" </dev/null']
            folder = str(PurePosixPath(self.workdir, cwd or ""))
            monitor = _LimitMonitor(self.limits, self._root, stop)
            code = self._call(arguments, folder, env or {}, timeout, script, output, output, monitor.must_end)
            if monitor.exceeded:
                return Finished(
                    f"{_read_output(output)}\nThe command was ended: it took more than {monitor.exceeded}.", KILLED
                )
            return Finished(_read_output(output), TIMED_OUT if code is None else code, timed_out=code is None)

    # Files are copied by commands inside the sandbox, so that a symlink made there is never followed on the host.

    def put(self, source: Path, target: str) -> None:
        """Copy a file, or a folder's contents, into the sandbox."""
        target, failure = str(PurePosixPath(self.workdir, target)), f"Cannot copy {source} into the sandbox"
        if source.is_dir():
            with tempfile.TemporaryFile() as archive:
                with tarfile.open(fileobj=archive, mode="w") as tar:
                    tar.add(source.resolve(), ".")
                archive.seek(0)
                script = 'mkdir -p -- "$1" && tar -x --no-same-owner -f - -C "$1"'
                self._script(script, target, failure=failure, stdin=archive)
        else:
            with source.open("rb") as file:
                script = 'mkdir -p -- "$(dirname -- "$1")" && cat >"$1" && chmod "$2" "$1"'
                self._script(script, target, f"{stat.S_IMODE(source.stat().st_mode):o}", failure=failure, stdin=file)

    def get_file(self, source: str, target: Path) -> None:
        """Copy one regular file out of the sandbox."""
        with tempfile.TemporaryFile() as content:
            path = str(PurePosixPath(self.workdir, source))
            script = '[ -f "$1" ] || { echo "it is not a file" >&2; exit 1; }; cat -- "$1"'
            self._script(script, path, failure=f"Cannot copy {path} out of the sandbox", stdout=content)
            _save(content, target)

    def get_folder(self, source: str, target: Path) -> None:
        """Copy the regular files under a folder out of the sandbox, skipping symlinks and devices."""
        with tempfile.TemporaryFile() as archive:
            path = str(PurePosixPath(self.workdir, source))
            script = 'tar -c --hard-dereference -f - -C "$1" .'
            self._script(script, path, failure=f"Cannot copy {path} out of the sandbox", stdout=archive)
            archive.seek(0)
            target.mkdir(parents=True, exist_ok=True)
            with tarfile.open(fileobj=archive) as tar:
                for member in tar:
                    name = PurePosixPath(member.name)
                    is_plain = member.isfile() and not name.is_absolute() and ".." not in name.parts
                    if is_plain and (content := tar.extractfile(member)):
                        _save(content, target / name)

    def close(self) -> None:
        """Kill any running commands and delete the sandbox's files."""
        with self._lock:
            self._is_closed = True
            running = list(self._running)
        for process in running:
            _kill_process_group(process)
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _script(
        self, script: str, *values: str, failure: str, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None
    ) -> None:
        """Run an internal Bash script with `values` as its arguments.

        If it fails, raise SandboxError with `failure`.
        """
        with tempfile.TemporaryFile() as errors:
            arguments = ["bash", "-c", script, "bash", *values]
            if self._call(arguments, "/", {}, _TRANSFER_SECONDS, stdin, stdout or errors, errors) != 0:
                raise SandboxError(f"{failure}: {_read_output(errors).strip() or 'it took too long'}")

    def _call(
        self,
        arguments: list[str],
        cwd: str,
        env: Mapping[str, str],
        timeout: float | None,
        stdin: IO[bytes] | None,
        stdout: IO[bytes],
        stderr: IO[bytes],
        must_end: Callable[[int], bool] = lambda pid: False,
    ) -> int | None:
        """Run a program under bubblewrap. Return its exit code, or None if it timed out or `must_end` stopped it."""
        command = [self._program, *self._bubblewrap_options(cwd, env), "--", *arguments]
        with self._lock:
            if self._is_closed:
                raise SandboxError("The sandbox is closed.")
            process = subprocess.Popen(
                command, stdin=stdin or subprocess.DEVNULL, stdout=stdout, stderr=stderr, env={}, start_new_session=True
            )
            self._running.add(process)
        try:
            return _wait(process, timeout, must_end)
        finally:
            _kill_process_group(process)
            with self._lock:
                self._running.discard(process)

    def _bubblewrap_options(self, cwd: str, env: Mapping[str, str]) -> list[str]:
        # Drop all capabilities: if root starts bubblewrap, a command could otherwise remount folders.
        options = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent"]
        for path in (*_SYSTEM, *(f"/etc/{name}" for name in _ETC)):
            options += ["--ro-bind-try", path, path]
        for writable in self._writable:
            options += ["--bind", str(self._on_host(writable)), str(writable)]
        for tool in self._tools:
            # Bubblewrap creates mount points while it still sees the host's files, so it would follow a symlink.
            if self._on_host(tool).resolve() != self._on_host(tool):
                raise SandboxError(f"A command has put a link where {tool} belongs.")
            options += ["--ro-bind", str(tool), str(tool)]
        options += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
        # A writable /dev would be memory that no limit counts.
        options += ["--bind", str(self._on_host(PurePosixPath(_SHARED_MEMORY))), _SHARED_MEMORY, "--remount-ro", "/dev"]
        options += ["--remount-ro", "/", "--chdir", cwd]
        path = ":".join([*(str(folder / "bin") for folder in self._tools), *_PATH])
        for name, value in {"PATH": path, "HOME": _HOME, "LANG": "C.UTF-8", **env}.items():
            options += ["--setenv", name, value]
        return options

    def _on_host(self, path: PurePath) -> Path:
        return self._root.joinpath(*path.parts[1:])


class _LimitMonitor:
    """Checks one running command against the resource limits and the stop event.

    The first check of the limits is delayed, so that a quick command can still delete files from a full sandbox.
    """

    def __init__(self, limits: SandboxLimits, folder: Path, stop: threading.Event | None) -> None:
        self._limits, self._folder, self._stop = limits, folder, stop
        self._due = time.monotonic() + _CHECK_INTERVAL_FACTOR * _POLL_SECONDS
        self.exceeded = ""

    def must_end(self, pid: int) -> bool:
        if (start := time.monotonic()) >= self._due:
            self.exceeded = self._limits.exceeded(pid, self._folder)
            self._due = start + _CHECK_INTERVAL_FACTOR * (time.monotonic() - start)
        return bool(self.exceeded or (self._stop and self._stop.is_set()))


def _find_bubblewrap() -> str:
    if program := shutil.which("bwrap") or shutil.which("bwrap", path=str(Path(sys.prefix, "bin"))):
        return program
    raise SandboxError("A sandbox needs Linux and bubblewrap, and `bwrap` is not on PATH. Install `bubblewrap`.")


def _wait(process: subprocess.Popen[bytes], timeout: float | None, must_end: Callable[[int], bool]) -> int | None:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while time.monotonic() < deadline and not must_end(process.pid):
        with suppress(subprocess.TimeoutExpired):
            return process.wait(_POLL_SECONDS)
    return None


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _read_output(file: IO[bytes]) -> str:
    """Return an output file's text, leaving out the middle if it is very large."""
    size, half = file.seek(0, os.SEEK_END), _MAX_OUTPUT_BYTES // 2
    file.seek(0)
    if size <= _MAX_OUTPUT_BYTES:
        return file.read().decode(errors="replace")
    head = file.read(half)
    file.seek(-half, os.SEEK_END)
    return (head + f"\n[{size - 2 * half:,} bytes left out]\n".encode() + file.read(half)).decode(errors="replace")


def _save(content: IO[bytes], target: Path) -> None:
    content.seek(0)
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        shutil.copyfileobj(content, file)
