"""Finding records, and following one down to the steps that it rests on."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from starlette.responses import Response

from hardwon.core.artifact import State
from hardwon.core.caller import Role
from hardwon.core.errors import AccessError, NotFoundError
from hardwon.core.evidence import Evidence, Place
from hardwon.core.record import Kind, Scope, Status
from hardwon.core.run import Step
from hardwon.core.search import Order
from hardwon.flows.curating.records import waits
from hardwon.memory import Memory
from hardwon.server.pages.curating import version
from hardwon.server.pages.visit import Paging, Visit

_RECORDS_PER_PAGE = 50
# Each means unpacking a stored run.
_EVIDENCE_PER_PAGE = 8


class Exhibit(NamedTuple):
    """Evidence, with the steps that it points to."""

    evidence: Evidence
    steps: Sequence[tuple[Place, Step]]


def search(visit: Visit) -> Response:
    number = visit.page_number()
    kinds, statuses, scopes = ([value] if (value := visit.asked(name)) else [] for name in ("kind", "status", "scope"))
    page = visit.memory.records.search(
        visit.asked("q"),
        kinds=kinds,
        statuses=statuses,
        scopes=scopes,
        all_projects=not visit.project,
        order=visit.asked("order") or Order.ATTESTED,
        limit=_RECORDS_PER_PAGE,
        offset=(number - 1) * _RECORDS_PER_PAGE,
    )
    return visit.show(
        "search",
        records=page.records,
        paging=Paging(number, _RECORDS_PER_PAGE, page.total),
        filters={"kind": Kind, "status": Status, "scope": Scope},
        is_narrowed=bool(visit.asked("q") or kinds or statuses or scopes),
    )


def record(visit: Visit) -> Response:
    memory = visit.memory
    dossier = memory.records.show(visit.subject)
    paging = Paging(visit.page_number(), _EVIDENCE_PER_PAGE, len(dossier.evidence))
    metadata = dossier.record.metadata
    return visit.show(
        "record",
        dossier=dossier,
        record=dossier.record,
        version=version(dossier.record),
        waits=waits(dossier.record),
        exhibits=exhibits(memory, dossier.evidence[::-1][paging.start : paging.end]),
        paging=paging,
        states=[state for state in State.read(metadata) if state.snippets],
        rivals=memory.records.get(metadata.get("contradicts", ())),
        successors=memory.records.get(filter(None, [metadata.get("superseded_by")])),
    )


def run(visit: Visit) -> Response:
    stored, caller = visit.memory.runs.get(visit.subject), visit.memory.caller
    needed = Role.WRITER if stored.owner == caller.user else Role.REVIEWER
    return visit.show("run", stored=stored, run=stored.run, may_forget=caller.is_at_least(needed))


def exhibits(memory: Memory, evidence: Sequence[Evidence]) -> list[Exhibit]:
    steps: dict[Place, Step] = {}
    for run_id in {place.run for item in evidence for place in item.places}:
        # A caller may be cleared for a record and not for its runs.
        with suppress(NotFoundError, AccessError):
            steps |= {Place(run_id, at): step for at, step in enumerate(memory.runs.get(run_id).run.steps, 1)}
    return [
        Exhibit(item, [(place, steps[place]) for place in dict.fromkeys(item.places) if place in steps])
        for item in evidence
    ]
