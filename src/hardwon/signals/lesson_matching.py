"""Anchors, similarity and toolchain detection for lessons, shared by learning and recall."""

import re
from collections.abc import Iterable, Mapping

from hardwon.core.lazy_regex import regex
from hardwon.signals.search_terms import terms
from hardwon.signals.toolchains import family

ANY = "lesson"
"""The anchor of every lesson."""
STUCK = "lesson:stuck"
"""The anchor of lessons from a run that failed repeatedly or went in circles."""
SERVICES = "services"
"""Stands for the toolchain of a run that calls a service's tools and no program."""

# Two different principles about one subject share under a third of their words, and reach a cosine of about 0.8.
_MIN_WORD_OVERLAP, _MIN_COSINE = 0.6, 0.85
_NEGATION = regex(r"\b(?:not|never|no|avoid|without|skip)\b|n['’]t\b|[不别勿]", re.IGNORECASE)
_SENTENCE = regex(r"[.!?;:\n。]")
_ORDER = regex(r"\b(?:before|after)\b", re.IGNORECASE)
_EXTENSIONS = {
    "python": "py pyi ipynb",
    "node": "js jsx mjs cjs ts tsx vue",
    "go": "go",
    "rust": "rs",
    "jvm": "java kt scala",
    "ruby": "rb",
    "c": "c cc cpp h hpp",
    "dotnet": "cs",
    "swift": "swift",
    "elixir": "ex exs",
    "php": "php",
    "sql": "sql",
}
_OF_EXTENSION = {extension: name for name, extensions in _EXTENSIONS.items() for extension in extensions.split()}
_LANGUAGES = {
    **dict.fromkeys(("javascript", "typescript", "nodejs"), "node"),
    **dict.fromkeys(("kotlin", "scala", "maven"), "jvm"),
    **{"golang": "go", "rust": "rust", "c++": "c", "c#": "dotnet", "elixir": "elixir", "sql": "sql"},
}
# Programs whose names are also everyday words.
_AMBIGUOUS = {"go", "node", "black", "bundle", "mix", "gem", "swift", "rake", "yarn", "bun", "cc", "poetry", "rails"}
_GO = regex(r"\bgo (?:test|build|vet|run|mod)\b|\bgo\.mod\b|(?<=[a-z] )Go\b")
_FILE = regex(r"\w\w\.([a-z]{1,5})\b(?![.(]\w)")
_WORD = regex(r"[a-z][\w+#]*")


def tool(name: str) -> str:
    """Return the anchor of lessons about a tool, ignoring any MCP server prefix in its name."""
    return f"lesson:tool:{name.rpartition('__')[2]}"


def error(signature: str) -> str:
    return f"lesson:error:{signature}"


def principle(insight: Mapping[str, object]) -> str:
    """Return an insight's title and content as one text, given its fields or its record's metadata."""
    return f"{insight.get('title', '')}. {insight.get('content', '')}"


def is_same_principle(one: str, other: str, cosine: float | None = None) -> bool:
    """Return whether two insights give the same advice.

    Neither word overlap nor embeddings tell advice from its opposite, so that is checked separately.
    """
    words, others = set(terms(one)), set(terms(other))
    shared = len(words & others) / (len(words | others) or 1)
    is_alike = shared >= _MIN_WORD_OVERLAP or (cosine is not None and cosine >= _MIN_COSINE)
    return one == other or (is_alike and not _are_opposed(one, other))


def toolchains_of_files(paths: Iterable[str]) -> set[str]:
    return {name for path in paths if "." in path and (name := _OF_EXTENSION.get(path.rpartition(".")[2]))}


def toolchains_in(text: str) -> set[str]:
    """Return the toolchains whose files, programs or languages a text mentions."""
    words = set(_WORD.findall(text.lower())) - _AMBIGUOUS
    named = {_LANGUAGES.get(word) or family(word) for word in words} | {"go" if _GO.search(text) else ""}
    return (named | {_OF_EXTENSION.get(extension, "") for extension in _FILE.findall(text)}) - {""}


def _are_opposed(one: str, other: str) -> bool:
    """Return whether two titles, or two similarly worded sentences, differ by a negation or by before/after."""
    return any(
        (place == other_place == 0 or len(words & others) >= _MIN_WORD_OVERLAP * len(words | others))
        and (is_negated != is_other_negated or (order and other_order and order != other_order))
        for place, (words, is_negated, order) in enumerate(_claims(one))
        for other_place, (others, is_other_negated, other_order) in enumerate(_claims(other))
    )


def _claims(text: str) -> list[tuple[set[str], bool, set[str]]]:
    """Return for each sentence its terms, whether it is negated, and its uses of "before" and "after"."""
    return [
        (words, bool(_NEGATION.search(sentence)), set(_ORDER.findall(sentence.lower())))
        for sentence in _SENTENCE.split(text)
        if (words := set(terms(_NEGATION.sub("", sentence))) - {"alway"})
    ]
