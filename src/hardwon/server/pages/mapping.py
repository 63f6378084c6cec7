"""A project's map: where its runs worked, and which artifacts belong together."""

from starlette.responses import Response

from hardwon.core.record import Kind, Record, Status
from hardwon.flows.curating.records import LARGEST_PAGE
from hardwon.server.pages import pair_diagram, treemap
from hardwon.server.pages.visit import Visit

# With more, most tiles have no room for a name.
_TILES = 60
_PAIRS = 40


def project_map(visit: Visit) -> Response:
    folder = visit.asked("folder")

    def best(kind: Kind) -> list[Record]:
        page = visit.memory.records.search(folder, kinds=[kind], statuses=[Status.ACTIVE], limit=LARGEST_PAGE)
        return [record for record in page.records if any(name.startswith(folder) for name in record.artifacts)]

    artifacts, pairs = sorted(best(Kind.ARTIFACT), key=lambda record: -treemap.uses(record)), best(Kind.PAIR)
    names = folder.split("/")[:-1]
    return visit.show(
        "map",
        trail=[(name, "/".join(names[:depth]) + "/") for depth, name in enumerate(names, 1) if name],
        treemap=treemap.draw(artifacts[:_TILES], folder),
        diagram=pair_diagram.draw(pairs[:_PAIRS]),
        has_more_artifacts=len(artifacts) > _TILES,
        has_more_pairs=len(pairs) > _PAIRS,
    )
