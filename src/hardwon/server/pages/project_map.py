"""The map page, which shows where a project's runs worked and which artifacts belong together."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from starlette.responses import Response

from hardwon.core.record import Kind, Record, Status
from hardwon.server.pages import pair_diagram, treemap
from hardwon.server.pages.page_request import PageRequest, Paging

_MAX_TILES = 60
_MAX_PAIRS = 40
_ENTRIES_PER_PAGE = 60


class MapEntry(NamedTuple):
    """A subfolder, whose name ends in a slash, or an artifact that lies directly in the folder."""

    name: str
    records: Sequence[Record]
    uses: int


def project_map(visit: PageRequest) -> Response:
    folder = visit.query_param("folder")

    def within(kind: Kind) -> list[Record]:
        found = visit.memory.records.list(kinds=[kind], statuses=[Status.ACTIVE])
        return [record for record in found if any(name.startswith(folder) for name in record.artifacts)]

    artifacts, pairs = sorted(within(Kind.ARTIFACT), key=lambda record: -treemap.uses(record)), within(Kind.PAIR)
    entries, names = _entries(artifacts, folder), folder.split("/")[:-1]
    paging = Paging(visit.page_number(), _ENTRIES_PER_PAGE, len(entries))
    return visit.show(
        "map",
        trail=[(name, "/".join(names[:depth]) + "/") for depth, name in enumerate(names, 1) if name],
        treemap=treemap.draw_legibly(artifacts[:_MAX_TILES], folder),
        artifacts=len(artifacts),
        entries=entries[paging.start : paging.end],
        most_uses=max((entry.uses for entry in entries), default=1),
        paging=paging,
        diagram=pair_diagram.draw(pairs[:_MAX_PAIRS]),
        has_more_pairs=len(pairs) > _MAX_PAIRS,
    )


def _entries(artifacts: Sequence[Record], folder: str) -> list[MapEntry]:
    """Return a folder's entries: subfolders first, then artifacts, each with the most used first."""
    below: dict[str, list[Record]] = defaultdict(list)
    for record in artifacts:
        name, slash, _ = record.artifacts[0].removeprefix(folder).partition("/")
        below[name + slash].append(record)
    entries = (
        MapEntry(_collapse_folders(name, group, folder), group, sum(map(treemap.uses, group)))
        for name, group in below.items()
    )
    return sorted(entries, key=lambda entry: (not entry.name.endswith("/"), -entry.uses, entry.name))


def _collapse_folders(name: str, records: Sequence[Record], folder: str) -> str:
    """Extend a subfolder's name through any folders that hold only one other folder."""
    folders = (record.artifacts[0].removeprefix(folder).split("/")[:-1] for record in records)
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
    return "".join(f"{names[0]}/" for names in shared) or name
