"""The routes of the web pages."""

from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from hardwon.server.pages import briefing, browsing, curating, overview, project_map, reviewing
from hardwon.server.pages.page_request import PageRequest
from hardwon.server.pages.session_guard import Guard, View, endpoint
from hardwon.server.pages.sign_in import SignIn

SIGN_IN_PATH = "/sign-in"


def routes(sign_in_method: SignIn) -> list[BaseRoute]:
    guard = Guard(sign_in_method)
    read, form, send = ["GET"], ["GET", "POST"], ["POST"]
    pages: list[tuple[str, list[str], View]] = [
        ("/", read, overview.overview),
        ("/search", read, _requiring_project(browsing.search_history)),
        ("/records", read, browsing.search),
        ("/records/{id}", read, browsing.record),
        ("/records/{id}/decide", send, curating.decide),
        ("/records/{id}/edit", form, curating.edit),
        ("/records/{id}/forget", form, curating.forget_record),
        ("/runs", read, browsing.runs),
        ("/runs/{id}", read, browsing.run),
        ("/runs/{id}/forget", form, curating.forget_run),
        ("/review", read, reviewing.review),
        ("/promotion", read, _requiring_project(reviewing.promotion)),
        ("/map", read, _requiring_project(project_map.project_map)),
        ("/briefing", form, _requiring_project(briefing.briefing)),
    ]
    return [
        *(Route(path, guard.page(view), methods=methods, include_in_schema=False) for path, methods, view in pages),
        Route("/sign-out", endpoint(guard.sign_out), methods=send, include_in_schema=False),
        Route(SIGN_IN_PATH, endpoint(guard.sign_in), methods=form, include_in_schema=False),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]


def _requiring_project(view: View) -> View:
    """Wrap a view that needs a project, so that it first asks for one unless there is only one."""

    def wrapped(visit: PageRequest) -> Response:
        if visit.project:
            return view(visit)
        choices = visit.projects()
        if len(choices) == 1:
            return RedirectResponse(visit.url_with(project=choices[0]), 303)
        return visit.show("choose", choices=choices)

    return wrapped
