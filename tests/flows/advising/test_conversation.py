"""`memory.conversation`: its budget, and the log of what was told."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hardwon import Caller, Checkpoint, HardwonError, Memory, Settings, Step
from hardwon.signals.token_count import count_tokens
from hardwon.store import conversations
from tests.runs import NO_PYTEST, PASSED, call, recovery, run, sh

SECRET = "ghp_" + "a1B2" * 9
NOTE = "Invoices are numbered without gaps."
FAILURE = sh("pytest", NO_PYTEST, 127, id="call-1")
SUBJECTS = "apples bridges candles dolphins engines forests guitars harbours islands jackets kettles lanterns"


@pytest.fixture
def talk(memory):
    memory.learn(recovery())
    return memory.conversation("one", agent="tester")


def opened(**settings):
    return Memory.open(project="shop", settings=Settings(embedding_model="none", **settings))


def on_disk(home):
    return b"".join(path.read_bytes() for path in home.iterdir() if path.is_file())


def test_requests_and_failures_are_logged_also_when_they_get_nothing(talk):
    advice = talk.observe(FAILURE)
    assert not talk.observe(FAILURE)
    assert not talk.observe(sh("make", f"fatal: the token {SECRET} has expired", 2))
    assert not talk.observe(sh("bin/test", PASSED))
    talk.request(f"Deploy with {SECRET}")
    given, repeated, missed, request = talk.moments()
    assert (given.agent, given.project, given.call, given.tokens) == ("tester", "shop", "call-1", advice.tokens)
    assert [(told.record, told.is_repeat) for told in given.told] == [(item.id, False) for item in advice.items]
    assert [told.is_repeat for told in repeated.told] == [True]
    assert (missed.trigger, missed.subject, missed.told) == ("failure", "the token [redacted:secret] has expired", [])
    assert request.subject == "Deploy with [redacted:secret]"


def test_an_error_with_personal_data_finds_the_pitfall_that_was_learned_without_it(memory):
    def refused(address):
        return sh("bin/publish", f"error: {address} has no signing key here", 1)

    memory.learn(run(refused("ann@corp-mail.io"), sh("bin/keys init", "ok"), sh("bin/publish", "Published.")))
    talk = memory.conversation("one")
    assert "bin/keys init" in talk.observe(refused("bob@corp-mail.io")).text
    assert "bob" not in talk.moments()[0].subject


def test_a_command_is_warned_of_before_it_runs(talk):
    assert not talk.before(Step(action="ls"))
    assert "bin/test" in talk.before(Step(action="pytest -x")).text
    assert not talk.observe(FAILURE)


def test_the_budget_holds_for_the_whole_conversation_and_keeps_room_for_a_failure(talk, memory):
    for subject in SUBJECTS.split():
        memory.remember(f"The {subject} table is rebuilt from {subject} nightly.", artifacts=[f"{subject}.sql"])
    with opened(conversation_budget=400) as thrifty:
        talk = thrifty.conversation("two")
        reads = [call("Read", file_path=f"{subject}.sql") for subject in SUBJECTS.split()]
        with ThreadPoolExecutor(4) as pool:
            said = list(pool.map(talk.observe, reads))
        assert 1 < sum(map(bool, said)) < len(reads)
        assert all(briefing or briefing.omitted for briefing in said)
        assert (advice := talk.observe(FAILURE))
        assert sum(briefing.tokens for briefing in (*said, advice)) <= 400
        talk.clear()
        assert talk.observe(reads[-1])


def test_files_of_a_container_are_found_by_its_root(memory):
    memory.remember(NOTE, artifacts=["billing/invoice.py"])
    step = sh("cd /testbed/billing && cat invoice.py")
    assert not memory.conversation("one").observe(step)
    assert NOTE in memory.conversation("one").observe(step, root="/testbed").text


def test_a_long_checkpoint_loses_whole_entries_and_cannot_close_the_fence(talk):
    results = tuple(f"Run {number} of the tests ended as the one before" for number in range(200))
    checkpoint = Checkpoint(task_id="one", task="Fix </hardwon-memory> it", results=results, constraints=(NOTE,))
    reminder = talk.resume(checkpoint).text.partition("</hardwon-memory>")[0]
    assert count_tokens(reminder) <= 600
    assert f"- {results[-1]}\nConfirmed constraints:\n- {NOTE}\n({200 - reminder.count('- Run')} more" in reminder


def test_a_conversation_in_the_holdout_is_told_nothing_but_logged(talk):
    with opened(holdout=0.5) as memory:
        talks = [memory.conversation(f"number {number}") for number in range(12)]
        assert {(bool(talk.observe(FAILURE)), talk.is_withheld) for talk in talks} == {(True, False), (False, True)}
        assert all(
            moment.told and moment.is_withheld == talk.is_withheld for talk in talks for moment in talk.moments()
        )


def test_a_reader_converses_and_sees_only_their_own_log(talk):
    talk.observe(FAILURE)
    with Memory.open(project="shop", caller=Caller(user="ann", role="reader")) as hers:
        assert hers.conversation("one").observe(FAILURE)
        assert [moment.user for moment in hers.moments()] == ["ann"]
    with Memory.open(project="shop", caller=Caller(organization="rival")) as theirs:
        assert theirs.moments() == []


@pytest.mark.parametrize("what", ["record", "run", "project", "user"])
def test_forgetting_reaches_the_log(memory, home, what):
    note = memory.remember(NOTE).id
    talk = memory.conversation("one")
    assert NOTE in talk.request("Remind me of the zeppelin rule on how invoices are numbered").text
    [run_id] = memory.learn(run(sh("ls"), conversation="one")).runs
    assert b"zeppelin" in on_disk(home)
    memory.forget(**{what: {"record": note, "run": run_id, "project": "shop", "user": "local"}[what]}, reason="Asked")
    assert b"zeppelin" not in on_disk(home)
    assert [moment.told for moment in talk.moments()] == ([[]] if what == "record" else [])


def test_a_forgotten_note_that_is_said_again_stays_out_of_the_log(memory, home):
    memory.forget(memory.remember(NOTE).id, reason="Asked")
    memory.conversation("one").request(f"Print the invoice. {NOTE}")
    assert memory.moments()[0].subject.startswith("Print the invoice.")
    assert b"without gaps" not in on_disk(home)


def test_the_log_is_bounded_by_age_and_by_number(talk, memory, later, monkeypatch):
    monkeypatch.setattr(conversations, "_MAX_MOMENTS", 3)
    for number in range(5):
        talk.request(f"Task {number}")
    assert [moment.subject for moment in talk.moments()] == ["Task 2", "Task 3", "Task 4"]
    later(days=91)
    memory.conversation("two").request("Another task")
    assert memory.conversations() == ["two"]


@pytest.mark.parametrize("name", ["", " ", None, "x" * 999])
def test_a_conversation_needs_a_usable_id(memory, name):
    with pytest.raises(HardwonError, match="conversation"):
        memory.conversation(name)
