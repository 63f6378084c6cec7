"""The `hardwon` command."""

import sys


def main() -> None:
    from hardwon.cli.app import app
    from hardwon.cli.output import set_up, warn
    from hardwon.core.errors import HardwonError, UsageError

    set_up()
    try:
        app(prog_name="hardwon")
    except HardwonError as error:
        warn(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
