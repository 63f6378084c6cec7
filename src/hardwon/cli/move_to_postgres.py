"""The `move` command, which copies a store from SQLite to PostgreSQL."""

import shlex
from contextlib import closing
from pathlib import PureWindowsPath
from typing import Annotated

import typer

from hardwon.cli.options import Json
from hardwon.cli.output import progress_display, say, say_json, warn
from hardwon.core.caller import Caller
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.home_directory import default_home
from hardwon.core.settings import Settings
from hardwon.signals.text_cleaning import count
from hardwon.store import FILE_NAME
from hardwon.store.sqlite import SqliteStore


def move(
    url: Annotated[
        str | None,
        typer.Argument(
            metavar="[URL]", help="The postgresql:// URL of an empty database. Default: HARDWON_DATABASE_URL."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Copy this machine's store to PostgreSQL.

    The copy is verified, and the SQLite file is left unchanged.
    """
    home = default_home()
    settings = Settings.load(home)
    if not (url := url or settings.database_url):
        raise UsageError("Name the database, as in `hardwon move postgresql://user@host/hardwon`.")
    if not (home / FILE_NAME).exists():
        raise NotFoundError(f"There is no store in {home}. Set HARDWON_HOME to the folder that holds {FILE_NAME}.")
    # Imported first, because its error names the extra to install if that is missing.
    from hardwon.store.postgres import PostgresStore  # isort: skip
    from hardwon.store.copy_to_postgres import copy

    with closing(SqliteStore(home)) as source, closing(PostgresStore(url, home)) as target:
        with progress_display() as progress:
            rows = copy(source, target, progress)
        with target.read(settings.caller) as store:
            projects = list(store.runs.projects())
    if as_json:
        return say_json({"database": target.name, "organization": settings.organization, "rows": rows})
    say(f"Copied {count(rows['runs'], 'run')}, {count(rows['records'], 'record')} and all else to {target.name}.")
    say("The copy matches. Set HARDWON_DATABASE_URL to that database; the SQLite file is then no longer used.")
    if not rows["tokens"]:
        _explain_tokens(settings.caller)
    for project in projects:
        if project.startswith("/") or PureWindowsPath(project).is_absolute():
            warn(f"No teammate's checkout has the id {project}. `hardwon project merge` gives it a git remote's.")
    return None


def _explain_tokens(caller: Caller) -> None:
    """Print the commands that create tokens for the copied store.

    They must use the existing user and organization names, because ids and tombstones are hashes of those.
    """
    user, organization = shlex.quote(caller.user), shlex.quote(caller.organization)
    say(f"\nIt all belongs to the organization {organization}, and your own runs and notes to the user {user}.")
    say("Make a token for yourself and one for each teammate, who sees only the projects that you name:")
    say(f"  hardwon token create --user {user} --org {organization} --all-projects --role admin")
    say(f"  hardwon token create --user NAME --org {organization} --project PROJECT --role writer")
