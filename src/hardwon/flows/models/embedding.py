"""Embed passages and queries. Without an embedding model, recall uses keywords only."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

from hardwon.core.caller import Caller
from hardwon.core.errors import ModelError
from hardwon.core.progress import Progress, silent
from hardwon.core.record import Sensitivity
from hardwon.core.settings import NO_MODEL, Settings
from hardwon.providers.embedding import OnnxEmbedder
from hardwon.recall.record_finder import QueryEmbedding
from hardwon.store import Store, Transaction
from hardwon.store.connection import Scopes
from hardwon.store.scoped_write import write_in

if TYPE_CHECKING:
    from hardwon.flows.models.metering import MeteredEmbedder
    from hardwon.store.vectors import Vector

logger = logging.getLogger("hardwon")
# About a second of work, which is the most that Ctrl-C can lose.
_BATCH_SIZE = 32
# Vectors are cached because an agent asks about one task many times, and a note is compared before it is stored.
_VECTOR_CACHE_SIZE = 256


class Embedding:
    """The embedding model for a store. It runs on this machine, unless the settings name an endpoint."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings, self._model = store, settings, settings.embedding_model
        self._is_remote = bool(settings.embedding_base_url)
        self._local = OnnxEmbedder(self._model)
        self._is_off = self._model.lower() == NO_MODEL
        self._vector = lru_cache(_VECTOR_CACHE_SIZE)(lambda text: self._local.embed([text])[0])

    def embed_missing(
        self, caller: Caller, progress: Progress = silent, *, download: bool = True, scopes: Scopes | None = None
    ) -> None:
        """Embed the passages that have no vector from this model yet, in `scopes` or else the whole organization."""
        missing = [] if self._is_off else self._missing(caller, scopes)
        for done in range(0, len(missing), _BATCH_SIZE):
            progress("Embedding", done, len(missing))
            with self._store.read(caller) as store:
                texts = store.vectors.texts(missing[done : done + _BATCH_SIZE])
            try:
                vectors = self._embed(caller, "", list(texts.values()), is_awaited=not download)
            except ModelError as error:
                # A model that is just not downloaded yet is not an error. A failed download is not retried.
                self._is_off = download and not self._is_remote
                level = logging.WARNING if download or self._is_remote else logging.INFO
                logger.log(
                    level, "%s Until then recall works by keywords; a later `learn` embeds what is missing.", error
                )
                return
            if write_in(self._store, caller, (), partial(self._put, dict(zip(texts, vectors, strict=True)))):
                self.embed_missing(caller, progress, download=download)
                return

    def embed_query(self, caller: Caller, project: str, task: str) -> QueryEmbedding | None:
        """Return a task's embedding, or None if keywords must be used instead.

        An agent is waiting, so this never downloads the model, and loads it only if there are vectors to compare with.
        """
        if self._is_off or not task:
            return None
        with self._store.read(caller) as store:
            # In a pool the lessons come from other projects, so this project need not have vectors.
            can_help = store.vectors.exist(project, self._model) or store.model_backlog.recipe() is not None
        try:
            return self.require_query_embedding(caller, project, task, is_awaited=True) if can_help else None
        except ModelError as error:
            logger.log(logging.WARNING if self._is_remote else logging.INFO, "%s Keywords are used instead.", error)
            return None

    def require_query_embedding(
        self, caller: Caller, project: str, text: str, *, is_awaited: bool = False
    ) -> QueryEmbedding | None:
        """Return a text's embedding, or None if the model cannot read it. Raises ModelError if it is unavailable."""
        if self._is_off:
            raise ModelError("This needs an embedding model. Check HARDWON_EMBEDDING_MODEL.")
        [vector] = self._embed(caller, project, [text], is_awaited=is_awaited)
        with self._store.read(caller) as store:
            width = store.vectors.width(self._model)
        if vector is not None and width not in (None, len(vector)):
            raise ModelError(
                f"{self._model} is no longer the model that made the stored vectors; learn a run to renew them."
            )
        return None if vector is None else QueryEmbedding(self._model, vector)

    @property
    def can_compare(self) -> bool:
        """Whether `similarity` can use a model. It never uses an endpoint, since the texts may be confidential."""
        return not (self._is_off or self._is_remote)

    def similarity(self, first: str, second: str) -> float | None:
        """Return the cosine similarity of two statements, or None if there is no model or it cannot read them."""
        if not self.can_compare:
            return None
        try:
            one, other = self._vector(first), self._vector(second)
        except ModelError as error:
            logger.info("%s", error)
            return None
        return None if one is None or other is None else float(one @ other)

    def _put(self, vectors: "Mapping[str, Vector | None]", store: Transaction) -> bool:
        """Store vectors. If their width shows that the model has changed, drop the old ones and return True."""
        width = next((len(vector) for vector in vectors.values() if vector is not None), None)
        model_changed = width is not None and store.vectors.width(self._model) not in (None, width)
        if model_changed:
            store.vectors.drop(self._model)
        store.vectors.put(self._model, vectors)
        return model_changed

    def _missing(self, caller: Caller, scopes: Scopes | None) -> list[str]:
        @lru_cache
        def ceiling(project: str | None) -> Sensitivity:
            settings = self._settings.for_project(project) if project else self._settings
            return min(settings.ceiling, caller.ceiling, key=lambda level: level.rank)

        with self._store.read(caller) as store:
            missing = store.vectors.missing(self._model, scopes)
            return store.vectors.sendable(missing, ceiling) if self._is_remote else missing

    def _embed(self, caller: Caller, project: str, texts: Sequence[str], *, is_awaited: bool) -> "list[Vector | None]":
        if self._is_remote:
            return self._remote.embed(caller, project, texts, is_awaited=is_awaited)
        self._local.load(download=not is_awaited)
        return [self._vector(texts[0])] if len(texts) == 1 else self._local.embed(texts)

    @cached_property
    def _remote(self) -> "MeteredEmbedder":
        from hardwon.flows.models.metering import Meter, MeteredEmbedder

        return MeteredEmbedder(Meter(self._store, self._settings))
