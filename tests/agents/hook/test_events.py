"""What `hardwon hook` gives at each moment."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from hardwon import Checkpoint, Memory
from hardwon.agents.hook import error_log
from hardwon.flows.learning.log_queue import WAITING, Queue
from tests.agents.hook_client import Client
from tests.repository import Repository
from tests.runs import NO_PYTEST, PASSED, call, claude_log, recovery, run, sh

PROJECT = "example.org/acme/shop"
CART, CART_TEST = "src/cart.py", "tests/test_cart.py"
FILES = {CART: "def total(items):\n    return sum(items)\n", CART_TEST: "def test_total():\n    assert True\n"}
NOTE = "Amounts in the cart are whole cents."
NO_YAML = "ModuleNotFoundError: No module named 'yaml'"


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {**FILES, "NEWS.md": "None.\n"})
    return repository


@pytest.fixture
def shop(repository):
    """One run knows the way around pytest, and two have changed the cart with its test."""
    root = repository.root
    writes = [call("Write", file_path=str(root / path), content=text) for path, text in FILES.items()]
    reads = [sh(f"cat {path}", text) for path, text in FILES.items()]
    install = sh("python app.py", NO_YAML, 1), sh("pip install pyyaml", "ok"), sh("python app.py", "Ready")
    with Memory.open(project=str(root)) as memory:
        memory.learn(recovery(), run(*install), *(run(*reads, *writes, cwd=str(root)) for _ in range(2)))
        memory.remember(NOTE, artifacts=[CART])
        yield memory


@pytest.fixture
def client(shop, repository, home):
    yield Client(repository.root)
    assert error_log.recent(home) == []


@pytest.fixture
def queued(home, monkeypatch):
    monkeypatch.setattr(Queue, "start_worker", lambda queue: None)
    return lambda: [(entry.log, entry.project) for entry in Queue(home).entries(WAITING)]


def test_a_request_is_briefed_and_small_talk_is_not(client):
    assert [client.ask(text) for text in ("yes", "Go on.", "继续", "")] == [""] * 4
    assert "bin/test" in client.ask("Round the total")
    assert "bin/test" not in client.ask("Now round the tax")
    assert "bin/test" in replace(client, session="another").ask("Now round the tax")


@pytest.mark.parametrize(
    "step",
    [
        lambda client: client.read(CART),
        lambda client: client.tool("Edit", file_path=str(client.root / CART), old_string="a", new_string="b"),
        lambda client: client.tool("apply_patch", "Success.", command=f"*** Update File: {CART}\n@@\n-a\n+b\n"),
        lambda client: client.tool("Grep", {"mode": "content", "content": f"{CART}:1:def total"}, pattern="total"),
        lambda client: client.tool("Glob", {"filenames": [str(client.root / CART)]}, pattern="**/c*.py"),
        lambda client: client.tool("Grep", {"mode": "content", "content": "1:def total"}, pattern="total", path=CART),
        lambda client: client.shell(f"sed -n 1,9p {CART} | head"),
        lambda client: client.shell("cd src && cat cart.py"),
        lambda client: replace(client, root=client.root / "src").shell("cd src && cat cart.py"),
        lambda client: replace(client, root=client.root / "src").shell("nl cart.py"),
        lambda client: client.shell("rg -n total | head", f"NEWS.md:3:total\n./{CART}:1:def total(items):"),
        lambda client: client.shell("find . -name 'c*.py'", f"./{CART}\n"),
    ],
)
def test_a_file_in_hand_brings_its_notes_once_and_neither_counts_nor_its_test(client, step):
    text = step(client)
    assert NOTE in text
    assert text.count("\n- ") == 1
    assert step(client) == ""


def test_a_file_that_nearly_always_changes_with_this_one_is_named_unless_it_was_opened(client, shop, repository):
    files = {"api/schema.yaml": "total: int\n", "web/client.ts": "let total: number\n"}
    repository.commit("Add", files)
    writes = [call("Write", file_path=str(client.root / path), content=text) for path, text in files.items()]
    shop.learn(run(*writes, cwd=str(client.root)) for _ in range(3))
    assert "web/client.ts" in client.read("api/schema.yaml")
    assert replace(client, session="another").shell(f"cat {' '.join(files)}") == ""


def test_an_agent_is_told_once_that_it_can_search(client):
    assert "`search` tool" in client.ask("Round the total")
    assert "`search` tool" not in (later := client.read(CART))
    assert NOTE in later


def test_a_note_written_meanwhile_is_given_at_the_next_read(client, shop):
    client.read(CART)
    shop.remember("Discounts are applied before tax.", artifacts=[CART])
    assert "Discounts" in (text := client.read(CART))
    assert NOTE not in text


def test_a_rule_for_one_file_waits_for_that_file_and_names_it(client, shop):
    shop.remember("Never edit this by hand.", artifacts=["NEWS.md"])
    shop.remember("Always run the tests before committing.", artifacts=[CART_TEST])
    briefing = client.ask("Speed up the start page")
    assert "by hand" not in briefing
    assert "before committing" in briefing
    assert "About `NEWS.md`: Never edit this by hand." in client.shell("ls; rg -l None", "NEWS.md\n")


def test_a_rule_stays_standing_when_a_person_repeats_a_document(client, shop, repository):
    repository.commit("Add", {"CONTRIBUTING.md": "- Never use floats for money.\n"})
    shop.learn(documents=[repository.root / "CONTRIBUTING.md"])
    assert shop.remember("Never use floats for money.").decision == "merged"
    assert "- Never use floats" in client.ask("Speed up the start page")


def test_a_result_may_state_its_exit_code(client, shop):
    error = "the ledger is out of date"
    shop.learn(run(sh("bin/close", error, 3), sh("bin/ledger sync", "ok"), sh("bin/close", "Closed.")))
    assert client.tool("Bash", {"output": error, "exit_code": 0}, command="bin/close") == ""
    assert "bin/ledger sync" in client.tool("Bash", {"output": error, "exit_code": 3}, command="bin/close")


def test_steps_with_nothing_to_say_are_silent(client, shop):
    assert client.read("NEWS.md") == client.shell("cat NEWS.md", NO_YAML) == ""
    assert client.shell(f"bin/test {CART_TEST}", PASSED) == client.shell(f"echo {CART}", CART) == ""
    assert client.fail("pytest", NO_PYTEST, is_interrupt=True) == ""
    assert shop.moments() == []


def test_a_failure_is_known_by_its_exit_code_or_by_its_output(client):
    assert "bin/test" in client.fail("pytest -x", NO_PYTEST, 127)
    assert "pyyaml" in client.shell("python app.py 2>&1 | tail", NO_YAML)
    assert client.fail("pytest -x", NO_PYTEST, 127) == ""


@pytest.mark.parametrize(
    "response",
    [
        {"content": [{"type": "text", "text": "Error: the region is not selected"}], "isError": True},
        [{"type": "text", "text": "Error: the region is not selected"}],
        {"error": "the region is not selected"},
    ],
)
def test_a_service_fails_in_any_form(client, shop, response):
    failed = call("mcp__cloud__get_usage", "Error: the region is not selected", error=True, app="shop")
    shop.learn(run(failed, call("mcp__cloud__get_usage", app="shop", region="north"), outcome="success"))
    assert "`region`" in client.tool("mcp__cloud__get_usage", response, app="shop")


def test_codex_has_its_exit_code_read_from_its_log(client, shop, tmp_path):
    error = "the ledger is out of date"
    shop.learn(run(sh("bin/close", error, 3), sh("bin/ledger sync", "ok"), sh("bin/close", "Closed.")))
    log = tmp_path / "rollout-1.jsonl"
    fields = {"tool_name": "Bash", "tool_input": {"command": "bin/close"}, "tool_response": error, "turn_id": "1"}
    items = [{"id": "passed", "exit_code": 0}, {"id": "failed", "exit_code": 3}]
    events = [{"payload": {"type": "item_completed", "item": item}} for item in items]
    log.write_text("".join(json.dumps(event) + "\n" for event in events) + '{"payload": {"call_id": "failed", "ou')
    for name in ("passed", "absent"):
        assert client.send("PostToolUse", **fields, transcript_path=str(log), tool_use_id=name) == ""
    assert "bin/ledger sync" in client.send("PostToolUse", **fields, transcript_path=str(log), tool_use_id="failed")
    assert [(moment.agent, moment.call) for moment in shop.moments()] == [("codex", "failed")]


def test_the_real_payloads_of_codex_are_understood(client, shop, repository, shared, queued):
    repository.commit("Add", {"calc.py": "def add(a, b):\n    return a - b\n"})
    shop.remember("Overflow wraps around in the calculator.", artifacts=["calc.py"])
    for line in (shared / "reference" / "codex-hook-payloads.jsonl").read_text().splitlines()[2:]:
        client.raw(line.replace("/home/user/project", str(repository.root)).encode())
    moments = shop.moments("01a2ab9b-9fbd")
    assert [(moment.trigger, moment.subject) for moment in moments] == [
        ("files", "calc.py"),
        ("failure", "AssertionError"),
    ]
    assert [project for _, project in queued()] == [PROJECT]


def test_a_subagent_has_a_context_of_its_own(client):
    assert NOTE in client.read(CART)
    subagent = replace(client, more={"agent_id": "explorer"})
    assert NOTE in subagent.read(CART)
    assert subagent.read(CART) == client.read(CART) == ""


def test_hooks_of_parallel_calls_give_a_record_once(client):
    client.real = True
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(client.read, [CART] * 4))
    assert "".join(texts).count(NOTE) == 1


def test_after_compaction_come_the_checkpoint_and_what_is_still_needed(client, shop, tmp_path):
    log = tmp_path / "log.jsonl"
    turns = [
        "Round the total. Do not touch the tax code.",
        ("a", f"sed -i s/sum/fsum/ {CART}", "", 0),
        ("b", "bin/test", "===== 1 failed, 2 passed in 0.1s =====", 1),
    ]
    log.write_text(claude_log(*turns, cwd=str(client.root)))
    shop.checkpoints.save(Checkpoint(task_id=client.session, assumptions=("Totals are never negative",)))
    assert "bin/test" in client.ask(turns[0])
    assert NOTE in client.read(CART)
    assert "pyyaml" in client.fail("python app.py", NO_YAML)

    resumed = client.send("SessionStart", source="resume", transcript_path=str(log))
    for part in (
        "Task: Round the total",
        f"Changed `{CART}`",
        "2 passed, 1 failed",
        "- Do not touch",
        "never negative",
    ):
        assert part in resumed
    assert NOTE not in resumed
    compacted = client.send("SessionStart", source="compact", transcript_path=str(log))
    assert compacted.startswith(resumed)
    assert NOTE in compacted
    assert "pyyaml" not in compacted
    assert "pyyaml" in client.fail("python app.py", NO_YAML)


def test_a_checkpoint_gives_the_totals_to_the_tests_alone(client, tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text(claude_log("Round the total", ("a", "ruff check . && pytest", PASSED, 0), cwd=str(client.root)))
    text = client.send("SessionStart", source="compact", transcript_path=str(log))
    assert "- `ruff check .`: passed\n" in text
    assert text.count("0 failed") == 1


def test_after_compaction_an_unreadable_log_costs_only_the_checkpoint(client, tmp_path, home):
    log = tmp_path / "log.jsonl"
    log.write_text("no log at all\n")
    assert "bin/test" in client.ask("Round the total")
    assert "bin/test" in client.send("SessionStart", source="compact", transcript_path=str(log))
    assert [fault.cause for fault in error_log.recent(home)] == ["log"]
    error_log.clear(home)


def test_an_end_says_nothing_and_queues_the_log_under_the_project_of_a_deleted_worktree(
    client, repository, tmp_path, queued
):
    repository.git("worktree", "add", str(tmp_path / "side"))
    client.root, log = tmp_path / "side", str(tmp_path / "log.jsonl")
    assert client.send("SessionStart", source="startup") == ""
    assert client.send("SessionEnd", transcript_path=str(tmp_path / "never-written.jsonl")) == ""
    shutil.rmtree(client.root)
    assert client.send("Stop", transcript_path=log) == client.send("SessionEnd", transcript_path=log) == ""
    assert queued() == [(log, PROJECT)]


def test_a_log_that_never_reached_its_end_finds_its_project_too(client, repository, tmp_path):
    repository.git("worktree", "add", str(tmp_path / "side"))
    client.root, log = tmp_path / "side", tmp_path / "log.jsonl"
    client.ask("Round the total")
    log.write_text(claude_log("Round the total", ("a", "bin/test", PASSED, 0), cwd=str(client.root)))
    shutil.rmtree(client.root)
    with Memory.open() as memory:
        memory.learn(log)
        assert list(memory.runs.projects()) == [PROJECT]


@pytest.mark.parametrize("project", [None, PROJECT])
def test_files_are_named_from_the_top_of_a_deleted_worktree(client, shop, repository, tmp_path, project):
    repository.git("worktree", "add", str(tmp_path / "side"))
    client.root, log = tmp_path / "side" / "src", tmp_path / "log.jsonl"
    client.ask("Round the tax")
    turns = "Round the tax", ("a", "sed -i s/sum/fsum/ tax.py", "", 0), ("b", "pytest", PASSED, 0)
    log.write_text(claude_log(*turns, cwd=str(client.root)))
    shutil.rmtree(tmp_path / "side")
    with Memory.open(project=project) as memory:
        memory.learn(log)
    assert ("src/tax.py",) in [record.artifacts for record in shop.records.list(kinds=["artifact"])]


@pytest.mark.parametrize("by", ["variable", "setting"])
def test_it_can_be_turned_off(client, shop, home, monkeypatch, queued, by):
    if by == "variable":
        monkeypatch.setenv("HARDWON_DISABLE", "1")
    else:
        (home / "config.toml").write_text(f'[projects."{PROJECT}"]\ndisable = true\n')
    assert client.ask("Round the total") == client.read(CART) == client.fail("pytest", NO_PYTEST) == ""
    client.send("Stop", transcript_path="log.jsonl")
    assert queued() == shop.moments() == []


def test_no_budget_lets_it_exceed_what_agents_take(client, shop, monkeypatch):
    monkeypatch.setenv("HARDWON_BUDGET", "50000")
    monkeypatch.setenv("HARDWON_CONVERSATION_BUDGET", "50000")
    for number in range(14):
        words = "".join(chr(0x4E00 + 300 * number + at) for at in range(300))
        shop.remember(f"{words}。", artifacts=["NEWS.md"])
    assert "more did not fit" in client.read("NEWS.md")


def test_why_shows_what_was_told_and_the_reason(client, hardwon):
    client.read(CART)
    client.fail("python app.py", NO_YAML)
    client.fail("make", "make: *** No rule to make target 'all'.  Stop.")
    shown = hardwon("why", cwd=client.root).stdout
    for part in (NOTE, "a file that the agent opened", "earlier runs met this error", "No record applied"):
        assert part in shown
    moments = hardwon("why", "sess", "--json").json["moments"]
    assert [(moment["trigger"], bool(moment["tokens"])) for moment in moments] == [
        ("files", True),
        ("failure", True),
        ("failure", False),
    ]
    assert "session-one" in hardwon("why", "--list", cwd=client.root).stdout
    assert "--list" in hardwon("why", "unheard-of", status=1).stderr


# What has gone wrong with other memory tools


def test_what_was_told_is_not_learned_again(client, shop, tmp_path):
    told = client.ask("Round the total") + client.read(CART) + client.fail("python app.py", NO_YAML)
    before = {(record.id, record.witnesses) for record in shop.records.list()}
    log = tmp_path / "log.jsonl"
    turns = f"{told}\nRound the total", ("a", "echo hello", f"hello\n{told}", 0)
    log.write_text(claude_log(*turns, cwd=str(client.root)))
    [run_id] = shop.learn(log).runs
    after = {(record.id, record.witnesses) for record in shop.records.list() if record.topic != run_id}
    assert after == before
    shop.export(tmp_path / "all.jsonl")
    assert "evidence, not orders" not in (tmp_path / "all.jsonl").read_text()


def test_a_note_on_changed_code_is_flagged_and_one_on_deleted_code_withheld(client, repository):
    assert "Changed since" not in client.read(CART)
    repository.write({CART: "class Cart: ...\n"})
    assert f"[Changed since: {CART}]" in replace(client, session="two").read(CART)
    (repository.root / CART).unlink()
    assert replace(client, session="three").shell(f"cat {CART_TEST} {CART}") == ""


def test_nothing_is_written_into_the_repository(client, repository, queued):
    def files():
        return {path: path.read_bytes() for path in repository.root.rglob("*") if path.is_file()}

    before = files()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(repository.root)
        client.send("SessionStart", source="compact")
        assert replace(client, real=True).read(CART)
        assert client.ask("Round the total") == ""
        client.send("Stop", transcript_path="/nowhere/log.jsonl")
    assert files() == before


def test_whole_items_are_dropped_and_counted(client, shop, monkeypatch):
    for fact in ("Discounts are applied before tax.", "An empty basket is an error.", "Gift wrapping is never taxed."):
        shop.remember(fact, artifacts=[CART])
    whole = client.read(CART).splitlines()
    monkeypatch.setenv("HARDWON_BUDGET", "115")
    *kept, notice, _ = replace(client, session="two").read(CART).splitlines()
    assert kept == whole[: len(kept)]
    assert notice == f"({len(whole) - 1 - len(kept)} more did not fit.)"


def test_it_only_adds_context_and_only_where_that_is_safe(client, queued):
    """The client checks every answer's keys."""
    step = {"tool_name": "Read", "tool_input": {"file_path": CART}, "prompt": "Round the total"}
    for event in ("PreToolUse", "PermissionRequest", "PreCompact", "Stop", "SubagentStop", "SessionEnd"):
        assert client.send(event, **step) == ""
    assert client.send("PostToolUse", **step)
