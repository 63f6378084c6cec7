import re
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx2
import pytest
from typer.testing import CliRunner

from hardwon.cli.app import build
from hardwon.core.errors import UsageError

WHO = ("token", "create", "--user", "ann", "--org", "acme")


def test_a_server_needs_no_set_up_and_honours_tokens_as_they_come_and_go(hardwon, home):
    command = [sys.executable, "-m", "hardwon", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            projects = ("--project", "git@github.com:acme/shop.git", "acme/blog", "--project", "acme/docs")
            made = hardwon(*WHO, *projects, "--role", "Reviewer", "--team", "web", "--expires", "30d", "--json").json
            headers = {"Authorization": f"Bearer {made['token']}"}
            caller = httpx2.get(f"{url}/v1/whoami", headers=headers, timeout=120).json()["caller"]
            assert sorted(caller["projects"]) == ["acme/blog", "acme/docs", "acme/shop"]
            assert (caller["user"], caller["role"], caller["teams"]) == ("ann", "reviewer", ["web"])

            hardwon("token", "revoke", made["id"])
            assert httpx2.get(f"{url}/v1/whoami", headers=headers, timeout=120).status_code == 401
            listed = hardwon("token", "list").stdout
            assert re.search(f"{made['id']} +revoked +ann", listed)
            files = b"".join(path.read_bytes() for path in home.iterdir() if path.is_file())
            assert made["token"][-32:].encode() not in files + listed.encode()
            headers["Authorization"] = f"Bearer {hardwon(*WHO, '--all-projects', '--json').json['token']}"
            with closing(sqlite3.connect(home / "hardwon.db")) as database:
                database.execute("DROP TABLE threads")
            assert httpx2.get(f"{url}/v1/conversations?project=shop", headers=headers, timeout=120).status_code == 503
        finally:
            server.send_signal(signal.SIGTERM)
        log = server.stderr.read()
        assert "Traceback" not in log
        assert (
            len(re.findall(r"^[\d-]+T[\d:]+Z ERROR hardwon: .*threads", log, re.MULTILINE)) == log.count("threads") == 1
        )


def test_a_port_that_is_taken_is_named(hardwon):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in hardwon("serve", "--port", port, status=1).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "either --project or --all-projects"),
        (("--all-projects", "acme/shop"), "belongs to no option"),
        (("--all-projects", "--role", "boss"), "reader, writer, reviewer, admin"),
        (("--all-projects", "--user", "desk/ann"), "end users"),
        (("--all-projects", "--org", " "), "printable"),
        (("--all-projects", "--expires", "2001-01-01"), "expired already"),
        (("--all-projects", "--ceiling", "public"), "only a reader"),
    ],
)
def test_a_token_that_makes_no_sense_is_not_made(options, words):
    with pytest.raises(UsageError, match=words):
        CliRunner().invoke(build("token"), [*WHO, *options], catch_exceptions=False)
