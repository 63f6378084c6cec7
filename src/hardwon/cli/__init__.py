"""The `hardwon` command."""

import sys


def main() -> None:
    # An agent runs the hook on every step, and would take the framework's exit status 2 for a veto.
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        from hardwon.agents.hook import process

        process.main(sys.argv[2:])

    from hardwon.cli.app import build
    from hardwon.cli.output import set_up, warn
    from hardwon.core.errors import HardwonError, UsageError

    set_up()
    try:
        build("".join(sys.argv[1:2]))(prog_name="hardwon")
    except HardwonError as error:
        warn(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
