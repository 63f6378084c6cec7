"""A SQL agent that serves two users with different permissions from one SQLite database and one memory.

The database, its errors and its permissions are real. So that no key is needed, a script stands in for the model:
it gives Ann's queries as a model might. For Bob it has no query of its own, and can only fill in the briefing's.
"""

import re
import sqlite3
import tempfile

from hardwon import Memory, Step, Task

DATABASE = """
CREATE TABLE orders (id, region_id, year, total, status CHECK (status IN ('paid', 'cancelled')));
CREATE TABLE regions (id, name);
CREATE TABLE hr_salaries (name, region_id, salary, layoff_planned);
INSERT INTO regions VALUES (1, 'North'), (2, 'South');
INSERT INTO orders VALUES (1, 1, 2024, 100, 'paid'), (2, 1, 2024, 900, 'cancelled'), (3, 2, 2024, 50, 'paid'),
    (4, 1, 2025, 70, 'paid'), (5, 2, 2025, 30, 'paid'), (6, 2, 2025, 800, 'cancelled');
INSERT INTO hr_salaries VALUES ('employee 1', 1, 5000, 0), ('employee 2', 2, 4000, 1);
"""
PERMISSIONS = {"ann": {"orders", "regions", "hr_salaries"}, "bob": {"orders", "regions"}}

database = sqlite3.connect(":memory:")
database.executescript(DATABASE)
schemas = dict(database.execute("SELECT name, sql FROM sqlite_master"))


def task_for(memory: Memory, user: str, question: str) -> Task:
    """All that a service has to tell hardwon: who asks, what they may read, and what the tables are now."""
    print(f"\n{user}: {question}")
    return memory.task(
        question, end_user=user, allowed=PERMISSIONS[user].__contains__, versions=schemas, ask_model=False
    )


def run_sql(task: Task, user: str, query: str, heard: str = "") -> None:
    """The agent's tool. `heard` is what the user has said since its last call."""

    def authorize(action: int, table: str | None, *_: object) -> int:
        is_closed = action == sqlite3.SQLITE_READ and table not in PERMISSIONS[user]
        return sqlite3.SQLITE_DENY if is_closed else sqlite3.SQLITE_OK

    database.set_authorizer(authorize)
    try:
        result = str(database.execute(query).fetchall())
    except sqlite3.Error as error:
        result = str(error)
    advice = task.observe(Step(tool="run_sql", arguments={"query": query}, observation=result, heard=heard))
    print(*filter(None, (heard and f"{user}: {heard}", f"  {query}", f"  -> {result}", advice.text)), sep="\n")


def serve_ann(memory: Memory) -> None:
    revenue = "SELECT r.name, SUM(o.{}) FROM orders o JOIN regions r ON o.region_id = r.id WHERE {} GROUP BY r.name"
    with task_for(memory, "ann", "What was the revenue by region in 2024, for Project Falcon?") as task:
        run_sql(task, "ann", revenue.format("amount", "o.year = 2024"))
        run_sql(task, "ann", revenue.format("total", "o.year = 2024"))
        corrected = revenue.format("total", "o.year = 2024 AND o.status <> 'cancelled'")
        run_sql(task, "ann", corrected, heard="No, revenue excludes cancelled orders.")
        task.finish("success", used={table: schemas[table] for table in ("orders", "regions")})

    with task_for(memory, "ann", "What are the salaries by region?") as task:
        join = "FROM hr_salaries s JOIN regions r ON s.region_id = r.id"
        run_sql(task, "ann", f"SELECT r.name, SUM(s.salary) {join} GROUP BY r.name")
        task.finish("success", used={table: schemas[table] for table in ("hr_salaries", "regions")})


def serve_from_memory(memory: Memory, user: str, question: str) -> None:
    with task_for(memory, user, question) as task:
        print(task.briefing or "(no briefing)")
        known = next((item.advice["query"] for item in task.briefing.items if "query" in item.advice), None)
        if known and (year := re.search(r"\d{4}", question)):
            run_sql(task, user, re.sub(r"(?<=year = )\S+", year[0], known))


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Memory.open(home, project="reports") as memory:
        serve_ann(memory)
        serve_from_memory(memory, "bob", "What was the revenue by region in 2025?")
        serve_from_memory(memory, "bob", "What are the salaries by region?")
        serve_from_memory(memory, "ann", "Show the revenue of each region in 2025")


if __name__ == "__main__":
    main()
