import httpx2
import pytest

from hardwon.core.times import parse_expiry
from hardwon.server.request_limits import RequestLimits
from tests.team import serving

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    limits = RequestLimits(body_bytes=1000, upload_bytes=2000, import_bytes=3000)
    with serving(tmp_path_factory.mktemp("server"), limits=limits) as team:
        yield team


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("url", "most"), [("/v1/recall", 1000), ("/mcp", 1000), ("/v1/runs", 2000), ("/v1/import", 3000)]
)
def test_a_body_is_taken_up_to_its_limit(small, url, most, is_streamed):
    def send(size):
        body = b"{}".ljust(size)
        chunks = iter([body[:700], body[700:]])
        return small.client("ann", "admin").post(url, content=chunks if is_streamed else body, headers=JSON)

    assert send(most).status_code != 413
    refusal = send(most + 1)
    assert (refusal.status_code, refusal.json()["error"]) == (413, "too_large")
    assert f"{most:,} bytes" in refusal.json()["message"]


def test_a_user_who_asks_too_often_is_told_when_to_come_back_and_hinders_nobody(tmp_path):
    with serving(tmp_path, limits=RequestLimits(requests_per_minute=3, refusals_per_minute=2)) as team:
        answers = [team.client("ann").get("/v1/whoami") for _ in range(4)]
        assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
        assert 1 <= int(answers[-1].headers["Retry-After"]) <= 60
        assert [httpx2.get(f"{team.url}/v1/whoami").status_code for _ in range(3)] == [401, 401, 429]
        assert team.client("bob").get("/v1/whoami").is_success
        assert team.client("ann", organization="rival").get("/v1/whoami").is_success


def test_a_token_ends_when_it_expires(small, later):
    secret, _ = small.service.tokens.create(small.caller(), parse_expiry("1d"))
    headers = {"Authorization": f"bearer {secret}"}
    assert httpx2.get(f"{small.url}/v1/whoami", headers=headers).json()["caller"]["user"] == "ann"
    later(days=2)
    refusal = httpx2.get(f"{small.url}/v1/whoami", headers=headers)
    assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert "expired" in refusal.json()["message"]


def test_signing_in_too_often_is_refused_and_leaves_the_api_open(tmp_path):
    with serving(tmp_path, limits=RequestLimits(sign_ins_per_minute=2)) as team:
        ann = team.client()
        answers = [ann.post("/sign-in", data={"token": token}) for token in ("wrong", team.token(), team.token())]
        assert [answer.status_code for answer in answers] == [401, 303, 429]
        assert "Retry-After" in answers[-1].headers
        assert ann.get("/v1/whoami").is_success
