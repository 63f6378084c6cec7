"""The contract: a test that uses any of these fixtures runs on both engines."""

from contextlib import ExitStack, closing

import pytest

from hardwon import Memory, Settings
from hardwon.store import open_store


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request):
    return request.param


@pytest.fixture
def settings(engine, request):
    url = request.getfixturevalue("database_url") if engine == "postgres" else ""
    return Settings(embedding_model="none", database_url=url)


@pytest.fixture
def connect(home, settings):
    """Opens the store once more, as another process would."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(open_store(home, settings, **options)))


@pytest.fixture
def store(connect):
    return connect()


@pytest.fixture
def open_memory(home, settings):
    with ExitStack() as stack:
        yield lambda caller=None: stack.enter_context(
            Memory.open(home, project="shop", settings=settings, caller=caller)
        )
