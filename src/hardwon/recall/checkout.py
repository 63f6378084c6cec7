"""The files of a project as they are now, and what became of those that are gone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from hardwon.core.errors import LogError
from hardwon.core.git import git
from hardwon.signals.files import is_project_path

# An agent is waiting. A file that was renamed longer ago counts as deleted.
_COMMITS_SEARCHED = 500
_GIT_SECONDS = 2
_MAX_BYTES = 2_000_000
_CHANGES = ("--name-status", "--find-renames", "-z")

_Move = tuple[str, str | None]
"""A path, and its new one; None if the file was deleted."""


@dataclass(frozen=True)
class Checkout:
    """Made anew for each question, so that it never answers from before an edit or a change of branch."""

    root: Path
    ignores: Callable[[str], bool]

    def holds(self, path: str) -> bool:
        try:
            return is_project_path(path) and ".." not in path.split("/") and (self.root / path).exists()
        except (OSError, ValueError):  # An artifact's id need not be a possible path.
            return False

    def read(self, path: str) -> str | None:
        """None for what is too large, ignored, no file, or closed to us."""
        file = self.root / path
        try:
            is_readable = (
                self.holds(path) and not self.ignores(path) and file.is_file() and file.stat().st_size <= _MAX_BYTES
            )
            return file.read_bytes().decode("utf-8-sig", "replace") if is_readable else None
        except OSError:
            return None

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
        return any(old == path for old, _ in self._moves)

    def former_paths(self, path: str) -> list[str]:
        names = [path]
        for old, new in reversed(self._moves):
            if new == names[-1]:
                names.append(old)
        return [name for name in names[1:] if not self.holds(name)]

    @cached_property
    def _moves(self) -> list[_Move]:
        """Oldest first, with those that are not committed yet."""
        if not self.holds(".git"):
            return []
        try:
            head = git(self.root, "rev-parse", "HEAD", timeout=_GIT_SECONDS).strip()
            uncommitted = git(self.root, "diff", *_CHANGES, head, "--", timeout=_GIT_SECONDS)
        except LogError:  # Without git or commits, the files themselves still tell what is there.
            return []
        return [*_committed_moves(self.root, head), *_moves_in(uncommitted)]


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
