import asyncio
from itertools import cycle

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from hardwon import Memory
from hardwon.core.errors import StoreError
from tests.runs import NO_PYTEST, recovery
from tests.team import PROJECT, serving


def call(url, token, tool, *, hooks=None, mode="auto", **arguments):
    async def main():
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(headers=headers, event_hooks=hooks, timeout=120, verify=False) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            return await client.call_tool(tool, arguments)

    return asyncio.run(main())


def test_the_official_client_is_answered_as_whom_its_token_names(firm):
    firm.memory("ann").learn(recovery())
    url, fact = f"{firm.url}/mcp?project={PROJECT}", "The staging database is PostgreSQL 15."
    assert "bin/test" in call(url, firm.token("bob"), "recall", error=NO_PYTEST).content[0].text
    stranger = firm.token("ann", organization="rival")
    assert "Nothing is known" in call(url, stranger, "recall", error=NO_PYTEST).content[0].text
    assert "no access" in call(url, firm.token("cat", projects=("acme/blog",)), "recall").content[0].text
    assert call(url, firm.token("cat", "reader"), "remember", text=fact).is_error
    note = call(url, firm.token("bob"), "remember", text=fact).structured_content["id"]
    assert firm.memory().records.show(note).record.owner == "bob"


def test_it_needs_a_token(team):
    assert httpx2.post(f"{team.url}/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).status_code == 401


def test_the_requests_of_one_session_may_go_to_different_servers(tmp_path):
    with serving(tmp_path) as first, serving(tmp_path) as second:
        first.memory().learn(recovery())
        ports, used = cycle(httpx2.URL(team.url).port for team in (first, second)), set()

        async def balance(request):
            request.url = request.url.copy_with(port=next(ports))
            used.add(request.url.port)

        # The older handshake is the one that has sessions.
        options = {"hooks": {"request": [balance]}, "mode": "legacy"}
        told = call(f"{first.url}/mcp", first.token(), "recall", error=NO_PYTEST, **options)
        assert "bin/test" in told.content[0].text
        assert len(used) == 2


def test_a_fault_of_the_store_is_logged_and_not_shown(team, monkeypatch, caplog):
    def fail(*_, **__):
        raise StoreError("Cannot read /srv/zanzibar/memory.db.")

    monkeypatch.setattr(Memory, "recall", fail)
    answer = call(f"{team.url}/mcp", team.token(), "recall")
    assert answer.is_error
    assert "cannot use its store" in answer.content[0].text
    assert "zanzibar" not in answer.content[0].text
    assert "zanzibar" in caplog.text
