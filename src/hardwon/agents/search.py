"""Experience as middleware around any search."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from hardwon.core.errors import StoreError, UsageError
from hardwon.core.refinement import Hit, Hits
from hardwon.memory import Memory

logger = logging.getLogger("hardwon")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


class Results(list[Result]):
    """A search's own results, re-ranked and completed."""

    def __init__(self, results: Iterable[Result], hits: Hits) -> None:
        super().__init__(results)
        self.hits = hits
        self.text = hits.text
        """The notes, to be given to the agent with the results."""


@dataclass(frozen=True)
class Refiner(Generic[Result]):
    """Carries results of any type through `Memory.refine`."""

    memory: Memory
    id_of: Callable[[Result], str]
    load: Callable[[Hit], Result | None]
    """Makes the result for an artifact that the search missed. One that it cannot make is left out."""
    annotate: Callable[[Result, Hit], Result] = lambda result, hit: result
    options: dict[str, Any] = field(default_factory=dict)
    """For `Memory.refine`."""

    def __call__(self, query: str, found: Iterable[Result]) -> Results[Result]:
        # A search may return several parts of one artifact.
        parts: dict[str, list[Result]] = {}
        for result in found:
            parts.setdefault(self.id_of(result), []).append(result)
        hits = self._hits(query, list(parts))
        results = [(result, hit) for hit in hits for result in parts.get(hit.artifact) or self._made(hit, parts)]
        return Results((self.annotate(result, hit) for result, hit in results if result is not None), hits)

    async def in_thread(self, query: str, found: Iterable[Result]) -> Results[Result]:
        return await asyncio.to_thread(self, query, found)

    def _made(self, hit: Hit, parts: dict[str, list[Result]]) -> Sequence[Result | None]:
        """What the search found of a renamed file is kept, unless it is only the old id."""
        found = [part for part in parts.get(hit.former, ()) if part != hit.former] if hit.former else []
        return found or (self.load(hit),)

    def _hits(self, query: str, ids: list[str]) -> Hits:
        try:
            return self.memory.refine(query, ids, **self.options)
        except StoreError as error:
            logger.warning("%s The search's own results are given.", error)
            allowed = list(filter(self.options.get("allowed"), ids))[: self.options.get("limit")]
            return Hits(Hit(artifact=artifact, score=-rank) for rank, artifact in enumerate(allowed))


@overload
def with_experience(
    search: Callable[Concatenate[str, Arguments], Awaitable[Iterable[Result]]],
    memory: Memory,
    *,
    id_of: Callable[[Result], str] | None = None,
    load: Callable[[str], Result | None] | None = None,
    **options: Any,
) -> Callable[Concatenate[str, Arguments], Awaitable[Results[Result]]]: ...
@overload
def with_experience(
    search: Callable[Concatenate[str, Arguments], Iterable[Result]],
    memory: Memory,
    *,
    id_of: Callable[[Result], str] | None = None,
    load: Callable[[str], Result | None] | None = None,
    **options: Any,
) -> Callable[Concatenate[str, Arguments], Results[Result]]: ...
def with_experience(
    search: Callable[..., Any],
    memory: Memory,
    *,
    id_of: Callable[[Any], str] | None = None,
    load: Callable[[str], Any] | None = None,
    **options: Any,
) -> Callable[..., Any]:
    """Wraps a search, sync or async, whose first argument is the query. `options` go to `Memory.refine`.

    Results are taken to be ids. If they are anything else, `id_of` gives a result's id, and `load` makes a result
    from an id; without `load`, what experience adds is only in the `text` and `hits` of the list.
    """
    make = load or (str if id_of is None else lambda artifact: None)
    refiner: Refiner[Any] = Refiner(memory, id_of or _own_id, lambda hit: make(hit.artifact), options=options)
    first = next(iter(inspect.signature(search).parameters), "query")

    async def finish(query: str, found: Awaitable[Iterable[Any]]) -> Results[Any]:
        return await refiner.in_thread(query, await found)

    @functools.wraps(search)
    def refined(*arguments: Any, **named: Any) -> Any:
        found = search(*arguments, **named)
        query = arguments[0] if arguments else named.get(first, "")
        return finish(query, found) if inspect.isawaitable(found) else refiner(query, found)

    # Frameworks look at a tool's function to tell whether to await it.
    @functools.wraps(search)
    async def awaited(*arguments: Any, **named: Any) -> Any:
        return await refined(*arguments, **named)

    return awaited if inspect.iscoroutinefunction(search) else refined


def _own_id(result: object) -> str:
    if not isinstance(result, str):
        raise UsageError(f"The search returned a {type(result).__name__}, not an id; say how to get one with `id_of`.")
    return result
