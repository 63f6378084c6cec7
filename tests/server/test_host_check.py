import socket

import httpx2
import pytest

from hardwon import Memory
from hardwon.core.errors import ServerError
from tests.team import PROJECT, serving

PATHS = ("/", "/static/missing", "/v1/whoami", "/mcp", "/healthz", "/readyz", "/metrics", "/openapi.json")


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), hosts=["memory.example.com", "https://Other.example/"]) as team:
        yield team


@pytest.mark.parametrize(
    "host", ["memory.example.com:443", "MEMORY.example.com.", "other.example", "localhost", "192.0.2.7:80", "[::1]:80"]
)
def test_it_answers_to_its_names_and_to_addresses(named, host):
    ann = named.client()
    assert ann.get("/v1/whoami", headers={"Host": host}).is_success
    assert ann.get("/sign-in", headers={"Host": host}).is_success


@pytest.mark.parametrize("host", ["evil.example", "127.0.0.1.evil.example", "localhost.evil.example:8765"])
def test_no_path_answers_to_another_name(named, host):
    ann = named.client()
    answers = [ann.get(path, headers={"Host": host}) for path in PATHS]
    assert {(answer.status_code, answer.json()["error"]) for answer in answers} == {(400, "unknown_host")}


def test_a_probe_may_name_no_host(named):
    with socket.create_connection(("127.0.0.1", httpx2.URL(named.url).port)) as probe:
        probe.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert probe.makefile("rb").readline().split()[1] == b"200"


def test_a_client_is_told_which_flag_is_missing_and_loses_nothing(named, monkeypatch):
    token, send = named.token(), httpx2.HTTPTransport.handle_request

    def by_another_name(transport, request):
        request.headers["Host"] = "new.example"
        return send(transport, request)

    with Memory.open(named.url, project=PROJECT, token=token) as memory:
        with monkeypatch.context() as patch:
            patch.setattr(httpx2.HTTPTransport, "handle_request", by_another_name)
            with pytest.raises(ServerError, match=r"the name new\.example.*--public-host"):
                memory.stats()
            assert memory.remember("Deploys go through staging.").decision == "held"
        assert [note.content for note in memory.records.list()] == ["Deploys go through staging."]
