"""The page that previews a briefing. A preview counts neither as a use of the records nor as a conversation."""

from starlette.responses import RedirectResponse, Response

from hardwon.core.briefing import Freshness
from hardwon.core.errors import UsageError
from hardwon.server.pages.page_request import PageRequest
from hardwon.signals.redaction import sanitise_and_redact

_QUERY_FIELDS = ("task", "error", "command", "artifacts")
# Proxies commonly refuse a request line of more than 8,192 bytes.
_MAX_URL_LENGTH = 7000
_MAX_BUDGET_DIGITS = 7


def briefing(visit: PageRequest) -> Response:
    """Show the briefing for the form's query.

    The form is posted, so that no secret in it reaches a URL. The response redirects to a URL with the redacted query,
    so that the Back button works.
    """
    is_post = visit.request.method == "POST"
    given = {
        name: visit.form_field(name) if is_post else visit.query_param(name) for name in (*_QUERY_FIELDS, "budget")
    }
    if is_post:
        url = visit.url("briefing", **{name: sanitise_and_redact(text) for name, text in given.items()})
        if len(url) <= _MAX_URL_LENGTH:
            return RedirectResponse(url, 303)
    budget = _parse_budget(given["budget"]) or visit.memory.settings.for_project(visit.project).budget
    result = visit.memory.recall(
        given["task"] or None,
        error=given["error"] or None,
        command=given["command"] or None,
        artifacts=[name.strip() for name in given["artifacts"].splitlines() if name.strip()],
        budget=budget,
        dry_run=True,
    )
    return visit.show(
        "briefing",
        given=given,
        briefing=result,
        is_asked=any(given[name] for name in _QUERY_FIELDS),
        budget=budget,
        unchecked=sum(bool(item.artifacts) and item.freshness is Freshness.UNCHECKED for item in result.items),
    )


def _parse_budget(text: str) -> int | None:
    if text and not (text.isascii() and text.isdigit() and len(text) <= _MAX_BUDGET_DIGITS and int(text)):
        raise UsageError(f"The budget is {text!r}; it must be a number of tokens.")
    return int(text) if text else None
