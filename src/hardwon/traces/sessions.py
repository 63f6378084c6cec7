"""Where Claude Code and Codex keep their logs, and whose each is, told by its first lines alone."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hardwon.core import project as projects
from hardwon.core.errors import LogError
from hardwon.traces.decoding import documents
from hardwon.traces.fields import Fields
from hardwon.traces.formats import codex
from hardwon.traces.unpacking import open_text

# Summaries and snapshots of files may come before the first record that names a folder.
_OPENING_RECORDS = 200


class _Opening(NamedTuple):
    cwd: str = ""
    remote: str = ""
    session: str = ""
    parent: str = ""
    """The session that started this one as its subagent."""


def of_claude_code(folder: Path) -> list[Path]:
    """Every session's log under Claude Code's own folder."""
    return sorted([*folder.glob("projects/*/*.jsonl"), *folder.glob("projects/*/*/subagents/**/*.jsonl")])


def of_codex(folder: Path) -> list[Path]:
    return sorted(log for name in ("sessions", "archived_sessions") for log in folder.glob(f"{name}/**/*.jsonl*"))


def in_project(logs: Iterable[Path], project: str, checkouts: Iterable[Path]) -> Iterator[Path]:
    """The logs of sessions that began in any clone or worktree of a project, or in a folder below one."""
    checkouts = list(checkouts)
    verdicts: dict[str, bool] = {}
    for log in logs:
        cwd, remote, *_ = _opening(log)
        if cwd not in verdicts:
            verdicts[cwd] = Path(cwd).is_absolute() and _is_in(Path(cwd), project, checkouts)
        if verdicts[cwd] or projects.from_remote(remote) == project:
            yield log


def with_subagents(log: Path) -> list[Path]:
    """A session's log, and those that its subagents wrote in files of their own."""
    family = [log, *sorted((log.parent / log.stem).glob("subagents/**/*.jsonl"))]
    sessions = {_opening(log).session} - {""}
    for other in _younger_rollouts(log) if log.name.startswith("rollout-") else log.parent.glob("agent-*.jsonl"):
        opening = _opening(other)
        if other != log and opening.parent in sessions:
            family.append(other)
            sessions.add(opening.session)
    return family


def _is_in(folder: Path, project: str, checkouts: list[Path]) -> bool:
    if projects.from_folder(folder) == project:
        return True
    # A deleted folder, or one outside git, goes by what is above it. A repository inside another is its own.
    above = (
        place for place in (folder, *folder.parents) if place in checkouts or projects.checkout_root(place) == place
    )
    return next(above, None) in checkouts


def _younger_rollouts(log: Path) -> list[Path]:
    """Codex files them under year, month and day, and a name begins with its time."""
    sessions = log.parents[3] if len(log.parents) > 3 and log.parents[3].name == "sessions" else None
    rollouts = sessions.glob("*/*/*/rollout-*") if sessions else log.parent.glob("rollout-*")
    return sorted(other for other in rollouts if other.name >= log.name[: len("rollout-2026-01-01")])


def _opening(log: Path) -> _Opening:
    """Empty for a file that is unreadable or no log, since nothing then ties it to a project or a session."""
    found = _Opening()
    try:
        with log.open("rb") as file:
            for record in map(Fields, islice(documents(open_text(file, _ignore), _ignore), _OPENING_RECORDS)):
                if record.text("sessionId") and record.text("cwd"):
                    session = record.text("sessionId")
                    return _Opening(record.text("cwd"), "", session, session if record.get("isSidechain") else "")
                if header := codex.header_in(record):
                    remote = header.text("git.repository_url")
                    found = _Opening(header.text("cwd"), remote, header.text("id"), codex.spawner_in(header))
                found = found._replace(cwd=found.cwd or codex.folder_in(record.content("content")))
                if found.cwd:
                    break
    except (OSError, LogError):
        return found
    return found


def _ignore(damage: str) -> None:
    """It is told when the log is learned."""
