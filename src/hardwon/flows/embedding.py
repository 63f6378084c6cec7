"""Vectors for passages and for queries. Without a model, everything works by keywords."""

import logging
from collections.abc import Callable, Sequence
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

logger = logging.getLogger("hardwon")
# About a second of work, which is what Ctrl-C loses.
_BATCH = 32


class Embedding:
    def __init__(self, store: Store, caller: Caller, model: str) -> None:
        self._store, self._caller, self._model = store, caller, model
        self._embedder = OnnxEmbedder(model)
        self._is_off = model.lower() == NO_MODEL

    def catch_up(self, progress: Callable[[str, int, int], None]) -> None:
        """Embeds every passage that has no vector yet, those of earlier calls included."""
        if self._is_off:
            return
        with self._store.read(self._caller) as store:
            missing = store.vectors.missing(self._model)
        for done in range(0, len(missing), _BATCH):
            progress("Embedding", done, len(missing))
            with self._store.read(self._caller) as store:
                texts = store.vectors.texts(missing[done : done + _BATCH])
            vectors = self._embed(list(texts.values()), download=True)
            if vectors is None:
                return
            with self._store.write(self._caller) as store:
                store.vectors.put(self._model, dict(zip(texts, vectors, strict=True)))

    def meaning(self, project: str, task: str) -> Meaning | None:
        """An agent is waiting, so this downloads nothing, and loads the model only if it can help."""
        if self._is_off or not task:
            return None
        with self._store.read(self._caller) as store:
            can_help = store.vectors.exist(project, self._model)
        vectors = self._embed([task], download=False) if can_help else None
        return Meaning(self._model, vectors[0]) if vectors and vectors[0] is not None else None

    def _embed(self, texts: Sequence[str], *, download: bool) -> "list[NDArray[np.float32] | None] | None":
        try:
            self._embedder.load(download=download)
            return self._embedder.embed(texts)
        except ModelError as error:
            self._is_off = True
            logger.warning("%s Until then recall works by keywords; a later `learn` embeds what is missing.", error)
            return None
