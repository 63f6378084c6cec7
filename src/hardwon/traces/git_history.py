"""Read a repository's history as runs: a commit's message is the task, and its changes are the steps."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from hardwon.core import project_id
from hardwon.core.errors import LogError
from hardwon.core.git import git
from hardwon.core.run import COMMIT_FORMAT, Run, Step

DEFAULT_COMMITS = 1000
"""How many commits to read by default. Older ones say little about today's code, and each costs an embedding."""

# A commit with more files is a reformatting, a move or an import, and its message describes none of them.
_MAX_FILES = 12
# Enough of a file's diff for its snippets and symbols. Whole diffs would copy the repository into the store.
_MAX_DIFF_LINES = 60
_MAX_LINE_LENGTH = 300
_COMMITS_PER_CALL = 100
_MECHANICAL = re.compile(r"(Revert \"|Merge (branch|pull|remote)|fixup! |squash! )")
_REVERT_NOTICE = re.compile(r"This reverts commit \w+\.?")
_TRAILER = re.compile(r"^(?:[A-Z][a-z]+(?:-[A-Za-z]+)+|Cc): .*\n?", re.MULTILINE)
_LOCK_FILE = re.compile(r"(\.lock|-lock\.(json|yaml)|(^|/)go\.sum)$")
_DIFF = ("--find-renames", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")


class _CommitEntry(NamedTuple):
    hash: str
    time: datetime
    message: str
    """The commit message, without its trailers."""
    changes: str
    """The changed files' names, one per line, or the patch, depending on the options given to `git log`."""

    @property
    def is_focused(self) -> bool:
        """Whether this is an ordinary commit with few enough files for its message to describe each of them."""
        return 0 < len(self.changes.strip().splitlines()) <= _MAX_FILES and not _MECHANICAL.match(self.message)

    @property
    def has_body(self) -> bool:
        return bool(_REVERT_NOTICE.sub("", self.message.partition("\n")[2]).strip())


def commits(folder: Path, limit: int = DEFAULT_COMMITS) -> list[str]:
    """Return the hashes of the current branch's latest commits, oldest first.

    Merges are left out, and so are sweeping or mechanical commits whose message has no body.
    """
    root = _root(folder)
    if not git(root, "rev-list", "--max-count=1", "--ignore-missing", "HEAD"):
        return []
    # The oldest commit of a shallow clone seems to add every file.
    is_shallow = git(root, "rev-parse", "--is-shallow-repository").strip() == "true"
    options = ("--no-merges", f"--min-parents={int(is_shallow)}", f"--max-count={limit}", "--name-only")
    return [entry.hash for entry in reversed(_log(root, *options, "HEAD")) if entry.is_focused or entry.has_body]


def runs(folder: Path, hashes: list[str]) -> Iterator[Run]:
    """Yield a run for each commit that changes a text file or has a message body. Authors are left out.

    The run of a revert or a sweeping change has only the message, and no steps.
    """
    root = _root(folder)
    name = project_id.from_folder(root)
    for start in range(0, len(hashes), _COMMITS_PER_CALL):
        entries = _log(root, "--no-walk=unsorted", "--name-only", *hashes[start : start + _COMMITS_PER_CALL])
        focused = [entry.hash for entry in entries if entry.is_focused]
        diffs = _log(root, "--no-walk=unsorted", "--patch", "--unified=0", *focused) if focused else []
        patches = {entry.hash: entry.changes for entry in diffs}
        for entry in entries:
            steps = list(_steps(patches.get(entry.hash, "")))
            if entry.message and (steps or entry.has_body):
                yield Run(
                    task=entry.message,
                    steps=steps,
                    id=run_id(entry.hash),
                    project=name,
                    format=COMMIT_FORMAT,
                    started=entry.time,
                )


def run_id(commit: str) -> str:
    return f"commit:{commit}"


def _log(root: Path, *options: str) -> list[_CommitEntry]:
    text = git(root, "log", "--format=%x00%x00%H%x00%cI%x00%B%x00", *_DIFF, *options, "--")
    fields = (entry.split("\0", 3) for entry in re.split(r"\0\0(?=[0-9a-f]{40,64}\0)", text)[1:])
    return [
        _CommitEntry(commit, datetime.fromisoformat(time), _TRAILER.sub("", message).strip(), changes)
        for commit, time, message, changes in fields
    ]


def _root(folder: Path) -> Path:
    root = project_id.checkout_root(folder.resolve())
    if root is None:
        raise LogError("it is not in a git repository" if folder.is_dir() else "there is no such folder")
    return root


def _steps(patch: str) -> Iterator[Step]:
    """Yield one `apply_patch` step for each file in a patch, apart from lock files."""
    for diff in re.split(r"^diff --git .*\n", patch, flags=re.MULTILINE)[1:]:
        # A deleted, binary or merely renamed file has no such line.
        header = re.search(r"^\+\+\+ b/(.+?)\t?$", diff, re.MULTILINE)
        if header and not _LOCK_FILE.search(header[1]):
            hunks = diff[header.end() + 1 :].splitlines()[:_MAX_DIFF_LINES]
            lines = (f"*** Update File: {header[1]}", *(line[:_MAX_LINE_LENGTH] for line in hunks))
            yield Step(tool="apply_patch", arguments={"patch": "\n".join(lines)})
