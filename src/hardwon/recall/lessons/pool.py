"""The lessons that a query may draw on."""

from collections.abc import Iterable
from dataclasses import replace

from hardwon.core.lesson import Domains, LessonOrigin, Pool
from hardwon.core.record import Kind, Record, Scope
from hardwon.recall.record_finder import Finder
from hardwon.signals import lesson_matching

# Enough to tell what a project is written in, and few enough to follow it when that changes.
_LATEST_RUNS = 20
_MANIFESTS = {
    "python": "pyproject.toml setup.py requirements.txt",
    "node": "package.json",
    "go": "go.mod",
    "rust": "Cargo.toml",
    "jvm": "pom.xml build.gradle build.gradle.kts build.sbt",
    "ruby": "Gemfile",
    "c": "CMakeLists.txt",
    "swift": "Package.swift",
    "elixir": "mix.exs",
    "php": "composer.json",
}


def is_narrowed(pool: Pool) -> bool:
    return Domains(pool.domains or Domains.ALL) is not Domains.ALL or pool.model is not None or pool.lessons is not None


def everything(finder: Finder) -> list[Record]:
    """All lessons within reach. Only in a store that was built as a pool are other projects' concrete ones."""
    found = {record.id: record for record in finder.anchored([lesson_matching.ANY])}
    for project in finder.store.runs.projects() if finder.store.model_backlog.recipe() else ():
        theirs = replace(finder, query=replace(finder.query, project=project)).anchored([lesson_matching.ANY])
        # An insight that names its project's detail stays there.
        found |= {each.id: each for each in theirs if each.kind is not Kind.INSIGHT or each.scope is not Scope.PROJECT}
    return list(found.values())


def within(finder: Finder, records: Iterable[Record]) -> list[Record]:
    """Those in the query's pool. An insight that any run of the task's own domain bore out is not of another."""
    pool = finder.query.pool
    domains = Domains(pool.domains or Domains.ALL)
    own = "" if domains is Domains.ALL else pool.domain or _domain(finder)
    return [
        record
        for record in records
        if (pool.lessons is None or record.id in pool.lessons)
        and (pool.model is None or any(_is_model(origin.model, pool.model) for origin in origins(record)))
        and (domains is Domains.ALL or any(each.domain == own for each in origins(record)) == (domains is Domains.SAME))
    ]


def routed(finder: Finder, records: list[Record]) -> list[Record]:
    """Without the concrete lessons of another language or toolchain, on which an agent would anchor."""
    concrete = {
        record.id: {name for origin in origins(record) for name in origin.toolchains}
        for record in records
        if record.kind is not Kind.INSIGHT
    }
    here = _toolchains(finder) if any(concrete.values()) else set()
    return [record for record in records if not (here and (theirs := concrete.get(record.id)) and not here & theirs)]


def origins(record: Record) -> list[LessonOrigin]:
    return [LessonOrigin(*origin) for origin in record.metadata.get("origins", ())]


def _toolchains(finder: Finder) -> set[str]:
    """By what the moment names; failing that by the project's runs, or else its files. Empty if nothing tells."""
    query = finder.query
    if query.tool:
        return set()
    # A task may name a language that it is about, such as SQL, and still be done in the project's own.
    named = lesson_matching.toolchains_in(f"{query.task}\n{query.command}")
    if named - {"sql"}:
        return named
    seen = {name for origin in _latest(finder) for name in origin.toolchains}
    files = finder.present.checkout
    held = (name for name, manifests in _MANIFESTS.items() if files and any(map(files.holds, manifests.split())))
    usual = seen or set(held)
    return usual and usual | named


def _domain(finder: Finder) -> str:
    return next((origin.domain for origin in _latest(finder)), finder.query.project)


def _latest(finder: Finder) -> list[LessonOrigin]:
    found = finder.store.evidence.latest(finder.query.project, Kind.TRAJECTORY, _LATEST_RUNS)
    return [LessonOrigin(*finding.detail["origin"]) for finding in found]


def _is_model(name: str, wanted: str) -> bool:
    """With or without its provider."""
    return wanted.casefold() in (name.casefold(), name.casefold().rpartition("/")[2])
