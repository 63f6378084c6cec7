"""The commands that join a team's memory and leave it: login, logout, share, unshare and sync."""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from hardwon.cli.open_memory import required_login
from hardwon.cli.options import Json
from hardwon.cli.output import confirm, read_stdin, say, say_json, warn
from hardwon.core import project_id
from hardwon.core.caller import Caller
from hardwon.core.errors import UsageError
from hardwon.core.home_directory import default_home
from hardwon.core.login import Login, checked_token, normalize_url
from hardwon.core.settings import Settings
from hardwon.remote import membership
from hardwon.remote.http_client import is_loopback
from hardwon.remote.outbox import REFUSED, Outbox
from hardwon.remote.team_client import TeamClient, sync_replica
from hardwon.signals.text_cleaning import count

ProjectArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[PROJECT]", help="The project, as an id, git remote or folder. Default: the current folder's."
    ),
]
Discard = Annotated[bool, typer.Option("--discard", help="Discard the requests that have not been sent yet.")]


def login(
    url: Annotated[str, typer.Argument(metavar="URL", help="The URL of the team's server.")],
    token: Annotated[
        str | None,
        typer.Option(metavar="T", help="Your API token. Default: HARDWON_TOKEN, then standard input, then a prompt."),
    ] = None,
    shared: Annotated[
        list[str] | None,
        typer.Option("--share", metavar="P", help="Share this project. Give . for the current one. Repeatable."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Log in to a team's server.

    No project is shared until you choose to share it.
    """
    url, old = normalize_url(url), Login.saved(_home())
    if url.startswith("http:") and not is_loopback(url):
        warn(f"Warning: {url} is not HTTPS, so the token and all that is shared cross the network unencrypted.")
    new = old._replace(
        url=url, token=checked_token(token or _token_for(url)), shared=old.shared if old.url == url else ()
    )
    wanted = [project_id.from_name(name) for name in shared or ()]
    caller = membership.prepare_login(new, old, Settings.load(default_home()), wanted)
    here = project_id.from_folder(Path.cwd())
    can_offer = not (wanted or as_json or new.shares(here)) and project_id.checkout_root(Path.cwd())
    if can_offer and caller.may_enter(here) and confirm(f"Share {here} with the team?"):
        wanted.append(here)
    new = new.sharing(*wanted)
    new.save()
    _warn_if_overridden(new)
    if as_json:
        say_json({"server": url, "caller": caller, "shared": new.shared})
        return
    say(f"Logged in to {url} as {_describe_caller(caller)}.")
    say(
        f"Shared: {', '.join(new.shared)}."
        if new.shared
        else "Nothing is shared yet. Run `hardwon share` in a project."
    )


def logout(discard: Discard = False) -> None:
    """Log out of the team's server.

    It removes the token and the local replica. Every project then uses this machine's store again.
    """
    saved = Login.saved(_home())
    if saved.url:
        membership.remove_local_copy(saved, None, discard=discard)
        Login(saved.home, private=saved.private).save()
    say(
        f"Logged out of {saved.url}. The token stays valid until it is revoked."
        if saved.url
        else "You are not logged in."
    )
    if os.environ.get("HARDWON_SERVER"):
        warn("Warning: HARDWON_SERVER is set, so projects are shared until you unset it.")


def share(name: ProjectArgument = None, as_json: Json = False) -> None:
    """Share a project with the team.

    From now on the project uses the team's memory, and its runs and notes are sent to the server.
    """
    current, project = required_login(), _project(name)
    with closing(TeamClient.open(current, Settings.load(default_home()))) as client:
        client.require_access(project)
    Login.saved(_home()).sharing(project, server=current.url).save()
    if as_json:
        say_json({"project": project, "server": current.url, "shared": True})
        return
    say(f"{project} is shared with {current.url}.")
    say("What this machine's store has of it stays here. `hardwon init` or `hardwon learn` sends its old logs.")


def unshare(name: ProjectArgument = None, discard: Discard = False, as_json: Json = False) -> None:
    """Stop sharing a project with the team.

    From now on it stays on this machine, even if HARDWON_SERVER is set.
    """
    saved, current, project = Login.saved(_home()), Login.load(_home()), _project(name)
    if current:
        membership.remove_local_copy(current, project, discard=discard)
    saved.unsharing(project).save()
    if as_json:
        say_json({"project": project, "shared": False})
        return
    say(f"{project} stays on this machine from now on.")
    if current and current.shares(project):
        say(f"{current.url} keeps what it was sent, until an administrator runs `hardwon forget --project`.")


def sync(
    retry: Annotated[bool, typer.Option("--retry", help="Resend the requests that the server refused.")] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Discard the requests that the server refused.")] = False,
    as_json: Json = False,
) -> None:
    """Send queued requests, and update the local replica.

    Hooks and other commands do this automatically.
    """
    if retry and discard:
        raise UsageError("Give --retry or --discard, not both.")
    current = required_login()
    outbox = Outbox(current.folder)
    if retry:
        outbox.requeue(outbox.paths(REFUSED))
    if discard:
        membership.discard_refused(current)
    sent = sync_replica(current, Settings.load(default_home()), may_download=True)
    refused = [entry.reason for entry in map(outbox.read, outbox.paths(REFUSED)) if entry]
    if as_json:
        say_json({"server": current.url, "sent": sent, "refused": refused})
    else:
        say(f"The replica is up to date with {current.url}. The outbox sent {count(sent, 'request')}.")
    for reason in refused:
        warn(f"Refused: {reason}")
    if refused:
        warn("`hardwon sync --retry` sends these again, and `hardwon sync --discard` drops them.")
        raise typer.Exit(1)


def _describe_caller(caller: Caller) -> str:
    return f"{caller.user} ({caller.role}, {caller.organization})"


def _home() -> str:
    return str(default_home().absolute())


def _project(name: str | None) -> str:
    return project_id.from_folder(Path.cwd()) if name is None else project_id.from_name(name)


def _token_for(url: str) -> str:
    """Return a token from HARDWON_TOKEN, a prompt or standard input.

    The variable is ignored if HARDWON_SERVER names another server.
    """
    server = os.environ.get("HARDWON_SERVER", "").strip()
    if (token := os.environ.get("HARDWON_TOKEN", "").strip()) and (not server or normalize_url(server) == url):
        return token
    token = str(typer.prompt("Token", hide_input=True, err=True)) if sys.stdin.isatty() else read_stdin()
    if not token.strip():
        raise UsageError("Give the token on standard input, with --token, or in HARDWON_TOKEN.")
    return token


def _warn_if_overridden(new: Login) -> None:
    if os.environ.get("HARDWON_SERVER", "").strip():
        warn(f"Warning: HARDWON_SERVER is set. While it is, it counts in place of this login to {new.url}.")
