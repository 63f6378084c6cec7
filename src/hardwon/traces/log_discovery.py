"""From paths to logs, by names and `stat` alone."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hardwon.core.home_directory import user_path
from hardwon.traces.harbor_folders import HarborTrial
from hardwon.traces.json_fields import well_formed
from hardwon.traces.json_stream import cause_of
from hardwon.traces.log_file import Log
from hardwon.traces.multi_file_logs import DatabaseSession, EventFolder, StoredSession

_PACKED = re.compile(r"\.(?:gz|zst)$")
_FOREIGN_FOLDERS = frozenset({".git", ".hg", ".svn", "node_modules", "__pycache__", "site-packages"})
_VIRTUAL_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
_CREDENTIALS = frozenset({"auth.json", ".credentials.json", "oauth_creds.json"})
_LOG_LIKE = re.compile(r".*\.(?:jsonl?|ndjson|traj|gz|zst)|opencode.*\.db|\.?aider\.chat\.history\.md", re.IGNORECASE)
# What harnesses, agents and toolchains keep among logs. These are still read if their content is a log's.
_COMPANION = re.compile(
    r"""(?:config|results?|report|reward|lock|ctrf|preds|metadata|base_state|logs|projects|version
        |sessions-index|settings(?:\.local)?|package(?:-lock)?|tsconfig|.*\.meta)\.json
    |(?:all_preds|preds|history|session_index|journal)\.jsonl
    |.*\.(?:diff|patch|txt|log|sh|ya?ml)""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Skipped:
    """A path that could not be read."""

    path: str
    reason: str


def find_logs(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Log | Skipped]:
    """The logs in these files and folders, each once and in order of name. `-` is standard input."""
    walk = _FolderWalk()
    for given in dict.fromkeys(os.fspath(path) for path in paths):
        if given == "-":
            yield Log(None)
        elif not given or "\0" in given:
            yield Skipped(well_formed(given), "no such file or directory")
        elif session := DatabaseSession.at(path := user_path(given)):
            yield session
        else:
            # One event says nothing without the others, and a shell's `*` names them all.
            is_event = EventFolder.holds_events(path.parent, [path.name]) and os.access(path, os.F_OK)
            yield from walk.visit(path.parent if is_event else path, named=True)


class _FolderWalk:
    def __init__(self) -> None:
        self._seen: set[object] = set()

    def visit(self, path: Path, *, named: bool = False) -> Iterator[Log | Skipped]:
        try:
            status = path.stat()
            # Some file systems number no inodes.
            identity = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
            if identity in self._seen:
                return
            self._seen.add(identity)
            if stat.S_ISDIR(status.st_mode):
                yield from self._folder(path, named)
            elif named or stat.S_ISREG(status.st_mode):
                yield StoredSession.at(path) or Log(path, named=named, expected=named or _is_log_like(path))
        except OSError as error:
            if named or _is_log_like(path) or not path.suffix:
                yield Skipped(well_formed(str(path)), cause_of(error))

    def _folder(self, folder: Path, named: bool) -> Iterator[Log | Skipped]:
        with os.scandir(folder) as entries:
            names = sorted(entry.name for entry in entries)
        if not named and _VIRTUAL_ENVIRONMENT_MARKS.intersection(names):
            return
        if EventFolder.holds_events(folder, names):
            yield EventFolder(folder)
            names = EventFolder.others(names)
        for name in _worth_a_visit(folder, names):
            yield from self.visit(folder / name)


def _worth_a_visit(folder: Path, names: list[str]) -> list[str]:
    if StoredSession.is_storage(names):
        return ["session"]
    if folder.name == "agent" and "trajectory.json" in map(_unpacked, names) and HarborTrial.holding(folder):
        # The rest is the agent's own log of the same run, and its settings.
        return [name for name in names if name.startswith("trajectory")]
    unwanted = _FOREIGN_FOLDERS | _CREDENTIALS | _results(folder, names)
    return [name for name in names if _unpacked(name) not in unwanted]


def _results(folder: Path, names: list[str]) -> set[str]:
    """The names that, in this folder, are a harness's or belong to a log that is found elsewhere."""
    if "events" in names:
        return {"base_state.json", "event_cache", "observations"}
    if ("agent" in names or "steps" in names) and HarborTrial.holding(folder / "agent"):
        return {"result.json", "config.json", "verifier", "artifacts"}
    if "__" in folder.name or folder.parent.name == "logs":
        return {"report.json"}
    return set()


def _unpacked(name: str) -> str:
    return _PACKED.sub("", name)


def _is_log_like(path: Path) -> bool:
    name = path.name
    is_resource_fork = name.startswith("._")
    return bool(_LOG_LIKE.fullmatch(name)) and not is_resource_fork and not is_companion(path)


def is_companion(path: Path) -> bool:
    """Whether a file's name is that of something else that is kept among logs."""
    return bool(_COMPANION.fullmatch(_unpacked(path.name)))
