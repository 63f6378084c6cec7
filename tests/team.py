"""A team's server on a free port of loopback, in a thread of the test's own process."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import httpx2
import pytest
from fastapi import FastAPI

from hardwon.core.caller import Caller
from hardwon.core.settings import Settings
from hardwon.server.app import create_app
from hardwon.server.listening import listen, server_of, url_of
from hardwon.server.service import Service
from hardwon.store import open_store

PROJECT = "acme/shop"
ENGINES = ("sqlite", "postgresql")


@dataclass
class Team:
    url: str
    service: Service
    app: FastAPI
    home: Path
    organization: str = "acme"

    def caller(self, user="ann", role="writer", *, projects=(PROJECT,), **more) -> Caller:
        ceiling = "confidential" if role in ("reviewer", "admin") else "internal"
        more = {"organization": self.organization, "ceiling": ceiling, "writes_global": False} | more
        return Caller(user=user, role=role, projects=projects, **more)

    def token(self, *who, **more) -> str:
        """Takes what `caller` does."""
        return self.service.tokens.create(self.caller(*who, **more))[0]

    def client(self, *who, **more) -> httpx2.Client:
        """With a token of its own, and no connection left open."""
        headers = {"Authorization": f"Bearer {self.token(*who, **more)}", "Connection": "close"}
        return httpx2.Client(base_url=self.url, headers=headers, timeout=120, verify=False, trust_env=False)

    def memory(self, *who, project=PROJECT, **more):
        """Straight on the server's store."""
        return self.service.memory(self.caller(*who, **more), project)


@contextmanager
def serving(home: Path, database_url="", *, settings=None, port=0, **options) -> Iterator[Team]:
    """`options` are those of `create_app`. To bring a server back, serve its home on its port again."""
    settings = replace(settings or Settings(embedding_model="none"), database_url=database_url)
    with closing(open_store(home, settings)) as store, listen("127.0.0.1", port) as listener:
        service = Service(store, settings)
        app = create_app(service, **options)
        server = server_of(app)
        thread = threading.Thread(target=server.run, args=([listener],))
        url = url_of(listener)
        thread.start()
        try:
            httpx2.get(f"{url}/healthz", timeout=120, verify=False, trust_env=False).raise_for_status()
            yield Team(url, service, app, home)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def team(tmp_path):
    """On SQLite."""
    with serving(tmp_path / "server") as served:
        yield served


@pytest.fixture(scope="module", params=ENGINES)
def server(request, tmp_path_factory):
    """One for all of a module's tests, on each engine."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else ""
    with serving(tmp_path_factory.mktemp("server"), url) as served:
        yield served


@pytest.fixture
def firm(server, request):
    """That server, for people of an organization that only this test has."""
    return replace(server, organization=request.node.name)
