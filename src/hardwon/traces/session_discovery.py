"""Find an agent's logs on this machine, and match each to a project or session by its first records."""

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
_HEADER_RECORDS = 200


class _Header(NamedTuple):
    """What the first records of a log say about its session."""

    cwd: str = ""
    remote: str = ""
    session: str = ""
    parent: str = ""
    """The session that started this one as its subagent."""
    cwd_hash: str = ""
    """The SHA-256 of the working folder, which is all that older versions of Gemini CLI record of it."""


def of_project(client: Client, project: str, checkouts: Iterable[Path]) -> list[ProjectLog]:
    """Return the logs that began in any clone or worktree of a project, or in a parent folder and then worked in it."""
    checkouts = list(checkouts)
    hashes = {sha256(bytes(checkout)).hexdigest() for checkout in checkouts}
    parents = {str(folder) for checkout in checkouts for folder in checkout.parents}
    is_in_project: dict[str, bool] = {}
    own, began_above = [], []
    for log, (cwd, remote, *_, cwd_hash) in _logs_with_headers(client):
        if cwd not in is_in_project:
            is_in_project[cwd] = Path(cwd).is_absolute() and _is_in(Path(cwd), project, checkouts)
        if is_in_project[cwd] or project_id.from_remote(remote) == project or cwd_hash in hashes:
            own.append(log)
        elif cwd in parents:
            began_above.append(log)
    worked_here = filter(_has_runs, parts_of(began_above, project, began_here=False))
    return [*parts_of(own, project, began_here=True), *worked_here]


def with_subagents(log: Path) -> list[Path]:
    """Return a session's log, followed by the separate logs of its subagents."""
    sessions = {_read_header(log).session} - {""}
    inside = [*(log.parent / log.stem).glob("subagents/**/*.jsonl")]
    if log.parent.name == "chats":
        inside += (other for other in log.parent.glob("*/*.jsonl") if other.parent.name in sessions)
    logs = [log, *sorted(other for other in inside if not is_companion(other))]
    for other in _later_rollouts(log) if log.name.startswith("rollout-") else log.parent.glob("agent-*.jsonl"):
        header = _read_header(other)
        if other != log and header.parent in sessions:
            logs.append(other)
            sessions.add(header.session)
    return logs


def _logs_with_headers(client: Client) -> Iterator[tuple[Path, _Header]]:
    """Yield each of a client's logs with its header."""
    for log in sorted(log for pattern in client.logs for log in Path(client.logs_folder()).glob(pattern)):
        if log.suffix == ".db":
            for session, folder in opencode_database.folders(log).items():
                yield log.with_name(f"{log.name}#{session}"), _Header(folder)
        elif not is_companion(log):
            yield log, _read_header(log)


def _has_runs(log: ProjectLog) -> bool:
    with suppress(LogError):
        return any(log.runs(_ignore))
    return False


def _is_in(folder: Path, project: str, checkouts: list[Path]) -> bool:
    """Return whether a folder belongs to the project."""
    if project_id.from_folder(folder) == project:
        return True
    # For a deleted folder, or one outside git, the nearest checkout above it decides. A repository nested in another is
    # a separate project.
    enclosing = (
        place for place in (folder, *folder.parents) if place in checkouts or project_id.checkout_root(place) == place
    )
    return next(enclosing, None) in checkouts


def _later_rollouts(log: Path) -> list[Path]:
    """Return Codex's logs from the same day as this one or later.

    Codex files its logs under year, month and day, and starts each name with a timestamp.
    """
    sessions = log.parents[3] if len(log.parents) > 3 and log.parents[3].name == "sessions" else None
    rollouts = sessions.glob("*/*/*/rollout-*") if sessions else log.parent.glob("rollout-*")
    return sorted(other for other in rollouts if other.name >= log.name[: len("rollout-2026-01-01")])


def _read_header(log: Path) -> _Header:
    """Read a log's header. It is empty for an unreadable file or one that is not a log, and so matches nothing."""
    found = _Header()
    try:
        with log.open("rb") as file:
            for record in map(Fields, islice(documents(open_text(file, _ignore), _ignore), _HEADER_RECORDS)):
                if record.text("sessionId") and record.text("cwd"):
                    session = record.text("sessionId")
                    return _Header(record.text("cwd"), "", session, session if record.get("isSidechain") else "")
                if gemini_cli.recognises(record):
                    folder = gemini_cli.noted_root(log.parent)
                    return _Header(folder, session=record.text("sessionId"), cwd_hash=record.text("projectHash"))
                if cursor.recognises(record):
                    return _Header(cursor.folder_of(log))
                if folder := record.text("cwd") if pi.recognises(record) else copilot_cli.folder_in(record):
                    return _Header(folder)
                if codex_header := codex.header_in(record):
                    remote = codex_header.text("git.repository_url")
                    found = _Header(
                        codex_header.text("cwd"), remote, codex_header.text("id"), codex.spawner_in(codex_header)
                    )
                found = found._replace(cwd=found.cwd or codex.folder_in(record.content("content")))
                if found.cwd:
                    break
    except (OSError, LogError):
        return found
    return found


def _ignore(warning: str) -> None:
    """Discard a warning. It is reported later, when the log is learned."""
