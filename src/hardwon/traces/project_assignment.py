"""Which repository a run belongs to: the one that it worked in, wherever its conversation began."""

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

_LONGEST_PATH = 500
_FIRST_CD = re.compile(r"""\s*cd +(?:"([^"$`]+)"|'([^']+)'|([^\s;&|$`]+)) *(?:&&|;|\n)""")


class ProjectAssigner:
    """Looks at this machine's folders, and remembers what it found."""

    def __init__(self) -> None:
        self._tops: dict[str, str | None] = {}
        self._projects: dict[str, str] = {}

    def project_of(self, folder: str) -> str:
        if folder not in self._projects:
            self._projects[folder] = from_folder(folder)
        return self._projects[folder]

    def placed(self, run: Run) -> Run:
        """Moves a run to the repository of most of its commands and edits. To read a file elsewhere moves none."""
        if run.instance or run.environment or not os.path.isabs(run.cwd) or not os.path.isdir(run.cwd):
            return run
        own = self._top(run.cwd)
        tops = Counter(filter(None, map(self._top, _work_folders(run))))
        top = max(tops, key=lambda top: (tops[top], top == own), default=own)
        if top is None or top == own or self.project_of(top) == self.project_of(run.cwd):
            return run
        steps = [_seen_from_elsewhere(step, run.cwd) for step in run.steps]
        return replace(run, project=self.project_of(top), cwd=Path(top).as_posix(), steps=steps)

    def _top(self, folder: str) -> str | None:
        if folder not in self._tops:
            # A deleted worktree goes by what is above it.
            parent = os.path.dirname(folder)
            is_there = os.path.isdir(folder) or parent == folder
            self._tops[folder] = checkout_top(folder) if is_there else self._top(parent)
        return self._tops[folder]


def _work_folders(run: Run) -> Iterator[str]:
    for step in run.steps:
        if step.action:
            moved = _FIRST_CD.match(step.action)
            place = moved[moved.lastindex or 0] if moved else ""
        elif purpose_of(step) in (ToolPurpose.WRITE, ToolPurpose.EDIT, ToolPurpose.PATCH):
            place = os.path.dirname(path_of(step))
        else:
            continue
        # No real path is longer, and each of its parts may cost a look at the disk.
        if len(place) + len(step.cwd) < _LONGEST_PATH and "\0" not in place:
            yield os.path.normpath(os.path.join(run.cwd, step.cwd, os.path.expanduser(place)))


def _seen_from_elsewhere(step: Step, cwd: str) -> Step:
    return replace(step, cwd=Path(cwd, step.cwd).as_posix())
