"""What an agent would be told. Asking here is neither a use of the records nor a conversation."""

from starlette.responses import RedirectResponse, Response

from hardwon.core.briefing import Freshness
from hardwon.core.errors import UsageError
from hardwon.server.pages.page_request import PageRequest
from hardwon.signals.redaction import sanitise_and_redact

_MOMENT = ("task", "error", "command", "artifacts")
# Proxies commonly refuse a request line of more than 8,192 bytes.
_LONGEST_ADDRESS = 7000
_BUDGET_DIGITS = 7


def briefing(visit: PageRequest) -> Response:
    """The form is posted, so that no secret in it reaches an address. Its answer has one, for Back to return to."""
    is_sent = visit.request.method == "POST"
    given = {name: visit.entered(name) if is_sent else visit.asked(name) for name in (*_MOMENT, "budget")}
    if is_sent:
        address = visit.url("briefing", **{name: sanitise_and_redact(text) for name, text in given.items()})
        if len(address) <= _LONGEST_ADDRESS:
            return RedirectResponse(address, 303)
    budget = _budget(given["budget"]) or visit.memory.settings.for_project(visit.project).budget
    told = visit.memory.recall(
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
        briefing=told,
        is_asked=any(given[name] for name in _MOMENT),
        budget=budget,
        unchecked=sum(bool(item.artifacts) and item.freshness is Freshness.UNCHECKED for item in told.items),
    )


def _budget(text: str) -> int | None:
    if text and not (text.isascii() and text.isdigit() and len(text) <= _BUDGET_DIGITS and int(text)):
        raise UsageError(f"The budget is {text!r}; it must be a number of tokens.")
    return int(text) if text else None
