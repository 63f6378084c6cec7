"""A store's size follows its distinct experience, and what is past the retention goes."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from hardwon import Caller, Memory, Settings
from hardwon.core.errors import UsageError
from tests.runs import NO_PYTEST, PASSED, claude_log, edit, recovery, run, sh
from tests.scripted_model import booking, teaching
from tests.stores import OWN
from tests.team import serving
from tests.uploading import eventually, finished, send

YEAR = 366
RULE = "Always run make lint before committing."
SEARCHED = ("passages", "passage_terms", "term_counts")


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def rows(store):
    def counted(*tables):
        with store.read(OWN) as transaction:
            return [transaction.connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]

    return counted


@pytest.fixture
def age(later):
    """Lets two years pass, in which only the records that `use` recalls are used."""

    def pass_time(use=lambda: None):
        for _ in range(5):
            later(days=150)
            use()

    return pass_time


@pytest.fixture
def sweep(later):
    """One pass gives notice, and another a week later deletes."""

    def twice(memory):
        memory.learn()
        later(days=7)
        memory.learn()

    return twice


def chores(number, **more):
    return [recovery(task=f"Mend part {part}", id=f"chore{part}", **more) for part in range(number)]


def pitfall(memory):
    [record] = memory.records.list(kinds=["pitfall"])
    return record


def tasks_behind(memory, record):
    return sorted(item.task for item in memory.records.show(record.id).evidence)


def test_the_same_experience_again_adds_only_a_trajectory_and_nothing_to_search(memory, rows):
    steps = *recovery().steps, edit("cart.py", "price", "cost"), edit("tax.py", "rate", "share")

    def after(tries):
        memory.learn(run(*steps, task="Mend the cart", id=f"try{n}", instance=f"job{n}") for n in tries)
        memory.remember(RULE)
        return rows(*SEARCHED), {record.id for record in memory.records.list() if record.kind != "trajectory"}

    assert after(range(6)) == after(range(6, 18))
    assert pitfall(memory).witnesses == 18


def test_what_nobody_has_used_goes_whole_and_so_in_time_does_its_audit(memory, rows, later, sweep):
    memory.learn(chores(5))
    later(days=729)
    memory.learn()
    assert memory.runs.projects() == {"shop": 5}
    later(days=2)
    sweep(memory)
    assert not any(rows("runs", "run_bodies", "discarded_runs", "evidence", "records", "anchors", "cues", *SEARCHED))
    assert {change.action for change in memory.records.audit()} == {"archived", "noticed", "dropped", "deleted"}
    later(days=2 * YEAR)
    sweep(memory)
    assert {change.action for change in memory.records.audit()} == {"noticed"}


def test_a_record_in_use_keeps_its_words_its_life_and_its_latest_runs(memory, age, rows, sweep):
    memory.learn(chores(6))
    age(lambda: memory.recall(error=NO_PYTEST))
    before = pitfall(memory)
    sweep(memory)
    after = pitfall(memory)
    assert replace(after, source=before.source) == before
    assert tasks_behind(memory, after) == ["Mend part 3", "Mend part 4", "Mend part 5"]
    assert memory.runs.get(after.source.reference.removeprefix("run "))
    assert rows("runs", "passages") == [3, 3]
    assert "bin/test" in memory.recall(error=NO_PYTEST).text


def test_spared_runs_go_once_newer_ones_stand_behind_their_record(memory, age, later, sweep):
    memory.learn(chores(3))
    age(lambda: memory.recall(error=NO_PYTEST))
    sweep(memory)
    memory.learn(recovery(task=f"New part {part}") for part in range(3))
    later(days=31)
    sweep(memory)
    assert tasks_behind(memory, pitfall(memory)) == ["New part 0", "New part 1", "New part 2"]


def test_the_runs_that_prove_a_fix_stay_although_later_ones_only_met_the_error(memory, age, sweep):
    memory.learn(recovery(task="Found the way"), *(run(sh("pytest tests", NO_PYTEST, 127)) for _ in range(5)))
    age(lambda: memory.recall(error=NO_PYTEST))
    sweep(memory)
    assert tasks_behind(memory, pitfall(memory)) == ["Found the way"]
    memory.learn(run(sh("pytest tests", NO_PYTEST, 127)))
    assert "bin/test" in memory.recall(error=NO_PYTEST).text


def test_a_record_that_a_person_curated_stays_and_so_does_their_entry(memory, age, sweep):
    memory.learn(chores(5))
    memory.records.deprecate(pitfall(memory).id)
    age()
    sweep(memory)
    assert len(tasks_behind(memory, pitfall(memory))) == 3
    actions = [change.action for change in memory.records.show(pitfall(memory).id).history]
    assert (pitfall(memory).status, actions) == ("deprecated", ["deprecated", "trimmed"])


def test_an_expired_record_is_not_revived_by_losing_some_of_its_runs(memory, later, sweep):
    memory.learn(chores(2))
    later(days=YEAR)
    memory.learn(recovery(task="A later one"))
    later(days=YEAR)
    sweep(memory)
    assert (pitfall(memory).status, tasks_behind(memory, pitfall(memory))) == ("archived", ["A later one"])


@pytest.mark.parametrize("is_used", [True, False])
def test_the_steps_of_an_earlier_request_stay_or_are_no_longer_pointed_at(is_used, memory, later, tmp_path):
    turns = "Mend the tax", ("a", "pytest tests/tax.py", NO_PYTEST, 127)
    for more in ((), ("Try the script", ("b", "bin/test tests/tax.py", PASSED, 0))):
        (tmp_path / "log.jsonl").write_text(claude_log(*turns, *more))
        memory.learn(tmp_path / "log.jsonl")
        for _ in range(3):
            later(days=125)
            assert not is_used or not more or memory.recall(error=NO_PYTEST).items
    memory.learn(tmp_path / "log.jsonl")
    later(days=7)
    memory.learn()
    [evidence] = memory.records.show(pitfall(memory).id).evidence
    assert [memory.runs.get(place.run).run.task for place in evidence.places] == [
        *["Mend the tax"] * is_used,
        "Try the script",
    ]


def test_a_person_s_note_outlives_its_runs_and_an_agent_s_goes_long_after_it_expired(memory, later, sweep):
    memory.learn(run(sh("ls"), task=RULE))
    memory.remember("Prices are stored in whole cents.")
    memory.remember("The stock service listens on port 8125.", source="agent")
    for notes in (3, 2):
        later(days=2 * YEAR)
        sweep(memory)
        assert (memory.runs.projects(), len(memory.records.list())) == ({}, notes)
    [rule] = [note for note in memory.records.list() if note.content == RULE]
    assert [entry.text for entry in memory.records.show(rule.id).testimony] == [RULE]


def test_a_note_in_use_keeps_the_latest_runs_that_said_it(memory, age, sweep):
    memory.learn(run(sh("ls"), task=f"Mend part {part}", said=(RULE,)) for part in range(5))
    age(lambda: memory.recall("Mend the cart"))
    sweep(memory)
    [note] = memory.records.list(kinds=["note"])
    assert (note.status, note.witnesses, memory.runs.projects()) == ("active", 5, {"shop": 3})


def test_a_lesson_from_two_tries_keeps_both(settings, age, sweep):
    with teaching({"database_url": settings.database_url}) as (_, memory):
        memory.learn(booking("success"), booking("failure", "R2"))
        [lesson, *_] = [one for one in memory.records.list(kinds=["summary"]) if one.metadata["is_contrast"]]
        memory.records.edit(lesson.id, expires="never")
        age()
        sweep(memory)
        assert memory.runs.projects() == {"shop": 2}


def test_it_counts_from_storing_and_an_export_does_not_start_it_anew(memory, later, tmp_path, sweep):
    memory.learn(chores(2, started=datetime(2001, 1, 1, tzinfo=UTC)))
    later(days=YEAR)
    sweep(memory)
    memory.export(tmp_path / "all.jsonl")
    with Memory.open(tmp_path / "other", project="shop", settings=Settings(embedding_model="none")) as other:
        assert other.import_(tmp_path / "all.jsonl").runs == 2
        later(days=YEAR)
        sweep(other)
        assert other.runs.projects() == {}


def test_one_call_drops_a_bounded_number_and_only_in_its_organization(open_memory, later):
    ours, theirs = open_memory(), open_memory(Caller(organization="rival"))
    ours.learn(run() for _ in range(130))
    theirs.learn(run())
    later(days=2 * YEAR)
    ours.learn()
    later(days=7)
    for left in ({"shop": 30}, {}):
        ours.learn()
        assert (ours.runs.projects(), theirs.runs.projects()) == (left, {"shop": 1})


def test_a_clock_that_is_years_ahead_deletes_nothing_and_says_what_it_would(memory, later, caplog):
    memory.learn(chores(5))
    later(days=3 * YEAR)
    for _ in range(3):
        memory.learn()
    assert caplog.text.count("are past the retention") == 1
    later(days=-3 * YEAR + 30)
    memory.learn()
    assert (memory.runs.projects(), len(tasks_behind(memory, pitfall(memory)))) == ({"shop": 5}, 5)
    assert "bin/test" in memory.recall(error=NO_PYTEST).text


def test_a_notice_from_a_clock_that_was_set_right_does_not_count_at_the_next_jump(memory, later, caplog):
    memory.learn(run(sh("ls")) for _ in range(2))
    for days in (3 * YEAR, -3 * YEAR, 3 * YEAR + 30):
        later(days=days)
        memory.learn()
    assert memory.runs.projects() == {"shop": 2}
    assert caplog.text.count("are past the retention") == 2


def test_a_jump_of_the_clock_after_a_notice_spares_what_was_in_use_then(memory, age, later):
    memory.learn(chores(5))
    age(lambda: memory.recall(error=NO_PYTEST))
    memory.learn()
    later(days=3 * YEAR)
    memory.learn()
    assert len(tasks_behind(memory, pitfall(memory))) == 3


def test_a_deletion_is_reported(memory, later, sweep, caplog):
    memory.learn(run(sh("ls")) for _ in range(2))
    later(days=2 * YEAR)
    sweep(memory)
    assert "Deleted 2 runs and" in caplog.text


def test_never_keeps_everything(home, settings, later, sweep):
    with Memory.open(home, project="shop", settings=replace(settings, retention=None)) as memory:
        memory.learn(chores(2))
        later(days=20 * YEAR)
        sweep(memory)
        assert memory.runs.projects() == {"shop": 2}


def test_a_server_applies_it_to_all_projects_whoever_uploads(home, later, caplog):
    with serving(home, settings=Settings(embedding_model="none", retention=timedelta(days=100))) as team:
        finished(client := team.client(), send(client, [run(sh("ls"), id="old")]))
        later(days=101)
        other = team.client("bob", "writer", projects=("blog",))
        finished(other, send(other, [recovery()], "blog"))
        eventually(lambda: "past the retention" in caplog.text)
        later(days=7)
        finished(other, send(other, [recovery()], "blog"))
        eventually(lambda: client.get("/v1/runs/old").status_code == 404)


def test_the_setting_is_a_length_of_time_of_at_least_a_day(home, monkeypatch):
    for text, retention in (("6mo", timedelta(days=180)), ("never", None)):
        monkeypatch.setenv("HARDWON_RETENTION", text)
        assert Settings.load(home).retention == retention
    for text in ("0d", "6m", "soon"):
        monkeypatch.setenv("HARDWON_RETENTION", text)
        with pytest.raises(UsageError, match=r"(?i)retention"):
            Settings.load(home)
