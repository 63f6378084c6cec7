"""The results of a search over the passages of conversations, commit messages and records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import auto

from hardwon.core.enum_base import Choice

PASSAGE_LENGTH = 1200
"""The most characters in a passage. That fits a cause and its fix, while five hits cost about 1,500 tokens."""
DEFAULT_HITS = 5


class PassageSource(Choice):
    CONVERSATION = auto()
    COMMIT = auto()
    RECORD = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchHit:
    """One passage that a search found, and where it comes from."""

    text: str
    source: PassageSource
    run: str | None
    """The id of the stored run. For a record, that is the run which it names as its source, if any."""
    time: datetime
    step: int | None = None
    """The step of the run at which the passage begins, counted from 1."""
    title: str = ""
    """The first line of the run's request, or the commit's subject."""
    commit: str | None = None
    record: str | None = None

    @property
    def heading(self) -> str:
        """One line that gives the passage's date and origin."""
        if self.record or self.commit:
            place = f"record {self.record}" if self.record else f"commit {(self.commit or '')[:10]}, run {self.run}"
        else:
            place = f"conversation, run {self.run}" + (f", step {self.step}" if self.step else "")
        about = f": {self.title}" if self.title and self.title.rstrip("…") not in self.text else ""
        return f"{self.time:%Y-%m-%d} {place}{about}"


@dataclass(frozen=True)
class SearchResults:
    """The hits of a search, best first. It can be iterated and indexed like a list."""

    hits: Sequence[SearchHit] = ()

    def __iter__(self) -> Iterator[SearchHit]:
        return iter(self.hits)

    def __len__(self) -> int:
        return len(self.hits)

    def __getitem__(self, place: int) -> SearchHit:
        return self.hits[place]
