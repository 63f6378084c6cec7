"""A LlamaIndex retriever that refines another retriever's results with experience."""

import copy
import math
from collections.abc import Callable
from typing import Any, Self

from hardwon.agents.search_wrapper import Refiner
from hardwon.core.refined_results import Hit
from hardwon.memory import Memory

try:
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import BaseNode, NodeWithScore, QueryBundle, TextNode
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("This retriever needs the extra `hardwon[llamaindex]`.", name=error.name) from error

_KEY = "hardwon"


class ExperienceRetriever(BaseRetriever):
    """A retriever that re-ranks another's nodes by experience, and adds notes and missed nodes.

    Notes go in a node's metadata, where the chat model sees them and the embedding model does not. An artifact is a
    node's source document, or the node itself if it has none, unless `id_of` says otherwise. `load` fetches a node that
    the retriever missed; without it, such a node holds only its note. `options` go to `Memory.refine`.
    """

    def __init__(
        self,
        retriever: BaseRetriever,
        memory: Memory,
        *,
        id_of: Callable[[BaseNode], str] = lambda node: node.ref_doc_id or node.node_id,
        load: Callable[[str], BaseNode | None] = lambda artifact: TextNode(id_=artifact),
        **options: Any,
    ) -> None:
        super().__init__(callback_manager=retriever.callback_manager)
        self._retriever, self._load = retriever, load
        self._refiner = Refiner(memory, lambda scored: id_of(scored.node), self._load_node, _annotate, options)

    def using(self, **options: Any) -> Self:
        """Return a cheap copy for one user's calls, with `end_user`, `allowed`, `versions` or `conversation` set."""
        retriever = copy.copy(self)
        retriever._refiner = self._refiner.using(**options)
        return retriever

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return list(self._refiner(query_bundle.query_str, self._retriever.retrieve(query_bundle)))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = await self._retriever.aretrieve(query_bundle)
        return list(await self._refiner.in_thread(query_bundle.query_str, found))

    def _load_node(self, hit: Hit) -> NodeWithScore | None:
        node = self._load(hit.artifact)
        return None if node is None else NodeWithScore(node=node)


def _annotate(scored: NodeWithScore, hit: Hit) -> NodeWithScore:
    node = scored.node
    if hit.text:
        hidden = [*node.excluded_embed_metadata_keys, _KEY]
        node = node.model_copy(
            update={"metadata": {**node.metadata, _KEY: hit.text}, "excluded_embed_metadata_keys": hidden}
        )
    # Later stages sort by score, so it must follow the new order. They expect one from 0 to 1.
    return NodeWithScore(node=node, score=1 / (1 + math.exp(-hit.score)))
