"""Wrap any search function so that its results are refined with experience."""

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
    """A search's results after re-ranking, including those that experience added."""

    def __init__(self, results: Iterable[Result], hits: Hits) -> None:
        super().__init__(results)
        self.hits = hits
        self.text = hits.text
        """The notes, to be given to the agent with the results."""


@dataclass(frozen=True)
class Refiner(Generic[Result]):
    """An adapter that applies `Memory.refine` to search results of any type."""

    memory: Memory
    id_of: Callable[[Result], str]
    load: Callable[[Hit], Result | None]
    """Builds the result for an artifact that the search missed. If it returns None, the artifact is left out."""
    annotate: Callable[[Result, Hit], Result] = lambda result, hit: result
    options: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments for `Memory.refine`."""

    def using(self, **options: Any) -> Self:
        """Return a copy with one call's options. If both have an `allowed` filter, a result must pass both."""
        if unknown := options.keys() - PER_CALL:
            raise UsageError(f"A call takes {', '.join(PER_CALL)}; not {', '.join(sorted(unknown))}.")
        overrides = {name: value for name, value in options.items() if value is not None}
        outer, inner = self.options.get("allowed"), argument_checks.allowed(overrides.get("allowed"))
        if outer and inner:
            overrides["allowed"] = lambda artifact: outer(artifact) and inner(artifact)
        return replace(self, options=self.options | overrides)

    def __call__(self, query: str, found: Iterable[Result]) -> Results[Result]:
        # A search may return several parts of one artifact.
        parts: dict[str, list[Result]] = {}
        for result in found:
            parts.setdefault(self.id_of(result), []).append(result)
        hits = self._hits(query, list(parts))
        results = [
            (result, hit) for hit in hits for result in parts.get(hit.artifact) or self._results_for_added(hit, parts)
        ]
        return Results((self.annotate(result, hit) for result, hit in results if result is not None), hits)

    async def in_thread(self, query: str, found: Iterable[Result]) -> Results[Result]:
        """Refine results in a worker thread, so that the event loop is not blocked."""
        return await asyncio.to_thread(self, query, found)

    def _results_for_added(self, hit: Hit, parts: dict[str, list[Result]]) -> Sequence[Result | None]:
        """Return the results for an artifact that the search did not return under this id.

        For a renamed file, what the search found under the old id is kept, unless that is only the id itself.
        """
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
    """Wrap a search, sync or async, whose first argument is the query. `options` go to `Memory.refine`.

    Results are taken to be ids. If they are anything else, `id_of` gives a result's id, and `load` makes a result
    from an id; without `load`, what experience adds is only in the `text` and `hits` of the list.
    A call may add `end_user`, `allowed`, `versions` and `conversation`. The search gets those that it takes itself.
    """
    make = load or (str if id_of is None else lambda artifact: None)
    refiner: Refiner[Any] = Refiner(memory, id_of or _result_as_id, lambda hit: make(hit.artifact), options=options)
    parameters = inspect.signature(search).parameters
    first = next(iter(parameters), "query")

    async def finish(call_refiner: Refiner[Any], query: str, found: Awaitable[Iterable[Any]]) -> Results[Any]:
        return await call_refiner.in_thread(query, await found)

    @functools.wraps(search)
    def refined(*arguments: Any, **named: Any) -> Any:
        for_search, for_memory = _split_arguments(parameters, arguments, named)
        call_refiner = refiner.using(**for_memory)
        found = search(*arguments, **for_search)
        query = arguments[0] if arguments else named.get(first, "")
        return finish(call_refiner, query, found) if inspect.isawaitable(found) else call_refiner(query, found)

    # Frameworks look at a tool's function to tell whether to await it.
    @functools.wraps(search)
    async def awaited(*arguments: Any, **named: Any) -> Any:
        return await refined(*arguments, **named)

    return awaited if inspect.iscoroutinefunction(search) else refined


def _split_arguments(
    parameters: Mapping[str, inspect.Parameter], arguments: Sequence[Any], named: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split a call's arguments into keywords for the search and options for memory.

    An argument that has the name of a memory option but another type goes only to the search, if the search takes it.
    """
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for_search = {
        name: value for name, value in named.items() if takes_any or name in parameters or name not in PER_CALL
    }
    given = {**dict(zip(parameters, arguments, strict=False)), **named}
    for_memory = {
        name: given[name]
        for name, types in PER_CALL.items()
        if name in given and (isinstance(given[name], types) or not (takes_any or name in parameters))
    }
    return for_search, for_memory


def _result_as_id(result: object) -> str:
    if not isinstance(result, str):
        raise UsageError(f"The search returned a {type(result).__name__}, not an id; say how to get one with `id_of`.")
    return result
