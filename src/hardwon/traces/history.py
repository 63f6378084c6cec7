"""A repository's history, read as runs: a commit's message is the task, and its changes are the steps."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from hardwon.core import project
from hardwon.core.errors import LogError
from hardwon.core.git import git
from hardwon.core.run import COMMIT_FORMAT, Run, Step

DEFAULT_COMMITS = 1000
"""Older ones say little about today's code, and each costs an embedding."""

# A commit with more files is a reformatting, a move or an import, and its message describes none of them.
_MAX_FILES = 12
# Enough of a file's diff for its snippets and symbols. Whole diffs would copy the repository into the store.
_MAX_DIFF_LINES = 60
_MAX_LINE_LENGTH = 300
_COMMITS_PER_CALL = 100
_MECHANICAL = re.compile(r"(Revert \"|Merge (branch|pull|remote)|fixup! |squash! )")
_TRAILER = re.compile(r"^(?:[A-Z][a-z]+(?:-[A-Za-z]+)+|Cc): .*\n?", re.MULTILINE)
_LOCK_FILE = re.compile(r"(\.lock|-lock\.(json|yaml)|(^|/)go\.sum)$")
_DIFF = ("--find-renames", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")


def commits(folder: Path, limit: int = DEFAULT_COMMITS) -> list[str]:
    """The latest commits of the current branch, oldest first, without merges and sweeping changes."""
    root = _root(folder)
    if not git(root, "rev-list", "--max-count=1", "--ignore-missing", "HEAD"):
        return []
    # The oldest commit of a shallow clone seems to add every file.
    is_shallow = git(root, "rev-parse", "--is-shallow-repository").strip() == "true"
    options = ("--no-merges", f"--min-parents={int(is_shallow)}", f"--max-count={limit}", "--name-only", *_DIFF)
    entries = git(root, "log", *options, "--format=%x00%H %s", "HEAD", "--").split("\0")[1:]
    return [
        heading.split()[0]
        for heading, *files in (entry.replace("\n\n", "\n").strip().split("\n") for entry in reversed(entries))
        if 0 < len(files) <= _MAX_FILES and not _MECHANICAL.match(heading.partition(" ")[2])
    ]


def runs(folder: Path, hashes: list[str]) -> Iterator[Run]:
    """A run for each of the commits that has a message and changes some text. Authors are left out."""
    root = _root(folder)
    name = project.from_folder(root)
    for start in range(0, len(hashes), _COMMITS_PER_CALL):
        options = ("--no-walk=unsorted", "--patch", "--unified=0", "--format=%x00%x00%H%x00%cI%x00%B%x00", *_DIFF)
        text = git(root, "log", *options, *hashes[start : start + _COMMITS_PER_CALL], "--")
        for entry in re.split(r"\0\0(?=[0-9a-f]{40,64}\0)", text)[1:]:
            commit, time, message, patch = entry.split("\0", 3)
            task, steps = _TRAILER.sub("", message).strip(), list(_steps(patch))
            if task and steps:
                started = datetime.fromisoformat(time)
                yield Run(
                    task=task, steps=steps, id=run_id(commit), project=name, format=COMMIT_FORMAT, started=started
                )


def run_id(commit: str) -> str:
    return f"commit:{commit}"


def _root(folder: Path) -> Path:
    root = project.checkout_root(folder.resolve())
    if root is None:
        raise LogError("it is not in a git repository" if folder.is_dir() else "there is no such folder")
    return root


def _steps(patch: str) -> Iterator[Step]:
    for diff in re.split(r"^diff --git .*\n", patch, flags=re.MULTILINE)[1:]:
        # A deleted, binary or merely renamed file has no such line.
        header = re.search(r"^\+\+\+ b/(.+?)\t?$", diff, re.MULTILINE)
        if header and not _LOCK_FILE.search(header[1]):
            hunks = diff[header.end() + 1 :].splitlines()[:_MAX_DIFF_LINES]
            lines = (f"*** Update File: {header[1]}", *(line[:_MAX_LINE_LENGTH] for line in hunks))
            yield Step(tool="apply_patch", arguments={"patch": "\n".join(lines)})
