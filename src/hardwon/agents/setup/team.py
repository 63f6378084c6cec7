"""What `doctor` finds of the team's server, the token, the replica and the outbox. It sends nothing that waits."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from hardwon.agents.setup.checks import Check, Verdict
from hardwon.core.caller import Role
from hardwon.core.errors import AccessError, HardwonError, ServerError
from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.remote.outbox import REFUSED, WAITING, Outbox
from hardwon.remote.team_client import SYNCED, TeamClient
from hardwon.signals.text import count

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def of_team(login: Login, project: str, settings: Settings) -> Iterator[Check]:
    try:
        with closing(TeamClient.open(login, settings)) as client:
            yield from _of_server(client, project)
            yield _of_replica(client)
        yield from _of_outbox(Outbox(login.folder))
    except HardwonError as error:
        fix = f"It is only a copy: delete hardwon.db in {login.folder}, and run `hardwon sync`."
        yield Check("replica", Verdict.PROBLEM, str(error), fix)


def _of_server(client: TeamClient, project: str) -> Iterator[Check]:
    login, answers = client.login, Check("server", Verdict.OK, f"{client.url} answers.")
    try:
        client.identify(client.http.short)
    except ServerError as error:
        yield Check("server", Verdict.PROBLEM, str(error), "Until it is back, agents go on with the replica.")
        return
    except AccessError as error:
        yield answers
        yield Check("token", Verdict.PROBLEM, str(error), f"Run `hardwon login {client.url}` with a new one.")
        return
    caller = client.replica.caller
    yield answers
    limit = " A reader's sessions are briefed, but not learned." if caller.role is Role.READER else ""
    yield Check("token", Verdict.OK, f"It is that of {caller.user} ({caller.role}, {caller.organization}).{limit}")
    if not login.shares(project):
        yield Check("sharing", Verdict.OK, f"{project} is not shared, and stays on this machine.")
        return
    try:
        client.require_access(project, client.http.short)
    except (AccessError, ServerError) as error:
        yield Check("sharing", Verdict.PROBLEM, str(error), "Ask for a token that has it, or run `hardwon unshare`.")
    else:
        yield Check("sharing", Verdict.OK, f"{project} is shared.")


def _of_replica(client: TeamClient) -> Check:
    replica, synced = client.replica, client.replica.folder / SYNCED
    if replica.token_status.refusal:
        return Check("replica", Verdict.WARNING, "It was emptied when the token was refused.")
    if not synced.exists():
        return Check("replica", Verdict.OK, "It is empty, and is filled when a shared project is first used.")
    with replica.store.read(replica.caller) as store:
        held = count(len(store.replica.everything()), "record")
    return Check("replica", Verdict.OK, f"It has {held}, and was last synced {_age(synced)} ago.")


def _of_outbox(outbox: Outbox) -> Iterator[Check]:
    if waiting := outbox.paths(WAITING):
        detail = f"It holds {count(len(waiting), 'request')}, the oldest for {_age(waiting[0])}."
        yield Check("outbox", Verdict.WARNING, detail, "`hardwon sync` sends them now; so does the next session.")
    else:
        yield Check("outbox", Verdict.OK, "Nothing waits to be sent.")
    for entry in filter(None, map(outbox.read, outbox.paths(REFUSED))):
        fix = "`hardwon sync --retry` sends it again, and `hardwon sync --discard` drops it."
        yield Check(
            "outbox", Verdict.WARNING, f"The server refused a request about {entry.project}: {entry.reason}", fix
        )


def _age(path: Path) -> str:
    try:
        seconds = max(time.time() - path.stat().st_mtime, 0)
    except FileNotFoundError:  # It has just been sent.
        seconds = 0
    unit, length = next((own for own in _UNITS if seconds >= own[1]), _UNITS[-1])
    return count(int(seconds // length), unit)
