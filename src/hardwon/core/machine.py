"""Names for the machines on which commands run. The step hook imports this, so it needs only `os`."""

import os

CONTAINER = "a benchmark's container"


def this_machine() -> str:
    """`HARDWON_MACHINE`, else the host's name without its domain, which changes with the network."""
    if name := os.environ.get("HARDWON_MACHINE", "").strip():
        return name
    host = os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "")
    return host.partition(".")[0].lower() or "localhost"


def machine_of(person: str) -> str:
    """A name for a machine of which only the user is known."""
    return f"{person}'s machine"
