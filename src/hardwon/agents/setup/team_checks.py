"""The `doctor` checks of the team's server, the token, the replica and the outbox. They do not flush the outbox."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from hardwon.agents.setup.health_checks import CheckStatus, HealthCheck
from hardwon.core.caller import Role
from hardwon.core.errors import AccessError, HardwonError, ServerError
from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.remote.outbox import REFUSED, WAITING, Outbox
from hardwon.remote.team_client import SYNCED, TeamClient
from hardwon.signals.text_cleaning import count

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def check_team(login: Login, project: str, settings: Settings) -> Iterator[HealthCheck]:
    try:
        with closing(TeamClient.open(login, settings)) as client:
            yield from _check_server(client, project)
            yield _check_replica(client)
        yield from _check_outbox(Outbox(login.folder))
    except HardwonError as error:
        fix = f"It is only a copy: delete hardwon.db in {login.folder}, and run `hardwon sync`."
        yield HealthCheck("replica", CheckStatus.PROBLEM, str(error), fix)


def _check_server(client: TeamClient, project: str) -> Iterator[HealthCheck]:
    """Check that the server answers, accepts the token, and gives it access to the project if that is shared."""
    login, reachable = client.login, HealthCheck("server", CheckStatus.OK, f"{client.url} answers.")
    try:
        client.identify(client.http.short)
    except ServerError as error:
        yield HealthCheck("server", CheckStatus.PROBLEM, str(error), "Until it is back, agents go on with the replica.")
        return
    except AccessError as error:
        yield reachable
        yield HealthCheck("token", CheckStatus.PROBLEM, str(error), f"Run `hardwon login {client.url}` with a new one.")
        return
    caller = client.replica.caller
    yield reachable
    limit = " A reader's sessions are briefed, but not learned." if caller.role is Role.READER else ""
    yield HealthCheck(
        "token", CheckStatus.OK, f"It is that of {caller.user} ({caller.role}, {caller.organization}).{limit}"
    )
    if not login.shares(project):
        yield HealthCheck("sharing", CheckStatus.OK, f"{project} is not shared, and stays on this machine.")
        return
    try:
        client.require_access(project, client.http.short)
    except (AccessError, ServerError) as error:
        yield HealthCheck(
            "sharing", CheckStatus.PROBLEM, str(error), "Ask for a token that has it, or run `hardwon unshare`."
        )
    else:
        yield HealthCheck("sharing", CheckStatus.OK, f"{project} is shared.")


def _check_replica(client: TeamClient) -> HealthCheck:
    replica, synced = client.replica, client.replica.folder / SYNCED
    if replica.token_status.refusal:
        return HealthCheck("replica", CheckStatus.WARNING, "It was emptied when the token was refused.")
    if not synced.exists():
        return HealthCheck("replica", CheckStatus.OK, "It is empty, and is filled when a shared project is first used.")
    with replica.store.read(replica.caller) as store:
        records = count(len(store.replica_state.everything()), "record")
    return HealthCheck("replica", CheckStatus.OK, f"It has {records}, and was last synced {_age(synced)} ago.")


def _check_outbox(outbox: Outbox) -> Iterator[HealthCheck]:
    if waiting := outbox.paths(WAITING):
        detail = f"It holds {count(len(waiting), 'request')}, the oldest for {_age(waiting[0])}."
        yield HealthCheck(
            "outbox", CheckStatus.WARNING, detail, "`hardwon sync` sends them now; so does the next session."
        )
    else:
        yield HealthCheck("outbox", CheckStatus.OK, "Nothing waits to be sent.")
    for entry in filter(None, map(outbox.read, outbox.paths(REFUSED))):
        fix = "`hardwon sync --retry` sends it again, and `hardwon sync --discard` drops it."
        yield HealthCheck(
            "outbox", CheckStatus.WARNING, f"The server refused a request about {entry.project}: {entry.reason}", fix
        )


def _age(path: Path) -> str:
    """Return the time since a file was modified in its largest unit, such as "3 hours"."""
    try:
        seconds = max(time.time() - path.stat().st_mtime, 0)
    except FileNotFoundError:  # It has just been sent.
        seconds = 0
    unit, length = next((candidate for candidate in _UNITS if seconds >= candidate[1]), _UNITS[-1])
    return count(int(seconds // length), unit)
