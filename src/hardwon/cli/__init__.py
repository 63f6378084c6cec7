"""The entry point of the `hardwon` command."""

import os
import sys


def main() -> None:
    """Run the command in `sys.argv`. An error exits with status 1, or 2 for wrong usage."""
    if sys.argv[1:2] in (["hook"], ["mcp"]):
        _demote_python_path()
    # The hook bypasses Typer: it runs on every step, and an agent treats Typer's exit status 2 as blocking the step.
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
    """Move the folders on PYTHONPATH to the end of `sys.path`, and unset the variable.

    An agent passes on its project's PYTHONPATH, whose modules would be imported in place of ours, also in the worker
    that a hook starts. Nothing is changed if hardwon itself is found through the variable.
    """
    if given := os.environ.get("PYTHONPATH"):
        folders = {os.path.abspath(folder) for folder in given.split(os.pathsep)}
        if os.path.abspath(os.path.join(__file__, "..", "..", "..")) not in folders:
            sys.path.sort(key=folders.__contains__)
            del os.environ["PYTHONPATH"]
