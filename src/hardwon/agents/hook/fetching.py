"""The hook where it may ask the team's server: as a request begins, and before a project's very first step."""

import time
from contextlib import closing

from hardwon.agents.hook.steps import WAIT_SECONDS
from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.remote import replica_updates
from hardwon.remote.outbox import WAITING
from hardwon.remote.replica import Replica
from hardwon.remote.team_client import Link
from hardwon.store.replica import Feed


def fetch(login: Login, settings: Settings, project: str) -> bool:
    """Returns whether that has left the worker nothing to do."""
    with closing(Link(Replica(login, wait=WAIT_SECONDS), settings)) as link:
        deadline = time.monotonic() + settings.server_timeout
        is_level = link.pull(Feed(project), link.connection.brisk, deadline)
        return is_level and replica_updates.is_wiped(link.replica) and not link.outbox.paths(WAITING)
