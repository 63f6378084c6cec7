"""Searching the history: the passages that answer a question, each with a link to where it was said."""

from starlette.responses import Response

from hardwon.server.pages.visit import Visit

_HITS_SHOWN = 20


def search(visit: Visit) -> Response:
    question = visit.asked("q")
    return visit.show("history", hits=visit.memory.search(question, limit=_HITS_SHOWN) if question else ())
