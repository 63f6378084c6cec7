"""Filter lessons by the query's pool, and by the project's toolchain."""

from collections.abc import Iterable
from dataclasses import replace

from hardwon.core.lesson import Domains, LessonOrigin, Pool
from hardwon.core.record import Kind, Record, Scope
from hardwon.recall.record_finder import Finder
from hardwon.signals import lesson_matching

# Enough runs to tell a project's languages, and few enough to notice when they change.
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
    """Return whether a pool excludes any lesson."""
    return Domains(pool.domains or Domains.ALL) is not Domains.ALL or pool.model is not None or pool.lessons is not None


def everything(finder: Finder) -> list[Record]:
    """Return all the lessons that the caller may see.

    Other projects' concrete lessons are included only in a store that was built as a pool.
    """
    found = {record.id: record for record in finder.anchored([lesson_matching.ANY])}
    for project in finder.store.runs.projects() if finder.store.model_backlog.recipe() else ():
        theirs = replace(finder, query=replace(finder.query, project=project)).anchored([lesson_matching.ANY])
        # An insight of project scope has project-specific detail, so it stays in that project.
        found |= {each.id: each for each in theirs if each.kind is not Kind.INSIGHT or each.scope is not Scope.PROJECT}
    return list(found.values())


def within(finder: Finder, records: Iterable[Record]) -> list[Record]:
    """Return the lessons that are in the query's pool.

    An insight that any run of the task's own domain supports counts as being of that domain, and not of another.
    """
    pool = finder.query.pool
    domains = Domains(pool.domains or Domains.ALL)
    task_domain = "" if domains is Domains.ALL else pool.domain or _domain(finder)
    return [
        record
        for record in records
        if (pool.lessons is None or record.id in pool.lessons)
        and (pool.model is None or any(_is_model(origin.model, pool.model) for origin in origins(record)))
        and (
            domains is Domains.ALL
            or any(origin.domain == task_domain for origin in origins(record)) == (domains is Domains.SAME)
        )
    ]


def matching_toolchains(finder: Finder, records: list[Record]) -> list[Record]:
    """Drop the concrete lessons from another language or toolchain, which would mislead an agent."""
    concrete = {
        record.id: {name for origin in origins(record) for name in origin.toolchains}
        for record in records
        if record.kind is not Kind.INSIGHT
    }
    here = _toolchains(finder) if any(concrete.values()) else set()
    return [record for record in records if not (here and (theirs := concrete.get(record.id)) and not here & theirs)]


def origins(record: Record) -> list[LessonOrigin]:
    """Return the origins of a lesson, which describe the runs that it came from."""
    return [LessonOrigin(*origin) for origin in record.metadata.get("origins", ())]


def _toolchains(finder: Finder) -> set[str]:
    """Return the toolchains that the query names, or else those of the project's runs or manifest files.

    The result is empty if they are unknown.
    """
    query = finder.query
    if query.tool:
        return set()
    # A task may name a language that it is about, such as SQL, and still be done in the project's own.
    named = lesson_matching.toolchains_in(f"{query.task}\n{query.command}")
    if named - {"sql"}:
        return named
    seen = {name for origin in _latest_origins(finder) for name in origin.toolchains}
    files = finder.present.checkout
    from_manifests = (
        name for name, manifests in _MANIFESTS.items() if files and any(map(files.holds, manifests.split()))
    )
    of_project = seen or set(from_manifests)
    return of_project and of_project | named


def _domain(finder: Finder) -> str:
    return next((origin.domain for origin in _latest_origins(finder)), finder.query.project)


def _latest_origins(finder: Finder) -> list[LessonOrigin]:
    found = finder.store.evidence.latest(finder.query.project, Kind.TRAJECTORY, _LATEST_RUNS)
    return [LessonOrigin(*finding.detail["origin"]) for finding in found]


def _is_model(name: str, wanted: str) -> bool:
    """Return whether `wanted` is a model's name, with or without its provider prefix."""
    return wanted.casefold() in (name.casefold(), name.casefold().rpartition("/")[2])
