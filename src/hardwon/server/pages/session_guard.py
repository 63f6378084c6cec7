"""What every page request goes through: the session check, CSRF protection, and rendering errors as pages."""

import hmac
import logging
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from hardwon.core.errors import AccessError, HardwonError, NotFoundError, RefusedError, UsageError
from hardwon.server.pages.page_request import PageRequest
from hardwon.server.pages.rendering import HEADERS, render
from hardwon.server.pages.sign_in import SignIn

Form = Mapping[str, str]
View = Callable[[PageRequest], Response]
Endpoint = Callable[[Request], Awaitable[Response]]

# Room for a long error's output, pasted and percent-encoded.
_MAX_FORM_BYTES = 1_000_000
# A safe redirect target. Browsers read `//host` and `/\host` as another site, after dropping tabs and line breaks.
_LOCAL_URL = re.compile(r"/(?!/)[\w/?&=%+.~:@,*-]*", re.ASCII)
_ERROR_PAGES = {
    NotFoundError: (404, "Not found"),
    AccessError: (403, "Not allowed"),
    RefusedError: (409, "Not done"),
    UsageError: (400, "Not understood"),
}


@dataclass(frozen=True, slots=True)
class Guard:
    """Signs users in and out, and requires a session for every other page."""

    _sign_in_method: SignIn

    def page(self, view: View) -> Endpoint:
        """Return an endpoint that serves a view to signed-in users only."""
        return endpoint(lambda request, form: self._serve_page(view, request, form))

    def sign_in(self, request: Request, form: Form) -> Response:
        """Show the sign-in form, or exchange a token for a session cookie."""
        sign_in_method, is_post = self._sign_in_method, request.method == "POST"
        parameters = form if is_post else request.query_params
        next_url = parameters.get("next", "")
        next_url = next_url if _LOCAL_URL.fullmatch(next_url) else "/"
        # A team's token is never accepted in a URL, since logs and browser histories keep URLs.
        secret = parameters.get("token", "").strip() if is_post or sign_in_method.is_by_link else ""
        session = sign_in_method.start_session(secret) if secret else None
        if session is None:
            is_refused = is_post or bool(secret)
            status = 401 if is_refused else 200
            return render(
                "sign_in", status, onward=next_url, is_refused=is_refused, is_by_link=sign_in_method.is_by_link
            )
        if earlier := request.cookies.get(_cookie_name(request)):
            sign_in_method.end_session(earlier)
        response = RedirectResponse(next_url, 303)
        response.set_cookie(_cookie_name(request), session, httponly=True, secure=_is_secure(request), samesite="lax")
        return response

    def sign_out(self, request: Request, form: Form) -> Response:
        """End the session.

        A tab from before the last sign-in has a stale CSRF token, so the browser's same-origin headers are accepted
        instead.
        """
        if session := request.cookies.get(_cookie_name(request)):
            if not {"sec-fetch-site", "origin"} & set(request.headers):
                _require_csrf_token(session, form)
            self._sign_in_method.end_session(session)
        response = RedirectResponse("/sign-in?next=%2F", 303)
        response.delete_cookie(_cookie_name(request), httponly=True, secure=_is_secure(request))
        return response

    def _serve_page(self, view: View, request: Request, form: Form) -> Response:
        session = request.cookies.get(_cookie_name(request), "")
        caller = self._sign_in_method.caller(session) if session else None
        if caller is None:
            here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
            return RedirectResponse(f"/sign-in?{urlencode({'next': '/' if form else here})}", 303)
        if request.method == "POST":
            _require_csrf_token(session, form)
        project = request.query_params.get("project", "").strip()
        memory = self._sign_in_method.memory(caller, project)
        visit = PageRequest(request, memory, form, _csrf_token(session), is_local=self._sign_in_method.is_by_link)
        try:
            return view(visit)
        except tuple(_ERROR_PAGES) as error:
            status, heading = status_and_heading(error)
            return visit.show("error", status=status, heading=heading, message=str(error))


def endpoint(handler: Callable[[Request, Form], Response]) -> Endpoint:
    """Wrap a handler as an endpoint that parses the form, renders errors as pages and adds the security headers."""

    async def respond(request: Request) -> Response:
        try:
            form = await _read_form(request) if request.method == "POST" else {}
            response = await run_in_threadpool(handler, request, form)
        except HardwonError as error:
            status, heading = status_and_heading(error)
            message = str(error)
            if status >= 500:
                # The cause may name the database's host or a folder of the server.
                logging.getLogger("hardwon").error("A page failed: %s", error)
                message = "The memory cannot be reached just now. The server's output gives the cause."
            response = render("error", status, heading=heading, message=message)
        response.headers.update(HEADERS)
        return response

    return respond


def status_and_heading(error: HardwonError) -> tuple[int, str]:
    """Return the status code and the heading of the page for an error."""
    return next((found for kind, found in _ERROR_PAGES.items() if isinstance(error, kind)), (503, "Not available"))


def _csrf_token(session: str) -> str:
    return hmac.new(session.encode(), b"form", "sha256").hexdigest()


def _require_csrf_token(session: str, form: Form) -> None:
    if not hmac.compare_digest(form.get("csrf", "").encode(), _csrf_token(session).encode()):
        raise AccessError("This form is not from your present session. Load its page again, and send it anew.")


async def _read_form(request: Request) -> Form:
    if _is_cross_site(request):
        raise AccessError("This form was sent from another site.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise UsageError(f"A form may have {_MAX_FORM_BYTES:,} bytes at most.")
    return dict(parse_qsl(body.decode("utf-8", "replace"), keep_blank_values=True))


def _is_cross_site(request: Request) -> bool:
    """Return whether a request comes from another site, judging by headers that no page can forge.

    This also protects the sign-in form, which has no session and so no CSRF token.
    """
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _cookie_name(request: Request) -> str:
    """Return the name of the session cookie.

    It includes the port, since browsers share a host's cookies among its ports. The `__Host-` prefix keeps a sibling
    domain from setting it.
    """
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"{'__Host-' if _is_secure(request) else ''}hardwon_session{port if port.isdigit() else ''}"


def _is_secure(request: Request) -> bool:
    return request.url.scheme == "https"
