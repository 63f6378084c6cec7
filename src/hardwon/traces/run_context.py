"""The circumstances of a conversation's runs."""

import re
from dataclasses import dataclass

from hardwon.core.project_id import from_instance
from hardwon.core.run import Outcome

# Where benchmarks put whichever project a task is about.
_CONTAINER_FOLDERS = frozenset({"", "/testbed", "/app", "/workspace", "/repo", "/root", "/tmp", "/home/user"})
_SWE_BENCH = re.compile(r"swe[-_]?bench", re.IGNORECASE)


@dataclass(slots=True, kw_only=True)
class RunContext:
    """A reader updates it as its log reveals more."""

    format: str
    agent: str = ""
    model: str = ""
    cwd: str = ""
    remote: str = ""
    environment: str = ""
    instance: str = ""
    domain: str = ""
    trial: str = ""
    """The folder of Harbor's try."""
    conversation: str = ""
    thread: str = ""
    outcome: Outcome | None = None
    """A harness's grade that the log itself holds."""
    session: str = ""
    """Within this, a request's key or place identifies it, even if the key is not unique."""
    attempt: str = ""
    """What the log calls this task and this try of it. Unlike a session, it may recur in other logs."""
    one_run: bool = False
    """Later messages from the user are part of the one task."""
    sandboxed: bool = False
    recycled_keys: bool = False
    """Calls' ids look random but recur in other runs."""
    unattended: bool = False
    """A program writes the user's messages."""
    may_be_scripted: bool = False
    """Both scripts and chat applications run the agent this way. Only a second message shows that a person does."""
    rewinds: bool = False
    """A later record may take earlier messages back."""

    @property
    def has_person(self) -> bool:
        return not (self.unattended or self.instance or self.outcome or self.thread)

    @property
    def family(self) -> str:
        """The runs' domain, under which every edition of SWE-bench is one."""
        if _SWE_BENCH.search(self.domain) or (not self.domain and from_instance(self.instance)):
            return "swe-bench"
        return self.domain

    def names_a_project(self, cwd: str) -> bool:
        """A container's generic folder does not, and a relative one would be taken for one under our own."""
        sandboxed = self.sandboxed or self.instance or self.environment or cwd == "/testbed"
        if sandboxed and cwd.rstrip("/") in _CONTAINER_FOLDERS:
            return False
        return cwd.startswith(("/", "\\")) or ":" in cwd[:2]
