"""The pages that search and show records, runs and past conversations."""

from starlette.responses import Response

from hardwon.core.artifact import State
from hardwon.core.caller import Role
from hardwon.core.record import Kind, Scope, Status
from hardwon.core.search import Order, Page
from hardwon.flows.curating.records import LongSearchError, awaits_review
from hardwon.server.pages.curating import is_rule, version, versions
from hardwon.server.pages.evidence import shown_evidence
from hardwon.server.pages.page_request import PageRequest, Paging

_RECORDS_PER_PAGE = _RUNS_PER_PAGE = 50
# Kept small because each item requires decompressing a stored run.
_EVIDENCE_PER_PAGE = 8

_HITS_SHOWN = 20


def search(visit: PageRequest) -> Response:
    number = visit.page_number()
    kinds, statuses, scopes = (
        [value] if (value := visit.query_param(name)) else [] for name in ("kind", "status", "scope")
    )
    try:
        page = visit.memory.records.search(
            visit.query_param("q"),
            kinds=kinds,
            statuses=statuses,
            scopes=scopes,
            all_projects=not visit.project,
            order=visit.query_param("order") or Order.ATTESTED,
            limit=_RECORDS_PER_PAGE,
            offset=(number - 1) * _RECORDS_PER_PAGE,
        )
    except LongSearchError:
        page = Page((), 0)  # Pasted output that matches no pitfall. The page suggests other ways to search.
    return visit.show(
        "search",
        records=page.records,
        paging=Paging(number, _RECORDS_PER_PAGE, page.total),
        filters={"kind": Kind, "status": Status, "scope": Scope},
        is_narrowed=bool(visit.query_param("q") or kinds or statuses or scopes),
    )


def record(visit: PageRequest) -> Response:
    memory = visit.memory
    dossier = memory.records.show(visit.path_id)
    paging = Paging(visit.page_number(), _EVIDENCE_PER_PAGE, len(dossier.evidence))
    metadata, rivals = dossier.record.metadata, memory.records.rivals(dossier.record.id)
    return visit.show(
        "record",
        dossier=dossier,
        record=dossier.record,
        version=version(dossier.record),
        waits=awaits_review(dossier.record),
        exhibits=shown_evidence(memory, dossier.record, dossier.evidence[::-1][paging.start : paging.end]),
        paging=paging,
        states=[state for state in State.read(metadata) if state.snippets],
        rivals=rivals,
        retires=versions(rivals.to_retire),
        is_rule=is_rule(dossier.history),
        successors=memory.records.get(filter(None, [metadata.get("superseded_by")])),
    )


def runs(visit: PageRequest) -> Response:
    stored = visit.memory.runs
    total = sum(number for name, number in stored.projects().items() if visit.project in ("", name))
    paging = Paging(visit.page_number(), _RUNS_PER_PAGE, total)
    listed = stored.latest(all_projects=not visit.project, limit=paging.size, offset=paging.start)
    return visit.show("runs", runs=listed, paging=paging)


def run(visit: PageRequest) -> Response:
    stored, caller = visit.memory.runs.get(visit.path_id), visit.memory.caller
    needed = Role.WRITER if stored.owner == caller.user else Role.REVIEWER
    return visit.show("run", stored=stored, run=stored.run, may_forget=caller.is_at_least(needed))


def search_history(visit: PageRequest) -> Response:
    question = visit.query_param("q")
    return visit.show("history", hits=visit.memory.search(question, limit=_HITS_SHOWN) if question else ())
