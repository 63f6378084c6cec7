"""The passages' vectors, each tagged with its model. They can always be made again from the text."""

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
    """Each engine keeps and searches them in its own way. They are of unit length."""

    def sendable(self, digests: Sequence[str], ceiling: Callable[[str | None], Sensitivity]) -> list[str]:
        """Those that may leave this machine: no record that they lead to is above its project's ceiling."""
        rows = self._db.execute(
            "SELECT digest, scope, scope_id, sensitivity FROM passages JOIN cues ON passage = passages.id"
            f" JOIN records ON records.id = record WHERE digest IN {EACH} AND records.organization = ?",
            (each(digests), self._caller.organization),
        )
        is_cleared: dict[str, bool] = {}
        for key, scope, scope_id, level in rows:
            most = ceiling(scope_id if scope == Scope.PROJECT else None)
            is_cleared[key] = is_cleared.get(key, True) and Sensitivity(level).rank <= most.rank
        return [key for key in digests if is_cleared.get(key)]

    def texts(self, digests: list[str]) -> dict[str, str]:
        rows = self._db.execute(f"SELECT digest, text FROM passages WHERE digest IN {EACH}", (each(digests),))
        return dict(map(tuple, rows))

    def missing(self, model: str, scopes: Scopes | None = None) -> list[str]:
        """The digests of the texts that a model has yet to embed: of some scopes, or the organization's and global."""
        spaces = {self._space(*scope) + partition for scope in scopes or () for partition in PARTITIONS}
        return list(dict.fromkeys(key for key, space in self._unembedded(model) if scopes is None or space in spaces))

    @abstractmethod
    def _unembedded(self, model: str) -> Iterable[Row]:
        """The digest and the space of each such passage, of the caller's organization or global."""

    @abstractmethod
    def put(self, model: str, vectors: Mapping[str, "Vector | None"]) -> None:
        """By their texts' digests; None for a text that the model cannot read. A text may be gone by now.

        It needs no scope to be locked.
        """

    @abstractmethod
    def drop(self, model: str) -> None: ...

    @abstractmethod
    def exist(self, project: str, model: str) -> bool:
        """Whether any task, note or lesson that is seen from a project has one."""

    @abstractmethod
    def width(self, model: str) -> int | None:
        """That of a model's vectors, if it has any."""

    @abstractmethod
    def lacking(self, passages: Iterable[int], model: str) -> list[int]:
        """Those of the passages that have no vector, or none yet."""

    @abstractmethod
    def unreadable(self, passages: Iterable[int], model: str) -> list[int]:
        """Those of the passages of which the model has found that it cannot embed them."""

    @abstractmethod
    def of(self, passages: Iterable[int], model: str) -> dict[int, "Vector"]:
        """For those of the passages that have one."""

    @abstractmethod
    def similarities(
        self, project: str, model: str, vector: "Vector", limit: int, partition: str = ""
    ) -> dict[int, float]:
        """The nearest passages first, each with its cosine."""
