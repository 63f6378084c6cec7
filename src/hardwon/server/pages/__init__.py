"""The web pages. They reach records only through `Memory`, so they show and do no more than the caller may."""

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

__all__ = ["LocalSignIn", "local_app", "mount", "unanswered"]


def mount(app: Starlette, service: Service) -> None:
    """Adds the pages to a team's server."""
    app.router.routes.extend(routes(TeamSignIn(service)))


def local_app(sign_in_method: LocalSignIn) -> Starlette:
    """The pages alone, under no name but `localhost`."""
    handlers = {HTTPException: unanswered, Exception: unanswered}
    return Starlette(routes=routes(sign_in_method), middleware=[Middleware(HostCheck)], exception_handlers=handlers)


def unanswered(request: Request, error: Exception) -> Response:
    """The page for an address that has none, or whose page has a fault."""
    if isinstance(error, HTTPException):
        return problem_page(error.status_code, error.detail, error.headers)
    return problem_page(500, "This page has a fault, and the server's output says where.")
