"""What an agent would be told. Asking here is neither a use of the records nor a conversation."""

from starlette.responses import Response

from hardwon.server.pages.visit import Visit


def briefing(visit: Visit) -> Response:
    told = visit.memory.recall(
        visit.entered("task") or None,
        error=visit.entered("error") or None,
        command=visit.entered("command") or None,
        artifacts=[name.strip() for name in visit.entered("artifacts").splitlines() if name.strip()],
        dry_run=True,
    )
    is_asked = any(map(visit.entered, ("task", "error", "command", "artifacts")))
    return visit.show("briefing", briefing=told, is_asked=is_asked, budget=visit.memory.settings.budget)
