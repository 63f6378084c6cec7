"""The table of pages."""

from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from hardwon.server.pages import briefing, browsing, curating, history, mapping, overview, reviewing
from hardwon.server.pages.entrances import Entrance
from hardwon.server.pages.guard import Guard, View, endpoint
from hardwon.server.pages.visit import Visit

SIGN_IN_PATH = "/sign-in"


def routes(entrance: Entrance) -> list[BaseRoute]:
    guard = Guard(entrance)
    read, form, send = ["GET"], ["GET", "POST"], ["POST"]
    pages: list[tuple[str, list[str], View]] = [
        ("/", read, overview.overview),
        ("/search", read, _of_one_project(history.search)),
        ("/records", read, browsing.search),
        ("/records/{id}", read, browsing.record),
        ("/records/{id}/decide", send, curating.decide),
        ("/records/{id}/edit", form, curating.edit),
        ("/records/{id}/forget", form, curating.forget_record),
        ("/runs", read, browsing.runs),
        ("/runs/{id}", read, browsing.run),
        ("/runs/{id}/forget", form, curating.forget_run),
        ("/review", read, reviewing.review),
        ("/promotion", read, _of_one_project(reviewing.promotion)),
        ("/map", read, _of_one_project(mapping.project_map)),
        ("/briefing", form, _of_one_project(briefing.briefing)),
    ]
    return [
        *(Route(path, guard.page(view), methods=methods, include_in_schema=False) for path, methods, view in pages),
        Route("/sign-out", endpoint(guard.sign_out), methods=send, include_in_schema=False),
        Route(SIGN_IN_PATH, endpoint(guard.sign_in), methods=form, include_in_schema=False),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]


def _of_one_project(view: View) -> View:
    """Such a page first asks which project, unless there is only one."""

    def shown(visit: Visit) -> Response:
        if visit.project:
            return view(visit)
        choices = visit.projects()
        if len(choices) == 1:
            return RedirectResponse(visit.url_with(project=choices[0]), 303)
        return visit.show("choose", choices=choices)

    return shown
