import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hardwon.core.errors import SandboxError
from hardwon.providers.sandbox import KILLED, Sandbox
from hardwon.providers.sandbox_limits import SandboxLimits


@pytest.fixture
def sandbox(bubblewrap):
    with Sandbox(folders=["/logs"]) as made:
        yield made


def is_running(marker):
    def command_line(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return any(marker.encode() in command_line(process) for process in Path("/proc").glob("[0-9]*"))


def ends(marker):
    deadline = time.monotonic() + 10
    while is_running(marker) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not is_running(marker)


def test_files_last_between_commands(sandbox):
    sandbox.run("mkdir sub && echo one > sub/a && echo two > /logs/b")
    done = sandbox.run('pwd; cat a /logs/b; echo "$WORD" >&2; cat; exit 3', cwd="sub", env={"WORD": "three"})
    assert (done.output, done.exit_code) == ("/app/sub\none\ntwo\nthree\n", 3)


def test_a_long_command_runs_and_a_long_output_keeps_its_ends(sandbox):
    assert sandbox.run(f"cat <<EOF | wc -c\n{'x' * 300_000}\nEOF").output == "300001\n"
    output = sandbox.run("echo first; head -c 9000000 /dev/zero; echo last").output
    assert (output[:5], output[-5:]) == ("first", "last\n")
    assert len(output) < 5_000_000


def test_the_host_s_files_and_variables_are_out_of_sight(bubblewrap, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "zebrafish")
    (tmp_path / "private").write_text("zebrafish")
    with Sandbox() as sandbox:
        assert "zebrafish" not in sandbox.run(f"env; cat {tmp_path}/private").output
        assert sandbox.run(
            "for place in / /usr /etc /app /tmp ~; do [ -w $place ] && echo $place; done"
        ).output.split() == [
            "/app",
            "/tmp",
            "/home/agent",
        ]


def test_tools_are_on_the_path_and_read_only(bubblewrap, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "greet").write_text("#!/bin/sh\necho hello\n")
    (tmp_path / "bin" / "greet").chmod(0o755)
    with Sandbox(tools=[tmp_path]) as sandbox:
        assert sandbox.run("greet").output == "hello\n"
        assert "Read-only" in sandbox.run(f"touch {tmp_path}/new").output


def test_there_is_no_network(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert "refused" in sandbox.run(f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}").output


@pytest.mark.parametrize("waits", [False, True])
def test_nothing_outlives_its_command(sandbox, waits):
    marker = f"600.{os.getpid()}"
    done = sandbox.run(f"setsid sleep {marker} & echo begun; {'wait' if waits else ''}", timeout=2 if waits else None)
    assert (done.output, done.timed_out) == ("begun\n", waits)
    assert ends(marker)


def test_closing_ends_what_runs(sandbox):
    marker = f"601.{os.getpid()}"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sandbox.run, f"sleep {marker}", timeout=60)
        while not (is_running(marker) or running.done()):
            time.sleep(0.01)
        sandbox.close()
        assert running.result().exit_code < 0
    assert ends(marker)
    with pytest.raises(SandboxError, match="closed"):
        sandbox.run("true")


def test_files_go_in_and_come_out_but_links_do_not(sandbox, tmp_path):
    (tmp_path / "in" / "sub").mkdir(parents=True)
    (tmp_path / "in" / "sub" / "a").write_text("one")
    (tmp_path / "private").write_text("zebrafish")
    sandbox.put(tmp_path / "in", "/logs")
    sandbox.put(tmp_path / "in" / "sub" / "a", "/logs/new/b")
    sandbox.run(f"ln -s {tmp_path}/private /logs/link")
    sandbox.get_folder("/logs", tmp_path / "out")
    sandbox.get_file("/logs/new/b", tmp_path / "out" / "c")
    copied = {file.name: file.read_text() for file in (tmp_path / "out").rglob("*") if not file.is_dir()}
    assert copied == {"a": "one", "b": "one", "c": "one"}
    with pytest.raises(SandboxError, match="not a file"):
        sandbox.get_file("/logs/link", tmp_path / "d")


@pytest.mark.parametrize("workdir", ["/", "app", "/usr/src/app"])
def test_a_folder_that_cannot_be_its_own_is_refused(workdir):
    with pytest.raises(SandboxError, match="such as /app"):
        Sandbox(workdir=workdir)


def test_without_bubblewrap_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    with pytest.raises(SandboxError, match="Install `bubblewrap`"):
        Sandbox()


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("for n in 1 2 3; do head -c 4M /dev/zero > $n; done; sleep 60", "8 MB of disk"),
        ("for n in 1 2 3; do head -c 4M /dev/zero > /dev/shm/$n; done; sleep 60", "8 MB of disk"),
        ("for n in 1 2 3 4 5; do (head -c 15M /dev/zero; sleep 60) | tail -c 15M & done; wait", "64 MB of memory"),
        ("for n in $(seq 50); do (sleep 60 &); done; sleep 60", "40 processes"),
    ],
)
def test_a_command_that_takes_too_much_is_ended(bubblewrap, command, limit):
    with Sandbox(limits=SandboxLimits(memory_mb=64, disk_mb=8, processes=40)) as sandbox:
        done = sandbox.run(command, timeout=50)
        assert (done.exit_code, done.timed_out) == (KILLED, False)
        assert done.output.endswith(f"more than {limit}.")
        assert sandbox.run("rm -f 1 2 3 /dev/shm/* && sleep 0.1 && echo tidy").output == "tidy\n"


def test_one_process_or_file_cannot_pass_a_limit_at_all(bubblewrap):
    with Sandbox(limits=SandboxLimits(memory_mb=64, disk_mb=8)) as sandbox:
        assert "memory exhausted" in sandbox.run("dd if=/dev/zero of=/dev/null bs=100M count=1").output
        assert sandbox.run("ulimit -d unlimited").exit_code
        assert sandbox.run("echo > /dev/file").exit_code
        assert f"\n{8 * 2**20}\n" in sandbox.run("head -c 9M /dev/zero > big; echo; stat -c %s big; rm big").output
