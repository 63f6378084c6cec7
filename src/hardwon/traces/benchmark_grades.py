"""The grades that harnesses write beside logs."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hardwon.core.errors import LogError
from hardwon.core.run import Outcome
from hardwon.traces.decompression import open_text
from hardwon.traces.harbor_folders import HarborTrial, saved_as
from hardwon.traces.json_fields import Fields
from hardwon.traces.json_stream import read_document
from hardwon.traces.log_file import Log

# The deepest layout is SWE-agent's: trajectories/<user>/<experiment>/<id>/, four below the harness's folder.
_LEVELS_UP = 5
_TASK_REPORT_FOLDERS = ("logs", "eval_outputs")
_BATCH_REPORT = re.compile(r"(?P<label>.+\.[^.]+(?<!\.traj)(?<!\.trajectory)(?<!\.meta)|report)\.json(?:\.gz|\.zst)?")
_BATCH_OPENING = re.compile(rb'"\w+_(?:instances|ids)"')
_OPENING_BYTES = 200
# Folders whose name says what they hold, and so names no batch.
_UNNAMED_BATCHES = frozenset({"trajs", "trajectories", "output", "outputs", "results", "runs"})


class Grades:
    """Finds a harness's verdict on a run. It remembers what it has seen, so make one for each pass."""

    def __init__(self) -> None:
        self._listings: dict[Path, frozenset[str]] = {}
        self._batch_labels: dict[Path, dict[str, str]] = {}
        self._batches: dict[Path, dict[str, Outcome]] = {}
        self._sniffed: dict[Path, bool] = {}
        self._lineages: dict[Path, list[Path]] = {}

    def find(self, log: Log, instance: str) -> Outcome | None:
        """The grade of this log's try of the instance, if there is one. A damaged result raises LogError."""
        if log.path is None:
            return None
        if (trial := HarborTrial.holding(log.path)) and (outcome := trial.outcome()):
            return outcome
        if not instance or "/" in instance or "\0" in instance:
            return None
        batch = Path(os.path.normpath(log.path.absolute().parent))
        if batch.name == instance:
            if report := self._report_in(batch):
                return _task_outcome(report, instance)
            batch = batch.parent
        if batch not in self._lineages:
            self._lineages[batch] = [batch, *islice(batch.parents, _LEVELS_UP - 1)]
        lineage = self._lineages[batch]
        for depth in range(len(lineage)):
            folders = lineage[: depth + 1]
            for search in (self._per_task, self._per_evaluation, self._per_batch):
                if outcome := search(folders, instance):
                    return outcome
        return None

    # Each search looks in the last of `folders`, which lead up to it from the folder of the log's batch.

    def _per_task(self, folders: list[Path], instance: str) -> Outcome | None:
        """`logs/<id>/report.json`"""
        root = folders[-1]
        for name in _TASK_REPORT_FOLDERS:
            if name in self._names(root) and (report := saved_as(root / name, f"{instance}/report.json")):
                return _task_outcome(report, instance)
        return None

    def _per_evaluation(self, folders: list[Path], instance: str) -> Outcome | None:
        """`logs/run_evaluation/<batch>/<model>/<id>/report.json`"""
        if "logs" not in self._names(folders[-1]):
            return None
        root, names = folders[-1] / "logs" / "run_evaluation", {folder.name for folder in folders}
        evaluations = self._names(root) & names
        if not evaluations and len(self._names(root)) == 1 and not self._has_rival(folders, root, instance):
            evaluations = self._names(root)
        models = [root / name / model for name in evaluations for model in self._names(root / name)]
        models = [model for model in models if model.name in names] or models
        reports = filter(None, (saved_as(model / instance, "report.json") for model in models))
        return _agreed(_task_outcome(report, instance) for report in reports)

    def _per_batch(self, folders: list[Path], instance: str) -> Outcome | None:
        """`<model>.<batch>.json`. A task can pass in one batch and fail in another."""
        root = folders[-1]
        labels = self._labels_in(root)
        if not labels:
            return None
        endings = tuple(f".{folder.name}" for folder in folders)
        files = [name for name, label in labels.items() if label.endswith(endings)]
        if not files and all(folder.name in _UNNAMED_BATCHES for folder in folders[:-1]):
            files = [name for name in labels if self._is_batch_report(root / name)]
        return _agreed(self._batch(root / name).get(instance) for name in files)

    def _has_rival(self, folders: list[Path], evaluations: Path, instance: str) -> bool:
        """Whether an evaluation under another name could as well be of a neighbouring batch."""
        return any(
            other.name in self._names(evaluations)
            or (other.name != "logs" and any(name.startswith(instance) for name in self._names(other)))
            for other in self._neighbours(folders)
        )

    def _neighbours(self, folders: list[Path]) -> Iterator[Path]:
        for folder in folders[:-1]:
            yield from (folder.parent / name for name in self._names(folder.parent) if name != folder.name)

    def _report_in(self, folder: Path) -> Path | None:
        names = self._names(folder)
        return saved_as(folder, "report.json") if any(name.startswith("report.") for name in names) else None

    def _labels_in(self, folder: Path) -> dict[str, str]:
        if folder not in self._batch_labels:
            matches = filter(None, map(_BATCH_REPORT.fullmatch, self._names(folder)))
            self._batch_labels[folder] = {match[0]: match["label"] for match in matches}
        return self._batch_labels[folder]

    def _is_batch_report(self, path: Path) -> bool:
        """Many files have two dots in their name, and another's damage must not cost this log its grade."""
        if path not in self._sniffed:
            self._sniffed[path] = False
            with suppress(OSError), path.open("rb") as file:
                head = open_text(file, lambda _: None).read(_OPENING_BYTES)
                self._sniffed[path] = bool(_BATCH_OPENING.search(head))
        return self._sniffed[path]

    def _batch(self, path: Path) -> dict[str, Outcome]:
        if path not in self._batches:
            report = Fields(read_document(path))
            failed = [*report.items("unresolved_ids"), *report.items("empty_patch_ids")]
            self._batches[path] = {
                **dict.fromkeys(map(str, failed), Outcome.FAILURE),
                **dict.fromkeys(map(str, report.items("resolved_ids")), Outcome.SUCCESS),
            }
        return self._batches[path]

    def _names(self, folder: Path) -> frozenset[str]:
        if folder not in self._listings:
            self._listings[folder] = frozenset()
            with suppress(OSError), os.scandir(folder) as entries:
                self._listings[folder] = frozenset(entry.name for entry in entries)
        return self._listings[folder]


def _task_outcome(path: Path, instance: str) -> Outcome:
    report = Fields(read_document(path))
    resolved = Fields(report.raw.get(instance, report.raw)).get("resolved")
    if not isinstance(resolved, bool):
        raise LogError(f"{path}: the report does not say whether {instance} was resolved")
    return Outcome.SUCCESS if resolved else Outcome.FAILURE


def _agreed(outcomes: Iterable[Outcome | None]) -> Outcome | None:
    """No grade is better than one that may be another try's."""
    distinct = set(filter(None, outcomes))
    return distinct.pop() if len(distinct) == 1 else None
