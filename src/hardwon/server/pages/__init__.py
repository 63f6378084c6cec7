"""The web pages. They reach records only through `Memory`, so they show and do no more than the caller may."""

from starlette.applications import Starlette
from starlette.middleware import Middleware

from hardwon.server.hosts import HostCheck
from hardwon.server.pages.entrances import LaptopEntrance, TeamEntrance
from hardwon.server.pages.routes import routes
from hardwon.server.service import Service

__all__ = ["LaptopEntrance", "laptop_app", "mount"]


def mount(app: Starlette, service: Service) -> None:
    """Adds the pages to a team's server."""
    app.router.routes.extend(routes(TeamEntrance(service)))


def laptop_app(entrance: LaptopEntrance) -> Starlette:
    """The pages alone, under no name but `localhost`."""
    return Starlette(routes=routes(entrance), middleware=[Middleware(HostCheck)])
