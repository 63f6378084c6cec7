"""The forms by which a person corrects memory."""

from starlette.responses import Response

from hardwon.core.cue import written
from hardwon.core.errors import AccessError, NotFoundError, RefusedError, UsageError
from hardwon.core.identity import digest
from hardwon.core.record import Record, Sensitivity, Type
from hardwon.flows.curating.records import waits
from hardwon.server.pages.guard import fault
from hardwon.server.pages.visit import Visit

_AFFECTED_SHOWN = 20


def version(record: Record) -> str:
    """A form carries it, so that nobody approves or overwrites what they have not seen."""
    return digest(record.content, record.type, record.sensitivity, record.status)


def decide(visit: Visit) -> Response:
    records, action = visit.memory.records, visit.entered("action")
    actions = {
        "approve": records.approve,
        "reject": records.reject,
        "deprecate": records.deprecate,
        "archive": records.archive,
        "restore": records.restore,
    }
    if action not in actions:
        raise UsageError(f"{action!r} is no action; use one of: {', '.join(actions)}.")
    record = _governed(visit)
    _require_seen(visit, record)
    actions[action](record.id, visit.entered("reason"))
    return visit.done(action, _onward(visit, record))


def edit(visit: Visit) -> Response:
    record, status, problem = _governed(visit), 200, ""
    if visit.request.method == "POST":
        try:
            return _save(visit, record)
        except (UsageError, RefusedError) as error:
            status, problem = fault(error)[0], str(error)
    return visit.show(
        "edit",
        status=status,
        problem=problem,
        record=record,
        version=version(record),
        waits=waits(record),
        values={
            "content": record.content,
            "type": record.type,
            "sensitivity": record.sensitivity,
            "cues": "\n".join(record.cues),
            **visit.form,
        },
        types=Type,
        sensitivities=[level for level in Sensitivity if level.rank <= visit.memory.caller.ceiling.rank],
    )


def forget_record(visit: Visit) -> Response:
    return _forget(visit, record=_governed(visit).id)


def forget_run(visit: Visit) -> Response:
    return _forget(visit, run=visit.memory.runs.get(visit.subject).run.id)


def _forget(visit: Visit, *, record: str | None = None, run: str | None = None) -> Response:
    memory = visit.memory
    if visit.request.method == "POST":
        memory.forget(record, run=run, reason=visit.entered("reason"))
        return visit.done("forget", visit.url("records"))
    erased = memory.forget(record, run=run, reason="A preview.", dry_run=True)
    history = memory.records.show(record).history if record else ()
    return visit.show(
        "forget",
        erased=erased,
        gone=memory.records.get(erased.records[:_AFFECTED_SHOWN]),
        revised=memory.records.get(erased.revised[:_AFFECTED_SHOWN]),
        most=_AFFECTED_SHOWN,
        noun="record" if record else "run",
        was_promoted=any(change.action == "promoted" for change in history),
    )


def _save(visit: Visit, record: Record) -> Response:
    _require_seen(visit, record)

    def if_new(name: str, present: str) -> str | None:
        """Learning leaves alone whatever a person sets, so only what they changed is set."""
        return visit.entered(name) if name in visit.form and visit.entered(name) != present.strip() else None

    content, type = if_new("content", record.content), if_new("type", record.type)
    sensitivity, expires = if_new("sensitivity", record.sensitivity), if_new("expires", "")
    confidence, reason = _confidence(visit.entered("confidence")), visit.entered("reason")
    lines = [line for line in visit.entered("cues").splitlines() if line.strip()]
    cues = written(lines) if "cues" in visit.form else record.cues
    new_cues = None if cues == record.cues else cues
    approves = visit.entered("action") == "approve"
    if not approves or (content, type, sensitivity, expires, confidence, new_cues) != (None,) * 6:
        visit.memory.records.edit(
            record.id,
            content=content,
            type=type,
            confidence=confidence,
            sensitivity=sensitivity,
            expires=expires,
            cues=new_cues,
            reason=reason,
        )
    if approves:
        visit.memory.records.approve(record.id, reason)
    return visit.done("approve" if approves else "edit", _onward(visit, record))


def _confidence(text: str) -> float | None:
    try:
        return float(text) if text else None
    except ValueError:
        raise UsageError(f"The confidence is {text!r}; it must be a number from 0 to 1.") from None


def _governed(visit: Visit) -> Record:
    found = visit.memory.records.get([visit.subject])
    if not found:
        raise NotFoundError(f"There is no record {visit.subject!r}.")
    if not visit.may_govern(found[0]):
        raise AccessError(f"As a {visit.memory.caller.role}, you may not change this record.")
    return found[0]


def _require_seen(visit: Visit, record: Record) -> None:
    if visit.entered("version") != version(record):
        raise RefusedError("The record has changed since you opened it, so nothing was done. Read it again first.")


def _onward(visit: Visit, record: Record) -> str:
    """A reviewer goes back to their place in the queue."""
    place = visit.asked("queue")
    return visit.url("review", page=place) if place else visit.url("records", record.id)
