"""Exporting a team's memory to a file of this machine, and importing one."""

from collections import Counter
from functools import partial
from pathlib import Path

import msgspec

from hardwon.core.caller import Role
from hardwon.core.errors import LogError, RefusedError
from hardwon.flows.curating.transfer import Counts
from hardwon.flows.files import replacing
from hardwon.remote.http_client import Request
from hardwon.remote.team_client import Link

_CHUNK_BYTES = 1 << 20


class _Line(msgspec.Struct):
    line: str


def export(link: Link, path: Path) -> Counts:
    is_at_home = path.resolve().is_relative_to(Path(link.replica.login.home).resolve())
    if str(path) == "-" or (is_at_home and path.suffix != ".jsonl"):
        raise RefusedError(f"Cannot export to {path}: name a file of its own, such as memory.jsonl.")
    link.deliver()
    kinds, rest = Counter[str](), b""
    download = link.connection.streaming(Request("GET", "/export"), None, link.connection.endless)
    with link.minding_token(), replacing(path, mode=0o600, keeps_mode=False) as file, download as chunks:
        for chunk in chunks:
            file.write(chunk)
            *lines, rest = (rest + chunk).split(b"\n")
            kinds.update(msgspec.json.decode(line, type=_Line).line for line in lines)
    return Counts(
        records=kinds["record"], runs=kinds["run"], checkpoints=kinds["checkpoint"], forgotten=kinds["forgotten"]
    )


def import_(link: Link, path: Path, *, for_review: bool) -> Counts:
    """The file is sent as it is, whichever projects it holds: an export is redacted already."""
    link.replica.caller.require(Role.ADMIN)
    request = Request("POST", "/import", query={"review": for_review})
    try:
        with path.open("rb") as file, link.minding_token():
            content = iter(partial(file.read, _CHUNK_BYTES), b"")
            with link.connection.streaming(request, content, link.connection.endless) as chunks:
                return msgspec.json.decode(b"".join(chunks), type=Counts)
    except OSError as error:
        raise LogError(f"Cannot read {path}: {error.strerror}.") from error
