"""Names for the machines on which commands run. The step hook imports this, so it must load quickly."""

import os
import sys

CONTAINER = "a benchmark's container"


def this_machine() -> str:
    """Return this machine's name: `HARDWON_MACHINE`, or else `account@host`.

    The host's domain is left out, since it changes with the network. The account is included because colleagues'
    laptops often have the same default name, and because the shell and its PATH belong to an account.
    """
    if name := os.environ.get("HARDWON_MACHINE", "").strip():
        return name
    if sys.platform == "win32":
        return f"{os.environ.get('USERNAME', '')}@{os.environ.get('COMPUTERNAME', '')}".lower()
    import pwd

    try:
        account = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # A container may run under a user id that has no name.
        account = str(os.getuid())
    return f"{account}@{os.uname().nodename.partition('.')[0]}".lower()


def machine_of(person: str) -> str:
    """Return a name for a machine when only its user is known."""
    return f"{person}'s machine"
