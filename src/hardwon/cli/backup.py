"""The `backup` command."""

from pathlib import Path
from typing import Annotated

import typer

from hardwon.cli.options import Json
from hardwon.cli.output import say, say_json
from hardwon.core.errors import RefusedError
from hardwon.core.home_directory import default_home, user_path
from hardwon.core.settings import Settings
from hardwon.store import FILE_NAME
from hardwon.store.sqlite.backup import back_up


def backup(
    target: Annotated[Path, typer.Argument(metavar="FILE", help="The file to create, or a folder to create it in.")],
    as_json: Json = False,
) -> None:
    """Copy this machine's store to a file.

    The copy is consistent even while agents are using the store.
    """
    home = default_home()
    settings = Settings.load(home)
    if settings.database_url:
        raise RefusedError(
            "This store is in PostgreSQL. Back it up with `pg_dump`, which also works while it is in use."
        )
    copy = back_up(home, user_path(target))
    size = copy.stat().st_size
    if as_json:
        say_json({"path": str(copy), "bytes": size})
    else:
        say(f"Wrote {copy} ({size / 1e6:.1f} MB).")
        say(f"To restore it, stop your agents, move {home / FILE_NAME}* away, and copy it to {home / FILE_NAME}.")
        if settings.runs_url:
            say("The runs are in your bucket, and not in this file. Copy the bucket too.")
