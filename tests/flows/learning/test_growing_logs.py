"""Learning a log turn by turn gives what learning it whole gives, and parses only its end."""

import gzip
import json
import logging
from datetime import UTC, datetime, timedelta

import pytest

from hardwon import Memory
from hardwon.traces import json_stream
from tests.runs import NO_PYTEST, PASSED
from tests.traces.logs import Claude, random_id

START = datetime.now(UTC) - timedelta(days=1)
TURNS = 8


class ClaudeLog:
    def __init__(self):
        self._session = Claude()
        self.records = self._session.records
        self._requests = []

    def _time(self):
        return (START + timedelta(seconds=len(self.records))).isoformat()

    def ask(self, text, **fields):
        self._requests.append(self._session.asks(text, timestamp=self._time(), **fields).records[-1])

    def say(self, text):
        self._session.says(text, timestamp=self._time())

    def call(self, command):
        key = "toolu_" + random_id(len(self.records))
        call = {"type": "tool_use", "id": key, "name": "Bash", "input": {"command": command}}
        self._session.add("assistant", {"content": [call]}, timestamp=self._time())
        return key

    def answer(self, key, output, status=0):
        shown = f"Exit code {status}\n{output}" if status else output
        block = {"type": "tool_result", "tool_use_id": key, "content": shown, "is_error": bool(status)}
        self._session.add("user", {"content": [block]}, timestamp=self._time())

    def rewind(self, turns):
        self.ask("Rename the basket module instead", parentUuid=self._requests[-turns]["parentUuid"])

    def compact(self):
        earlier = self.records[:4]
        self._session.add("system", {}, parentUuid=None, logicalParentUuid=self.records[-1]["uuid"])
        self._session.asks("This session is being continued from a previous conversation.", isCompactSummary=True)
        self.records[-2:-2] = earlier

    def move(self, folder):
        self.ask("Tidy the readme of the other service", cwd=folder)


class CodexLog:
    def __init__(self):
        self.records = []
        self._tokens = 0
        self._add("session_meta", id=random_id("session"), cwd="/srv/shop")

    def _add(self, kind, /, **payload):
        time = (START + timedelta(seconds=len(self.records))).isoformat()
        self.records.append({"timestamp": time, "type": kind, "payload": payload})

    def ask(self, text):
        self._add("event_msg", type="task_started", turn_id=random_id(len(self.records)))
        self._add("event_msg", type="user_message", message=text)

    def say(self, text):
        self._tokens += 100
        self._add("event_msg", type="agent_message", message=text)
        self._add("event_msg", type="token_count", info={"total_token_usage": {"total_tokens": self._tokens}})

    def call(self, command):
        key, arguments = "call_" + random_id(len(self.records)), json.dumps({"command": command})
        self._add("response_item", type="function_call", call_id=key, name="shell", arguments=arguments)
        return key

    def answer(self, key, output, status=0):
        shown = f"Exit code: {status}\nWall time: 0 seconds\nOutput:\n{output}"
        self._add("response_item", type="function_call_output", call_id=key, output=shown)

    def rewind(self, turns):
        self._add("event_msg", type="thread_rolled_back", num_turns=turns)
        self.ask("Rename the basket module instead")

    def compact(self):
        earlier = [record for record in self.records[:6] if record["type"] != "event_msg"]
        self._add("compacted", message="A summary of the work so far.")
        self.records += earlier

    def move(self, folder):
        self._add("turn_context", cwd=folder, model="other-model")
        self.ask("Tidy the readme of the other service")


class UnannouncedCodexLog(CodexLog):
    """Its requests are only items, so a turn is known to have begun a line after its request."""

    def ask(self, text):
        self._add("event_msg", type="task_started", turn_id=random_id(len(self.records)))
        self._add("response_item", type="message", role="user", content=[{"type": "input_text", "text": text}])


class Conversation:
    """A log, and a store that learns it after every turn."""

    def __init__(self, log, folder, memory):
        self.log, self.memory, self._folder = log, memory, folder
        self.path = folder / "session.jsonl"
        self._turns = 0

    def text(self):
        return "".join(json.dumps(record) + "\n" for record in self.log.records).encode()

    def write_turn(self, request=None):
        log, number = self.log, self._turns
        self._turns += 1
        log.ask(request or f"Correct the price of item {number} in src/prices_{number % 3}.py")
        log.answer(log.call(f"sed -i s/a/b/ src/prices_{number % 3}.py"), "")
        if number % 2:
            log.answer(log.call("python -m pytest"), NO_PYTEST, 1)
            log.answer(log.call("pip install pytest"), "Successfully installed pytest")
        log.answer(log.call("python -m pytest"), PASSED)
        log.say(f"The price of item {number} is right now.")

    def learn(self, text=None, **options):
        self.path.write_bytes(self.text() if text is None else text)
        return self.memory.learn(self.path, **options)

    def go_on(self, turns=1, request=None):
        for _ in range(turns):
            self.write_turn(request)
            report = self.learn()
        return report

    def learned_whole(self, then=lambda memory: None):
        with Memory.open(self._folder / "whole", project="shop") as other:
            other.learn(self.path)
            then(other)
            return contents(other)


def contents(memory):
    runs = {listed.id: memory.runs.get(listed.id).run for listed in memory.runs.latest()}
    active = memory.records.list(statuses=["active"])
    records = {each.id: (each.content, each.confidence, each.metadata) for each in active}
    assert runs
    assert records
    return runs, records


@pytest.fixture(params=[ClaudeLog, CodexLog, UnannouncedCodexLog])
def talk(request, tmp_path, memory):
    return Conversation(request.param(), tmp_path, memory)


@pytest.fixture
def parsed(monkeypatch):
    """The lines that were parsed as JSON."""
    found, parse = [], json_stream._parse
    monkeypatch.setattr(json_stream, "_parse", lambda data, *rest: found.append(bytes(data)) or parse(data, *rest))
    return found


def has_parsed(lines, turn):
    return any(f"item {turn} is right".encode() in line for line in lines)


def test_one_more_turn_parses_only_the_last_turns(talk, parsed):
    talk.go_on(TURNS)
    parsed.clear()
    report = talk.go_on()
    assert [turn for turn in range(TURNS + 1) if has_parsed(parsed, turn)] == [*range(TURNS - 3, TURNS + 1)]
    assert (report.runs_read, report.runs_new, report.runs_updated) == (TURNS + 1, 1, 0)
    assert contents(talk.memory) == talk.learned_whole()


def test_learning_after_every_line_ends_in_the_same_runs_and_records(talk):
    talk.go_on(4)
    known = len(talk.log.records)
    talk.write_turn()
    talk.write_turn()
    lines = talk.text().splitlines(keepends=True)
    for end in range(known + 1, len(lines) + 1):
        report = talk.learn(b"".join(lines[:end]))
    assert report.runs_read == 6
    assert contents(talk.memory) == talk.learned_whole()


@pytest.mark.parametrize("missing", [1, 30])
def test_a_half_written_line_is_learned_once_it_is_whole(talk, missing):
    talk.go_on(TURNS)
    talk.log.ask("Find out why the build of the service fails")
    talk.log.answer(talk.log.call("make build"), "make: *** No rule to make target 'build'.", 2)
    talk.learn(talk.text()[:-missing])
    talk.go_on(2)
    assert contents(talk.memory) == talk.learned_whole()


def test_a_damaged_line_is_reported_with_its_number_in_the_whole_log(talk, caplog):
    talk.go_on(TURNS)
    with caplog.at_level(logging.WARNING):
        talk.learn(talk.text() + b'{"type": \n')
    assert f"invalid JSON at line {len(talk.log.records) + 1}" in caplog.text


@pytest.mark.parametrize("turns", [1, 2, 3, 4, 6])
def test_a_rewind_takes_back_what_was_said_however_far_back(talk, turns):
    talk.go_on(TURNS - turns)
    talk.go_on(request="From now on, always run make lint before committing.")
    for _ in range(turns - 1):
        talk.go_on()
    (note,) = (record for record in talk.memory.records.list(kinds=["note"]) if "make lint" in record.content)
    assert note.status == "active"
    talk.log.rewind(turns)
    talk.log.say("It is renamed.")
    talk.learn()
    assert note.id not in {record.id for record in talk.memory.records.list()}
    talk.go_on(4)
    assert contents(talk.memory) == talk.learned_whole()


def test_history_that_a_compaction_writes_again_counts_once(talk, parsed):
    talk.go_on(TURNS)
    talk.log.compact()
    talk.go_on(5)
    parsed.clear()
    talk.go_on()
    assert not has_parsed(parsed, 2)
    assert contents(talk.memory) == talk.learned_whole()


@pytest.mark.parametrize("turns_later", [1, 2, 3, 5])
def test_a_late_result_reaches_its_call(talk, turns_later):
    talk.go_on(4)
    talk.log.ask("Run the slow checks of the service")
    key = talk.log.call("make slow-checks")
    talk.go_on(turns_later)
    talk.log.answer(key, "All 12 slow checks passed")
    talk.go_on()
    runs, _ = learned = contents(talk.memory)
    assert learned == talk.learned_whole()
    assert "All 12 slow checks passed" in str(runs)


def test_a_change_of_folder_in_the_skipped_lines_still_holds(talk):
    talk.go_on(4)
    talk.log.move("/srv/other")
    talk.log.say("It is tidy.")
    talk.go_on(6)
    assert contents(talk.memory) == talk.learned_whole()


def test_a_log_that_was_cut_short_loses_nothing_and_can_grow_again(talk):
    talk.go_on(TURNS)
    before = contents(talk.memory)
    lines = talk.text().splitlines(keepends=True)
    talk.learn(b"".join(lines[: len(lines) * 3 // 4]))
    assert contents(talk.memory) == before
    talk.go_on(2)
    assert contents(talk.memory) == talk.learned_whole()


def test_a_rewrite_of_an_early_line_is_noticed_although_the_length_is_the_same(talk):
    talk.go_on(TURNS)
    talk.write_turn()
    report = talk.learn(talk.text().replace(b"item 1 is right", b"item 1 is wrong"))
    assert (report.runs_new, report.runs_updated) == (1, 1)
    assert contents(talk.memory) == talk.learned_whole()


@pytest.mark.parametrize("encode", [gzip.compress, lambda text: text.decode().encode("utf-16")])
def test_a_log_that_is_compressed_or_in_utf_16_is_read_whole(talk, encode):
    for _ in range(6):
        talk.write_turn()
        talk.learn(encode(talk.text()))
    assert contents(talk.memory) == talk.learned_whole()


@pytest.mark.parametrize("turn", [1, TURNS - 1])
def test_a_forgotten_run_does_not_come_back(talk, turn):
    talk.go_on(TURNS)
    (run,) = (run for run in talk.memory.runs.latest() if f"item {turn} " in run.task)
    talk.memory.forget(run=run.id, reason="private")
    talk.go_on(2)
    assert contents(talk.memory) == talk.learned_whole(lambda memory: memory.forget(run=run.id, reason="private"))


def test_learning_goes_on_after_a_rebuild(talk):
    talk.go_on(TURNS)
    talk.memory.rebuild()
    talk.go_on(2)
    assert contents(talk.memory) == talk.learned_whole()


def test_a_new_label_reaches_the_runs_that_would_be_skipped(talk):
    talk.go_on(TURNS)
    talk.write_turn()
    report = talk.learn(domain="retail")
    assert (report.runs_new, report.runs_updated) == (1, TURNS)


def test_a_subagent_that_began_in_the_skipped_lines_stays_one_run(tmp_path, memory):
    talk = Conversation(ClaudeLog(), tmp_path, memory)
    subagent, fields = Claude("subagent"), {"isSidechain": True, "agentId": "a1", "sessionId": "one"}
    talk.go_on(2)
    talk.log.records += subagent.asks("Search the logs for slow queries", **fields).runs("ls logs", **fields).records
    talk.go_on(5)
    talk.log.records += subagent.runs("grep -c slow logs/db.log", **fields).records[-2:]
    talk.go_on()
    runs, _ = learned = contents(memory)
    assert learned == talk.learned_whole()
    assert len(runs) == 9
