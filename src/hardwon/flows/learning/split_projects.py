"""Detect that one repository's logs were learned into several projects.

If a log names no remote, and its folder is gone or on another machine, the folder's path becomes its project id.
"""

from collections import defaultdict
from collections.abc import Iterable, Set
from pathlib import Path, PurePosixPath, PureWindowsPath

from hardwon.core.project_id import checkout_root
from hardwon.core.record import Kind, Record, Scope
from hardwon.signals.paths import is_project_path

# Any two repositories may share a `src/main.py`. Unrelated ones seldom share this many files, and this fraction of the
# smaller one's files.
_MIN_SHARED_FILES, _MIN_SHARED_FRACTION = 2, 0.25


def find_split_projects(records: Iterable[Record], here: str, folder: Path) -> dict[str, list[str]]:
    """Map each project to the others that should be merged into it. `here` is the project of `folder`."""
    files: dict[str, set[str]] = defaultdict(set)
    for record in records:
        if record.scope is Scope.PROJECT:
            named = record.artifacts if record.kind is Kind.ARTIFACT else ()
            files[record.scope_id].update(path for path in named if "/" in path and is_project_path(path))
    if root := checkout_root(folder):
        files[here].update({path for paths in files.values() for path in paths if (root / path).exists()})

    groups: dict[str, list[str]] = {}
    # Prefer the current project as a target, and then one with a proper id rather than a missing folder's path.
    for project in sorted(files, key=lambda name: (name != here, _is_missing_folder(name), -len(files[name]), name)):
        matches = (
            target for target in groups if _name(target) == _name(project) or _overlap(files[target], files[project])
        )
        if _is_missing_folder(project) and (target := next(matches, None)):
            groups[target].append(project)
            files[target] |= files[project]
        else:
            groups[project] = []
    return {target: sources for target, sources in groups.items() if sources}


def _is_missing_folder(project: str) -> bool:
    """Return whether a project's id is the path of a folder that is not on this machine."""
    is_path = PurePosixPath(project).is_absolute() or PureWindowsPath(project).is_absolute()
    return is_path and not Path(project).is_dir()


def _name(project: str) -> str:
    return project.rpartition("/")[2].lower()


def _overlap(first: Set[str], second: Set[str]) -> bool:
    return len(first & second) >= max(_MIN_SHARED_FILES, _MIN_SHARED_FRACTION * min(len(first), len(second)))
