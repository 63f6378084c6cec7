from itertools import count

import pytest

from tests.server.pages.browser import browser, page  # noqa: F401
from tests.server.pages.visitor import Visitor
from tests.team import serving

_NUMBERS = count()


class Firm:
    """An organization of its own on a server that tests share."""

    def __init__(self, team):
        self.team, self.name = team, f"firm-{next(_NUMBERS)}"
        self.memory = self.memory_of("ann", "reviewer")

    def memory_of(self, *who, **more):
        return self.team.memory(*who, organization=self.name, **more)

    def token(self, *who, **more):
        return self.team.token(*who, organization=self.name, **more)

    def visitor(self, user="ann", role="reviewer", **more):
        return Visitor(self.team.url, self.token(user, role, **more))

    def conflict(self, kept="CI runs on PostgreSQL, not H2.", held="CI runs on H2, not PostgreSQL."):
        """An active note, and one that waits because it contradicts it."""
        return self.memory.remember(kept).record, self.memory.remember(held, source="document").record

    def now(self, record):
        return next(iter(self.memory.records.get([record.id])), None)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), hosts=["memory.example.com"]) as team:
        yield team


@pytest.fixture
def firm(server):
    return Firm(server)


@pytest.fixture
def other_firm(server):
    return Firm(server)
