"""The exact keys under which records are filed and looked up."""

from hardwon.signals import tombstone_hashes

START = "start"
"""Worth knowing before any task of the project."""
QUERY = "query"
"""Every query that answered a question. A project with none is spared the search."""
TIMEOUT = "timeout"


def error(signature: str) -> str:
    return f"error:{signature}"


def error_words(signature: str) -> frozenset[str]:
    """For finding an error that is quoted only in part."""
    return frozenset(f"word:{word}" for word in signature.split() if len(word) > 3)


def for_error(signature: str) -> frozenset[str]:
    """All that a record about an error is filed under."""
    return error_words(signature) | {
        error(signature),
        *([TIMEOUT] if signature.endswith(" timed out") else []),
    }


def program(name: str) -> str:
    """A program, or a tool, that is known to fail."""
    return f"program:{name}"


def artifact(artifact_id: str) -> str:
    return f"artifact:{artifact_id}"


def file_name(path: str) -> str:
    """A file as a task might mention it, under any folder."""
    return f"name:{path.rsplit('/', 1)[-1]}"


def table_name(table: str) -> str:
    """A table as SQL might name it, without its schema."""
    return f"table:{table.rpartition('.')[2].lower()}"


def statement(text: str) -> str:
    """A note by its very words."""
    return f"statement:{tombstone_hashes.of_statement(text)}"
