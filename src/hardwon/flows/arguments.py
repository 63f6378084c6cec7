"""Checks on what a program hands to `Memory`, where a wrong type would otherwise fail far from its cause."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from hardwon.core.errors import UsageError
from hardwon.core.run import Run

if TYPE_CHECKING:
    from hardwon.flows.learning.ingest import Input


def ids(given: Iterable[str]) -> tuple[str, ...]:
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if wrong := [type(text).__name__ for text in texts if not isinstance(text, str)]:
        raise UsageError(f"Artifacts and results are given as a list of ids, each a string, not as a {wrong[0]}.")
    return texts


def allowed(given: Callable[[str], bool] | None) -> Callable[[str], bool] | None:
    if given is not None and not callable(given):
        raise UsageError("`allowed` is a function that takes an artifact's id and says whether the user may read it.")
    return given


def versions(given: Mapping[str, str | None] | None) -> Mapping[str, str | None]:
    if not isinstance(given or {}, Mapping) or not all(isinstance(text, str | None) for text in (given or {}).values()):
        raise UsageError("`versions` maps an artifact's id to its present text, to its hash, or to None if deleted.")
    return given or {}


def inputs(nested: Iterable[Input | Iterable[Input]]) -> list[Input]:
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
