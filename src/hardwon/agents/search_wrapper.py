"""Experience as middleware around any search."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from hardwon.core.errors import StoreError, UsageError
from hardwon.core.refined_results import Hit, Hits
from hardwon.flows import argument_checks
from hardwon.flows.advising.refine_results import unrefined
from hardwon.flows.advising.task import new_id
from hardwon.memory import Memory

logger = logging.getLogger("hardwon")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
PER_CALL: dict[str, tuple[type, ...]] = {
    "end_user": (str,),
    "allowed": (Callable,),  # type: ignore[dict-item]
    "versions": (Mapping, Callable),  # type: ignore[dict-item]
    "conversation": (str,),
}
"""The options of `Memory.refine` that each call may give, with their types."""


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

    def using(self, **options: Any) -> Self:
        """With the options of one call. A result must then pass both its `allowed` and the one given before."""
        if unknown := options.keys() - PER_CALL:
            raise UsageError(f"A call takes {', '.join(PER_CALL)}; not {', '.join(sorted(unknown))}.")
        own = {name: value for name, value in options.items() if value is not None}
        always, now = self.options.get("allowed"), argument_checks.allowed(own.get("allowed"))
        if always and now:
            own["allowed"] = lambda artifact: always(artifact) and now(artifact)
        return replace(self, options=self.options | own)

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
            return self.memory.refine(query, ids, **{"conversation": new_id(), **self.options})
        except StoreError as error:
            logger.warning("%s The search's own results are given.", error)
            return unrefined(ids, self.options.get("allowed"), self.options.get("limit"))


@overload
def with_experience(
    search: Callable[Concatenate[str, Arguments], Awaitable[Iterable[Result]]],
    memory: Memory,
    *,
    id_of: Callable[[Result], str] | None = None,
    load: Callable[[str], Result | None] | None = None,
    **options: Any,
) -> Callable[..., Awaitable[Results[Result]]]: ...
@overload
def with_experience(
    search: Callable[Concatenate[str, Arguments], Iterable[Result]],
    memory: Memory,
    *,
    id_of: Callable[[Result], str] | None = None,
    load: Callable[[str], Result | None] | None = None,
    **options: Any,
) -> Callable[..., Results[Result]]: ...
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
    A call may add `end_user`, `allowed`, `versions` and `conversation`. The search gets those that it takes itself.
    """
    make = load or (str if id_of is None else lambda artifact: None)
    refiner: Refiner[Any] = Refiner(memory, id_of or _own_id, lambda hit: make(hit.artifact), options=options)
    parameters = inspect.signature(search).parameters
    first = next(iter(parameters), "query")

    async def finish(own: Refiner[Any], query: str, found: Awaitable[Iterable[Any]]) -> Results[Any]:
        return await own.in_thread(query, await found)

    @functools.wraps(search)
    def refined(*arguments: Any, **named: Any) -> Any:
        for_search, for_memory = _divided(parameters, arguments, named)
        own = refiner.using(**for_memory)
        found = search(*arguments, **for_search)
        query = arguments[0] if arguments else named.get(first, "")
        return finish(own, query, found) if inspect.isawaitable(found) else own(query, found)

    # Frameworks look at a tool's function to tell whether to await it.
    @functools.wraps(search)
    async def awaited(*arguments: Any, **named: Any) -> Any:
        return await refined(*arguments, **named)

    return awaited if inspect.iscoroutinefunction(search) else refined


def _divided(
    parameters: Mapping[str, inspect.Parameter], arguments: Sequence[Any], named: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A call's keywords for the search, and its options for memory. One of another type is the search's alone."""
    takes_any = any(own.kind is own.VAR_KEYWORD for own in parameters.values())
    for_search = {name: own for name, own in named.items() if takes_any or name in parameters or name not in PER_CALL}
    given = {**dict(zip(parameters, arguments, strict=False)), **named}
    for_memory = {
        name: given[name]
        for name, types in PER_CALL.items()
        if name in given and (isinstance(given[name], types) or not (takes_any or name in parameters))
    }
    return for_search, for_memory


def _own_id(result: object) -> str:
    if not isinstance(result, str):
        raise UsageError(f"The search returned a {type(result).__name__}, not an id; say how to get one with `id_of`.")
    return result
