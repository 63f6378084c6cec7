"""The first page: the costliest repeated mistakes, what memory has done for agents, and what it cost."""

from collections import Counter, defaultdict

from starlette.responses import Response

from hardwon.core.caller import Role
from hardwon.core.record import Kind, Scope, Sensitivity, Status
from hardwon.flows.curating.records import most_repeated
from hardwon.flows.effectiveness.holdout_comparison import ENOUGH
from hardwon.flows.effectiveness.stat_labels import COMPARED, figures_of
from hardwon.server.pages.page_request import PageRequest

_MISTAKES_SHOWN = 6
_NOTES_SHOWN = 5


def overview(visit: PageRequest) -> Response:
    memory, everywhere = visit.memory, not visit.project
    counts = memory.records.counts(all_projects=everywhere)
    kinds: Counter[Kind] = Counter()
    by_project: dict[str, Counter[Kind]] = defaultdict(Counter)
    for count in counts:
        active = count.number if count.status is Status.ACTIVE else 0
        kinds[count.kind] += active
        if count.scope is Scope.PROJECT:
            by_project[count.scope_id][count.kind] += active
    runs = Counter({name: number for name, number in memory.runs.projects().items() if visit.project in ("", name)})
    pitfalls = memory.records.list(
        kinds=[Kind.PITFALL], statuses=[Status.ACTIVE, Status.PENDING], all_projects=everywhere
    )
    mistakes = sorted(most_repeated(pitfalls), key=lambda record: -record.metadata["steps_lost"])
    notes = memory.records.search(
        kinds=[Kind.NOTE], statuses=[Status.ACTIVE], all_projects=everywhere, limit=_NOTES_SHOWN
    )
    stats = memory.stats(since=visit.query_param("since") or None, all_projects=everywhere)
    return visit.show(
        "overview",
        is_empty=not (counts or runs or stats.conversations or stats.spending_by_purpose),
        kinds=kinds,
        runs=runs,
        by_project={name: by_project[name] for name in sorted({*by_project, *runs}, key=lambda key: (-runs[key], key))},
        mistakes=mistakes[:_MISTAKES_SHOWN],
        steps_lost=sum(record.metadata["steps_lost"] for record in mistakes),
        notes=notes.records,
        stats=stats,
        figures=figures_of(stats),
        compared=COMPARED,
        sees_runs=memory.caller.ceiling is not Sensitivity.PUBLIC,
        enough=ENOUGH,
        sees_everybody=memory.caller.role is Role.ADMIN,
    )
