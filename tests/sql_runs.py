"""Runs of a SQL agent, whose queries a real SQLite database answers."""

import sqlite3
from contextlib import closing

from hardwon import Run, Step

TABLES = {
    "orders": "orders(id, region_id, customer, total, status)",
    "regions": "regions(id, name)",
    "hr_salaries": "hr_salaries(name, salary, layoff_planned)",
}
QUESTION = "What is the revenue by region?"
JOIN = "FROM orders o JOIN regions r ON o.region_id = r.id"
REVENUE = f"SELECT r.name, SUM(o.total) {JOIN} GROUP BY r.name"


def sql(query, tables=TABLES, **more):
    """As in OpenAI's formats, an error is only text."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("".join(f"CREATE TABLE {table};" for table in tables.values()))
        try:
            observation = str(database.execute(query).fetchall())
        except sqlite3.Error as error:
            observation = f"sqlite3.{type(error).__name__}: {error}"
    return Step(tool="run_sql", arguments={"query": query}, observation=observation, **more)


def answered(question, *steps, outcome="success", **more):
    return Run(
        task=question, steps=[sql(own) if isinstance(own, str) else own for own in steps], outcome=outcome, **more
    )


def used(*names):
    return {name: TABLES[name] for name in names}
