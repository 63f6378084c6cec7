"""A team's server, and the laptops of its members."""

import socket
import time
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import httpx2
import pytest

from hardwon import Memory
from hardwon.core.login import Login
from hardwon.flows.learning import log_queue
from tests.team import PROJECT, Team, serving

_NUMBERS = count()


@dataclass
class Laptop:
    """Its home is the process's for as long as it was the last one to be used."""

    home: Path
    login: Login
    monkeypatch: pytest.MonkeyPatch

    def use(self):
        self.monkeypatch.setenv("HARDWON_HOME", str(self.home))
        return self

    def open(self, project=PROJECT, **more):
        self.use()
        return Memory.open(project=project, **more)

    def bytes_on_disk(self):
        return b"".join(path.read_bytes() for path in self.home.rglob("*") if path.is_file())


@dataclass
class Company:
    """An organization of one test's own, on a server that tests may share."""

    team: Team
    name: str
    folder: Path
    monkeypatch: pytest.MonkeyPatch

    def token(self, user="ann", role="writer", **more):
        return self.team.token(user, role, organization=self.name, **more)

    def laptop(self, user="ann", role="writer", *, shared=(PROJECT,), **more):
        home = self.folder / f"{user}-{next(_NUMBERS)}"
        login = Login(str(home), self.team.url, self.token(user, role, **more), shared)
        login.save()
        return Laptop(home, login, self.monkeypatch).use()

    def memory(self, project=PROJECT):
        """An administrator's, straight on the server's store."""
        return self.team.memory("root", "admin", organization=self.name, projects=None, project=project)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as team:
        yield team


@pytest.fixture
def company_at(tmp_path, monkeypatch):
    # However busy the machine is, a server that is up counts as up.
    monkeypatch.setenv("HARDWON_SERVER_TIMEOUT", "60")
    name = f"company-{next(_NUMBERS)}"
    return lambda team: Company(team, name, tmp_path, monkeypatch)


@pytest.fixture
def company(company_at, server):
    return company_at(server)


@pytest.fixture
def workers(monkeypatch):
    """The homes for which a worker would have been started."""
    homes = []
    monkeypatch.setattr(log_queue, "_detach", lambda command, home: homes.append(home))
    return homes


@pytest.fixture
def sent(monkeypatch):
    """Every request that leaves, as its bytes."""
    requests, send = [], httpx2.HTTPTransport.handle_request

    def record(transport, request):
        requests.append(f"{request.method} {request.url.path} {request.url.params}\n".encode() + request.read())
        return send(transport, request)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", record)
    return requests


def port_of(team):
    return int(team.url.rpartition(":")[2])


def hanging(team):
    """In the place of a server that has stopped: it takes connections, and never answers."""
    return closing(socket.create_server(("127.0.0.1", port_of(team))))


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not come about."
        time.sleep(0.02)
    return result
