"""Read the conversations that the Entire CLI stores in a git repository.

A checkpoint is a folder on the branch `entire/checkpoints/v1`, or the tree of a ref under `refs/entire/checkpoints/`.
For each session it has `metadata.json`, and the agent's own log so far as `full.jsonl`, cut into parts if it is large.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from hardwon.core import project_id
from hardwon.core.errors import LogError
from hardwon.core.git import git, git_bytes
from hardwon.core.hashing import digest
from hardwon.core.machine_name import machine_of
from hardwon.core.run import Run
from hardwon.traces.decompression import Warn
from hardwon.traces.incremental_reading import IncrementalReader
from hardwon.traces.json_fields import Fields, embedded
from hardwon.traces.log_file import Log

_BRANCH = "entire/checkpoints/v1"
_REFS = (f"refs/heads/{_BRANCH}", f"refs/remotes/*/{_BRANCH}", "refs/entire/checkpoints/")
_FILE = re.compile(r"(?P<folder>(?:.*/)?)(?P<name>metadata\.json|full\.jsonl(?:\.\d+)?)")
_UNKNOWN_AUTHOR = "a contributor"
_NONE_FOUND = (
    f"it has no checkpoints of the Entire CLI. To get those of its remote, run `git fetch origin {_BRANCH}:{_BRANCH}` "
    "or `git fetch origin 'refs/entire/checkpoints/*:refs/entire/checkpoints/*'`"
)


class _Copy(NamedTuple):
    """The copy of a session that one checkpoint holds."""

    size: int
    ref: str
    folder: str
    metadata: str
    """The blob id of `metadata.json`."""
    parts: tuple[str, ...]
    """The blob ids of the log's parts, in order."""


class StoredConversation(Log):
    """Another person's log, read from git.

    Their requests become tasks but are not kept as the user's words, and the runs are attributed to another machine.
    """

    def __init__(self, checkout: Path, copy: _Copy, project: str) -> None:
        super().__init__(None, named=False)
        self.name = f"{checkout} ({copy.ref}:{copy.folder}full.jsonl)"
        self._checkout, self._copy, self._project = checkout, copy, project

    def stamp(self) -> str:
        return digest(*self._copy.parts, self._project)

    def runs(self, warn: Warn, incremental: IncrementalReader | None = None) -> Iterator[Run]:
        author = git(self._checkout, "log", "-1", "--format=%an", self._copy.ref, "--", self._copy.folder or ":/")
        person, machine = author.strip() or _UNKNOWN_AUTHOR, machine_of(_UNKNOWN_AUTHOR)
        for run in super().runs(warn):
            steps = [replace(step, objection="", heard="") for step in run.steps]
            yield replace(run, project=self._project, said=(), steps=steps, person=person, machine=machine)

    def _open(self) -> AbstractContextManager[IO[bytes]]:
        return io.BytesIO(b"\n".join(_blobs(self._checkout, self._copy.parts)))


def conversations(folder: Path) -> list[StoredConversation]:
    """Return the longest copy of each stored conversation, oldest first. Raises LogError if there are none."""
    checkout = project_id.checkout_root(folder.resolve()) or folder.resolve()
    refs = git(folder, "for-each-ref", "--format=%(refname)", *_REFS).split()
    copies = sorted(copy for ref in refs for copy in _copies(checkout, ref))
    if not copies:
        raise LogError(_NONE_FOUND)
    longest: dict[str, tuple[str, _Copy]] = {}
    for copy, data in zip(copies, _blobs(checkout, [copy.metadata for copy in copies]), strict=True):
        metadata = Fields(embedded(data.decode(errors="replace")))
        longest[metadata.text("session_id") or copy.parts[0]] = metadata.text("created_at"), copy
    project = project_id.from_folder(checkout)
    return [StoredConversation(checkout, copy, project) for _, copy in sorted(longest.values())]


def _copies(checkout: Path, ref: str) -> Iterator[_Copy]:
    folders: dict[str, dict[str, tuple[str, int]]] = defaultdict(dict)
    for line in filter(None, git(checkout, "ls-tree", "-r", "-l", "-z", "--full-tree", ref).split("\0")):
        facts, _, path = line.partition("\t")
        _, kind, blob, size = facts.split()
        # A partial clone has no size for a blob that it lacks.
        if kind == "blob" and size.isdigit() and (file := _FILE.fullmatch(path)):
            folders[file["folder"]][file["name"]] = blob, int(size)
    for folder, files in folders.items():
        metadata, _ = files.pop("metadata.json", ("", 0))
        if total := sum(size for _, size in files.values()):
            yield _Copy(total, ref, folder, metadata, tuple(files[name][0] for name in sorted(files)))


def _blobs(checkout: Path, ids: Iterable[str]) -> Iterator[bytes]:
    """Yield the contents of these blobs, read with one git process. A missing blob is empty."""
    output = io.BytesIO(git_bytes(checkout, "cat-file", "--batch", given="".join(f"{each}\n" for each in ids)))
    while header := output.readline():
        size = header.split()[-1]
        yield output.read(int(size) + 1)[:-1] if size.isdigit() else b""
