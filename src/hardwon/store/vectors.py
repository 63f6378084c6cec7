"""Storage and search for the passages' vectors, by embedding model. They can always be recomputed from the text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from hardwon.core.record import Scope, Sensitivity
from hardwon.store.connection import Scopes
from hardwon.store.index import PARTITIONS
from hardwon.store.transaction_part import EACH, Row, TransactionPart, each

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vector = NDArray[np.float32]


class Vectors(TransactionPart, ABC):
    """The passages' vectors, which have unit length. Each engine's subclass stores and searches them its own way."""

    def sendable(self, digests: Sequence[str], ceiling: Callable[[str | None], Sensitivity]) -> list[str]:
        """Return the digests of the texts that may be sent to a remote embedding model.

        A text may be sent if no record that it leads to is more sensitive than `ceiling` allows for the record's
        project.
        """
        rows = self._db.execute(
            "SELECT digest, scope, scope_id, sensitivity FROM passages JOIN cues ON passage = passages.id"
            f" JOIN records ON records.id = record WHERE digest IN {EACH} AND records.organization = ?",
            (each(digests), self._caller.organization),
        )
        is_allowed: dict[str, bool] = {}
        for key, scope, scope_id, level in rows:
            limit = ceiling(scope_id if scope == Scope.PROJECT else None)
            is_allowed[key] = is_allowed.get(key, True) and Sensitivity(level).rank <= limit.rank
        return [key for key in digests if is_allowed.get(key)]

    def texts(self, digests: list[str]) -> dict[str, str]:
        """Return the text of each passage, by digest."""
        rows = self._db.execute(f"SELECT digest, text FROM passages WHERE digest IN {EACH}", (each(digests),))
        return dict(map(tuple, rows))

    def missing(self, model: str, scopes: Scopes | None = None) -> list[str]:
        """Return the digests of the texts that a model has yet to embed.

        Without `scopes`, this covers all of the organization's passages and the global ones.
        """
        spaces = {self._space(*scope) + partition for scope in scopes or () for partition in PARTITIONS}
        return list(dict.fromkeys(key for key, space in self._unembedded(model) if scopes is None or space in spaces))

    @abstractmethod
    def _unembedded(self, model: str) -> Iterable[Row]:
        """Return the digest and space of the organization's and the global passages that a model has yet to embed."""

    @abstractmethod
    def put(self, model: str, vectors: Mapping[str, "Vector | None"]) -> None:
        """Store vectors by their texts' digests. None marks a text that the model cannot embed.

        Texts that were deleted in the meantime are skipped. No scope needs to be locked.
        """

    @abstractmethod
    def drop(self, model: str) -> None:
        """Delete a model's vectors."""

    @abstractmethod
    def exist(self, project: str, model: str) -> bool:
        """Return whether any task, note or lesson that is visible from a project has a vector from this model."""

    @abstractmethod
    def width(self, model: str) -> int | None:
        """Return the number of dimensions of a model's vectors, or None if it has none."""

    @abstractmethod
    def lacking(self, passages: Iterable[int], model: str) -> list[int]:
        """Return the passages that have no vector, either not yet or because the model cannot embed them."""

    @abstractmethod
    def unreadable(self, passages: Iterable[int], model: str) -> list[int]:
        """Return the passages that the model has tried and cannot embed."""

    @abstractmethod
    def of(self, passages: Iterable[int], model: str) -> dict[int, "Vector"]:
        """Return the vectors of those passages that have one, by passage id."""

    @abstractmethod
    def similarities(
        self, project: str, model: str, vector: "Vector", limit: int, partition: str = ""
    ) -> dict[int, float]:
        """Return the `limit` passages nearest to `vector`, nearest first, each with its cosine similarity."""
