"""A LangChain retriever that refines another retriever's results with experience."""

from collections.abc import Callable
from typing import Any

from hardwon.agents.search_wrapper import PER_CALL, Refiner
from hardwon.core.errors import UsageError
from hardwon.core.refined_results import Hit
from hardwon.memory import Memory

try:
    from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import RunnableConfig, ensure_config
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("This retriever needs the extra `hardwon[langchain]`.", name=error.name) from error


def _id_of(document: Document) -> str:
    name = document.id or document.metadata.get("id") or document.metadata.get("source")
    if name is None:
        raise UsageError("A document has no id, and no id or source in its metadata; say how to get one with `id_of`.")
    return str(name)


class ExperienceRetriever(BaseRetriever):
    """A retriever that re-ranks another's documents by experience, and adds notes and missed documents.

    Notes are appended to a document's content, since that is all that most chains show a model. A call may give
    `end_user`, `allowed`, `versions` and `conversation`: as keywords, or in a chain, in the `configurable` of its
    config.
    """

    retriever: BaseRetriever
    memory: Memory
    id_of: Callable[[Document], str] = _id_of
    load: Callable[[str], Document | None] | None = None
    """Fetches a document that the retriever missed. Without it, such a document holds only its note."""
    limit: int | None = None
    allowed: Callable[[str], bool] | None = None
    options: dict[str, Any] | None = None
    """Further options for `Memory.refine`."""

    def invoke(self, input: str, config: RunnableConfig | None = None, **named: Any) -> list[Document]:
        return super().invoke(input, config, **_options_from_config(config) | named)

    async def ainvoke(self, input: str, config: RunnableConfig | None = None, **named: Any) -> list[Document]:
        return await super().ainvoke(input, config, **_options_from_config(config) | named)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **named: Any
    ) -> list[Document]:
        found = self.retriever.invoke(query, {"callbacks": run_manager.get_child()})
        return list(self._refiner(named)(query, found))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **named: Any
    ) -> list[Document]:
        found = await self.retriever.ainvoke(query, {"callbacks": run_manager.get_child()})
        return list(await self._refiner(named).in_thread(query, found))

    def _refiner(self, named: dict[str, Any]) -> Refiner[Document]:
        options = {"limit": self.limit, "allowed": self.allowed, **(self.options or {})}
        load = self.load or (lambda artifact: Document("", id=artifact))
        refiner = Refiner(self.memory, self.id_of, lambda hit: load(hit.artifact), _annotate, options)
        return refiner.using(**{name: named.get(name) for name in PER_CALL})


def _options_from_config(config: RunnableConfig | None) -> dict[str, Any]:
    return {name: value for name, value in ensure_config(config)["configurable"].items() if name in PER_CALL}


def _annotate(document: Document, hit: Hit) -> Document:
    if not hit.text:
        return document
    content = f"{document.page_content}\n\n{hit.text}".lstrip("\n")
    metadata = {**document.metadata, "hardwon_added": hit.is_added, "hardwon_freshness": hit.freshness.value}
    return document.model_copy(update={"page_content": content, "metadata": metadata})
