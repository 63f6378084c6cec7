"""The web pages. They access records only through `Memory`, so the caller's permissions always apply."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from hardwon.server.host_check import HostCheck
from hardwon.server.pages.rendering import problem_page
from hardwon.server.pages.routes import routes
from hardwon.server.pages.sign_in import LocalSignIn, TeamSignIn
from hardwon.server.service import Service

__all__ = ["LocalSignIn", "error_page", "local_app", "mount"]


def mount(app: Starlette, service: Service) -> None:
    """Add the pages to a team's server."""
    app.router.routes.extend(routes(TeamSignIn(service)))


def local_app(sign_in_method: LocalSignIn) -> Starlette:
    """Return an application with only the pages, for `hardwon ui`. It answers to no host name but `localhost`."""
    handlers = {HTTPException: error_page, Exception: error_page}
    return Starlette(routes=routes(sign_in_method), middleware=[Middleware(HostCheck)], exception_handlers=handlers)


def error_page(request: Request, error: Exception) -> Response:
    """Return the page for an unknown URL or an unhandled error."""
    if isinstance(error, HTTPException):
        return problem_page(error.status_code, error.detail, error.headers)
    return problem_page(500, "This page has a fault, and the server's output says where.")
