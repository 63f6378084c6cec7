"""Validate the arguments of `Memory`'s methods, where a wrong type would otherwise fail far from its cause."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from hardwon.core.errors import UsageError
from hardwon.core.run import Run

if TYPE_CHECKING:
    from hardwon.flows.learning.ingest import Input

Versions = Mapping[str, str | None] | Callable[[str], str | None]
_WRONG_VERSIONS = (
    "`versions` is a mapping or a function from an artifact's id to its present text, its hash, or None if deleted."
)


def ids(given: Iterable[str]) -> tuple[str, ...]:
    """Return the given ids as a tuple. A single string is one id. Raises UsageError if any is not a string."""
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if wrong := [type(text).__name__ for text in texts if not isinstance(text, str)]:
        raise UsageError(f"Artifacts and results are given as a list of ids, each a string, not as a {wrong[0]}.")
    return texts


def allowed(given: Callable[[str], bool] | None) -> Callable[[str], bool] | None:
    """Return the `allowed` argument, after checking that it is a function or None."""
    if given is not None and not callable(given):
        raise UsageError("`allowed` is a function that takes an artifact's id and says whether the user may read it.")
    return given


def versions(given: Versions | None) -> Mapping[str, str | None]:
    """Return the `versions` argument as a mapping that validates each value when it is read.

    A function or a lazy mapping is not read here. A plain dict is cheap to read, so it is validated at once.
    """
    if given is None:
        return {}
    if not (isinstance(given, Mapping) or callable(given)):
        raise UsageError(_WRONG_VERSIONS)
    if type(given) is dict and not all(isinstance(text, str | None) for text in given.values()):
        raise UsageError(_WRONG_VERSIONS)
    return _CheckedVersions(given)


class _CheckedVersions(Mapping[str, str | None]):
    """A mapping that validates each value as it is read. If it wraps a function, it lists no keys."""

    def __init__(self, given: Versions) -> None:
        self._get = given.__getitem__ if isinstance(given, Mapping) else given
        self._ids: Collection[str] = given if isinstance(given, Mapping) else ()

    def __getitem__(self, artifact: str) -> str | None:
        if not isinstance(text := self._get(artifact), str | None):
            raise UsageError(f"{_WRONG_VERSIONS} For {artifact} it gave a {type(text).__name__}.")
        return text

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)


def inputs(nested: Iterable[Input | Iterable[Input]]) -> list[Input]:
    """Flatten nested iterables of runs, logs and paths into a list. Raises UsageError for any other type."""
    from hardwon.traces import Log

    flat: list[Input] = []
    for given in nested:
        if isinstance(given, Run | Log | str | os.PathLike):
            flat.append(given)
        elif isinstance(given, Iterable) and not isinstance(given, dict | bytes):
            flat += inputs(given)
        else:
            raise UsageError(f"Cannot learn from a {type(given).__name__}; give a Run or the path of a log.")
    return flat
