"""The name of the SQLite file, and the test for a PostgreSQL URL."""

FILE_NAME = "hardwon.db"


def is_database_url(text: str) -> bool:
    return text.startswith(("postgresql://", "postgres://"))
