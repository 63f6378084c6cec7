"""A SQL agent whose table search misses a join table, until it has the experience of one earlier query.

The database and the queries are real. The agent needs no model: it can answer exactly when it has been shown every
table that the query needs.
"""

import sqlite3
import tempfile

from hardwon import Memory, Run, Step, with_experience

SCHEMA = """
CREATE TABLE students (id, name, year);
CREATE TABLE courses (id, title, credits);
CREATE TABLE reg_x (sid, cid);
CREATE TABLE rooms (id, building, seats);
INSERT INTO students VALUES (1, 'student 1', 1), (2, 'student 2', 2);
INSERT INTO courses VALUES (1, 'Algebra', 5), (2, 'Poetry', 3);
INSERT INTO reg_x VALUES (1, 1), (2, 1), (2, 2);
"""
JOINED = "FROM students s JOIN reg_x r ON r.sid = s.id JOIN courses c ON c.id = r.cid"
EARLIER = "Which students take the Algebra course?", f"SELECT s.name {JOINED} WHERE c.title = 'Algebra'"
NOW = "How many course credits does each student take?", f"SELECT s.name, sum(c.credits) {JOINED} GROUP BY s.name"

database = sqlite3.connect(":memory:")
database.executescript(SCHEMA)


def search_tables(question: str) -> list[str]:
    """By name. No question will ever mention `reg_x`."""
    tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
    return [table for table in tables if table.removesuffix("s") in question.lower()]


def answer(tables: list[str], query: str) -> object:
    missing = {"students", "reg_x", "courses"}.difference(tables)
    return "cannot join these tables" if missing else database.execute(query).fetchall()


def main() -> None:
    question, query = NOW
    print(f"Question: {question}")
    print(f"Search alone finds {search_tables(question)}: {answer(search_tables(question), query)}\n")

    with tempfile.TemporaryDirectory() as home, Memory.open(home, project="school") as memory:
        task, sql = EARLIER
        step = Step(tool="run_sql", arguments={"query": sql}, observation=str(database.execute(sql).fetchall()))
        memory.learn(Run(task=task, steps=[step], outcome="success"))

        tables = with_experience(search_tables, memory)(question)
        print(f"With experience it finds {tables}: {answer(tables, query)}\n\n{tables.text}")


if __name__ == "__main__":
    main()
