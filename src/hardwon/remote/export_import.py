"""Exports a team's memory to a local file, and imports such a file to the server."""

from collections import Counter
from functools import partial
from pathlib import Path

import msgspec

from hardwon.core.caller import Role
from hardwon.core.errors import LogError, RefusedError
from hardwon.flows.curating.export_import import Counts
from hardwon.flows.file_writing import write_user_file
from hardwon.remote.http_client import HttpRequest
from hardwon.remote.team_client import TeamClient

_CHUNK_BYTES = 1 << 20


class _ExportLine(msgspec.Struct):
    """A line of an export file. Only its kind is read here."""

    line: str


def export(client: TeamClient, path: Path) -> Counts:
    """Download everything that the caller may read into a file, and count its lines by kind."""
    is_at_home = path.resolve().is_relative_to(Path(client.login.home).resolve())
    if str(path) == "-" or (is_at_home and path.suffix != ".jsonl"):
        raise RefusedError(f"Cannot export to {path}: name a file of its own, such as memory.jsonl.")
    client.flush_outbox()
    kinds, rest = Counter[str](), b""
    download = client.http.stream(HttpRequest("GET", "/export"), None, client.http.unlimited)
    with (
        client.handling_refused_token(),
        write_user_file(path, mode=0o600, keeps_mode=False) as file,
        download as chunks,
    ):
        for chunk in chunks:
            file.write(chunk)
            *lines, rest = (rest + chunk).split(b"\n")
            kinds.update(msgspec.json.decode(line, type=_ExportLine).line for line in lines)
    return Counts(
        records=kinds["record"], runs=kinds["run"], checkpoints=kinds["checkpoint"], forgotten=kinds["forgotten"]
    )


def import_(client: TeamClient, path: Path, *, for_review: bool) -> Counts:
    """Upload an export file unchanged, whichever projects it holds. It was redacted when it was written."""
    client.replica.caller.require(Role.ADMIN)
    request = HttpRequest("POST", "/import", query={"review": for_review})
    try:
        with path.open("rb") as file, client.handling_refused_token():
            content = iter(partial(file.read, _CHUNK_BYTES), b"")
            with client.http.stream(request, content, client.http.unlimited) as chunks:
                return msgspec.json.decode(b"".join(chunks), type=Counts)
    except OSError as error:
        raise LogError(f"Cannot read {path}: {error.strerror}.") from error
