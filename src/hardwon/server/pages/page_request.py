"""A signed-in user's request for a page, with methods to read its input and to build the response."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from hardwon.core.errors import UsageError
from hardwon.core.record import Record, Scope
from hardwon.memory import Memory
from hardwon.policy.curation import may_govern
from hardwon.server.pages.rendering import render
from hardwon.signals.text_cleaning import printable

_NOTICE_COOKIE = "hardwon_notice"
# The cookie only selects one of these, so nobody can inject text of their own into a page.
_NOTICES = {
    "approve": "Approved. Agents may be told of it from now on.",
    "reject": "Rejected. Learning the same thing again will not bring it back.",
    "deprecate": "Deprecated. Agents are no longer told of it.",
    "archive": "Archived. Agents are no longer told of it.",
    "restore": "Restored.",
    "approve-doubtful": "Approved. Its confidence is under the threshold, so agents are not told of it.",
    "restore-held": "Restored. Nobody has approved it, so agents are not told of it.",
    "edit-held": "Saved. Agents are not told of it until it is approved.",
    "edit-expired": "Saved. It has expired, so agents are not told of it.",
    "deprecate-rule": "Deprecated. It is in no briefing now, but agents read its rule until that is removed.",
    "archive-rule": "Archived. It is in no briefing now, but agents read its rule until that is removed.",
    "edit": "Saved.",
    "forget": "Forgotten for good.",
}
# Long enough for the browser to follow the redirect.
_NOTICE_SECONDS = 30
_MAX_PAGE_DIGITS = 7


@dataclass(frozen=True, slots=True)
class Paging:
    """One page of a list of `total` items."""

    number: int
    """The page's number, counted from 1."""
    size: int
    total: int

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def end(self) -> int:
        return min(self.start + self.size, self.total)


@dataclass(frozen=True, slots=True)
class PageRequest:
    """A request for a page, with the user's memory and the submitted form."""

    request: Request
    memory: Memory
    form: Mapping[str, str]
    csrf: str
    is_local: bool
    """Whether the pages show this machine's own memory, with the same settings as its agents."""

    @property
    def project(self) -> str:
        """The selected project, or "" when the user is viewing all of their projects."""
        return self.memory.project

    @property
    def path_id(self) -> str:
        """The record or run id in the URL's path."""
        return printable(self.request.path_params["id"])

    def query_param(self, name: str) -> str:
        return printable(self.request.query_params.get(name, "")).strip()

    def form_field(self, name: str) -> str:
        return printable(self.form.get(name, "")).strip()

    def page_number(self) -> int:
        given = self.query_param("page") or "1"
        if not (given.isascii() and given.isdigit() and len(given) <= _MAX_PAGE_DIGITS and int(given)):
            raise UsageError(f"{given!r} is no page number.")
        return int(given)

    def may_govern(self, record: Record) -> bool:
        return may_govern(self.memory.caller, record)

    def projects(self) -> list[str]:
        """Return the projects in which the user can see a run or a record."""
        counts = self.memory.records.counts(all_projects=True)
        named = {count.scope_id for count in counts if count.scope is Scope.PROJECT}
        return sorted({*named, *self.memory.runs.projects()} - {""})

    def url(self, /, *segments: str, **query: object) -> str:
        """Return the URL of a page, in the current project unless `query` names another."""
        given = {name: value for name, value in {"project": self.project, **query}.items() if value}
        path = "/" + "/".join(quote(segment, safe="") for segment in segments)
        return f"{path}?{urlencode(given)}" if given else path

    def url_with(self, /, **changes: object) -> str:
        """Return this page's URL with some query parameters changed."""
        return self.url(*self.request.url.path.split("/")[1:], **{**self.request.query_params, **changes})

    def show(self, template: str, *, status: int = 200, **values: Any) -> Response:
        """Render a template, with the values that every page needs and any pending notice."""
        memory, notice = self.memory, self.request.cookies.get(_NOTICE_COOKIE, "")
        if "waiting" not in values:
            values["waiting"] = memory.records.pending(all_projects=not self.project)
        projects = sorted({*self.projects(), *(memory.caller.projects or ()), self.project} - {""})
        # Next to an error, the notice of an earlier success would seem to be about this request.
        notice_text = _NOTICES.get(notice) if status < HTTPStatus.BAD_REQUEST else None
        response = render(template, status, visit=self, projects=projects, notice=notice_text, **values)
        if notice:
            response.delete_cookie(_NOTICE_COOKIE)
        return response

    def redirect_with_notice(self, notice: str, url: str) -> Response:
        """Redirect to a page, which then shows the notice with this key."""
        response = RedirectResponse(url, 303)
        response.set_cookie(_NOTICE_COOKIE, notice, max_age=_NOTICE_SECONDS, httponly=True)
        return response
