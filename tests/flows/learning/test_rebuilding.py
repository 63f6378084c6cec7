"""Earlier rules are played by today's, with other topics or with findings that today's do not make."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest

from hardwon import Caller, Event, Memory, Source, learn
from hardwon.core import times
from hardwon.core.errors import AccessError
from hardwon.store import rebuilds
from tests.runs import NO_PYTEST, PASSED, recovery, run, sh

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"
OWN_WORDS = "Without pytest, use `bin/test`."


def installing(**more):
    steps = sh("./serve.py", NO_YAML, 1), sh("pip install pyyaml", "Successfully installed"), sh("./serve.py", "ready")
    return run(*steps, **more)


@contextmanager
def rules(change):
    """Each pitfall's finding is changed, or dropped for None."""
    extract = learn.extract

    def changed(story):
        return filter(None, (change(own) if own.kind == "pitfall" else own for own in extract(story)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learn, "extract", changed)
        yield


def other_topics():
    return rules(lambda finding: replace(finding, topic=f"earlier {finding.topic}"))


def no_pitfalls():
    return rules(lambda finding: None)


def pitfalls(memory, *statuses):
    return memory.records.list(kinds="pitfall", statuses=statuses)


def said_in_a_log(memory, text, **more):
    [run_id] = memory.learn(run(sh("ls", "a.py"))).runs
    event = Event(text=text, source=Source("user_statement", f"run {run_id}"), run=run_id, **more)
    return memory.maybe_write(event).record, run_id


def status(memory, record):
    return memory.records.get([record.id])[0].status


def test_the_same_rules_change_nothing(memory):
    memory.learn(recovery(), recovery(), installing(task="Start it. From now on, always use tabs in Makefiles."))
    memory.remember("Prices are stored in whole cents.")
    before = memory.records.list()
    done = memory.rebuild()
    assert (done.runs, done.records, done.new, done.deprecated) == (3, len(before), 0, 0)
    assert memory.records.list() == before


def test_better_rules_reach_stored_runs(memory):
    with no_pitfalls():
        memory.learn(installing(), installing())
    assert memory.rebuild().new == 1
    assert "pip install pyyaml" in memory.recall(error=NO_YAML).text


def test_what_the_rules_no_longer_support_is_deprecated_until_they_do_again(memory):
    memory.learn(installing(), installing())
    [pitfall] = pitfalls(memory)
    with no_pitfalls():
        assert memory.rebuild().deprecated == 1
    shown = memory.records.show(pitfall.id)
    assert (shown.record.status, shown.record.content) == ("deprecated", pitfall.content)
    assert "no longer support it" in shown.history[-1].reason
    assert not memory.recall(error=NO_YAML)
    memory.rebuild()
    assert pitfalls(memory) == [pitfall]


@pytest.mark.parametrize("hold", ["", "The user had to repeat this."])
def test_a_note_that_only_earlier_rules_found_in_a_log_leaves_use_and_review(memory, hold):
    junk, run_id = said_in_a_log(memory, "The build is made on Tuesdays.", hold=hold)
    memory.rebuild()
    assert (status(memory, junk), memory.records.list(statuses="pending")) == ("deprecated", [])
    assert junk.id in memory.forget(run=run_id, reason="Private").records


@pytest.mark.parametrize("vouch", ["approve", "remember"])
def test_such_a_note_stays_if_a_person_stands_behind_it(memory, vouch):
    note, _ = said_in_a_log(memory, "The build is made on Tuesdays.", hold="It may be meant for one task.")
    memory.records.approve(note.id) if vouch == "approve" else memory.remember(note.content)
    memory.rebuild()
    assert status(memory, note) == "active"


def test_a_note_that_an_unsupported_one_had_replaced_stands_again(memory):
    good = memory.remember("CI runs on PostgreSQL.").record
    said_in_a_log(memory, "CI does not run on PostgreSQL.")
    assert status(memory, good) == "deprecated"
    memory.rebuild()
    assert status(memory, good) == "active"


def test_what_colleagues_and_end_users_said_stays_theirs(home, memory):
    with Memory.open(home, project="shop", settings=memory.settings, caller=Caller(user="bob", role="writer")) as bob:
        bob.learn(run(task="From now on, always use tabs in Makefiles."))
    memory.learn(run(task="From now on, always ship my orders by rail."), end_user="eve")

    def notes():
        return {(own.scope, own.scope_id, own.status) for own in memory.records.list(kinds="note", all_projects=True)}

    before = notes()
    memory.rebuild()
    assert notes() == before == {("project", "shop", "active"), ("user", "eve", "active")}


@pytest.fixture
def earlier(memory):
    """A pitfall under a topic that today's rules do not give."""
    with other_topics():
        memory.learn(recovery(), recovery())
    return pitfalls(memory)[0]


def test_a_pitfall_whose_topic_changed_gives_way_with_its_reports(memory, earlier):
    memory.records.give_feedback(earlier.id, helped=False, reason="No such file", conversation="talk")
    memory.rebuild()
    [heir] = pitfalls(memory, "active")
    assert memory.records.get([earlier.id])[0].metadata["superseded_by"] == heir.id
    assert [report.reason for report in memory.records.show(heir.id).feedback] == ["No such file"]


def test_a_person_s_words_pass_to_the_successor(memory, earlier):
    memory.records.edit(earlier.id, content=OWN_WORDS, sensitivity="confidential")
    memory.rebuild()
    [heir] = pitfalls(memory, "active")
    assert (heir.id != earlier.id, heir.content, heir.sensitivity) == (True, OWN_WORDS, "confidential")


def test_an_approval_passes_to_the_successor(memory, earlier):
    memory.records.approve(earlier.id)
    memory.require_review()
    memory.rebuild()
    [heir] = pitfalls(memory, "active", "pending")
    assert (heir.id != earlier.id, heir.status, heir.source.kind) == (True, "active", "human_confirmation")


def test_a_deprecation_passes_to_the_successor(memory, earlier):
    memory.records.deprecate(earlier.id, "Wrong")
    memory.rebuild()
    assert [record.status for record in pitfalls(memory)] == ["deprecated", "deprecated"]


def test_a_forgotten_pitfall_does_not_come_back_under_another_topic(memory):
    memory.learn(installing(), installing())
    memory.forget(pitfalls(memory)[0].id, reason="Private")
    memory.learn(installing(), installing())
    with other_topics():
        memory.rebuild()
        memory.learn(installing(), installing())
    assert pitfalls(memory) == []


def test_an_approved_record_outlives_the_rules_but_not_its_runs(memory):
    first, second = memory.learn(installing(), installing()).runs
    pitfall = memory.records.approve(pitfalls(memory)[0].id)
    with no_pitfalls():
        memory.rebuild()
        memory.forget(run=first, reason="Private")
        assert "pip install pyyaml" in memory.recall(error=NO_YAML).text
        assert pitfall.id in memory.forget(run=second, reason="Private").records


def test_forgetting_a_run_erases_the_deprecated_record_that_quotes_it(memory, earlier):
    memory.rebuild()
    run_id = earlier.source.reference.removeprefix("run ")
    assert earlier.id in memory.forget(run=run_id, reason="Private").records


def test_it_brings_back_nothing_that_has_expired(memory, monkeypatch):
    with no_pitfalls():
        memory.learn(installing())
    memory.learn(installing(), installing())
    later = times.now() + timedelta(days=200)
    monkeypatch.setattr(times, "_clock", lambda *_: later)
    memory.learn(run(sh("make lint", PASSED)))
    memory.rebuild()
    assert [(record.status, record.witnesses) for record in pitfalls(memory)] == [("archived", 3)]


@pytest.fixture
def upgraded(memory, earlier, monkeypatch):
    monkeypatch.setattr(rebuilds, "RULES_VERSION", rebuilds.RULES_VERSION + 1)
    return memory


def test_after_an_upgrade_learning_rebuilds_and_briefing_does_not(upgraded, earlier):
    upgraded.conversation("talk").observe(sh("pytest", NO_PYTEST, 127))
    assert (upgraded.needs_rebuild(), status(upgraded, earlier)) == (True, "active")
    upgraded.learn()
    assert (upgraded.needs_rebuild(), status(upgraded, earlier)) == (False, "deprecated")


def test_an_interrupted_rebuild_goes_on(upgraded, earlier):
    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        upgraded.rebuild(only_if_needed=True, progress=interrupt)
    upgraded.runs.grade(earlier.source.reference.removeprefix("run "), "success")
    assert (upgraded.needs_rebuild(), status(upgraded, earlier)) == (True, "active")
    upgraded.learn()
    assert sorted(record.status for record in pitfalls(upgraded)) == ["active", "deprecated"]


def test_any_writer_brings_a_store_up_to_date_but_only_an_administrator_asks_for_it(home, upgraded, earlier):
    caller = Caller(user="bob", role="writer", projects=("blog",))
    with Memory.open(home, project="blog", settings=upgraded.settings, caller=caller) as bob:
        with pytest.raises(AccessError):
            bob.rebuild()
        bob.learn()
    assert status(upgraded, earlier) == "deprecated"


def test_a_damaged_run_is_reported_and_the_others_are_rebuilt(memory, home, caplog):
    [damaged] = memory.learn(installing(conversation="one")).runs
    memory.learn(recovery(conversation="one"))
    with closing(sqlite3.connect(home / "hardwon.db")) as database, database:
        database.execute("UPDATE run_bodies SET body = x'00' WHERE run = ?", (damaged,))
    done = memory.rebuild()
    assert (done.runs, done.damaged) == (1, 1)
    assert f"run {damaged} is damaged" in caplog.text
    assert not memory.needs_rebuild()
    assert "bin/test" in memory.recall(error=NO_PYTEST).text
    assert memory.search("pytest").hits
    assert memory.learn(recovery(conversation="one")).runs


def test_learning_goes_on_past_the_log_of_a_damaged_run(memory, home, caplog):
    first = installing()
    [damaged] = memory.learn(first).runs
    with closing(sqlite3.connect(home / "hardwon.db")) as database, database:
        database.execute("UPDATE run_bodies SET body = x'00'")
    memory.learn([first, recovery()])
    assert f"run {damaged} is damaged" in caplog.text
    assert "bin/test" in memory.recall(error=NO_PYTEST).text
