"""The commands for whoever runs a server: token create, token list and token revoke."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import Annotated, Any

import typer

from hardwon.cli.options import Expires, Json
from hardwon.cli.output import say, say_json, say_table, warn
from hardwon.core import project_id
from hardwon.core.api_token import ApiToken
from hardwon.core.caller import Caller, Role
from hardwon.core.errors import UsageError
from hardwon.core.home_directory import default_home
from hardwon.core.record import Sensitivity
from hardwon.core.settings import Settings
from hardwon.core.times import now, parse_expiry
from hardwon.flows.serving.api_tokens import TokenIssuer
from hardwon.store import open_store

token = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Create, list and revoke the server's API tokens."
)


@token.command(context_settings={"allow_extra_args": True})
def create(
    context: typer.Context,
    user: Annotated[str, typer.Option(metavar="U", help="The person or application that the token is for.")],
    org: Annotated[str, typer.Option(metavar="O", help="The user's organization.")],
    project: Annotated[
        list[str] | None,
        typer.Option(metavar="P...", help="The projects that the token may use, as ids, git remotes or folders."),
    ] = None,
    all_projects: Annotated[
        bool, typer.Option("--all-projects", help="Allow all of the organization's projects.")
    ] = False,
    role: Annotated[
        str, typer.Option(metavar="R", help="The token's role: reader, writer, reviewer or admin.")
    ] = Role.WRITER.value,
    team: Annotated[
        list[str] | None, typer.Option(metavar="T", help="A team that the user belongs to. Repeatable.")
    ] = None,
    ceiling: Annotated[
        str | None,
        typer.Option(
            metavar="S",
            help="The highest sensitivity that it may read. Default: internal, or confidential from reviewer up.",
        ),
    ] = None,
    expires: Expires = None,
    application: Annotated[
        bool, typer.Option("--application", help="Allow the token to act for end users of its own.")
    ] = False,
    writes_global: Annotated[
        bool, typer.Option("--global", help="Allow the token to write global notes, which reach every organization.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Create an API token.

    It is shown only once, because only its hash is stored.
    """
    if context.args and not project:
        raise UsageError(f"{context.args[0]!r} belongs to no option. A project goes after --project.")
    if bool(project) == all_projects:
        raise UsageError("Give either --project or --all-projects.")
    ids = tuple(dict.fromkeys(map(project_id.from_name, [*(project or ()), *context.args])))
    default_ceiling = Sensitivity.CONFIDENTIAL if Role(role).rank >= Role.REVIEWER.rank else Sensitivity.INTERNAL
    caller = Caller(
        user=user,
        organization=org,
        teams=tuple(dict.fromkeys(team or ())),
        projects=ids or None,
        role=Role(role),
        ceiling=Sensitivity(ceiling or default_ceiling),
        is_application=application,
        writes_global=writes_global,
    )
    with _open_issuer() as tokens:
        secret, created = tokens.create(caller, None if expires is None else parse_expiry(expires))
    if as_json:
        return say_json({"token": secret, **_token_json(created)})
    warn(f"Token {created.id} is for {user} of {org}, as {caller.role} in {_projects(caller)}. It is shown only now:")
    return say(secret)


@token.command("list")
def list_tokens(as_json: Json = False) -> None:
    """List the tokens, without their secrets."""
    with _open_issuer() as tokens:
        found = tokens.list()
    if as_json:
        say_json({"tokens": [_token_json(each) for each in found]})
    elif found:
        say_table([("ID", "STATE", "USER", "ORGANIZATION", "ROLE", "EXPIRES", "PROJECTS"), *map(_row, found)])
    else:
        warn("There are no tokens. Make one with `hardwon token create`.")


@token.command()
def revoke(
    name: Annotated[str, typer.Argument(metavar="ID", help="The token's id, a prefix of the id, or the token itself.")],
    as_json: Json = False,
) -> None:
    """Revoke a token.

    This takes effect at once, on every server.
    """
    with _open_issuer() as tokens:
        revoked = tokens.revoke(name)
    if as_json:
        say_json(_token_json(revoked))
    else:
        say(f"The token {revoked.id} of {revoked.caller.user} is revoked.")


@contextmanager
def _open_issuer() -> Iterator[TokenIssuer]:
    home = default_home()
    with closing(open_store(home, Settings.load(home))) as store:
        yield TokenIssuer(store)


def _token_json(api_token: ApiToken) -> dict[str, Any]:
    caller = {name: value for name, value in asdict(api_token.caller).items() if name != "application"}
    times = {"created": api_token.created, "expires": api_token.expires, "revoked": api_token.revoked}
    return {"id": api_token.id, "state": api_token.state(now()), **caller, **times}


def _row(api_token: ApiToken) -> tuple[str, ...]:
    caller, expires = api_token.caller, f"{api_token.expires.astimezone():%Y-%m-%d}" if api_token.expires else "never"
    role = f"{caller.role} (application)" if caller.is_application else caller.role
    return api_token.id, api_token.state(now()), caller.user, caller.organization, role, expires, _projects(caller)


def _projects(caller: Caller) -> str:
    return "all projects" if caller.projects is None else ", ".join(caller.projects)
