"""Read a project's files as they are now, and follow renames and deletions through git."""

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

# These limits keep a waiting agent's recall fast. A file that was renamed in an older commit counts as deleted.
_COMMITS_SEARCHED = 500
_GIT_SECONDS = 2
_MAX_BYTES = 2_000_000
_CHANGES = ("--name-status", "--find-renames", "-z")

_Move = tuple[str, str | None]
"""A file's old path and its new one, which is None if the file was deleted."""
_Stamp = tuple[int, ...]


@dataclass(frozen=True)
class Checkout:
    """A view of a project's working tree.

    It caches what it finds, so create one for each query. Otherwise it would miss an edit or a change of branch.
    """

    root: Path
    ignores: Callable[[str], bool]
    folder: Path | None = None
    """The caller's working directory within the checkout, if that is not the root."""
    is_sure: bool = True
    """Whether the checkout is known to be the project's, so that a missing file counts as deleted."""
    seeks_former_paths: bool = True
    """Whether to look up the former paths of existing files. That runs git, which is too slow for every step."""
    _exists_cache: dict[str, bool] = field(default_factory=dict, init=False, repr=False, compare=False)
    _relative_cache: dict[str, str] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, project: str, folder: Path, ignores: Callable[[str], bool], *, is_in_project: bool) -> Self | None:
        """Return the checkout that contains `folder`, or None if it cannot be the project's.

        A project with a plain name, such as `shop`, has no folder of its own, so the current one is assumed.
        """
        if not is_in_project and any(mark in project for mark in "/\\:"):
            return None
        root = project_id.checkout_root(folder) or folder
        return cls(root, ignores, folder, is_sure=is_in_project or root.name.lower() == project.lower())

    def relative(self, artifact: str) -> str:
        """Return an artifact's id relative to the root, if it is any spelling of a path inside the checkout."""
        if artifact not in self._relative_cache:
            self._relative_cache[artifact] = self._from_root(artifact)
        return self._relative_cache[artifact]

    def _from_root(self, artifact: str) -> str:
        path = artifact_ids.normalise(artifact, self._root_prefix)
        is_from_here = artifact.startswith(("./", "../", ".\\", "..\\")) and self.folder not in (None, self.root)
        if is_from_here or path.startswith("/"):
            # The checkout may be behind a symlink, as every temporary folder is on macOS.
            with suppress(OSError, ValueError, RuntimeError):
                full = (self.folder or self.root) / path
                inside = (full.parent.resolve() / full.name).relative_to(self.root.resolve()).as_posix()
                return path if self.holds(path) and not self.holds(inside) else inside
        return path

    def holds(self, path: str) -> bool:
        """Return whether a relative path exists in the checkout."""
        if path not in self._exists_cache:
            # Unlike `Path.exists`, `os.path.exists` does not raise for an invalid path, and it is four times as fast.
            is_inside = is_project_path(path) and ".." not in path.split("/")
            self._exists_cache[path] = is_inside and os.path.exists(self._root_prefix + path)  # noqa: PTH110
        return self._exists_cache[path]

    def read(self, path: str) -> str | None:
        """Return a file's text, or None if it is missing, too large, ignored or unreadable."""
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
        """Return a file's current path, following renames, or None if it was deleted."""
        if self.holds(path):
            return path
        names = [path]
        for old, new in self._moves:
            if old == names[-1] and new:
                names.append(new)
        return next(filter(self.holds, reversed(names)), None)

    def once_existed(self, path: str) -> bool:
        """Return whether git shows that a file at this path was recently renamed or deleted."""
        return is_project_path(path) and any(old == path for old, _ in self._moves)

    def other_paths(self, path: str) -> list[str]:
        """Return an existing file's absolute path and its former paths."""
        if not self.holds(path):
            return []
        names = [path]
        for old, new in reversed(self._recorded_moves if self.seeks_former_paths else []):
            if new == names[-1]:
                names.append(old)
        return [self._root_prefix + path, *(name for name in names[1:] if not self.holds(name))]

    @cached_property
    def _root_prefix(self) -> str:
        """The root with a trailing slash. A recall joins hundreds of paths, which is slow with pathlib."""
        return self.root.as_posix().rstrip("/") + "/"

    @cached_property
    def _moves(self) -> list[_Move]:
        """The renames and deletions, oldest first, including uncommitted ones."""
        return _moves(self.root) if self.holds(".git") else []

    @cached_property
    def _recorded_moves(self) -> list[_Move]:
        """Like `_moves`, but cached until git's state changes. Git is slow, and sees no new name before that."""
        return _moves_as_of(self.root, _git_stamp(self.root)) if self.holds(".git") else []


def _git_stamp(root: Path) -> _Stamp:
    """Return a value that changes whenever something is staged or committed, or the branch changes."""
    folder, stamps = root / ".git", []
    with suppress(OSError):
        if folder.is_file():  # In a worktree or a submodule, `.git` is a file that names the real folder.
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
    except LogError:  # Without git or any commit, only the existence of files can be checked.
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
    """Parse the renames and deletions in git's `--name-status -z` output."""
    moves: list[_Move] = []
    fields = iter(filter(None, listing.split("\0")))
    for status in fields:
        path = next(fields, "")
        if status.startswith("R"):
            moves.append((path, next(fields, None)))
        elif status == "D":
            moves.append((path, None))
    return moves
