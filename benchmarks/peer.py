"""mem0's side of the benchmark. It runs in mem0's own environment, with a home folder of its own.

    peer.py add       stores the texts, and prints their number
    peer.py search    prints the seconds that each search took, and how many memories it gave

Each line of its input is a text in JSON.
It embeds with hardwon's own embedder, so that the model, its settings and its speed are the same on both sides.
"""

import json
import logging
import os
import sqlite3
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from mem0 import Memory
from mem0.utils.factory import EmbedderFactory

from hardwon.providers.embedding import OnnxEmbedder

USER = "benchmark"
WIDTH = 384


class Embedder:
    def __init__(self, config: object) -> None:
        self._model = OnnxEmbedder()
        self._ahead: dict = {}

    def prepare(self, texts: list[str]) -> None:
        """On all cores, for storing them. No query is embedded ahead."""
        self._ahead = dict(zip(texts, self._model.embed(texts), strict=True))

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        vector = self._ahead[text] if self._ahead else self._model.embed([text])[0]
        return [WIDTH**-0.5] * WIDTH if vector is None else vector.tolist()


def opened() -> Memory:
    # mem0 takes only the names of providers that it knows.
    EmbedderFactory.provider_to_class["huggingface"] = f"{__name__}.Embedder"
    store = {"path": str(Path.home() / "qdrant"), "embedding_model_dims": WIDTH}
    return Memory.from_config(
        {
            "embedder": {"provider": "huggingface"},
            "vector_store": {"provider": "qdrant", "config": store},
            "llm": {"provider": "openai", "config": {"api_key": "never used with infer=False"}},
        }
    )


def add(texts: list[str]) -> None:
    # Storing is not timed, and mem0 would wait for the disk several times for each text.
    def connect(*arguments: object, connect=sqlite3.connect, **options: object) -> sqlite3.Connection:
        connection = connect(*arguments, **options)
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
        return connection

    sqlite3.connect = connect
    memory = opened()
    memory.embedding_model.prepare(texts)
    added = memory.add([{"role": "user", "content": text} for text in texts], user_id=USER, infer=False)
    print(len(added["results"]))
    memory.vector_store.client.close()


def search(queries: Iterable[str]) -> None:
    memory = opened()
    for query in queries:
        start = time.perf_counter()
        found = memory.search(query, filters={"user_id": USER})["results"]
        print(json.dumps([time.perf_counter() - start, len(found)]), flush=True)
    os._exit(0)  # As hardwon's hook does, so that neither is timed taking its interpreter apart.


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # It tells of the optional packages without which it is fastest.
    lines = map(json.loads, sys.stdin)
    if sys.argv[1] == "add":
        add(list(lines))
    else:
        search(lines)
