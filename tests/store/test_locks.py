"""On PostgreSQL a write locks only the scopes that it changes. These run real writers side by side."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest

from hardwon import Caller, Checkpoint, Memory
from hardwon.core.errors import StoreError
from hardwon.core.evidence import EndUserQuestion, IndexKeys
from hardwon.core.feed import Following
from hardwon.core.feedback import Feedback
from hardwon.core.hashing import digest
from hardwon.core.record import Kind, Scope, SourceKind, Status
from hardwon.flows.context import Context
from hardwon.flows.models.embedding import Embedding
from hardwon.flows.serving import learn_uploads, replica_feed, uploads
from hardwon.policy import expiry
from hardwon.store.checkpoints import SavedCheckpoint
from hardwon.store.connection import NotLockedError
from hardwon.store.scoped_write import write_in
from tests.postgres import query
from tests.runs import recovery
from tests.stores import NOW, OWN, directions, file, record, until

SHOP, BLOG = (Scope.PROJECT, "shop"), (Scope.PROJECT, "blog")
USER, EVERYBODY = (Scope.USER, OWN.user), (Scope.ORGANIZATION, OWN.organization)
CENTS = "Amounts in the cart are whole cents."
PRIVATE_QUESTION = EndUserQuestion("Why?", 1, "eve", is_shared=False)
WAITING = "SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = current_database()"


@pytest.fixture
def engine():
    return "postgres"


@pytest.fixture
def served(settings, connect):
    """Makes a request's context, on a store of its own as in another server. It waits for no lock unless told to."""

    def context(project, caller=OWN, wait=0.05):
        store = connect(wait=wait)
        return Context.served(store, settings, Embedding(store, settings), caller, project)

    return context


def memory_of(context):
    return Memory(context, has_chosen_project=True)


def learn_upload(context, *runs):
    upload = uploads.accept(context, runs, ask_model=False, hand_over=lambda *_: None)
    learn_uploads.learn(context, upload.id)
    return uploads.status(context, upload.id)


def put(transaction, one, text):
    transaction.records.put(one)
    transaction.index.file(one, IndexKeys(passages={text: 1}))


@contextmanager
def held_up(database_url, work):
    """Runs `work` in a thread until it waits for a lock in the database, and gives its future."""
    threads = ThreadPoolExecutor(1)
    future = threads.submit(work)
    threads.shutdown(wait=False)
    until(lambda: future.done() or query(database_url, WAITING))
    assert not future.done(), future.result()
    yield future


def test_a_write_in_one_project_holds_up_no_agent_of_another(store, served):
    blog = served("blog")
    learn_upload(blog, recovery())
    with store.write(OWN, [SHOP]) as transaction:
        put(transaction, record("slow"), CENTS)
        assert transaction.index.frequencies(["cent"])[1] == {"cent": 1}
        note = memory_of(blog).remember(CENTS)
        assert note.decision == "written"
        assert memory_of(served("shop")).remember("I prefer short answers.").record.scope is Scope.USER
        assert memory_of(served("shop")).remember(CENTS, scope="organization").decision == "held"
        assert learn_upload(blog, recovery()).runs_new == 1
        assert memory_of(blog).records.give_feedback(note.id, helped=True)
        assert memory_of(blog).checkpoints.save(Checkpoint(task_id="one", task="Ship it"))
    with store.read(OWN) as transaction:
        assert transaction.index.frequencies(["cent"])[1] == {"cent": 3}


@pytest.mark.parametrize(
    ("locked", "write"),
    [
        (SHOP, lambda memory: memory.remember(CENTS, scope="project", scope_id="shop")),
        (USER, lambda memory: memory.remember("I prefer short answers.")),
        (EVERYBODY, lambda memory: memory.remember(CENTS, scope="organization")),
        (SHOP, lambda memory: memory.forget(user="bob", reason="He has left.")),
        (SHOP, lambda memory: memory.merge_projects("blog", "news")),
        (SHOP, lambda memory: memory.rebuild()),
    ],
    ids=["project", "user", "organization", "forget", "merge", "rebuild"],
)
def test_a_write_that_reaches_a_locked_scope_waits_for_it(store, served, database_url, locked, write):
    learn_upload(served("blog", Caller(user="bob")), recovery())
    memory = memory_of(served("blog", wait=60))
    with store.write(OWN, [locked]), held_up(database_url, lambda: write(memory)) as written:
        pass
    assert written.result()


def test_a_write_of_the_whole_organization_holds_up_every_scope(store, served):
    memory = memory_of(served("blog"))
    with store.write(OWN), pytest.raises(StoreError, match="try again"):
        memory.remember(CENTS)


def test_a_note_that_waited_for_a_merge_goes_to_the_merged_project(store, served, database_url):
    memory = memory_of(served("blog", wait=60))
    with store.write(OWN) as transaction, held_up(database_url, lambda: memory.remember(CENTS)) as written:
        transaction.project_merges.add("blog", "shop")
    assert written.result().record.scope_id == "shop"


def test_one_preference_said_in_many_projects_at_once_is_one_note(served):
    memories, together = [memory_of(served(f"project-{number}", wait=60)) for number in range(6)], threading.Barrier(6)

    def say(memory):
        together.wait()
        return memory.remember("I prefer short answers.").decision

    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(say, memories)) == ["merged"] * 5 + ["written"]


def expired_checkpoint(project):
    return SavedCheckpoint(OWN.user, project, Checkpoint(task_id="one", task="Ship", expires=NOW - timedelta(days=1)))


def report(record_id):
    return Feedback(record=record_id, witness="w", helped=True, source=SourceKind.TASK_SUMMARY, user="ann", time=NOW)


@pytest.mark.parametrize(
    ("change", "needed"),
    [
        (lambda store, theirs: store.records.put(theirs), [BLOG]),
        (lambda store, theirs: store.records.remove(theirs), [BLOG]),
        (lambda store, theirs: store.index.file(theirs, IndexKeys()), [BLOG]),
        (lambda store, theirs: store.feedback.put(report(theirs.id)), [BLOG]),
        (lambda store, theirs: store.feedback.withdraw(user="ann"), [BLOG]),
        (lambda store, theirs: store.evidence.replace("blog", [], []), [BLOG]),
        (
            lambda store, theirs: store.index.file(record("ours"), IndexKeys(questions=(PRIVATE_QUESTION,))),
            [(Scope.USER, "eve")],
        ),
        (lambda store, theirs: store.records.put(replace(theirs, scope_id="shop")), None),
        (lambda store, theirs: store.records.put(record("insight", kind=Kind.INSIGHT)), None),
        (lambda store, theirs: store.tombstones.add(["mark"]), None),
        (lambda store, theirs: store.tombstones.lift("forgotten"), None),
        (lambda store, theirs: store.runs.drop(["run"]), None),
        (lambda store, theirs: store.checkpoints.put(expired_checkpoint("blog")), [BLOG]),
        (lambda store, theirs: store.rebuilds.begin(), None),
        (lambda store, theirs: store.vectors.drop("model"), None),
    ],
)
def test_a_change_outside_the_locked_scopes_is_refused(store, change, needed):
    [theirs] = file(store, ["invoice"], scope_id="blog")
    with store.write(OWN) as transaction:
        transaction.feedback.put(report(theirs.id))
        transaction.tombstones.add(["forgotten"])
    with pytest.raises(NotLockedError) as refusal, store.write(OWN, [SHOP]) as transaction:
        change(transaction, theirs)
    assert refusal.value.scopes == needed


def test_a_write_archives_what_has_expired_only_where_it_has_the_lock(store):
    for project in ("shop", "blog"):
        file(store, ["old"], scope_id=project, expires=NOW - timedelta(days=1))
    with store.write(OWN, [SHOP]) as transaction:
        expiry.archive_expired(transaction)
        found = {one.scope_id: one.status for one in transaction.records.select()}
    assert found == {"shop": Status.ARCHIVED, "blog": Status.ACTIVE}


def test_expired_checkpoints_make_no_project_wait_for_another(store, connect, database_url):
    with store.write(OWN) as transaction:
        for project in ("shop", "blog", "news"):
            transaction.checkpoints.put(expired_checkpoint(project))
    with store.write(OWN, [SHOP]) as slow:
        expiry.archive_expired(slow)
        write_in(connect(wait=0.05), OWN, [BLOG], expiry.archive_expired)
    assert query(database_url, "SELECT project FROM checkpoints") == [("news",)]


def test_writers_that_reach_into_each_other_s_projects_lose_no_update_and_never_deadlock(store, connect):
    projects = [f"project-{number}" for number in range(4)]
    with store.write(OWN) as transaction:
        for name in projects:
            transaction.records.put(record(name, scope_id=name, witnesses=0))
    words = ["cart", "invoice", "refund", "ledger", "coupon", "basket"]

    def count(seed):
        own, lot, counted = connect(), random.Random(seed), []

        def add_one(transaction):
            for name in chosen:
                [seen] = transaction.records.get([name])
                put(transaction, replace(seen, witnesses=seen.witnesses + 1), " ".join(lot.sample(words, 4)))
                transaction.index.frequencies(words)

        for _ in range(12):
            chosen = lot.sample(projects, lot.choice([1, 1, 2, 4]))
            write_in(own, OWN, [(Scope.PROJECT, chosen[0])], add_one)
            counted += chosen
        return counted

    with ThreadPoolExecutor(6) as threads:
        counted = [name for names in threads.map(count, range(6)) for name in names]
    with store.read(OWN) as transaction:
        assert {one.id: one.witnesses for one in transaction.records.select()} == {
            name: counted.count(name) for name in projects
        }
        passages = transaction.index.terms(link.passage for link in transaction.index.links_for(projects)).values()
        terms = [term for own in passages for term in own]
        assert transaction.index.frequencies(terms) == (4, {term: terms.count(term) for term in terms})


def test_a_passage_that_commits_after_a_later_one_was_embedded_is_still_embedded(store, database_url):
    def embed(text):
        write_in(store, OWN, (), lambda own: own.vectors.put("model", {digest(text): directions(1, 8)[0]}))

    file(store, ["first"])
    embed("first")
    with store.write(OWN, [SHOP]) as slow:
        put(slow, record("late"), "late")
        write_in(store, OWN, [BLOG], lambda own: put(own, record("early", scope_id="blog"), "early"))
        embed("early")
    with store.read(OWN) as transaction:
        assert transaction.vectors.missing("model") == transaction.vectors.missing("model", [SHOP]) == [digest("late")]
        assert not transaction.vectors.missing("model", [BLOG])
    embed("late")
    assert query(database_url, "SELECT passage FROM embedded") == query(database_url, "SELECT max(id) FROM passages")


def test_a_vector_is_not_stored_for_a_passage_that_is_being_removed(store, connect, database_url):
    [going, _], impatient = file(store, ["going", "staying"]), connect(wait=0.05)
    vectors = dict(zip(map(digest, ["going", "staying"]), directions(2, 8), strict=True))
    write_in(store, OWN, (), lambda own: own.vectors.put("model", {digest("staying"): vectors[digest("staying")]}))
    with store.write(OWN, [SHOP]) as transaction:
        transaction.index.file(going, IndexKeys())
        write_in(impatient, OWN, (), lambda own: own.vectors.put("model", vectors))
    assert query(database_url, "SELECT text FROM vectors JOIN passages ON id = passage") == [("staying",)]


class Follower:
    """Keeps the ids that a replica of the project would hold."""

    def __init__(self, context):
        self.context, self.cursor, self.ids = context, "", set()

    def follow(self):
        has_more = True
        while has_more:
            page = replica_feed.changes(self.context, Following(project="shop", cursor=self.cursor))
            self.ids = self.ids - set(page.removed) | {entry.record.id for entry in page.entries}
            self.cursor, has_more = page.cursor, page.has_more
        return self.ids


def test_a_replica_gets_a_change_that_began_early_and_committed_late(store, served):
    file(store, ["before"], scope_id="blog")
    replica = Follower(served("shop"))
    replica.follow()
    with store.write(OWN, [SHOP]) as slow:
        slow.records.put(record("late"))
        early = memory_of(served("shop")).remember("I prefer short answers.").id
        assert replica.follow() == {early}
    assert replica.follow() == {early, "late"}


def test_a_change_that_has_its_number_holds_back_later_ones_until_it_is_committed(store, served, database_url):
    file(store, ["before"], scope_id="blog")
    replica, memory = Follower(served("shop")), memory_of(served("shop", wait=60))
    replica.follow()
    with store.write(OWN, [SHOP]) as slow:
        slow.records.put(record("late"))
        slow.connection.execute("SET CONSTRAINTS ALL IMMEDIATE")  # As if its commit had begun, and then stalled.
        with held_up(database_url, lambda: memory.remember("I prefer short answers.")) as written:
            assert not replica.follow()
    assert {written.result().id, "late"} == replica.follow()


def test_notes_uploads_forgetting_and_rebuilds_at_once_fail_nothing_and_reach_a_replica(served, database_url):
    replica, is_done = Follower(served("shop")), threading.Event()
    learn_upload(served("shop"), recovery())

    def work(number):
        context = served(("shop", "blog", "news")[number % 3], wait=60)
        memory = memory_of(context)
        for turn in range(3):
            note = memory.remember(f"The queue q{number}x{turn} drains into the table t{number}x{turn}.")
            memory.remember(f"I prefer the theme m{number}x{turn}.", scope="user")
            assert learn_upload(context, recovery()).runs_new == 1
            if turn == number:
                memory.forget(note.id, reason="It was wrong.")
        if number == 3:
            memory.rebuild()

    def follow():
        while not is_done.wait(0.02):
            replica.follow()

    with ThreadPoolExecutor(6) as threads:
        following = threads.submit(follow)
        try:
            list(threads.map(work, range(5)))
        finally:
            is_done.set()
        following.result()
    stored = query(database_url, "SELECT id FROM records WHERE scope = 'user' OR scope_id = 'shop'")
    assert replica.follow() == {record_id for (record_id,) in stored}
    assert query(database_url, "SELECT count(*) FROM runs") == [(16,)]


def test_the_model_compares_notes_while_nothing_is_locked(served, connect, monkeypatch):
    memory, other, compared = memory_of(served("shop")), connect(wait=0.05), []

    def similarity(_, first, second):
        with other.write(OWN):
            compared.append(second)
        return 0.99

    monkeypatch.setattr(Embedding, "can_compare", True)
    monkeypatch.setattr(Embedding, "similarity", similarity)
    first = memory.remember("The staging server is at staging.example.com")
    again = "Staging is hosted on staging.example.com"
    assert memory.remember(again).id == first.id
    assert compared == [again]
