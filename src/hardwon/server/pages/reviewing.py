"""The pages for records that wait for review, and for those that are ready to become rules."""

from starlette.responses import Response

from hardwon.core.record import Status
from hardwon.server.pages.curating import version, versions
from hardwon.server.pages.evidence import shown_evidence
from hardwon.server.pages.page_request import PageRequest

_NEIGHBOURS = 12
_EVIDENCE_SHOWN = 3


def review(visit: PageRequest) -> Response:
    """Show one pending record at a time. Once it is decided, the next takes its place."""
    memory = visit.memory
    waiting = memory.records.pending(all_projects=not visit.project)
    if not waiting:
        return visit.show("review", waiting=waiting)
    number = min(visit.page_number(), len(waiting))
    dossier = memory.records.show(waiting[number - 1].id)
    first = max(0, min(number - 1 - _NEIGHBOURS // 2, len(waiting) - _NEIGHBOURS))
    neighbours = waiting[first : first + _NEIGHBOURS]
    rivals = {record.id: memory.records.rivals(record.id) for record in neighbours}
    first_rivals = memory.records.get(dossier.record.metadata.get("contradicts", ()))
    return visit.show(
        "review",
        waiting=waiting,
        number=number,
        neighbours=list(enumerate(neighbours, first + 1)),
        dossier=dossier,
        record=dossier.record,
        version=version(dossier.record),
        conflicts={record_id for record_id, found in rivals.items() if found.to_retire or found.held},
        rivals=rivals[dossier.record.id],
        retired_since=[rival for rival in first_rivals if rival.status in (Status.DEPRECATED, Status.ARCHIVED)],
        retires=versions(rivals[dossier.record.id].to_retire),
        exhibits=shown_evidence(memory, dossier.record, dossier.evidence[::-1][:_EVIDENCE_SHOWN]),
    )


def promotion(visit: PageRequest) -> Response:
    memory = visit.memory
    standing = memory.promotion.standing()
    return visit.show(
        "promotion",
        standing=standing,
        outdated={record.id: record for record in memory.records.get(standing.outdated)},
        least=memory.settings.for_project(visit.project).promotion_witnesses,
    )
