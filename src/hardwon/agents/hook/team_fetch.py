"""Fetch updates from the team's server in a hook: when a request begins, and before a project's very first step."""

import time
from contextlib import closing

from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.remote import replica_updates
from hardwon.remote.outbox import WAITING
from hardwon.remote.replica import TeamReplica
from hardwon.remote.team_client import TeamClient
from hardwon.store.replica_state import Feed
from hardwon.store.step_hook_probe import WAIT_SECONDS


def fetch(login: Login, settings: Settings, project: str) -> bool:
    """Pull a project's updates into the replica. Return whether nothing is left for the worker to do."""
    with closing(TeamClient(TeamReplica(login, wait=WAIT_SECONDS), settings)) as client:
        deadline = time.monotonic() + settings.server_timeout
        is_complete = client.pull(Feed(project), client.http.interactive, deadline)
        return is_complete and replica_updates.is_wiped(client.replica) and not client.outbox.paths(WAITING)
