"""Find the logs under given paths, using only file names and `stat`."""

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

_COMPRESSION_SUFFIX = re.compile(r"\.(?:gz|zst)$")
_IGNORED_FOLDERS = frozenset({".git", ".hg", ".svn", "node_modules", "__pycache__", "site-packages"})
_VIRTUAL_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})
_CREDENTIALS = frozenset({"auth.json", ".credentials.json", "oauth_creds.json"})
_LOG_LIKE = re.compile(r".*\.(?:jsonl?|ndjson|traj|gz|zst)|opencode.*\.db|\.?aider\.chat\.history\.md", re.IGNORECASE)
# Other files that harnesses, agents and toolchains keep among logs. One is still read if it turns out to be a log.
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
    """Yield each log in these files and folders once, sorting each folder by name. `-` is standard input."""
    walk = _FolderWalk()
    for given in dict.fromkeys(os.fspath(path) for path in paths):
        if given == "-":
            yield Log(None)
        elif not given or "\0" in given:
            yield Skipped(well_formed(given), "no such file or directory")
        elif session := DatabaseSession.at(path := user_path(given)):
            yield session
        else:
            # An event file is useless alone, and a shell's `*` names them all, so read its whole folder.
            is_event = EventFolder.holds_events(path.parent, [path.name]) and os.access(path, os.F_OK)
            yield from walk.visit(path.parent if is_event else path, named=True)


class _FolderWalk:
    """A recursive walk that visits each file and folder once, even through links."""

    def __init__(self) -> None:
        self._seen: set[object] = set()

    def visit(self, path: Path, *, named: bool = False) -> Iterator[Log | Skipped]:
        try:
            status = path.stat()
            # Some file systems have no inode numbers.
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
        if not named and _VIRTUAL_ENVIRONMENT_MARKERS.intersection(names):
            return
        if EventFolder.holds_events(folder, names):
            yield EventFolder(folder)
            names = EventFolder.others(names)
        for name in _names_to_visit(folder, names):
            yield from self.visit(folder / name)


def _names_to_visit(folder: Path, names: list[str]) -> list[str]:
    """Return the entries of a folder that may be or contain logs."""
    if StoredSession.is_storage(names):
        return ["session"]
    if (
        folder.name == "agent"
        and "trajectory.json" in map(_without_compression_suffix, names)
        and HarborTrial.holding(folder)
    ):
        # The rest is the agent's own log of the same run, and its settings.
        return [name for name in names if name.startswith("trajectory")]
    unwanted = _IGNORED_FOLDERS | _CREDENTIALS | _harness_files(folder, names)
    return [name for name in names if _without_compression_suffix(name) not in unwanted]


def _harness_files(folder: Path, names: list[str]) -> set[str]:
    """Return the names to skip in this folder: a harness's results, and parts of a log that is found elsewhere."""
    if "events" in names:
        return {"base_state.json", "event_cache", "observations"}
    if ("agent" in names or "steps" in names) and HarborTrial.holding(folder / "agent"):
        return {"result.json", "config.json", "verifier", "artifacts"}
    if "__" in folder.name or folder.parent.name == "logs":
        return {"report.json"}
    return set()


def _without_compression_suffix(name: str) -> str:
    return _COMPRESSION_SUFFIX.sub("", name)


def _is_log_like(path: Path) -> bool:
    name = path.name
    is_resource_fork = name.startswith("._")
    return bool(_LOG_LIKE.fullmatch(name)) and not is_resource_fork and not is_companion(path)


def is_companion(path: Path) -> bool:
    """Return whether a file's name is that of a settings, results or other file that is often kept among logs."""
    return bool(_COMPANION.fullmatch(_without_compression_suffix(path.name)))
