"""Searching the history, on both engines: what is found, by whom, and that forgetting reaches the index."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from hardwon import Caller, Memory, Run, Settings, Step, UsageError
from hardwon.store.copy_to_postgres import copy
from hardwon.store.postgres import PostgresStore
from hardwon.store.sqlite import SqliteStore

CAUSE = "The index was corrupt because two compactors wrote the same segment file."
QUESTION = "What did we find out about the corrupt index?"
TRACEBACK = """Traceback (most recent call last):
  File "/home/{}/shop/billing/export.py", line {}, in write_rows
    writer.writerow(row)
UnicodeEncodeError: 'latin-1' codec can't encode character '\\u20ac' in position 3"""


def talk(task="Why do lookups return stale rows?", answer=CAUSE, day=1, **more):
    return Run(task=task, answer=answer, started=datetime(2026, 3, day, tzinfo=UTC), **more)


def others():
    return [
        talk("Rename the cart module", "I renamed it, and rebuilt the index page of the docs."),
        talk("Add a coupon field", "The checkout form now takes a coupon."),
        talk("Speed up the build", "The build now caches its wheels."),
    ]


def texts(memory, question=QUESTION, **options):
    return [hit.text for hit in memory.search(question, **options)]


def index_size(store):
    with store.read(Caller()) as transaction:
        tables = ("run_passages", "record_terms")
        return sum(transaction.connection.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables)


def test_a_conclusion_is_found_with_its_date_and_run(open_memory):
    memory = open_memory()
    memory.learn(talk(), others())
    hit = memory.search(QUESTION)[0]
    assert CAUSE in hit.text
    assert (hit.source, hit.time) == ("conversation", datetime(2026, 3, 1, tzinfo=UTC))
    assert memory.runs.get(hit.run).run.answer == CAUSE
    assert texts(memory, "zeppelin") == texts(memory, "what is it?") == texts(memory, limit=0) == []


def test_a_finding_in_the_middle_of_a_long_run_is_found_at_its_step(open_memory):
    filler = "I am going through the next handler, and nothing in it stands out. " * 15
    steps = [Step(action=f"cat handler_{number}.py", reasoning=f"{number}: {filler}") for number in range(9)]
    steps[5] = replace(steps[5], reasoning=f"{filler}\n\n{CAUSE}\n\n{filler}")
    memory = open_memory()
    memory.learn(talk(answer="Done.", steps=steps), others())
    hits = memory.search(QUESTION)
    assert CAUSE in hits[0].text
    assert hits[0].step == 6
    assert max(map(len, texts(memory, "handler", limit=50))) <= 1200


def test_an_answer_is_found_by_the_words_of_its_request(open_memory):
    request = "The nightly invoice export hangs. " + "Here is some more background on our setup. " * 10
    memory = open_memory()
    memory.learn(talk(request, "A lock was never released."), talk("Tidy the mailer", "A lock was never taken."))
    answers = [text for text in texts(memory, "Which lock made the invoice export hang?") if "A lock" in text]
    assert "never released" in answers[0]


def test_a_pasted_traceback_finds_the_error_and_what_followed(open_memory):
    failed = Step(action="python export.py", observation=TRACEBACK.format("ann", 31), exit_code=1)
    memory = open_memory()
    memory.learn(
        talk("Export the invoices", "Done.", steps=[failed, Step(action="ls", reasoning="It needs UTF-8.")]),
        talk("Where is write_rows?", "`write_rows` is in shop/billing/export.py, and calls writer.writerow(row)."),
    )
    found = texts(memory, TRACEBACK.format("bob", 58))[0]
    assert "can't encode" in found
    assert "It needs UTF-8." in found


def test_text_without_spaces_and_numbers_are_found(open_memory):
    memory = open_memory()
    memory.learn(
        talk("为什么查询很慢", "订单表的索引损坏了。重建之后就恢复正常。" * 80),
        talk("修改登录页面", "登录页面已经改好了。"),
        talk("Upgrade the driver", "We stay on 3.1.4, see #8812."),
    )
    [found, *_] = texts(memory, "索引损坏是怎么回事")
    assert "索引损坏" in found
    assert len(found) <= 1200
    assert texts(memory, "8812") == texts(memory, "v3.1.4") != []


@pytest.mark.parametrize("is_learned_in_order", [True, False])
def test_of_two_decisions_on_one_matter_the_later_comes_first(open_memory, is_learned_in_order):
    runs = [
        talk("What should the upload retry limit be?", "We decided on an upload retry limit of 3.", day=2),
        talk("Uploads still fail at peak", "The retry limit for uploads is now 7, since 3 was too few.", day=20),
    ]
    memory = open_memory()
    memory.learn(runs if is_learned_in_order else runs[::-1], others())
    first, second = texts(memory, "What did we decide about the upload retry limit?")[:2]
    assert ("now 7" in first, "limit of 3" in second) == (True, True)


def test_a_correction_comes_before_what_it_corrects_in_its_conversation(open_memory):
    wrong = "The corrupt index came from a failing disk, according to three kernel warnings logged overnight."
    right = "I was mistaken earlier: two compactors sharing one segment file left the index corrupt."
    memory = open_memory()
    memory.learn(
        talk("Why is the index corrupt?", wrong, conversation="talk"),
        talk("Hardware support found nothing, look again", right, day=2, conversation="talk"),
        others(),
    )
    assert right in texts(memory)[0]


def test_a_later_passage_on_another_matter_does_not_come_first(open_memory):
    memory = open_memory()
    memory.learn(talk(), talk("Add an index on orders", "The index on orders.region is in place.", day=20), others())
    assert CAUSE in texts(memory)[0]


def test_repeats_give_one_hit_and_crowd_out_nothing(open_memory):
    memory = open_memory()
    repeats = [talk(day=1 + number % 28, id=f"try-{number}") for number in range(40)]
    memory.learn(repeats, talk(answer=f"{CAUSE} Sorry."), talk("Is the disk corrupt?", "No, only the index is."))
    first, *rest = memory.search(QUESTION)
    assert sum(CAUSE in hit.text for hit in (first, *rest)) == 1
    assert len(rest) == 1
    assert max(hit.time.day for hit in (first, *rest)) == 28


def test_records_are_found_while_they_are_active_however_unsure(open_memory):
    memory = open_memory()
    note = memory.remember("A corrupt index is rebuilt with `make reindex`.", confidence=0.3)
    [hit] = memory.search(QUESTION)
    assert (hit.source, hit.record, hit.text) == ("record", note.id, note.record.content)
    memory.records.edit(note.id, content="A corrupt index is restored from the snapshot.")
    assert (texts(memory, "reindex"), len(texts(memory, "snapshot"))) == ([], 1)
    memory.records.archive(note.id)
    assert texts(memory) == []


def test_a_search_stays_within_the_project_the_organization_and_the_ceiling(open_memory):
    memory = open_memory()
    memory.learn(talk(), talk(answer="The blog's index is corrupt too.", project="blog"))
    memory.remember("The corrupt index leaked salaries.", sensitivity="confidential")
    assert [CAUSE in text for text in texts(memory)] == [True]
    assert texts(open_memory(Caller(organization="other"))) == []
    assert texts(open_memory(Caller(projects=("blog",)))) == []
    assert texts(open_memory(Caller(ceiling="public"))) == []


def test_a_colleague_finds_only_what_they_are_shown_of_a_run(open_memory):
    ann, bob = (open_memory(Caller(user=name, role="writer")) for name in ("ann", "bob"))
    ann.learn(talk(said=["Why do lookups return stale rows?", "Hurry, my dentist is waiting."]))
    assert CAUSE in texts(bob)[0]
    assert (len(texts(ann, "dentist")), texts(bob, "dentist")) == (1, [])


def test_an_end_user_finds_only_their_own_conversations(open_memory):
    application = open_memory(Caller(user="app", role="writer", is_application=True))
    application.learn(talk(), end_user="eve")
    assert CAUSE in texts(application, end_user="eve")[0]
    assert texts(application, end_user="mallory") == texts(open_memory(Caller(user="bob", role="reviewer"))) == []


@pytest.mark.parametrize("what", [{"run": "stale"}, {"user": "ann"}, {"project": "shop"}])
def test_what_is_forgotten_leaves_the_index(open_memory, store, what):
    open_memory(Caller(user="ann", role="writer")).learn(talk(id="stale"))
    memory = open_memory()
    assert texts(memory)
    memory.forget(**what, reason="Asked for")
    assert (texts(memory), index_size(store)) == ([], 0)


def test_the_words_of_a_forgotten_note_are_not_found_in_the_runs_that_held_them(open_memory):
    secret = "The quokka cluster is reached through the bastion."
    memory = open_memory()
    memory.learn(talk(answer=f"{secret} {CAUSE}"))
    memory.forget(memory.remember(secret).id, reason="Private")
    assert texts(memory, "quokka bastion") == []
    assert ["quokka" in text for text in texts(memory)] == [False]


def test_a_run_past_the_retention_is_not_found(home, settings, later):
    with Memory.open(home, project="shop", settings=replace(settings, retention=timedelta(days=30))) as memory:
        memory.learn(talk())
        later(days=400)
        memory.learn(talk("Add a coupon field", "Done."))
        later(days=8)  # A deletion is announced a week ahead.
        memory.learn(talk("Add a gift card field", "Done."))
        assert texts(memory) == []


def test_a_merged_and_an_imported_project_are_found(open_memory, tmp_path):
    memory = open_memory()
    memory.learn(talk(project="old-shop"))
    memory.merge_projects("old-shop", "shop")
    memory.export(tmp_path / "all.jsonl")
    with Memory.open(tmp_path / "other", project="shop") as other:
        other.import_(tmp_path / "all.jsonl")
        assert texts(other) == texts(memory) != []


def test_what_an_earlier_version_stored_is_indexed_by_the_first_search_even_a_readers(open_memory, store):
    memory = open_memory()
    memory.learn(talk(), others())
    memory.remember("A corrupt index is rebuilt with `make reindex`.")
    before = memory.search(QUESTION)
    with store.write(Caller()) as transaction:
        transaction.connection.execute("DELETE FROM run_passages")
        transaction.connection.execute("DELETE FROM record_terms")
    assert open_memory(Caller(role="reader")).search(QUESTION) == before


def test_a_store_that_is_moved_to_postgresql_gives_the_same_hits(memory, home, database_url):
    memory.learn(talk(), others())
    with closing(SqliteStore(home)) as source, closing(PostgresStore(database_url, home)) as target:
        copy(source, target, lambda *_: None)
    with Memory.open(project="shop", settings=Settings(embedding_model="none", database_url=database_url)) as moved:
        assert texts(moved) == texts(memory) != []


@pytest.mark.parametrize(("text", "limit", "cause"), [(" ", 5, "nothing"), (None, 5, "text"), ("index", -1, "limit")])
def test_a_wrong_question_is_refused_with_its_cause(memory, text, limit, cause):
    with pytest.raises(UsageError, match=cause):
        memory.search(text, limit=limit)


def test_a_record_learned_today_from_an_old_conversation_does_not_come_before_a_later_decision(open_memory):
    rule = "Always run the linter with make lint before committing."
    memory = open_memory()
    memory.learn(
        talk("Tidy the cart", "Done.", said=[f"Please tidy the cart module and move the coupon code out. {rule}"]),
        talk("Drop the Makefile", "Before committing, run the linter with just check.", day=20),
        others(),
    )
    hits = memory.search("How do we run the linter before committing?")
    assert "just check" in hits[0].text
    assert [hit.time.day for hit in hits if hit.source == "record"] == [1]
    assert {hit.time.month for hit in hits} == {3}
