"""The metadata that the runs of one conversation share."""

import re
from dataclasses import dataclass

from hardwon.core.project_id import from_instance
from hardwon.core.run import Outcome

# Generic folders in which benchmarks check out any project, so the path does not identify one.
_CONTAINER_FOLDERS = frozenset({"", "/testbed", "/app", "/workspace", "/repo", "/root", "/tmp", "/home/user"})
_SWE_BENCH = re.compile(r"swe[-_]?bench", re.IGNORECASE)


@dataclass(slots=True, kw_only=True)
class RunContext:
    """Where, how and by which agent a conversation was run. A format's reader updates it as it reads the log."""

    format: str
    agent: str = ""
    model: str = ""
    cwd: str = ""
    remote: str = ""
    environment: str = ""
    instance: str = ""
    domain: str = ""
    trial: str = ""
    """The name of the Harbor trial's folder."""
    conversation: str = ""
    thread: str = ""
    outcome: Outcome | None = None
    """The harness's grade, if the log itself contains it."""
    session: str = ""
    """An id within which a request's key or position identifies it, even if the key is not globally unique."""
    attempt: str = ""
    """The log's own label for this task and attempt. Unlike `session`, it may recur in other logs."""
    one_run: bool = False
    """Whether later user messages belong to the same task, instead of starting new runs."""
    sandboxed: bool = False
    recycled_keys: bool = False
    """Whether call ids recur in other runs, although they look random."""
    unattended: bool = False
    """Whether a program writes the user's messages."""
    may_be_scripted: bool = False
    """Whether the client is used by both scripts and chat applications.

    Only a second message then shows that the user is a person.
    """
    rewinds: bool = False
    """Whether a later record may retract earlier messages."""

    @property
    def has_person(self) -> bool:
        """Whether a person wrote the user's messages."""
        return not (self.unattended or self.instance or self.outcome or self.thread)

    @property
    def normalised_domain(self) -> str:
        """The domain to store with the runs. Every edition of SWE-bench becomes `swe-bench`."""
        if _SWE_BENCH.search(self.domain) or (not self.domain and from_instance(self.instance)):
            return "swe-bench"
        return self.domain

    def names_a_project(self, cwd: str) -> bool:
        """Return whether a working folder identifies a project.

        A container's generic folder does not. Nor does a relative path, which would be resolved against our own folder.
        """
        sandboxed = self.sandboxed or self.instance or self.environment or cwd == "/testbed"
        if sandboxed and cwd.rstrip("/") in _CONTAINER_FOLDERS:
            return False
        return cwd.startswith(("/", "\\")) or ":" in cwd[:2]
