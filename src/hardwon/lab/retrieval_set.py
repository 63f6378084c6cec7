"""Read a retrieval set: a folder with a corpus, tasks with their gold artifacts, and search results for each task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, TypeVar

import msgspec

from hardwon.core.errors import LogError, UsageError
from hardwon.traces.json_stream import pieces_of

Row = TypeVar("Row")


@dataclass(frozen=True, slots=True)
class RetrievalTask:
    """A question, with the ids of the gold artifacts that answer it."""

    id: str
    question: str
    gold: list[str]
    split: Literal["past", "test"]
    sql: str | None = None
    """The query that answered it. It gives the answer away, so only a past task's is used."""
    answers: Sequence[str] = ()
    """The accepted answers, if the set has any."""


@dataclass(frozen=True, slots=True)
class _Artifact:
    id: str
    text: str


@dataclass(frozen=True, slots=True)
class _SearchRow:
    id: str
    results: list[str]


@dataclass(frozen=True, slots=True)
class RetrievalSet:
    """A corpus, with past tasks to learn from and test tasks to score."""

    name: str
    texts: Mapping[str, str]
    """The text of each artifact, by id."""
    past: Sequence[RetrievalTask]
    test: Sequence[RetrievalTask]
    results: Mapping[str, Sequence[str]]
    """The ranked search results for each task's id, best first."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a set from its folder. Raises UsageError if it is incomplete or malformed."""
        texts = {artifact.id: artifact.text for artifact in read_rows(folder, "artifacts", _Artifact)}
        tasks = list(read_rows(folder, "tasks", RetrievalTask))
        results = {search.id: search.results for search in read_rows(folder, "search", _SearchRow)}
        past, test = ([task for task in tasks if task.split == split] for split in ("past", "test"))
        if not test:
            raise UsageError(f"{folder} has no task whose split is test, so there is nothing to score.")
        for task in test:
            if task.id not in results or not task.gold:
                missing = "search results" if task.gold else "gold artifacts"
                raise UsageError(f"The test task {task.id} in {folder} has no {missing}.")
        return cls(folder.resolve().name, texts, past, test, results)


def read_rows(folder: Path, name: str, row_type: type[Row]) -> Iterator[Row]:
    """Yield the rows of `name.jsonl.gz` or `name.jsonl` in a folder, each decoded as `row_type`."""
    path = next((path for suffix in (".gz", "") if (path := folder / f"{name}.jsonl{suffix}").is_file()), None)
    if path is None:
        raise UsageError(f"{folder} is no task set: it has no {name}.jsonl.gz.")
    try:
        lines = list(pieces_of(path))
    except LogError as error:
        raise UsageError(f"Cannot read {path}: {error}.") from error
    for number, line in lines:
        try:
            yield msgspec.json.decode(line, type=row_type)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise UsageError(f"Line {number} of {path} is wrong: {error}.") from error
