"""What is known of a log apart from its records."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hardwon.traces.harbor_folders import HarborTrial
from hardwon.traces.json_fields import well_formed
from hardwon.traces.line_dependencies import LineDependencies

_ENDINGS = re.compile(r"(?:\.(?:traj|jsonl?|gz|zst))+$")


@dataclass
class LogOrigin:
    """Where a log lies, and what reading has shown it to be."""

    path: Path | None
    recognised: bool = False
    """Some record was of a known format."""
    holds_results: bool = False
    """It is a harness's report or list of predictions."""
    is_prose: bool = False
    """It is text that never meant to be JSON."""
    dependencies: LineDependencies = field(default_factory=LineDependencies)

    @property
    def stem(self) -> str:
        return _ENDINGS.sub("", well_formed(self.path.name)) if self.path else ""

    @cached_property
    def folder(self) -> Path | None:
        return self.path.resolve().parent if self.path else None

    @cached_property
    def trial(self) -> HarborTrial | None:
        return HarborTrial.holding(self.path) if self.path else None
