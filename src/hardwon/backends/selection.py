"""Choosing between a store of this machine and the team's memory."""

import os
from contextlib import suppress
from dataclasses import replace

from hardwon.backends.local import Keeper
from hardwon.backends.routing import Divided
from hardwon.core import project as projects
from hardwon.core.caller import Caller, Role
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.home import default_home, user_path
from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.flows.context import Context, ProjectLocation
from hardwon.store import is_database_url, open_store

_Path = str | os.PathLike[str]


def open_keeper(
    where: _Path | None,
    place: ProjectLocation,
    caller: Caller | None,
    settings: Settings | None,
    token: str | None,
    use_login: bool | None,
) -> Keeper:
    url = str(where) if "://" in str(where) else ""
    home = default_home() if where is None or url else user_path(where)
    if settings is None:
        settings = Settings.load(home)
        if where is not None and not use_login and home.absolute() != default_home().absolute():
            settings = replace(settings, database_url="")  # The variable is not meant for another folder's store.
    if is_database_url(url):
        settings, url = replace(settings, database_url=url), ""
    if token is not None and not url:
        raise UsageError("A token needs the URL of its server.")
    if url:
        login: Login | None = Login.at(str(home.absolute()), url, token)
    else:
        login = Login.load(str(home.absolute())) if (where is None if use_login is None else use_login) else None

    def local() -> Context:
        context = place.in_store(open_store(home, settings), settings, caller)
        _adopt_aliased(context, place)
        return context

    if login is None:
        return Keeper(local())

    def of_team() -> Divided:
        from hardwon.backends.team import TeamKeeper

        if caller is not None:
            raise UsageError(f"At {login.url} the token says who is calling. Give no `caller`, or name a folder.")
        return TeamKeeper.open(login, settings, place, of_machine)

    def of_machine() -> Divided:
        return Divided(local(), login, place.project, of_team)

    if url and not login.shares(place.project):
        raise UsageError(f"The project {place.project} was opted out of sharing. `hardwon share` opts it in again.")
    return of_team() if login.shares(place.project) else of_machine()


def _adopt_aliased(context: Context, place: ProjectLocation) -> None:
    """Merges in what the first release stored for this checkout under the name of an SSH alias."""
    checkout = projects.checkout_root(place.folder) if place.is_in_project else None
    literal = projects.literal_id(checkout) if checkout else None
    if not (checkout and literal and context.caller.is_at_least(Role.ADMIN)):
        return
    with context.read() as store:
        is_merged = store.merges.current(literal) != literal
    if not is_merged and projects.from_folder(checkout) == place.project:
        with suppress(NotFoundError):  # Nothing is stored under that name.
            Keeper(context).merge_projects(literal, context.project, dry_run=False)
