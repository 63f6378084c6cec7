"""The files of a project as they are now, and what became of those that are gone."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

from hardwon.core import project_id
from hardwon.core.errors import LogError
from hardwon.core.git import git
from hardwon.core.text_encoding import decode
from hardwon.signals import artifact_ids
from hardwon.signals.paths import is_project_path

# An agent is waiting. A file that was renamed longer ago counts as deleted.
_COMMITS_SEARCHED = 500
_GIT_SECONDS = 2
_MAX_BYTES = 2_000_000
_CHANGES = ("--name-status", "--find-renames", "-z")

_Move = tuple[str, str | None]
"""A path, and its new one; None if the file was deleted."""
_Stamp = tuple[int, ...]


@dataclass(frozen=True)
class Checkout:
    """Made anew for each question, so that it never answers from before an edit or a change of branch."""

    root: Path
    ignores: Callable[[str], bool]
    folder: Path | None = None
    """Where in it the caller works, if not at the root."""
    is_sure: bool = True
    """It is known to be the project's, so a file that it lacks is deleted."""
    seeks_former_paths: bool = True
    """That takes git even for a file that is there, which is too slow for every step of an agent."""
    _held: dict[str, bool] = field(default_factory=dict, init=False, repr=False, compare=False)
    _relative: dict[str, str] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, project: str, folder: Path, ignores: Callable[[str], bool], *, is_in_project: bool) -> Self | None:
        """A project with a plain name, such as `shop`, has no folder of its own: it is taken to be the one at hand."""
        if not is_in_project and any(mark in project for mark in "/\\:"):
            return None
        root = project_id.checkout_root(folder) or folder
        return cls(root, ignores, folder, is_sure=is_in_project or root.name.lower() == project.lower())

    def relative(self, artifact: str) -> str:
        """An id as seen from the root, if it is a path inside the checkout in any spelling."""
        if artifact not in self._relative:
            self._relative[artifact] = self._from_root(artifact)
        return self._relative[artifact]

    def _from_root(self, artifact: str) -> str:
        path = artifact_ids.normalise(artifact, self._top)
        is_from_here = artifact.startswith(("./", "../", ".\\", "..\\")) and self.folder not in (None, self.root)
        if is_from_here or path.startswith("/"):
            # The checkout may be reached through a link, as every temporary folder is on macOS.
            with suppress(OSError, ValueError, RuntimeError):
                full = (self.folder or self.root) / path
                inside = (full.parent.resolve() / full.name).relative_to(self.root.resolve()).as_posix()
                return path if self.holds(path) and not self.holds(inside) else inside
        return path

    def holds(self, path: str) -> bool:
        if path not in self._held:
            # Unlike pathlib's, this does not raise for an id that is no possible path, and it is four times as fast.
            is_inside = is_project_path(path) and ".." not in path.split("/")
            self._held[path] = is_inside and os.path.exists(self._top + path)  # noqa: PTH110
        return self._held[path]

    def read(self, path: str) -> str | None:
        """None for what is too large, ignored, no file, or closed to us."""
        file = self.root / path
        try:
            is_readable = (
                self.holds(path) and not self.ignores(path) and file.is_file() and file.stat().st_size <= _MAX_BYTES
            )
            return decode(file.read_bytes(), "replace") if is_readable else None
        except OSError:
            return None

    def was_written_after(self, path: str, moment: datetime) -> bool:
        try:
            return self.holds(path) and (self.root / path).stat().st_mtime > moment.timestamp()
        except OSError:
            return False

    def follow(self, path: str) -> str | None:
        """A file's present path, if it still has one."""
        if self.holds(path):
            return path
        names = [path]
        for old, new in self._moves:
            if old == names[-1] and new:
                names.append(new)
        return next(filter(self.holds, reversed(names)), None)

    def once_held(self, path: str) -> bool:
        return is_project_path(path) and any(old == path for old, _ in self._moves)

    def other_paths(self, path: str) -> list[str]:
        """A file's absolute path, and those that it had before."""
        if not self.holds(path):
            return []
        names = [path]
        for old, new in reversed(self._recorded_moves if self.seeks_former_paths else []):
            if new == names[-1]:
                names.append(old)
        return [self._top + path, *(name for name in names[1:] if not self.holds(name))]

    @cached_property
    def _top(self) -> str:
        """The root with a slash at its end. A recall names hundreds of files, and pathlib is slow to join them."""
        return self.root.as_posix().rstrip("/") + "/"

    @cached_property
    def _moves(self) -> list[_Move]:
        """Oldest first, with those that are not committed yet."""
        return _moves(self.root) if self.holds(".git") else []

    @cached_property
    def _recorded_moves(self) -> list[_Move]:
        """The same, as of git's last write. Git knows of no new name until then, and running it takes long."""
        return _moves_as_of(self.root, _stamp(self.root)) if self.holds(".git") else []


def _stamp(root: Path) -> _Stamp:
    """It changes whenever something is staged or committed, and with the branch."""
    folder, stamps = root / ".git", []
    with suppress(OSError):
        if folder.is_file():  # That of a worktree or a submodule says where the folder is.
            folder = root / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
    for name in ("HEAD", "index", "logs/HEAD"):
        with suppress(OSError, ValueError):
            status = (folder / name).stat()
            stamps += [status.st_ino, status.st_mtime_ns, status.st_size]
    return tuple(stamps)


@lru_cache(maxsize=8)
def _moves_as_of(root: Path, stamp: _Stamp) -> list[_Move]:
    return _moves(root)


def _moves(root: Path) -> list[_Move]:
    try:
        head = git(root, "rev-parse", "HEAD", timeout=_GIT_SECONDS).strip()
        uncommitted = git(root, "diff", *_CHANGES, head, "--", timeout=_GIT_SECONDS)
    except LogError:  # Without git or commits, the files themselves still tell what is there.
        return []
    return [*_committed_moves(root, head), *_moves_in(uncommitted)]


@lru_cache(maxsize=8)
def _committed_moves(root: Path, head: str) -> list[_Move]:
    options = ("--first-parent", "-m", "--reverse", f"--max-count={_COMMITS_SEARCHED}", "--format=", *_CHANGES)
    try:
        return _moves_in(git(root, "log", *options, head, "--", timeout=_GIT_SECONDS))
    except LogError:
        return []


def _moves_in(listing: str) -> list[_Move]:
    moves: list[_Move] = []
    fields = iter(filter(None, listing.split("\0")))
    for status in fields:
        path = next(fields, "")
        if status.startswith("R"):
            moves.append((path, next(fields, None)))
        elif status == "D":
            moves.append((path, None))
    return moves
