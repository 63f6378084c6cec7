"""Read Harbor's trial folders: `<job>/<task>__<suffix>/`, with `agent/`, `verifier/` and `result.json` inside."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Self

from hardwon.core.errors import LogError
from hardwon.core.run import Outcome
from hardwon.traces.json_fields import Fields, well_formed
from hardwon.traces.json_stream import read_document

_TRIAL_NAME = re.compile(r"(?P<task>.+)__[A-Za-z0-9]{7}")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_COMPRESSION_SUFFIXES = ("", ".gz", ".zst")


def outcome_of(reward: Any) -> Outcome | None:
    """Convert a reward, or a dict of named rewards, to an outcome. Only a full reward is a success."""
    if isinstance(reward, dict):
        scores = [reward["reward"]] if "reward" in reward else list(reward.values())
    else:
        scores = [reward]
    # A verifier written in shell may put its numbers in quotes.
    scores = [float(score) if isinstance(score, str) and _NUMBER.fullmatch(score) else score for score in scores]
    numbers = [score for score in scores if isinstance(score, int | float)]
    if not numbers:
        return None
    return Outcome.SUCCESS if min(numbers) >= 1 else Outcome.FAILURE


def saved_as(folder: Path, name: str) -> Path | None:
    """Return the path of the named file or of a compressed copy, or None if there is neither."""
    with suppress(OSError):
        return next((path for ending in _COMPRESSION_SUFFIXES if (path := folder / (name + ending)).is_file()), None)
    return None


@dataclass(frozen=True)
class HarborTrial:
    """One attempt at one task. `stage` is the trial's folder, or one step's folder if the task has several steps."""

    folder: Path
    stage: Path

    @classmethod
    def holding(cls, path: Path) -> Self | None:
        """Return the trial whose `agent/` folder contains the path, or None."""
        absolute = os.path.normpath(path.absolute())
        if f"{os.sep}agent{os.sep}" not in absolute + os.sep:
            return None
        for agent in (Path(absolute), *Path(absolute).parents):
            if agent.name == "agent":
                stage = agent.parent
                folder = stage.parent.parent if stage.parent.name == "steps" else stage
                if _is_trial(folder):
                    return cls(folder, stage)
        return None

    @property
    def task(self) -> str:
        # The folder's name is the last resort, because Harbor shortens a long task name there.
        name = self._metadata.text("task_name", "task.name", "task.path")
        if not name and (match := _TRIAL_NAME.fullmatch(self.folder.name)):
            name = well_formed(match["task"])
        return PurePosixPath(name.replace("\\", "/")).name

    @property
    def dataset(self) -> str:
        return self._metadata.text("source", "task.source").rpartition("/")[2].partition("@")[0]

    def outcome(self) -> Outcome | None:
        """Return the trial's grade, or None if it has none. Raises LogError for a damaged file."""
        if self.stage != self.folder and (outcome := _verifier_outcome(self.stage)):
            return outcome
        if result := saved_as(self.folder, "result.json"):
            fields = Fields(read_document(result))
            steps = [step for step in fields.children("step_results") if self._is_stage(step)]
            if outcome := outcome_of((steps[0] if steps else fields).get("verifier_result.rewards")):
                return outcome
        return _verifier_outcome(self.folder)

    def _is_stage(self, step: Fields) -> bool:
        return step.text("step_name") == self.stage.name

    @cached_property
    def _metadata(self) -> Fields:
        """The merged contents of `config.json` and `result.json`."""
        metadata: dict[str, Any] = {}
        for name in ("config.json", "result.json"):
            # A damaged file only loses us a name here. `outcome` reports the damage.
            with suppress(LogError):
                metadata |= Fields(read_document(path)).raw if (path := saved_as(self.folder, name)) else {}
        return Fields(metadata)


def _is_trial(folder: Path) -> bool:
    if _TRIAL_NAME.fullmatch(folder.name) or saved_as(folder, "result.json") or saved_as(folder, "trial.log"):
        return True
    return _reward_file(folder) is not None


def _reward_file(folder: Path) -> Path | None:
    return saved_as(folder / "verifier", "reward.txt") or saved_as(folder / "verifier", "reward.json")


def _verifier_outcome(folder: Path) -> Outcome | None:
    if (path := _reward_file(folder)) is None:
        return None
    return outcome_of(read_document(path))
