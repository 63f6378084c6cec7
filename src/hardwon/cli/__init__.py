"""The `hardwon` command."""

import os
import sys


def main() -> None:
    if sys.argv[1:2] in (["hook"], ["mcp"]):
        _demote_python_path()
    # An agent runs the hook on every step, and would take the framework's exit status 2 for a veto.
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        from hardwon.agents.hook import entry_point

        entry_point.main(sys.argv[2:])

    from hardwon.cli.app import build
    from hardwon.cli.output import set_up, warn
    from hardwon.core.errors import HardwonError, UsageError

    set_up()
    try:
        build("".join(sys.argv[1:2]))(prog_name="hardwon")
    except HardwonError as error:
        warn(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _demote_python_path() -> None:
    """An agent passes on its project's PYTHONPATH, whose modules would be imported in place of ours.

    The worker, which a hook starts, gets the variable only if hardwon itself is found by it.
    """
    if given := os.environ.get("PYTHONPATH"):
        folders = {os.path.abspath(folder) for folder in given.split(os.pathsep)}
        if os.path.abspath(os.path.join(__file__, "..", "..", "..")) not in folders:
            sys.path.sort(key=folders.__contains__)
            del os.environ["PYTHONPATH"]
