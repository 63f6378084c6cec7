"""Whatever hardwon takes in gives the same result however it was saved, and no damage to it is a crash."""

import gzip
import io
import json
import re
from random import Random

import pytest
import zstandard

from hardwon import Memory, UsageError
from hardwon.agents.hook.entry_point import Hook
from hardwon.core.settings import Settings
from hardwon.flows.learning.log_queue import Queue
from hardwon.lab.experiment import config
from tests import mutation
from tests.runs import NO_PYTEST, recovery
from tests.traces.logs import Claude, mini, outcomes, read, write

TEXT_WAYS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-le without bom": lambda text: text.encode("utf-16-le"),
    "utf-16-be without bom": lambda text: text.encode("utf-16-be"),
    "crlf and blank lines": lambda text: f"\n{text}\n\n".replace("\n", "\r\n").encode(),
}
FILE_WAYS = TEXT_WAYS | {
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "powershell in gzip": lambda text: gzip.compress(TEXT_WAYS["powershell"](text), 1),
    "bom in zstd": lambda text: zstandard.compress(TEXT_WAYS["bom"](text)),
}
JSON_WAYS = FILE_WAYS | {
    "pretty": lambda text: "\n".join(json.dumps(each, indent=2) for each in documents_in(text)).encode(),
    "pretty in the margin": lambda text: "\r\n".join(
        json.dumps(each, indent=0) for each in documents_in(text)
    ).encode(),
}
SAMPLES = [
    "aider/auto-test-loop/.aider.chat.history.md",
    "atif/converted-from-gemini.json",
    "claude-code/fail-then-retry.jsonl",
    "codex/v0.130-fail-then-retry.jsonl",
    "gemini-cli/fail-then-retry.jsonl",
    "mini-swe-agent/v2-unlabelled/pvlib__pvlib-python-1606.traj.json",
    "openai-chat/hello-py-request-log.json",
    "openai-responses/exec-tool-rollouts.jsonl",
    "opencode/tool-tour-export.json",
    "openhands/v0-2048-game.json",
    "swe-agent/humanevalfix-python-0.traj",
]
RECOVERY = recovery()


def documents_in(text):
    try:
        return [json.loads(text)]
    except ValueError:
        return [json.loads(line) for line in text.split("\n") if line]


def records_from(folder, *logs, **options):
    with Memory.open(folder, project="shop") as memory:
        assert not memory.learn(logs, **options).skipped
        return sorted((record.kind, record.content, *record.artifacts) for record in _but_trajectories(memory))


def _but_trajectories(memory):
    """A trajectory quotes its run's paths and output as they were."""
    return [record for record in memory.records.list() if record.kind != "trajectory"]


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_real_log_gives_the_same_runs_however_it_is_saved(shared, tmp_path, sample):
    source = shared / "traces" / "samples" / sample
    text, path = source.read_text("utf-8"), tmp_path / "我的 logs" / source.name
    path.parent.mkdir()
    path.write_text(text, "utf-8")
    clean = read(path)
    assert clean
    for way, save in (FILE_WAYS if source.suffix == ".md" else JSON_WAYS).items():
        path.write_bytes(save(text))
        assert read(path) == clean, way


@pytest.mark.parametrize("way", JSON_WAYS)
def test_standard_input_is_read_like_a_file(tmp_path, monkeypatch, way):
    path = Claude().asks("Fix the café").runs("make", "naïve").save(tmp_path / "log.jsonl")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(JSON_WAYS[way](path.read_text()))))
    assert read("-") == read(path)


@pytest.mark.parametrize("way", JSON_WAYS)
def test_a_result_file_grades_however_it_is_saved(tmp_path, way):
    log = write(tmp_path / "acme__shop-7" / "run.traj.json", mini())
    (log.parent / "report.json").write_bytes(JSON_WAYS[way]('{"acme__shop-7": {"resolved": true}}\n'))
    assert outcomes(log) == ["success"]


def session(folder="/srv/shop", separator="/", dress=lambda output: output):
    path = separator.join([folder, "src", "购物 车.py"])
    edit = {"type": "tool_use", "id": "edit", "name": "Edit", "input": {"file_path": path, "new_string": "def add():"}}
    log = Claude().asks("Fix the total of the cart")
    log.add("assistant", {"content": [edit]})
    log.add("user", {"content": [{"type": "tool_result", "tool_use_id": "edit", "content": "Done"}]})
    log.runs("pytest", dress("Exit code 127\nbash: pytest: command not found\n"), is_error=True)
    log.runs("python -m pytest", dress("collected 3 items\n3 passed in 0.1s\n"))
    return [record | {"cwd": folder} for record in log.records]


@pytest.mark.parametrize(
    "records",
    [
        session("C:\\Users\\王 伟\\my shop", "\\"),
        session("\\\\?\\c:\\shop", "\\"),
        session("/Users/王 伟/my shop"),
        session(dress=lambda output: output.replace("\n", "\r\n")),
        session(dress=lambda output: re.sub("pytest:|not found|3 passed", "\x1b[1;31m\\g<0>\x1b(B\x1b[m", output)),
        session(dress=lambda output: output.replace("bash:", "\x1b]0;title\x07bash:")),
    ],
    ids=["windows", "long windows path", "spaces and chinese", "crlf", "colours", "window title"],
)
def test_paths_and_output_of_any_machine_give_the_same_records(tmp_path, records):
    clean = records_from(tmp_path / "clean", write(tmp_path / "clean.jsonl", *session()))
    assert {record[0] for record in clean} >= {"pitfall", "artifact"}
    assert records_from(tmp_path / "other", write(tmp_path / "other.jsonl", *records)) == clean


def test_invalid_bytes_in_a_tools_output_cost_no_record(tmp_path):
    path = write(tmp_path / "log.jsonl", *session())
    clean = records_from(tmp_path / "clean", path)
    path.write_bytes(path.read_bytes().replace(b"collected", b"caf\xe9 \xff\xfe \x1b[0m collected"))
    assert records_from(tmp_path / "other", path) == clean


def test_git_bash_spells_a_drive_as_a_folder(tmp_path):
    log = Claude().asks("Explain the cart").runs("cat /c/shop/src/cart.py", "def add(): ...")
    path = write(tmp_path / "log.jsonl", *(record | {"cwd": "C:\\shop"} for record in log.records))
    assert [record[2:] for record in records_from(tmp_path / "store", path)] == [("src/cart.py",)]


@pytest.mark.parametrize("filling", ["a|", "<", "a "])
def test_a_command_of_endless_words_is_learned_by_its_beginning(tmp_path, filling):
    log = Claude().asks("Explain the cart").runs("cat cart.py\n" + filling * 100_000, "def add(): ...")
    with Memory.open(project="shop") as memory:
        assert memory.learn(log.save(tmp_path / "log.jsonl")).runs_new == 1


def test_every_spelling_of_a_windows_folder_is_one_project(tmp_path):
    folders = ["C:\\work\\shop", "c:\\work\\shop\\", "C:/work/shop", "\\\\?\\C:\\work\\shop"]
    runs = [run for folder in folders for run in read(write(tmp_path / "log.jsonl", *session(folder)))]
    assert {run.project for run in runs} == {"C:/work/shop"}


@pytest.mark.parametrize("way", TEXT_WAYS)
def test_a_document_gives_the_same_notes_however_it_is_saved(tmp_path, way):
    text = "以后都用中文总结。\n\n# Testing\n\n- Always run `make lint` before committing to the café.\n"
    (path := tmp_path / "AGENTS.md").write_text(text, "utf-8")
    clean = records_from(tmp_path / "clean", documents=[path])
    path.write_bytes(TEXT_WAYS[way](text))
    assert clean and records_from(tmp_path / "other", documents=[path]) == clean


@pytest.mark.parametrize("way", TEXT_WAYS)
def test_settings_are_read_however_they_are_saved(tmp_path, way):
    (tmp_path / "config.toml").write_bytes(TEXT_WAYS[way]("# 设置\nbudget = 321\n"))
    assert Settings.load(tmp_path).budget == 321


@pytest.mark.parametrize("way", TEXT_WAYS)
def test_an_experiment_is_read_however_it_is_saved(tmp_path, request, way):
    example = min((request.config.rootpath / "examples").rglob("*.toml"))
    (tmp_path / "saved.toml").write_bytes(TEXT_WAYS[way](example.read_text("utf-8")))
    assert config.load(tmp_path / "saved.toml") == config.load(example)


def test_an_export_is_imported_however_it_is_saved(tmp_path, memory):
    memory.learn(RECOVERY)
    memory.export(path := tmp_path / "memory.jsonl")
    text = path.read_text("utf-8")
    for way, save in JSON_WAYS.items():
        path.write_bytes(save(text))
        with Memory.open(tmp_path / way, project="shop") as other:
            other.import_(path)
            assert [record.content for record in other.records.list()] == [r.content for r in memory.records.list()]


def test_a_tilde_in_a_path_is_read_as_a_shell_would(tmp_path, monkeypatch, memory):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "AGENTS.md").write_text("- Always run `make lint` before committing.\n")
    assert not memory.learn(documents=["~/AGENTS.md"]).skipped
    memory.export("~/memory.jsonl")
    with Memory.open("~/other", project="shop") as other:
        other.import_("~/memory.jsonl")
        assert [record.kind for record in other.records.list()] == ["note"]
    with pytest.raises(UsageError, match="no folder"):
        Memory.open(checkout="~nobody-here")


@pytest.mark.parametrize("way", [*TEXT_WAYS, "pretty"])
def test_the_hook_answers_however_its_payload_is_piped(tmp_path, way):
    with Memory.open(project=str(tmp_path)) as memory:
        memory.learn(RECOVERY)
    payload = {"session_id": "one", "cwd": str(tmp_path), "hook_event_name": "PostToolUseFailure", "tool_name": "Bash"}
    payload |= {"tool_input": {"command": "pytest"}, "error": f"Exit code 127\r\n\x1b[31m{NO_PYTEST}\x1b[m"}
    assert b"bin/test" in Hook().answer(JSON_WAYS[way](json.dumps(payload)))


def test_no_damage_to_a_real_log_is_a_crash(shared, tmp_path):
    random, path = Random(1), tmp_path / "log.jsonl"
    for seed in mutation.log_seeds(shared):
        for _ in range(3):
            path.write_bytes(mutation.mutated(seed, random))
            mutation.check_log(path)


def test_no_damage_to_a_real_payload_is_a_bug_in_the_hook(shared, tmp_path, home, monkeypatch):
    monkeypatch.setattr(Queue, "start_worker", lambda queue: None)
    with Memory.open(project=str(tmp_path)) as memory:
        memory.learn(RECOVERY)
    random, seeds = Random(1), list(mutation.hook_seeds(shared, tmp_path))
    for _ in range(300):
        mutation.check_hook(mutation.mutated(random.choice(seeds), random), home)
