import pytest

from tests.traces.logs import read, write


@pytest.fixture
def runs_of(tmp_path):
    """Saves records as a log and reads it."""
    return lambda *records: read(write(tmp_path / "log.jsonl", *records))
