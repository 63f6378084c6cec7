import io
import json
import os
import shutil
import sys

import pytest

from hardwon.core.errors import LogError
from hardwon.traces import Skipped, find_logs
from tests.traces.logs import atif, mini, read, write


def names(*paths):
    return [log.path.name for log in find_logs(paths)]


def test_a_walk_is_sorted_and_takes_hidden_files(tmp_path):
    for name in ("b.json", "a/z.json", ".hidden.json"):
        write(tmp_path / name, mini())
    assert names(tmp_path) == [".hidden.json", "z.json", "b.json"]


def test_a_walk_leaves_dependencies_and_credentials_alone(tmp_path):
    for name in (".git/a.json", "node_modules/a.json", "env/pyvenv.cfg", "env/a.json", "auth.json"):
        write(tmp_path / name, {})
    assert names(tmp_path) == []


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / "logs" / "a.json", mini())
    assert names("~/logs") == ["a.json"]
    assert list(find_logs(["~nobody-here/logs"])) == [Skipped("~nobody-here/logs", "no such file or directory")]


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_of_logs_is_named_as_one(tmp_path, form):
    log = write(tmp_path / "logs" / "a.json", mini())
    with pytest.raises(LogError, match="an archive; unpack it"):
        read(shutil.make_archive(tmp_path / "packed", form, log.parent))


def test_each_file_is_found_once(tmp_path):
    log = write(tmp_path / "a.json", mini())
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "b.json").symlink_to(log)
    assert names(tmp_path, log, tmp_path) == ["a.json"]


def test_a_missing_path_is_skipped_with_its_cause(tmp_path):
    gone = str(tmp_path / "gone")
    assert list(find_logs([gone])) == [Skipped(gone, "no such file or directory")]


def test_a_pipe_in_a_folder_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.json")
    assert names(tmp_path) == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("README.md", b"# Runs"),
        ("main.py", b"print(1)"),
        ("shot.png", b"\x89PNG\0\0"),
        ("fix.diff.gz", b"\x1f\x8b"),
        ("config.json", b'{"agent": {}}'),
        ("preds.json", b'{"a": {"model_patch": ""}}'),
        ("agent-a1.meta.json", b'{"agentType": "Explore"}'),
        ("model.batch.json", b'{"resolved_ids": []}'),
    ],
)
def test_what_is_no_log_is_an_error_only_when_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path) == []
    with pytest.raises(LogError):
        read(tmp_path / name)


def test_unknown_json_in_a_folder_is_an_error(tmp_path):
    write(tmp_path / "data.json", {"rows": 3})
    with pytest.raises(LogError, match="known format"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["notes.txt", "result.json", "run"])
def test_a_log_is_known_by_content_whatever_its_name(tmp_path, name):
    write(tmp_path / name, mini())
    assert len(read(tmp_path)) == 1


def test_a_harbor_trial_is_read_once_although_it_is_saved_twice(tmp_path):
    trial = tmp_path / "fix-build__a1B2c3D"
    write(trial / "agent/trajectory.json", atif())
    write(trial / "agent/own.traj.json", mini())
    write(trial / "result.json", {})
    assert names(tmp_path) == ["trajectory.json"]


def test_standard_input_has_no_stamp(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(mini()).encode())))
    (log,) = find_logs(["-", "-"])
    assert (log.path, log.stamp()) == (None, None)
    assert [run.task for run in log.runs(print)] == ["Fix the cart"]


def test_the_stamp_changes_with_the_file(tmp_path):
    (log,) = find_logs([write(tmp_path / "a.json", mini())])
    before = log.stamp()
    assert before == log.stamp()
    write(log.path, mini(), mini())
    assert before != log.stamp()
