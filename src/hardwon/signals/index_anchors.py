"""Build anchors: the exact keys under which records are indexed and looked up."""

from hardwon.signals import tombstone_hashes

START = "start"
"""The anchor of records that are worth knowing before any task in the project."""
QUERY = "query"
"""The anchor of every query that answered a question. If a project has none, recall skips searching for them."""
TIMEOUT = "timeout"


def error(signature: str) -> str:
    return f"error:{signature}"


def error_words(signature: str) -> frozenset[str]:
    """Return an anchor for each longer word of a signature, so that a partly quoted error can be found."""
    return frozenset(f"word:{word}" for word in signature.split() if len(word) > 3)


def for_error(signature: str) -> frozenset[str]:
    """Return all the anchors of a record about an error."""
    return error_words(signature) | {
        error(signature),
        *([TIMEOUT] if signature.endswith(" timed out") else []),
    }


def program(name: str) -> str:
    """Return the anchor of a program or a tool that is known to fail."""
    return f"program:{name}"


def artifact(artifact_id: str) -> str:
    return f"artifact:{artifact_id}"


def file_name(path: str) -> str:
    """Return the anchor of a file's name without its folder, as a task might mention it."""
    return f"name:{path.rsplit('/', 1)[-1]}"


def table_name(table: str) -> str:
    """Return the anchor of a table's name without its schema, as SQL might spell it."""
    return f"table:{table.rpartition('.')[2].lower()}"


def statement(text: str) -> str:
    """Return the anchor that finds a note by its exact words."""
    return f"statement:{tombstone_hashes.of_statement(text)}"
