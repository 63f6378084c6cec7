"""Vectors for passages and for queries. Without a model, everything works by keywords."""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from hardwon.core.caller import Caller
from hardwon.core.errors import ModelError
from hardwon.core.settings import NO_MODEL
from hardwon.providers.embedding import OnnxEmbedder
from hardwon.recall import Meaning
from hardwon.store import Store

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vector = NDArray[np.float32]

logger = logging.getLogger("hardwon")
# About a second of work, which is what Ctrl-C loses.
_BATCH = 32
_REMEMBERED_VECTORS = 2048


class Embedding:
    def __init__(self, store: Store, model: str) -> None:
        self._store, self._model = store, model
        self._embedder = OnnxEmbedder(model)
        self._is_off = model.lower() == NO_MODEL
        self._vector = lru_cache(_REMEMBERED_VECTORS)(self._one)

    def catch_up(
        self, caller: Caller, progress: Callable[[str, int, int], None] = lambda *_: None, *, download: bool = True
    ) -> None:
        """Embeds every passage that has no vector yet, those of earlier calls included."""
        if self._is_off:
            return
        with self._store.read(caller) as store:
            missing = store.vectors.missing(self._model)
        for done in range(0, len(missing), _BATCH):
            progress("Embedding", done, len(missing))
            with self._store.read(caller) as store:
                texts = store.vectors.texts(missing[done : done + _BATCH])
            vectors = self._embed(list(texts.values()), download=download)
            if vectors is None:
                return
            with self._store.write(caller) as store:
                store.vectors.put(self._model, dict(zip(texts, vectors, strict=True)))

    def meaning(self, caller: Caller, project: str, task: str) -> Meaning | None:
        """An agent is waiting, so this downloads nothing, and loads the model only if it can help."""
        if self._is_off or not task:
            return None
        with self._store.read(caller) as store:
            can_help = store.vectors.exist(project, self._model)
        vector = self._one(task) if can_help else None
        return None if vector is None else Meaning(self._model, vector)

    def likeness(self, first: str, second: str) -> float | None:
        """The cosine of two notes, or None where the model is absent or cannot read them."""
        vectors = self._vector(first), self._vector(second)
        return None if vectors[0] is None or vectors[1] is None else float(vectors[0] @ vectors[1])

    def _one(self, text: str) -> "Vector | None":
        vectors = self._embed([text], download=False)
        return vectors[0] if vectors else None

    def _embed(self, texts: Sequence[str], *, download: bool) -> "list[Vector | None] | None":
        if self._is_off:
            return None
        try:
            self._embedder.load(download=download)
            return self._embedder.embed(texts)
        except ModelError as error:
            # A model that is merely not downloaded yet is no fault; one that cannot be had is told once.
            if download:
                self._is_off = True
                logger.warning("%s Until then recall works by keywords; a later `learn` embeds what is missing.", error)
            else:
                logger.info("%s", error)
            return None
