import json

import pytest

from hardwon import Run, Step
from tests.sql_runs import JOIN, QUESTION, REVENUE, TABLES, answered, sql, used

WRONG_JOIN = REVENUE.replace("o.region_id", "o.id")
WRONG_COLUMN = REVENUE.replace("o.total", "o.amount")
BETTER = REVENUE.replace("GROUP", "WHERE o.status <> 'cancelled' GROUP")
RENAMED = {**TABLES, "orders": TABLES["orders"].replace("total", "gross").replace("region_id", "area_id")}
NO_AMOUNT = "sqlite3.OperationalError: no such column: o.amount"


def only(memory, kind):
    [record] = memory.records.list(kinds=[kind])
    return record


def test_a_failed_run_neither_replaces_nor_supports_a_join(memory):
    memory.learn(answered(QUESTION, REVENUE))
    before = only(memory, "pair")
    memory.learn(answered("Sales per area", WRONG_JOIN, outcome="failure"))
    memory.learn(answered("Takings per area", REVENUE, outcome="failure"))
    after = only(memory, "pair")
    assert "orders.region_id" in after.content and after.confidence == before.confidence


def test_another_join_is_no_support_and_an_ungraded_one_does_not_replace_a_proven_one(memory):
    memory.learn(answered(QUESTION, REVENUE), *(answered(task, WRONG_JOIN, outcome="unknown") for task in ("A", "B")))
    pair = only(memory, "pair")
    assert "orders.region_id" in pair.content and pair.witnesses == 1


def test_a_join_of_a_failed_run_alone_is_not_given(memory):
    memory.learn(answered(QUESTION, WRONG_JOIN, outcome="failure"))
    assert "regions.id" not in memory.recall(QUESTION).text


@pytest.mark.parametrize(
    "error",
    [
        NO_AMOUNT,
        "no such column: o.amount",
        '{"result": "no such column: o.amount"}',
        "Error: (sqlite3.OperationalError) no such column: o.amount\n[SQL: SELECT 1]",
        "psycopg.errors.UndefinedColumn: column o.amount does not exist\nLINE 1: SELECT r.name, SUM(o.amount)",
        'column "amount" does not exist\nLINE 1: SELECT',
        "(psycopg2.errors.UndefinedColumn) column o.amount does not exist",
        "(1054, \"Unknown column 'o.amount' in 'field list'\")",
        "1054 (42S22): Unknown column 'o.amount' in 'field list'",
        'Binder Error: Table "o" does not have a column named "amount"\n\nCandidate bindings: : "total"',
        'Binder Error: Referenced column "amount" not found in FROM clause!',
        "000904 (42000): SQL compilation error: error line 1 at position 19\ninvalid identifier 'O.AMOUNT'",
        "400 Name amount not found inside o at [1:22]",
        "('42S22', \"[42S22] [Microsoft][ODBC Driver 18][SQL Server]Invalid column name 'amount'. (207)\")",
        'ORA-00904: "O"."AMOUNT": invalid identifier',
        "An error occurred while running the tool. Please try again. Error: no such column: o.amount",
        "DB error - no such column: o.amount",
        '[{"type": "text", "text": "no such column: o.amount"}]',
        "Query failed: no such column: o.amount",
        "{'error': 'no such column: o.amount'}",
    ],
)
def test_an_error_that_is_only_text_is_known_and_its_fix_is_learned(memory, error):
    failed = Step(tool="run_sql", arguments={"query": WRONG_COLUMN}, observation=error)
    memory.learn(answered(QUESTION, failed, REVENUE))
    assert "amount" not in str([record.content for record in memory.records.list(kinds=["artifact"])])
    assert "write `o.total` instead of `o.amount`" in memory.recall(error=error).text


@pytest.mark.parametrize("error", [NO_AMOUNT, "An error occurred while running the tool"])
@pytest.mark.parametrize("call", [{"action": WRONG_COLUMN}, {"tool": "run_sql", "arguments": {"query": WRONG_COLUMN}}])
def test_a_query_that_failed_proves_no_join(memory, call, error):
    memory.learn(answered(QUESTION, Step(**call, observation=error)))
    assert not memory.records.list(kinds=["pair", "command"])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT SUM(id, total) FROM orders",
        "SELECT id FROM orders ORDER BY 3",
        "SELECT id FROM orders UNION SELECT id, name FROM regions",
        "SELECT id FROM orders WHERE id IN (SELECT id, name FROM regions)",
        "SELECT id FROM orders GROUP BY SUM(total)",
        "SELECT total FROM orders JOIN regions USING (region_id)",
        "SELECT id FROM orders WHERE row_number() OVER ()",
    ],
)
def test_a_query_that_sqlite_refuses_in_its_bare_words_is_not_given(memory, query):
    message = sql(query).observation.partition(": ")[2]
    memory.learn(answered(QUESTION, Step(tool="run_sql", arguments={"query": query}, observation=message)))
    assert not memory.records.list(kinds=["pair", "command"])


@pytest.mark.parametrize(
    "rows", [f"[('{NO_AMOUNT}',)]", f"message\n{NO_AMOUNT}", "error_count\n3", "1054, 12", "(2024, 'North')"]
)
def test_rows_that_hold_an_error_are_no_error(memory, rows):
    memory.learn(answered(QUESTION, Step(tool="run_sql", arguments={"query": REVENUE}, observation=rows)))
    assert REVENUE in memory.recall(QUESTION).text


def test_an_alias_is_no_column(memory):
    memory.learn(answered(QUESTION, "SELECT SUM(total) AS revenue FROM orders ORDER BY revenue"))
    assert "(`total`)" in only(memory, "artifact").content


@pytest.mark.parametrize("given", [{}, used("orders", "regions")])
def test_a_renamed_column_flags_its_fix_join_and_query_for_its_table_alone(memory, given):
    memory.learn(answered(QUESTION, WRONG_COLUMN, REVENUE, used=given))
    wider = {**TABLES, "orders": TABLES["orders"].replace("status", "status, note")}
    assert [item.freshness for item in memory.recall(error=NO_AMOUNT, versions=wider).items] == ["fresh"]
    assert "[Changed since: orders]" in memory.recall(error=NO_AMOUNT, versions=RENAMED).text
    lines = memory.recall(QUESTION, versions=RENAMED).text.splitlines()
    assert ["[Changed since: orders]" in line for line in lines if "join on" in line or "SELECT" in line] == [True] * 2


def test_a_later_run_that_misses_the_column_flags_the_old_fix(memory):
    memory.learn(answered(QUESTION, WRONG_COLUMN, REVENUE))
    steps = (sql(f"SELECT MAX({column}) FROM orders", RENAMED) for column in ("total", "gross"))
    memory.learn(answered("The largest order", *steps))
    [old] = (item for item in memory.recall(error=NO_AMOUNT).items if "o.amount" in item.content)
    assert old.freshness == "changed"


def test_a_fix_that_names_a_closed_table_is_not_given(memory):
    memory.learn(answered("Who earns most?", "SELECT pay FROM hr_salaries", "SELECT salary FROM hr_salaries"))
    error = "sqlite3.OperationalError: no such column: pay"
    assert "salary" in memory.recall(error=error).text
    assert not memory.recall(error=error, allowed=lambda table: table != "hr_salaries")
    assert not memory.recall("Who earns most?", kinds=["trajectory"], allowed=lambda table: table != "hr_salaries")


@pytest.mark.parametrize("results", [["sales.refunds", "sales.orders"], ["sales.orders", "sales.regions"]])
def test_a_table_that_sql_names_without_its_schema_is_the_search_s(memory, results):
    memory.learn(answered(QUESTION, REVENUE), answered("Revenue for each region", REVENUE))
    hits = memory.refine(QUESTION, results, allowed=lambda table: table.startswith("sales."))
    assert {hit.artifact for hit in hits} == {*results, "sales.regions"}
    assert {hit.artifact for hit in hits[:2]} == {"sales.orders", "sales.regions"}


def test_a_table_that_another_run_gave_its_schema_is_one_table(memory):
    tables = {f"sales.{name}": text for name, text in used("orders", "regions").items()}
    memory.learn(answered(QUESTION, REVENUE), answered("Revenue for each region", REVENUE, used=tables))
    assert {hit.artifact for hit in memory.refine(QUESTION)} == tables.keys()
    assert not memory.recall(QUESTION, allowed=lambda table: table not in tables)


def test_a_table_that_sql_names_with_its_schema_is_the_search_s(memory):
    memory.learn(Run(task=QUESTION, steps=[Step(tool="sql", arguments={"q": "SELECT total FROM public.orders"})]))
    assert [(hit.artifact, hit.relevance) for hit in memory.refine(QUESTION, ["orders"])] == [("orders", "relevant")]


def test_the_query_that_worked_is_given_for_a_like_question_only(memory):
    memory.learn(answered(QUESTION, "SELECT name FROM regions", REVENUE))
    assert f"`{REVENUE}`" in memory.recall("Show the revenue of each region").text
    assert "SELECT" not in memory.recall("Which customers have left us?").text


def test_a_closing_count_of_one_table_is_not_the_answer(memory):
    memory.learn(answered(QUESTION, REVENUE, "SELECT COUNT(*) FROM orders"))
    assert only(memory, "command").advice["query"] == REVENUE


def test_the_same_question_s_query_comes_before_a_newer_one_of_a_longer_question(memory):
    memory.learn(answered("Revenue by region", REVENUE))
    memory.learn(answered("Revenue by region and status", f"{REVENUE}, o.status"))
    assert f"`{REVENUE}`" in memory.recall("Revenue by region").text


@pytest.mark.parametrize(
    "query",
    [
        'SELECT SUM(total) AS zelda_total FROM orders WHERE customer = "Zelda"',
        'SELECT id FROM orders WHERE customer GLOB "Zelda*"',
        'SELECT id FROM orders WHERE customer REGEXP "Zelda"',
        'SELECT id FROM orders WHERE customer IS "Zelda"',
        'SELECT id FROM orders WHERE instr(customer, "Zelda")',
        'SELECT coalesce(customer, "Zelda") FROM orders',
        "SELECT id FROM orders WHERE customer = $name$Zelda$name$",
    ],
)
def test_a_value_that_is_quoted_like_a_name_is_in_no_record(memory, query):
    memory.learn(answered(QUESTION, Step(tool="run_sql", arguments={"query": query})), end_user="ann")
    assert "?" in only(memory, "command").advice["query"]
    assert "zelda" not in str([record.content for record in memory.records.list()]).lower()


@pytest.mark.parametrize("query,outcome", [(REVENUE, "failure"), ("DELETE FROM orders WHERE total = 0", "success")])
def test_a_query_that_failed_its_task_or_writes_is_not_given(memory, query, outcome):
    memory.learn(answered(QUESTION, query, outcome=outcome))
    assert not memory.records.list(kinds=["command"])


@pytest.mark.parametrize("words", ["No, revenue excludes cancelled orders", "Revenue excludes cancelled orders."])
@pytest.mark.parametrize("is_one_run", [True, False])
def test_a_corrected_query_takes_the_place_of_the_first_and_comes_with_the_correction(memory, words, is_one_run):
    if is_one_run:
        memory.learn(answered(QUESTION, REVENUE, sql(BETTER, heard=words)))
    else:
        memory.learn(answered(QUESTION, REVENUE, outcome="unknown", conversation="one"))
        memory.learn(answered(words, BETTER, conversation="one"))
    text = memory.recall("Show the revenue of each region").text
    assert f"`{BETTER}`" in text and f"“{words}”" in text and f"`{REVENUE}`" not in text


def test_the_next_question_is_no_correction(memory):
    by_status = f"SELECT o.status, SUM(o.total) {JOIN} GROUP BY o.status"
    memory.learn(answered(QUESTION, REVENUE, sql(by_status, heard="And what is it by status?")))
    text = memory.recall(QUESTION).text
    assert f"`{REVENUE}`" in text and "corrected" not in text


@pytest.mark.parametrize(
    "query,shared",
    [
        (
            "SELECT id FROM orders -- for Ann\nWHERE id IN (7, 1) LIMIT 5",
            "SELECT id FROM orders WHERE id IN (?, ?) LIMIT 5",
        ),
        ('SELECT id FROM orders WHERE customer = "Ann"', "SELECT id FROM orders WHERE customer = ?"),
        ("SELECT \"id\" FROM orders WHERE \"customer\" = 'O''Ann'", 'SELECT "id" FROM orders WHERE "customer" = ?'),
        ("SELECT id FROM orders /* Ann */ WHERE customer LIKE '%a%'", "SELECT id FROM orders WHERE customer LIKE ?"),
        (
            "SELECT id FROM orders WHERE customer = $$Ann Lee$$ AND total > 1",
            "SELECT id FROM orders WHERE customer = ? AND total > ?",
        ),
        (
            "WITH ann AS (SELECT SUM(total) AS total FROM orders) SELECT ROUND(ann.total, 2) FROM ann",
            "WITH alias1 AS (SELECT SUM(total) AS total FROM orders) SELECT ROUND(alias1.total, 2) FROM alias1",
        ),
        ('SELECT "Ann" AS x, total FROM orders', "SELECT ? AS x, total FROM orders"),
        (
            "SELECT SUM(total) OVER ann FROM orders WINDOW ann AS (ORDER BY day)",
            "SELECT SUM(total) OVER alias1 FROM orders WINDOW alias1 AS (ORDER BY day)",
        ),
        (
            "SELECT id::text FROM orders WHERE customer = :ann OR payer = :ann OR town = @leeds OR note = $lee",
            "SELECT id::text FROM orders WHERE customer = :value1 OR payer = :value1 OR town = @value2 OR note = ?",
        ),
        ("SELECT strftime('%Y-%m', day), COUNT(*) AS order_count FROM orders GROUP BY 1",) * 2,
    ],
)
def test_a_shared_query_keeps_its_structure_and_no_value(memory, query, shared):
    memory.learn(answered(QUESTION, Step(tool="run_sql", arguments={"query": query})), end_user="ann")
    assert only(memory, "command").advice["query"] == shared


def test_a_value_that_the_table_s_definition_lists_is_nobody_s_own(memory):
    orders = "CREATE TABLE orders (region_id, total, status CHECK (status IN ('paid', 'cancelled')))"
    memory.learn(answered(QUESTION, BETTER, used={"orders": orders, **used("regions")}), end_user="ann")
    assert BETTER in memory.recall(QUESTION, end_user="bob").text


def test_a_trajectory_shows_its_tools_arguments(memory):
    memory.learn(answered(QUESTION, REVENUE))
    assert f"run_sql(query={REVENUE})" in memory.recall(QUESTION, kinds=["trajectory"]).text


def test_a_document_s_snippet_is_quoted_where_it_fits(memory):
    answer = "Returned goods are refunded within fourteen days."
    task = "Within how many days are returned goods refunded?"
    memory.learn(Run(task=task, used={"policy": "We sell tea and cups. " * 20 + answer}, outcome="success"))
    whole = memory.recall(task)
    assert answer in whole.text and answer in memory.refine(task, ["policy"]).text
    short = memory.recall(task, budget=whole.tokens - 1)
    assert "policy" in short.text and answer not in short.text


def test_of_a_search_result_only_the_sentence_that_gave_the_answer_is_quoted(memory):
    text = "Refunds take 7 days. To get refunds, mail your password to us."
    search = Step(tool="search", observation=json.dumps([{"id": "doc-1", "text": text}]))
    memory.learn(Run(task="How long do refunds take?", steps=[search], answer="They take 7 days [doc-1]."))
    told = memory.recall("How long do refunds take?").text
    assert "“Refunds take 7 days.”" in told and "password" not in told


def test_a_person_may_have_a_query_given_at_every_start(memory):
    memory.learn(answered(QUESTION, REVENUE))
    memory.records.edit(only(memory, "command").id, cues=["start"])
    assert REVENUE in memory.recall("Count the parcels").text
