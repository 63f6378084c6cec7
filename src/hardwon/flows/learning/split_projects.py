"""Noticing that one repository's logs went to several projects.

A log that names no remote, and whose folder is gone or on another machine, makes a project of that folder's path.
"""

from collections import defaultdict
from collections.abc import Iterable, Set
from pathlib import Path, PurePosixPath, PureWindowsPath

from hardwon.core.project_id import checkout_root
from hardwon.core.record import Kind, Record, Scope
from hardwon.signals.paths import is_project_path

# Any two repositories may share a `src/main.py`. They seldom share this many files, and this share of the fewer.
_SHARED_FILES, _SHARED_SHARE = 2, 0.25


def find_split_projects(records: Iterable[Record], here: str, folder: Path) -> dict[str, list[str]]:
    """For each project that others should be merged into, those others. `here` is the project of `folder`."""
    files: dict[str, set[str]] = defaultdict(set)
    for record in records:
        if record.scope is Scope.PROJECT:
            named = record.artifacts if record.kind is Kind.ARTIFACT else ()
            files[record.scope_id].update(path for path in named if "/" in path and is_project_path(path))
    if root := checkout_root(folder):
        files[here].update({path for own in files.values() for path in own if (root / path).exists()})

    groups: dict[str, list[str]] = {}
    # The project at hand, and one that has a proper id, are better targets than a stray path.
    for project in sorted(files, key=lambda name: (name != here, _is_stray(name), -len(files[name]), name)):
        same = (
            target for target in groups if _name(target) == _name(project) or _overlap(files[target], files[project])
        )
        if _is_stray(project) and (target := next(same, None)):
            groups[target].append(project)
            files[target] |= files[project]
        else:
            groups[project] = []
    return {target: strays for target, strays in groups.items() if strays}


def _is_stray(project: str) -> bool:
    is_path = PurePosixPath(project).is_absolute() or PureWindowsPath(project).is_absolute()
    return is_path and not Path(project).is_dir()


def _name(project: str) -> str:
    return project.rpartition("/")[2].lower()


def _overlap(first: Set[str], second: Set[str]) -> bool:
    return len(first & second) >= max(_SHARED_FILES, _SHARED_SHARE * min(len(first), len(second)))
