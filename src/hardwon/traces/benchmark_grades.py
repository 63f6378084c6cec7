"""Find the grades that benchmark harnesses write beside logs."""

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
# Generic folder names, which do not identify a batch.
_UNNAMED_BATCHES = frozenset({"trajs", "trajectories", "output", "outputs", "results", "runs"})


class Grades:
    """Looks up a harness's grade for a run. It caches folder listings and reports, so create one for each pass."""

    def __init__(self) -> None:
        self._listings: dict[Path, frozenset[str]] = {}
        self._batch_labels: dict[Path, dict[str, str]] = {}
        self._batches: dict[Path, dict[str, Outcome]] = {}
        self._sniffed: dict[Path, bool] = {}
        self._ancestors: dict[Path, list[Path]] = {}

    def find(self, log: Log, instance: str) -> Outcome | None:
        """Return the grade of this log's attempt at the instance, or None. Raises LogError for a damaged report."""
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
        if batch not in self._ancestors:
            self._ancestors[batch] = [batch, *islice(batch.parents, _LEVELS_UP - 1)]
        ancestors = self._ancestors[batch]
        for depth in range(len(ancestors)):
            folders = ancestors[: depth + 1]
            for search in (self._per_task, self._per_evaluation, self._per_batch):
                if outcome := search(folders, instance):
                    return outcome
        return None

    # `folders` is the path upwards from the folder of the log's batch. Each search looks in the last of them.

    def _per_task(self, folders: list[Path], instance: str) -> Outcome | None:
        """Look for the grade in `logs/<id>/report.json`."""
        root = folders[-1]
        for name in _TASK_REPORT_FOLDERS:
            if name in self._list_folder(root) and (report := saved_as(root / name, f"{instance}/report.json")):
                return _task_outcome(report, instance)
        return None

    def _per_evaluation(self, folders: list[Path], instance: str) -> Outcome | None:
        """Look for the grade in `logs/run_evaluation/<batch>/<model>/<id>/report.json`."""
        if "logs" not in self._list_folder(folders[-1]):
            return None
        root, names = folders[-1] / "logs" / "run_evaluation", {folder.name for folder in folders}
        evaluations = self._list_folder(root) & names
        if (
            not evaluations
            and len(self._list_folder(root)) == 1
            and not self._may_belong_to_sibling(folders, root, instance)
        ):
            evaluations = self._list_folder(root)
        models = [root / name / model for name in evaluations for model in self._list_folder(root / name)]
        models = [model for model in models if model.name in names] or models
        reports = filter(None, (saved_as(model / instance, "report.json") for model in models))
        return _unanimous(_task_outcome(report, instance) for report in reports)

    def _per_batch(self, folders: list[Path], instance: str) -> Outcome | None:
        """Look for the grade in `<model>.<batch>.json`. The batch must match, since results differ between batches."""
        root = folders[-1]
        labels = self._labels_in(root)
        if not labels:
            return None
        endings = tuple(f".{folder.name}" for folder in folders)
        files = [name for name, label in labels.items() if label.endswith(endings)]
        if not files and all(folder.name in _UNNAMED_BATCHES for folder in folders[:-1]):
            files = [name for name in labels if self._is_batch_report(root / name)]
        return _unanimous(self._batch_outcomes(root / name).get(instance) for name in files)

    def _may_belong_to_sibling(self, folders: list[Path], evaluations: Path, instance: str) -> bool:
        """Return whether an evaluation that is not named after this batch could belong to a sibling batch."""
        return any(
            other.name in self._list_folder(evaluations)
            or (other.name != "logs" and any(name.startswith(instance) for name in self._list_folder(other)))
            for other in self._siblings(folders)
        )

    def _siblings(self, folders: list[Path]) -> Iterator[Path]:
        for folder in folders[:-1]:
            yield from (folder.parent / name for name in self._list_folder(folder.parent) if name != folder.name)

    def _report_in(self, folder: Path) -> Path | None:
        names = self._list_folder(folder)
        return saved_as(folder, "report.json") if any(name.startswith("report.") for name in names) else None

    def _labels_in(self, folder: Path) -> dict[str, str]:
        """Map the name of each possible batch report in a folder to that name without its extensions."""
        if folder not in self._batch_labels:
            matches = filter(None, map(_BATCH_REPORT.fullmatch, self._list_folder(folder)))
            self._batch_labels[folder] = {match[0]: match["label"] for match in matches}
        return self._batch_labels[folder]

    def _is_batch_report(self, path: Path) -> bool:
        """Return whether a file starts like a batch report, without parsing it.

        Many other files have two dots in their name, and damage to one of those must not prevent grading this log.
        """
        if path not in self._sniffed:
            self._sniffed[path] = False
            with suppress(OSError), path.open("rb") as file:
                head = open_text(file, lambda _: None).read(_OPENING_BYTES)
                self._sniffed[path] = bool(_BATCH_OPENING.search(head))
        return self._sniffed[path]

    def _batch_outcomes(self, path: Path) -> dict[str, Outcome]:
        """Return the outcome of each instance in a batch report."""
        if path not in self._batches:
            report = Fields(read_document(path))
            failed = [*report.items("unresolved_ids"), *report.items("empty_patch_ids")]
            self._batches[path] = {
                **dict.fromkeys(map(str, failed), Outcome.FAILURE),
                **dict.fromkeys(map(str, report.items("resolved_ids")), Outcome.SUCCESS),
            }
        return self._batches[path]

    def _list_folder(self, folder: Path) -> frozenset[str]:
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


def _unanimous(outcomes: Iterable[Outcome | None]) -> Outcome | None:
    """Return the outcome if all the reports agree. Otherwise return None, since one may be another attempt's."""
    distinct = set(filter(None, outcomes))
    return distinct.pop() if len(distinct) == 1 else None
