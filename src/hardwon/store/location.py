"""Where a store is: in a file of hardwon's folder, or behind a database's URL."""

FILE_NAME = "hardwon.db"


def is_database_url(text: str) -> bool:
    return text.startswith(("postgresql://", "postgres://"))
