"""Finding an agent's logs on this machine, and whose each is, told by its first lines alone."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hardwon.clients import Client
from hardwon.core import project_id
from hardwon.core.errors import LogError
from hardwon.traces.decompression import open_text
from hardwon.traces.formats import codex, copilot_cli, cursor, gemini_cli, opencode_database, pi
from hardwon.traces.json_fields import Fields
from hardwon.traces.json_stream import documents
from hardwon.traces.log_discovery import is_companion
from hardwon.traces.project_log import ProjectLog, parts_of

# Summaries and snapshots of files may come before the first record that names a folder.
_OPENING_RECORDS = 200


class _Opening(NamedTuple):
    cwd: str = ""
    remote: str = ""
    session: str = ""
    parent: str = ""
    """The session that started this one as its subagent."""
    cwd_hash: str = ""
    """All that older versions of Gemini CLI tell of the folder."""


def of_project(client: Client, project: str, checkouts: Iterable[Path]) -> list[ProjectLog]:
    """The logs that began in any clone or worktree of a project, or began above one and worked in it."""
    checkouts = list(checkouts)
    hashes = {sha256(bytes(checkout)).hexdigest() for checkout in checkouts}
    above = {str(folder) for checkout in checkouts for folder in checkout.parents}
    verdicts: dict[str, bool] = {}
    own, visiting = [], []
    for log, (cwd, remote, *_, cwd_hash) in _openings(client):
        if cwd not in verdicts:
            verdicts[cwd] = Path(cwd).is_absolute() and _is_in(Path(cwd), project, checkouts)
        if verdicts[cwd] or project_id.from_remote(remote) == project or cwd_hash in hashes:
            own.append(log)
        elif cwd in above:
            visiting.append(log)
    visits = filter(_has_runs, parts_of(visiting, project, began_here=False))
    return [*parts_of(own, project, began_here=True), *visits]


def with_subagents(log: Path) -> list[Path]:
    """A session's log, and those that its subagents wrote in files of their own."""
    sessions = {_opening(log).session} - {""}
    inside = [*(log.parent / log.stem).glob("subagents/**/*.jsonl")]
    if log.parent.name == "chats":
        inside += (other for other in log.parent.glob("*/*.jsonl") if other.parent.name in sessions)
    family = [log, *sorted(other for other in inside if not is_companion(other))]
    for other in _younger_rollouts(log) if log.name.startswith("rollout-") else log.parent.glob("agent-*.jsonl"):
        opening = _opening(other)
        if other != log and opening.parent in sessions:
            family.append(other)
            sessions.add(opening.session)
    return family


def _openings(client: Client) -> Iterator[tuple[Path, _Opening]]:
    for log in sorted(log for pattern in client.logs for log in Path(client.logs_folder()).glob(pattern)):
        if log.suffix == ".db":
            for session, folder in opencode_database.folders(log).items():
                yield log.with_name(f"{log.name}#{session}"), _Opening(folder)
        elif not is_companion(log):
            yield log, _opening(log)


def _has_runs(log: ProjectLog) -> bool:
    with suppress(LogError):
        return any(log.runs(_ignore))
    return False


def _is_in(folder: Path, project: str, checkouts: list[Path]) -> bool:
    if project_id.from_folder(folder) == project:
        return True
    # A deleted folder, or one outside git, goes by what is above it. A repository inside another is its own.
    above = (
        place for place in (folder, *folder.parents) if place in checkouts or project_id.checkout_root(place) == place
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
                if gemini_cli.recognises(record):
                    folder = gemini_cli.noted_root(log.parent)
                    return _Opening(folder, session=record.text("sessionId"), cwd_hash=record.text("projectHash"))
                if cursor.recognises(record):
                    return _Opening(cursor.folder_of(log))
                if folder := record.text("cwd") if pi.recognises(record) else copilot_cli.folder_in(record):
                    return _Opening(folder)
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
