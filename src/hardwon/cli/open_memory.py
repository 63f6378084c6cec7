"""Which memory a command opens when it names no project: on a machine that is logged in, there are two."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Annotated

import typer

from hardwon import Memory
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.home_directory import default_home
from hardwon.core.login import Login
from hardwon.store import FILE_NAME

Team = Annotated[
    bool | None,
    typer.Option("--team/--local", help="The team's memory, or this machine's. Default: that of the current project."),
]
# Stands in for the current project, whose name the server must not hear unless it is shared.
_NO_PROJECT = "(none)"


def current_login() -> Login | None:
    return Login.load(str(default_home().absolute()))


def required_login() -> Login:
    if login := current_login():
        return login
    raise UsageError("You are not logged in to a team's server. Run `hardwon login URL` first.")


def open_chosen(team: bool | None) -> Memory:
    if team is None:
        return Memory.open()
    return Memory.open(required_login().url, project=_NO_PROJECT) if team else Memory.open(use_login=False)


def both_memories(memory: Memory) -> Generator[Memory, None, None]:
    """A memory, and then the other if there is one."""
    yield memory
    login = current_login()
    if memory.server:
        has_other = bool(login and (login.private or not login.shares_all)) and (default_home() / FILE_NAME).exists()
    else:
        has_other = bool(login and (login.shared or login.shares_all))
    if has_other:
        with open_chosen(team=not memory.server) as other:
            yield other


@contextmanager
def open_memory_with_record(record_id: str) -> Iterator[Memory]:
    """The memory that has a record. If none has, any: it will say so."""
    with ExitStack() as stack:
        own = stack.enter_context(Memory.open())
        candidates = stack.enter_context(closing(both_memories(own)))
        yield next((memory for memory in candidates if _holds(memory, record_id)), own) if current_login() else own


def _holds(memory: Memory, record_id: str) -> bool:
    try:
        memory.records.show(record_id)
    except NotFoundError:
        return False
    return True
