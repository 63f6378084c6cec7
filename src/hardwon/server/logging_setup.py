"""Logging for long-running processes: to standard error, each entry with its time, level and logger."""

import logging
import time

from hardwon.signals.text_cleaning import printable


class _LogFormatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def set_up_logging() -> None:
    """Configure logging. Call this before the MCP SDK is set up, or that wraps every entry into a narrow column."""
    handler = logging.StreamHandler()
    handler.setFormatter(_LogFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("hardwon").handlers.clear()  # Drop the command line's handler, which is for interactive use.
    # The pool warns about every connection attempt, and we already log that the store is unreachable, and why.
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
