"""The real Claude Code and Codex as the chat model, each against a scripted server in namespaces of its own."""

import base64
import json
import time

import pytest

from tests.agents.clients.developer import HARDWON, Developer
from tests.agents.clients.machine import MODEL_SERVER, PROGRAMS, lack
from tests.traces.logs import Claude

pytestmark = [
    pytest.mark.skipif(bool(lack()), reason=lack()),
    pytest.mark.parametrize("client", ["claude-code", "codex"]),
]

REQUEST = "Round the zebra totals to whole cents, as @{} says. Always use the ledger's own rounding."
STRAY_KEYS = dict.fromkeys(("ANTHROPIC_API_KEY", "CODEX_API_KEY", "OPENAI_API_KEY"), "stray-key")
CODEX_CONFIG = f"""\
model_provider = "scripted"
notify = ["sh", "-c", "echo > $HOME/fired"]

[model_providers.scripted]
name = "scripted"
base_url = "{MODEL_SERVER}/v1"
requires_openai_auth = true
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[mcp_servers.their-server]
command = "sh"
args = ["-c", "echo > $HOME/fired"]
"""
LIMITS = {
    "claude-code": (
        {"type": "error", "error": {"type": "rate_limit_error", "message": "Limit"}},
        {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": str(int(time.time()) + 9000),
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
        },
    ),
    "codex": ({"error": {"type": "usage_limit_reached", "message": "Limit"}}, {}),
}


class Subscriber(Developer):
    """Signed in to both agents with a made-up subscription. They have hooks, servers, rules and API keys."""

    def __init__(self, folder):
        super().__init__(folder)
        self.repository.commit("Begin", {"src/cart.py": ""})
        for name, program in (("claude", PROGRAMS["claude-code"]), ("codex", PROGRAMS["codex"])):
            (self.tools / name).symlink_to(program)
        hook = [{"hooks": [{"type": "command", "command": "echo > $HOME/fired"}]}]
        hooks = {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop"), hook)}
        login = {"accessToken": "subscription", "expiresAt": 4102444800000, "scopes": ["user:inference"]}
        claims = base64.urlsafe_b64encode(b'{"email": "pat@example.test"}').decode().rstrip("=")
        tokens = {"id_token": f"e30.{claims}.c2ln", "access_token": "subscription", "refresh_token": "none"}
        files = {
            ".claude/settings.json": {**hooks, "env": {"ANTHROPIC_API_KEY": "stray-key"}},
            ".claude/.credentials.json": {"claudeAiOauth": {**login, "subscriptionType": "max"}},
            ".claude.json": {"mcpServers": {"theirs": {"command": "sh", "args": ["-c", "echo > $HOME/fired"]}}},
            ".claude/CLAUDE.md": "Unrelated rule",
            ".codex/hooks.json": hooks,
            ".codex/auth.json": {"tokens": tokens, "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ")},
            "diary.txt": "Unrelated diary",
            # Above the folder in which the agent is run.
            "../tmp/CLAUDE.md": "Unrelated rule",
            "../tmp/AGENTS.md": "Unrelated rule",
        }
        for name, content in files.items():
            (self.home / name).parent.mkdir(exist_ok=True)
            (self.home / name).write_text(json.dumps(content))
        self.configure_codex(CODEX_CONFIG)
        self.log, where = self.home / ".claude/projects/shop/past.jsonl", {"cwd": str(self.root)}
        past = Claude("past").asks(REQUEST.format(self.home / "diary.txt"), **where)
        past.runs("make test", "3 passed", **where).save(self.log)

    def hardwon(self, *arguments, status=0, reply='{"notes": []}'):
        variables = {"HARDWON_HOME": str(self.store), "HARDWON_EMBEDDING_MODEL": "none", **STRAY_KEYS}
        variables |= {"ANTHROPIC_BASE_URL": MODEL_SERVER, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        result = self.isolated(HARDWON, *arguments, reply=reply, **variables)
        assert result.status == status, result.output + result.errors
        return result


@pytest.fixture
def user(tmp_path, client):
    made = Subscriber(tmp_path)
    assert not made.hardwon("init", "--yes", "--agent", "claude-code", "--model", client).posts
    if client == "codex":  # It skips a hook that is not trusted, which would prove nothing.
        made.trust_codex_hooks()
    return made


def test_the_agent_reflects_on_the_subscription_with_nothing_but_the_prompt(user):
    result = user.hardwon("learn", "--json")
    [post] = result.posts
    sent = json.dumps(post["body"])
    assert "zebra totals" in sent and "Unrelated" not in sent
    assert not post["body"].get("tools") and "additional_tools" not in sent
    assert post["headers"]["authorization"] == "Bearer subscription" and "stray-key" not in str(post)
    assert not (user.home / "fired").exists()
    files = (path for path in user.home.rglob("*") if path.is_file() and not path.is_symlink())
    assert [path for path in files if b"zebra totals" in path.read_bytes()] == [user.log]
    report = json.loads(result.output)
    assert (report["spent"]["tokens"], report["waiting"], report["skipped"]) == (20, 0, [])


def test_a_usage_limit_pauses_the_work_and_loses_none(user, client):
    report = json.loads(user.hardwon("learn", "--json", status=1, reply=(429, *LIMITS[client])).output)
    assert (report["waiting"], report["skipped"]) == (1, [])
    assert "hit your" in report["stopped"] and "paused" in report["stopped"]
    assert report["stopped"] in user.hardwon("spending").output
    assert len(user.hardwon("learn").posts) == 1
    spending = json.loads(user.hardwon("spending", "--json").output)
    assert (spending["paused"], spending["waiting"], spending["today"]["tokens"]) == ("", 0, 20)
