"""`LogOrigin`, the information about a log that is not in its records."""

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
    """A log's location, and what reading it has shown about the kind of file that it is."""

    path: Path | None
    recognised: bool = False
    """Whether any record was of a known format."""
    holds_results: bool = False
    """Whether the file is a harness's report or list of predictions."""
    is_prose: bool = False
    """Whether the file is plain text rather than damaged JSON."""
    dependencies: LineDependencies = field(default_factory=LineDependencies)

    @property
    def stem(self) -> str:
        """The file's name without its log and compression extensions."""
        return _ENDINGS.sub("", well_formed(self.path.name)) if self.path else ""

    @cached_property
    def folder(self) -> Path | None:
        return self.path.resolve().parent if self.path else None

    @cached_property
    def trial(self) -> HarborTrial | None:
        return HarborTrial.holding(self.path) if self.path else None
