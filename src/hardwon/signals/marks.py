"""The hashes by which forgotten things are recognised when they come again."""

import re

from hardwon.core.identity import digest

ERASED = "[forgotten]"
"""Stands in a stored run for forgotten text."""


def of_record(record_id: str) -> str:
    return digest("record", record_id)


def of_topic(project: str, kind: str, topic: str) -> str:
    return digest("topic", project, kind, topic)


def of_run(origin: str) -> str:
    return digest("run", origin)


def of_call(call_id: str) -> str:
    return digest("call", call_id)


def of_statement(text: str) -> str:
    """Whatever its case, spacing and final stop."""
    return digest("statement", *re.sub(r"[.!。！\s]+$", "", text.casefold()).split())
