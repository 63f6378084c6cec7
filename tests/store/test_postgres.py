"""What only PostgreSQL has: finer locks, a server that may go away, a URL, and an index for vectors."""

import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from hardwon import Caller, Memory
from hardwon.core.errors import HardwonError, StoreError, UsageError
from hardwon.core.evidence import IndexKeys
from hardwon.store.postgres import PostgresStore, connection_pool, health, vectors
from tests.postgres import PASSWORD, query
from tests.runs import NO_PYTEST, recovery, sh
from tests.stores import OWN, RIVAL, directions, embed, file, nearest, record, until

FAILURE = sh("pytest", NO_PYTEST, 127)


@pytest.fixture
def engine():
    return "postgres"


@contextmanager
def writing_elsewhere(store, work=lambda transaction: None):
    """A write that is under way in another thread, and is committed at the end."""
    has_begun, may_end = threading.Event(), threading.Event()

    def write():
        with store.write(OWN) as transaction:
            work(transaction)
            has_begun.set()
            may_end.wait()

    with ThreadPoolExecutor(1) as threads:
        written = threads.submit(write)
        until(lambda: has_begun.is_set() or written.done())
        try:
            yield
        finally:
            may_end.set()
        written.result()


def test_a_url_opens_a_memory_that_is_not_in_the_folder(database_url, home, hardwon, monkeypatch):
    with Memory.open(database_url, project="shop") as memory:
        memory.learn(recovery())
    monkeypatch.setenv("HARDWON_DATABASE_URL", database_url)
    assert "bin/test" in hardwon("recall", "--error", NO_PYTEST, "--project", "shop").stdout
    assert not list(home.glob("*.db"))


def test_learning_holds_up_neither_another_organization_nor_a_conversation(store, open_memory):
    memory = open_memory()
    memory.learn(recovery())
    records = memory.records.list()

    def rewrite(transaction):
        for one in records:
            transaction.records.put(one)
        transaction.index.file(records[0], IndexKeys(passages={"Run the cart tests": 1}))

    with writing_elsewhere(store, rewrite):
        assert open_memory(RIVAL).learn(recovery()).runs_new == 1
        assert "bin/test" in memory.conversation("one").observe(FAILURE).text
        assert memory.moments("one")[0].told


def test_a_record_can_be_removed_while_it_is_being_told(store, open_memory):
    memory = open_memory()
    memory.learn(recovery())
    records = memory.records.list()
    with writing_elsewhere(store, lambda transaction: [transaction.records.remove(one) for one in records]):
        assert memory.conversation("one").observe(FAILURE)
    assert [moment.told for moment in memory.moments("one")] == [[]]


def test_writers_that_queue_leave_the_connections_to_others(connect, monkeypatch):
    monkeypatch.setattr(connection_pool, "_MAX_CONNECTIONS", 2)
    store = connect()
    with ThreadPoolExecutor(6) as threads:
        with writing_elsewhere(store):
            queued = [threads.submit(file, store, [f"task{number}"]) for number in range(6)]
            until(lambda: all(write.running() for write in queued))
            assert file(store, ["theirs"], RIVAL)
        assert all(write.result() for write in queued)


def test_changes_are_numbered_in_the_order_of_their_commits(store, database_url):
    with writing_elsewhere(store, lambda transaction: transaction.records.put(record("begun first"))):
        [first] = file(store, ["theirs"], RIVAL)
    assert query(database_url, "SELECT record FROM changes ORDER BY position") == [(first.id,), ("begun first",)]


def test_a_store_outlives_a_crash_of_its_server(store, postgres, database_url, monkeypatch):
    monkeypatch.setattr(connection_pool, "_OUTAGE_SECONDS", 0.5)
    kept = file(store, ["kept"])
    with store.read(OWN), store.read(OWN), store.read(OWN):  # So that several idle connections die.
        pass
    with pytest.raises(StoreError, match="Cannot use the store"), store.write(OWN) as transaction:
        transaction.records.put(record("lost"))
        postgres.stop("immediate")
    with pytest.raises(StoreError, match=r"refused.*Check that PostgreSQL is running"), store.read(OWN):
        pass
    assert "is running" in health.fault(database_url)
    postgres.start()
    for _ in range(2):
        with store.write(OWN) as transaction:
            assert transaction.records.select() == kept
        postgres.restart()


def test_no_error_shows_the_password(postgres, home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        closed = free.getsockname()[1]
    place = f"127.0.0.1:{postgres.port}"
    causes = {
        f"postgresql://hardwon:{PASSWORD}x@{place}/postgres": "authentication failed",
        f"postgresql://{place}/postgres?user=hardwon&password={PASSWORD}x": "authentication failed",
        postgres.url("absent"): "does not exist",
        f"postgresql://hardwon:{PASSWORD}@127.0.0.1:{closed}/memory": "refused",
        **{
            f"postgresql://hardwon:a{mark}{PASSWORD}@{place}/memory": "percent-encoded"
            for mark in ("@", "/", "%", "/?")
        },
        f"mysql://hardwon:{PASSWORD}@{place}/memory": "must be like postgresql://",
    }
    for url, cause in causes.items():
        with pytest.raises(HardwonError, match=cause) as raised:
            PostgresStore(url, home)
        assert PASSWORD not in "".join(traceback.format_exception(raised.value))
        assert health.fault(url) == str(raised.value)


def test_a_database_that_cannot_serve_is_left_alone_and_the_remedy_named(postgres, home):
    taken, guest = postgres.new_database(), postgres.new_database()
    query(taken, "CREATE TABLE records (id INTEGER)")
    query(guest, f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    remedies = {
        taken: "a database of its own",
        guest.replace("//hardwon:", "//guest:"): "CREATE EXTENSION vector",
        postgres.new_database("ENCODING LATIN1 TEMPLATE template0"): "ENCODING 'UTF8'",
    }
    for url, remedy in remedies.items():
        with pytest.raises(StoreError, match=remedy):
            PostgresStore(url, home)
    assert query(taken, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("records",)]
    query(guest, f"CREATE EXTENSION vector; ALTER DATABASE {guest.rpartition('/')[2]} OWNER TO guest")
    assert health.fault(guest) == ""
    with closing(PostgresStore(guest.replace("//hardwon:", "//guest:"), home)) as store:
        embed(store, ["task"] * len(file(store, ["task"])), directions(1, 8))
        store.wipe()
    query(guest, f"ALTER DATABASE {guest.rpartition('/')[2]} SET default_transaction_read_only = on")
    assert "read-only" in health.fault(guest)


def test_a_name_too_long_for_an_index_is_refused(store):
    name = "".join(map(chr, range(0x4E00, 0x6E00, 3)))
    with pytest.raises(UsageError, match="too large"), store.write(Caller()) as transaction:
        transaction.project_merges.add(name, "shop")


def test_a_small_project_gets_full_results_among_many_nearer_vectors(store, database_url, monkeypatch):
    texts = {
        project: [f"{project}{number}" for number in range(size)] for project, size in (("big", 600), ("shop", 30))
    }
    rows = {"big": directions(600, 16, around=1), "shop": directions(30, 16, seed=1, around=-0.3)}
    for project in texts:
        file(store, texts[project], scope_id=project)
        embed(store, texts[project], rows[project])
    asked = rows["big"][0]

    def search(project, most_visited=20_000):
        """The texts found, how many of them are truly the nearest, and how often the graph was walked."""
        with store.read(OWN) as transaction:
            raw = transaction.connection.raw
            raw.execute(f"SET LOCAL hnsw.max_scan_tuples = {most_visited}")
            walks = "SELECT pg_stat_get_xact_numscans(oid) FROM pg_class WHERE relname LIKE 'vectors_near%'"
            [(before,)] = raw.execute(walks)
            near = nearest(transaction, asked, 20, project)
            [(after,)] = raw.execute(walks)
        truth = {texts[project][row] for row in (rows[project] @ asked).argsort()[-20:]}
        assert list(near.values()) == sorted(near.values(), reverse=True)
        return len(near), len(truth & near.keys()), after - before

    assert search("shop") == (20, 20, 0)
    monkeypatch.setattr(vectors, "_MAX_SCANNED", 10)
    for project in texts:
        number, right, walks = search(project)
        # The graph's levels are drawn at random.
        assert (number, walks) == (20, 1) and right >= 15
    assert search("shop", most_visited=1) == (20, 20, 1)


def test_what_is_forgotten_is_in_no_row_and_after_a_full_vacuum_in_no_table_s_file(open_memory, database_url, postgres):
    memory = open_memory()
    memory.learn(recovery("bin/zanzibar", task="Mend the zanzibar export"), recovery("bin/zanzibar"))
    for subject in ("Deploy through", "Invoices come from", "Backups go to"):
        memory.remember(f"{subject} the zanzibar host.", artifacts=["zanzibar.sql"])
    memory.conversation("one").request("Deploy to zanzibar")
    memory.conversation("one").observe(FAILURE)
    query(database_url, "ANALYZE")

    def tables():
        names = query(database_url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        tests = (f"SELECT '{name}' FROM {name} t WHERE t::text ~ 'zanzibar'" for (name,) in [*names, ("pg_stats",)])
        return {name for (name,) in query(database_url, " UNION ".join(tests))}

    def files():
        query(database_url, "CHECKPOINT")
        [(folder,)] = query(database_url, "SELECT oid::text FROM pg_database WHERE datname = current_database()")
        return [path for path in (postgres.data / "base" / folder).iterdir() if b"zanzibar" in path.read_bytes()]

    assert {"records", "passages", "term_counts", "moments", "anchors"} <= tables() and files()
    memory.forget(project="shop", reason="It was a customer's")
    assert tables() == set()
    query(database_url, "VACUUM FULL")
    assert not files()
