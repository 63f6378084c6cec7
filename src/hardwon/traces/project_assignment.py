"""Assign a run to the repository that it worked in, wherever its conversation began."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hardwon.core.folder_lookup import checkout_top
from hardwon.core.project_id import from_folder
from hardwon.core.run import Run, Step
from hardwon.signals.tool_classification import ToolPurpose, path_of, purpose_of

_MAX_PATH_LENGTH = 500
_FIRST_CD = re.compile(r"""\s*cd +(?:"([^"$`]+)"|'([^']+)'|([^\s;&|$`]+)) *(?:&&|;|\n)""")


class ProjectAssigner:
    """Maps runs and folders to projects by inspecting this machine's folders. Lookups are cached."""

    def __init__(self) -> None:
        self._roots: dict[str, str | None] = {}
        self._projects: dict[str, str] = {}

    def project_of(self, folder: str) -> str:
        if folder not in self._projects:
            self._projects[folder] = from_folder(folder)
        return self._projects[folder]

    def reassign(self, run: Run) -> Run:
        """Return the run, moved to the repository where it made most of its commands and edits. Reads don't count."""
        if run.instance or run.environment or not os.path.isabs(run.cwd) or not os.path.isdir(run.cwd):
            return run
        start_root = self._checkout_root(run.cwd)
        roots = Counter(filter(None, map(self._checkout_root, _work_folders(run))))
        root = max(roots, key=lambda root: (roots[root], root == start_root), default=start_root)
        if root is None or root == start_root or self.project_of(root) == self.project_of(run.cwd):
            return run
        steps = [_with_absolute_cwd(step, run.cwd) for step in run.steps]
        return replace(run, project=self.project_of(root), cwd=Path(root).as_posix(), steps=steps)

    def _checkout_root(self, folder: str) -> str | None:
        """Return the root of the checkout that contains a folder, or None."""
        if folder not in self._roots:
            # For a deleted folder, such as an old worktree, use the nearest parent that exists.
            parent = os.path.dirname(folder)
            exists = os.path.isdir(folder) or parent == folder
            self._roots[folder] = checkout_top(folder) if exists else self._checkout_root(parent)
        return self._roots[folder]


def _work_folders(run: Run) -> Iterator[str]:
    """Yield the folder in which each of the run's commands and edits took place."""
    for step in run.steps:
        if step.action:
            cd = _FIRST_CD.match(step.action)
            folder = cd[cd.lastindex or 0] if cd else ""
        elif purpose_of(step) in (ToolPurpose.WRITE, ToolPurpose.EDIT, ToolPurpose.PATCH):
            folder = os.path.dirname(path_of(step))
        else:
            continue
        # No real path is longer, and each component may cost a disk access.
        if len(folder) + len(step.cwd) < _MAX_PATH_LENGTH and "\0" not in folder:
            yield os.path.normpath(os.path.join(run.cwd, step.cwd, os.path.expanduser(folder)))


def _with_absolute_cwd(step: Step, cwd: str) -> Step:
    """Make a step's folder absolute, so that it stays correct when the run's folder changes."""
    return replace(step, cwd=Path(cwd, step.cwd).as_posix())
