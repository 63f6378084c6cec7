"""The log of a process that stays: on standard error, each entry with its time, level and origin."""

import logging
import time

from hardwon.signals.text_cleaning import printable


class _LogFormatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def set_up_logging() -> None:
    """To be called before the MCP SDK is set up, which would else wrap every entry into a narrow column."""
    handler = logging.StreamHandler()
    handler.setFormatter(_LogFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("hardwon").handlers.clear()  # That of the command line, which is for a person who looks on.
    # It warns of each try to connect, and we say already that the store is lost, and why.
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
