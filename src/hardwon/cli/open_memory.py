"""Choose the memory that a command opens. A machine that is logged in has two: its own and the team's."""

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
    typer.Option(
        "--team/--local",
        help="Use the team's memory, or this machine's. Default: the one that the current project uses.",
    ),
]
# A placeholder for the current project, whose name must not be sent to the server unless it is shared.
_NO_PROJECT = "(none)"


def current_login() -> Login | None:
    """Return this machine's login to a team's server, if it has one."""
    return Login.load(str(default_home().absolute()))


def required_login() -> Login:
    """Return the login, or raise UsageError if there is none."""
    if login := current_login():
        return login
    raise UsageError("You are not logged in to a team's server. Run `hardwon login URL` first.")


def open_chosen(team: bool | None) -> Memory:
    """Open the team's memory (True), this machine's (False), or the one that the current project uses (None)."""
    if team is None:
        return Memory.open()
    return Memory.open(required_login().url, project=_NO_PROJECT) if team else Memory.open(use_login=False)


def both_memories(memory: Memory) -> Generator[Memory, None, None]:
    """Yield `memory`, and then the other of the local and team memories if that is in use."""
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
    """Open the memory that holds a record. If neither does, open the default one, which reports it as missing."""
    with ExitStack() as stack:
        default = stack.enter_context(Memory.open())
        candidates = stack.enter_context(closing(both_memories(default)))
        yield (
            next((memory for memory in candidates if _has_record(memory, record_id)), default)
            if current_login()
            else default
        )


def _has_record(memory: Memory, record_id: str) -> bool:
    try:
        memory.records.show(record_id)
    except NotFoundError:
        return False
    return True
