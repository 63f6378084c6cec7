import pytest

from hardwon import Caller, Memory, Settings, Step, UsageError
from tests.chat_server import chat_server
from tests.runs import PASSED, call, edit, run, sh
from tests.scripted_model import opened
from tests.sql_runs import JOIN, QUESTION, REVENUE, answered, sql

ASKED = "What is the revenue by region for Zanzibar Traders?"
LIKE_IT = "What is the revenue by region for Globex?"
QUERY = f"SELECT r.name, SUM(o.total) AS zanzibar_sales {JOIN} WHERE o.customer = 'Zanzibar Traders' GROUP BY r.name"
CORRECTION = "No, revenue excludes the zanzibar refunds"


def corrected():
    better = QUERY.replace("GROUP", "AND o.status <> 'refunded' AND o.id > 4711 GROUP")
    return answered(ASKED, QUERY.replace("o.total", "o.amount"), QUERY, sql(better, heard=CORRECTION))


def added(memory, user):
    return {hit.artifact for hit in memory.refine(LIKE_IT, ["customers"], end_user=user) if hit.is_added}


def test_a_user_is_given_their_own_question_values_and_correction(memory):
    memory.learn(corrected(), end_user="ann")
    text = memory.recall(LIKE_IT, end_user="ann").text
    assert all(part in text for part in (ASKED, "o.status <> 'refunded'", CORRECTION))


def test_another_user_is_given_the_tables_the_join_and_the_query_without_its_values(memory):
    memory.learn(corrected(), end_user="ann")
    assert added(memory, "bob") == {"orders", "regions"}
    text = memory.recall(LIKE_IT, end_user="bob").text
    assert "`orders.region_id = regions.id`" in text
    assert f"{JOIN} WHERE o.customer = ? AND o.status <> ? AND o.id > ?" in text


@pytest.mark.parametrize(
    "viewer", [Caller(user="app/bob", application="app", role="writer"), Caller(user="kim", role="reviewer")]
)
def test_nothing_that_another_can_call_shows_a_user_s_words_or_values(home, tmp_path, viewer):
    with Memory.open(home, project="shop", caller=Caller(user="app", role="writer", is_application=True)) as app:
        looks = sh("grep zanzibar notes.txt", "", 1), call("fetch", "Hello", url="https://x.test/?q=zanzibar")
        app.learn(corrected(), run(*looks, sh(QUERY, "Zanzibar Traders|4711"), task=ASKED), end_user="ann")
    with Memory.open(home, project="shop", caller=viewer) as other:
        records = other.records.list()
        assert {"artifact", "pair", "pitfall", "command", "trajectory"} <= {record.kind for record in records}
        with other.task(LIKE_IT, learn=False) as task:
            seen = [task.briefing, task.observe(sql("SELECT o.amount FROM orders o"))]
        seen += [other.records.show(record.id) for record in records]
        seen += [other.recall(ASKED, kinds=[kind]) for kind in ("artifact", "trajectory", "command")]
        seen += [list(other.search(ASKED)), other.refine(ASKED).text, other.records.audit(), other.stats()]
        other.export(tmp_path / "all.jsonl")
    shown = (repr(seen) + (tmp_path / "all.jsonl").read_text()).lower()
    assert not [word for word in ("zanzibar", "refunded", "4711 ", "|4711") if word in shown]


def test_a_setting_keeps_each_user_s_questions_to_that_user(home):
    with Memory.open(home, project="shop", settings=Settings(embedding_model="none", share_questions=False)) as memory:
        memory.learn(corrected(), end_user="ann")
        assert (added(memory, "ann"), added(memory, "bob")) == ({"orders", "regions"}, set())
        assert "SELECT" in memory.recall(LIKE_IT, end_user="ann").text
        assert "SELECT" not in memory.recall(LIKE_IT, end_user="bob").text


def test_the_setting_holds_at_once_for_what_was_learned_before(home, memory):
    memory.learn(corrected(), end_user="ann")
    with Memory.open(home, project="shop", settings=Settings(embedding_model="none", share_questions=False)) as apart:
        assert (added(apart, "ann"), added(apart, "bob")) == ({"orders", "regions"}, set())


def test_forgetting_a_user_erases_their_questions_from_the_records_that_stay(home, memory):
    memory.learn(corrected(), end_user="ann")
    memory.learn(answered(QUESTION, REVENUE), end_user="bob")
    memory.forget(user="ann", reason="Asked for")
    assert not [path for path in home.rglob("*") if path.is_file() and b"anzibar" in path.read_bytes()]
    assert REVENUE in memory.recall(QUESTION, end_user="bob").text


def test_two_users_in_conversations_of_one_name_do_not_correct_each_other(memory):
    memory.learn(answered(ASKED, QUERY, conversation="1"), end_user="ann")
    memory.learn(answered("No, that is not by customer", REVENUE, conversation="1"), end_user="bob")
    assert "anzibar" not in memory.recall(LIKE_IT, end_user="bob").text
    assert QUERY in memory.recall(ASKED, end_user="ann").text


def test_an_export_keeps_whose_each_question_is(memory, tmp_path):
    memory.learn(corrected(), end_user="ann")
    memory.export(tmp_path / "all.jsonl")
    with Memory.open(tmp_path / "copy", project="shop") as copy:
        copy.import_(tmp_path / "all.jsonl")
        assert ASKED in copy.recall(LIKE_IT, end_user="ann").text
        text = copy.recall(LIKE_IT, end_user="bob").text
        assert "SELECT" in text and "anzibar" not in text


def failing(query, error):
    return Step(tool="run_sql", arguments={"query": query}, observation=error)


@pytest.mark.parametrize(
    "steps",
    [
        [sql(QUERY.replace("'Zanzibar Traders'", "Zanzibar")), sql(QUERY)],
        [failing(QUERY.replace("'Zanzibar Traders'", '"Zanzibar"'), 'column "Zanzibar" does not exist'), sql(QUERY)],
        [failing("SELECT id FROM orders WHERE id = 'Quux'", 'invalid input syntax for type integer: "Quux"')],
        [sh("report --for Zanzibar", "error: DB is not set", 1), sh("DB=x report --for Zanzibar", "ok")],
        [call("search", '[{"id": "ticket-1", "text": "Quux owes five dollars."}]', query="debts")],
    ],
)
def test_errors_commands_and_results_that_hold_a_user_s_values_teach_none_of_them(memory, steps):
    for conversation in ("one", "two"):
        memory.learn(answered(ASKED, *steps, conversation=conversation, answer="See ticket-1."), end_user="ann")
    shown = repr(memory.records.list()).lower()
    assert shown != "[]" and "zanzibar" not in shown and "quux" not in shown


def test_a_column_that_was_guessed_from_the_question_still_teaches_its_fix(memory):
    memory.learn(answered(QUESTION, REVENUE.replace("o.total", "o.revenue"), REVENUE), end_user="ann")
    assert "`o.total`" in memory.recall(error="no such column: o.revenue", end_user="bob").text


def test_no_model_words_a_shared_note_from_a_user_s_run():
    with chat_server("{}") as server, opened(server) as memory:
        memory.learn(corrected(), end_user="ann")
        assert not server.prompts


def test_a_numeric_end_user_is_a_usage_error(memory):
    with pytest.raises(UsageError, match="`end_user` is a string, not int"):
        memory.recall(QUESTION, end_user=42)


def test_two_end_users_who_say_the_same_each_get_a_note(memory):
    for user in ("customer-1", "customer-2"):
        memory.learn(run(task="Always answer in French"), end_user=user)
    assert "French" in memory.recall("Book a table", end_user="customer-2").text


def test_an_end_user_s_run_is_not_told_to_another(memory):
    steps = edit("trips.py", "a", "b"), sh("pytest", PASSED)
    memory.learn(
        run(*steps, task="Book a flight to Oslo for a private reason", outcome="success"), end_user="customer-1"
    )
    assert "private" not in memory.recall("Book a flight to Oslo for my holiday", end_user="customer-2").text
