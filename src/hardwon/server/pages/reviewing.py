"""What waits for a person: held records, and those that are ready to become rules."""

from starlette.responses import Response

from hardwon.server.pages.browsing import exhibits
from hardwon.server.pages.curating import version
from hardwon.server.pages.visit import Visit

_NEIGHBOURS = 12
_EVIDENCE_SHOWN = 3


def review(visit: Visit) -> Response:
    """One record at a time. Once it is decided, the next takes its place."""
    memory = visit.memory
    waiting = memory.records.pending(all_projects=not visit.project)
    if not waiting:
        return visit.show("review", waiting=waiting)
    number = min(visit.page_number(), len(waiting))
    dossier = memory.records.show(waiting[number - 1].id)
    first = max(0, min(number - 1 - _NEIGHBOURS // 2, len(waiting) - _NEIGHBOURS))
    rivals = memory.records.get(dossier.record.metadata.get("contradicts", ()))
    return visit.show(
        "review",
        waiting=waiting,
        number=number,
        neighbours=list(enumerate(waiting[first : first + _NEIGHBOURS], first + 1)),
        dossier=dossier,
        record=dossier.record,
        version=version(dossier.record),
        rivals=rivals,
        exhibits=exhibits(memory, dossier.evidence[::-1][:_EVIDENCE_SHOWN]),
    )


def promotion(visit: Visit) -> Response:
    memory = visit.memory
    return visit.show("promotion", candidates=memory.promotion.candidates(), least=memory.settings.promotion_witnesses)
