"""What stands before every page: a session, proof that a form is ours, and errors told as pages."""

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
_LARGEST_FORM = 1_000_000
# Browsers read `//host` and `/\host` as another site, and first drop tabs and line ends.
_OWN_ADDRESS = re.compile(r"/(?!/)[\w/?&=%+.~:@,*-]*", re.ASCII)
_FAULTS = {
    NotFoundError: (404, "Not found"),
    AccessError: (403, "Not allowed"),
    RefusedError: (409, "Not done"),
    UsageError: (400, "Not understood"),
}


@dataclass(frozen=True, slots=True)
class Guard:
    _sign_in_method: SignIn

    def page(self, view: View) -> Endpoint:
        return endpoint(lambda request, form: self._admit(view, request, form))

    def sign_in(self, request: Request, form: Form) -> Response:
        sign_in_method, is_sent = self._sign_in_method, request.method == "POST"
        given = form if is_sent else request.query_params
        onward = given.get("next", "")
        onward = onward if _OWN_ADDRESS.fullmatch(onward) else "/"
        # A token is never taken from an address, which logs and histories keep.
        secret = given.get("token", "").strip() if is_sent or sign_in_method.is_by_link else ""
        session = sign_in_method.enter(secret) if secret else None
        if session is None:
            is_refused = is_sent or bool(secret)
            status = 401 if is_refused else 200
            return render("sign_in", status, onward=onward, is_refused=is_refused, is_by_link=sign_in_method.is_by_link)
        if earlier := request.cookies.get(_cookie(request)):
            sign_in_method.leave(earlier)
        response = RedirectResponse(onward, 303)
        response.set_cookie(_cookie(request), session, httponly=True, secure=_is_secure(request), samesite="lax")
        return response

    def sign_out(self, request: Request, form: Form) -> Response:
        """A tab from before the last sign-in has an old proof, so the browser's word that the form is ours will do."""
        if session := request.cookies.get(_cookie(request)):
            if not {"sec-fetch-site", "origin"} & set(request.headers):
                _require_proof(session, form)
            self._sign_in_method.leave(session)
        response = RedirectResponse("/sign-in?next=%2F", 303)
        response.delete_cookie(_cookie(request), httponly=True, secure=_is_secure(request))
        return response

    def _admit(self, view: View, request: Request, form: Form) -> Response:
        session = request.cookies.get(_cookie(request), "")
        caller = self._sign_in_method.caller(session) if session else None
        if caller is None:
            here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
            return RedirectResponse(f"/sign-in?{urlencode({'next': '/' if form else here})}", 303)
        if request.method == "POST":
            _require_proof(session, form)
        project = request.query_params.get("project", "").strip()
        memory = self._sign_in_method.memory(caller, project)
        visit = PageRequest(request, memory, form, _proof(session), is_local=self._sign_in_method.is_by_link)
        try:
            return view(visit)
        except tuple(_FAULTS) as error:
            status, heading = fault(error)
            return visit.show("error", status=status, heading=heading, message=str(error))


def endpoint(answer: Callable[[Request, Form], Response]) -> Endpoint:
    async def respond(request: Request) -> Response:
        try:
            form = await _form(request) if request.method == "POST" else {}
            response = await run_in_threadpool(answer, request, form)
        except HardwonError as error:
            status, heading = fault(error)
            message = str(error)
            if status >= 500:
                # The cause may name the database's host or a folder of the server.
                logging.getLogger("hardwon").error("A page failed: %s", error)
                message = "The memory cannot be reached just now. The server's output gives the cause."
            response = render("error", status, heading=heading, message=message)
        response.headers.update(HEADERS)
        return response

    return respond


def fault(error: HardwonError) -> tuple[int, str]:
    """The status and the heading of the page that tells of an error."""
    return next((told for kind, told in _FAULTS.items() if isinstance(error, kind)), (503, "Not available"))


def _proof(session: str) -> str:
    return hmac.new(session.encode(), b"form", "sha256").hexdigest()


def _require_proof(session: str, form: Form) -> None:
    if not hmac.compare_digest(form.get("csrf", "").encode(), _proof(session).encode()):
        raise AccessError("This form is not from your present session. Load its page again, and send it anew.")


async def _form(request: Request) -> Form:
    if _is_from_elsewhere(request):
        raise AccessError("This form was sent from another site.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise UsageError(f"A form may have {_LARGEST_FORM:,} bytes at most.")
    return dict(parse_qsl(body.decode("utf-8", "replace"), keep_blank_values=True))


def _is_from_elsewhere(request: Request) -> bool:
    """By what browsers say and no page can alter. It also covers signing in, where there is no session yet."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _cookie(request: Request) -> str:
    """Browsers share a host's cookies among its ports. The prefix keeps a sibling domain from setting this one."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"{'__Host-' if _is_secure(request) else ''}hardwon_session{port if port.isdigit() else ''}"


def _is_secure(request: Request) -> bool:
    return request.url.scheme == "https"
