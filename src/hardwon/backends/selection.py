"""Chooses and opens the backend for a project: the local store, or the team's server if the project is shared."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from hardwon.backends.local import LocalBackend
from hardwon.backends.protocol import Backend
from hardwon.backends.routing import LearnRouter
from hardwon.core import project_id
from hardwon.core.caller import Caller, Role
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.home_directory import default_home, user_path
from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.flows.context import Context, ProjectLocation
from hardwon.store import is_database_url, open_store

_Path = str | os.PathLike[str]


def open_backend(
    where: _Path | None,
    location: ProjectLocation,
    caller: Caller | None,
    settings: Settings | None,
    token: str | None,
    use_login: bool | None,
) -> tuple[Backend, LearnRouter | None]:
    """Open the backend that the arguments of `Memory.open` call for. With a login, it also returns a router."""
    url = str(where) if "://" in str(where) else ""
    home = default_home() if where is None or url else user_path(where)
    if settings is None:
        settings = Settings.load(home)
        if where is not None and not use_login and home.absolute() != default_home().absolute():
            # The configured database URL applies only to the default home folder.
            settings = replace(settings, database_url="")
    if is_database_url(url):
        settings, url = replace(settings, database_url=url), ""
    if token is not None and not url:
        raise UsageError("A token needs the URL of its server.")
    if url:
        login: Login | None = Login.at(str(home.absolute()), url, token)
    else:
        login = Login.load(str(home.absolute())) if (where is None if use_login is None else use_login) else None

    open_local = partial(_open_local, home, settings, location, caller)
    if login is None:
        return open_local(), None
    open_team = partial(_open_team, login, settings, location, caller)
    if login.shares(location.project):
        return open_team(), LearnRouter(login, location.project, open_other=open_local)
    if url:
        raise UsageError(f"The project {location.project} was opted out of sharing. `hardwon share` opts it in again.")
    return open_local(), LearnRouter(login, location.project, open_other=open_team)


def _open_local(home: Path, settings: Settings, location: ProjectLocation, caller: Caller | None) -> Backend:
    store, (project, folder, is_in_project) = open_store(home, settings), location
    context = Context.open(store, settings, project, folder, caller=caller, is_in_project=is_in_project)
    _merge_ssh_alias(context, location)
    return LocalBackend(context)


def _open_team(login: Login, settings: Settings, location: ProjectLocation, caller: Caller | None) -> Backend:
    # Imported here, so that a local store never loads the HTTP client.
    from hardwon.backends.team import TeamBackend
    from hardwon.remote.project_session import ProjectSession

    if caller is not None:
        raise UsageError(f"At {login.url} the token says who is calling. Give no `caller`, or name a folder.")
    return TeamBackend(ProjectSession.open(login, settings, location))


def _merge_ssh_alias(context: Context, location: ProjectLocation) -> None:
    """Merge into this project whatever the first release stored for the same checkout under an SSH host alias."""
    checkout = project_id.checkout_root(location.folder) if location.is_in_project else None
    literal = project_id.literal_id(checkout) if checkout else None
    if not (checkout and literal and context.caller.is_at_least(Role.ADMIN)):
        return
    with context.read() as store:
        is_merged = store.project_merges.current(literal) != literal
    if not is_merged and project_id.from_folder(checkout) == location.project:
        with suppress(NotFoundError):  # Nothing is stored under that name.
            LocalBackend(context).merge_projects(literal, context.project, dry_run=False)
