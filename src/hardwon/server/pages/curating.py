"""The forms by which a person corrects memory."""

from collections.abc import Sequence
from datetime import timedelta

from starlette.responses import Response

from hardwon.core.cue import normalise_cues
from hardwon.core.errors import AccessError, NotFoundError, RefusedError, UsageError
from hardwon.core.hashing import digest
from hardwon.core.record import Change, Record, Sensitivity, Status, Type
from hardwon.core.times import now, parse_expiry
from hardwon.flows.curating.records import awaits_review
from hardwon.policy.feedback_weighting import is_disputed
from hardwon.server.pages.page_request import PageRequest
from hardwon.server.pages.session_guard import fault

_AFFECTED_SHOWN = 20
_AUDITED_AS = {
    "approve": "approved",
    "reject": "rejected",
    "deprecate": "deprecated",
    "archive": "archived",
    "restore": "restored",
}
# A form that comes again this soon after it took effect was sent twice by one press or click.
_ECHO = timedelta(seconds=10)


def version(record: Record) -> str:
    """A form carries it, so that nobody approves, overwrites or retires what they have not seen."""
    return digest(record.content, record.type, record.sensitivity, record.status)


def versions(records: Sequence[Record]) -> str:
    return " ".join(map(version, records))


def is_rule(history: Sequence[Change]) -> bool:
    """Whether a record was promoted, and its rule has not been removed since."""
    actions = [change.action for change in history if change.action in ("promoted", "demoted")]
    return actions[-1:] == ["promoted"]


def decide(visit: PageRequest) -> Response:
    records, action = visit.memory.records, visit.entered("action")
    if action not in _AUDITED_AS:
        raise UsageError(f"{action!r} is no action; use one of: {', '.join(_AUDITED_AS)}.")
    record = _governed(visit)
    if not _is_echo(visit, record, action):
        _require_seen(visit, record)
        if action in ("approve", "restore") and not _were_shown(visit, records.rivals(record.id).to_retire):
            raise RefusedError("It would now retire a note that you were not shown, so nothing was done. Look again.")
        record = getattr(records, action)(record.id, visit.entered("reason"))
    return _done(visit, action, record)


def edit(visit: PageRequest) -> Response:
    record, status, problem = _governed(visit), 200, ""
    is_sent = visit.request.method == "POST"
    to_retire = _retired_by_edit(visit, record, approves=not is_sent or visit.entered("action") == "approve")
    if is_sent:
        try:
            return _save(visit, record, to_retire)
        except (UsageError, RefusedError) as error:
            status, problem = fault(error)[0], str(error)
    return visit.show(
        "edit",
        status=status,
        problem=problem,
        record=record,
        version=version(record),
        to_retire=to_retire,
        retires=versions(to_retire),
        may_approve=_may_approve(record) and visit.may_govern(record),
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


def forget_record(visit: PageRequest) -> Response:
    return _forget(visit, record=_governed(visit).id)


def forget_run(visit: PageRequest) -> Response:
    return _forget(visit, run=visit.memory.runs.get(visit.subject).run.id)


def _forget(visit: PageRequest, *, record: str | None = None, run: str | None = None) -> Response:
    memory = visit.memory
    if visit.request.method == "POST":
        memory.forget(record, run=run, reason=visit.entered("reason"))
        return visit.done("forget", visit.url("records"))
    erased = memory.forget(record, run=run, reason="A preview.", dry_run=True)
    return visit.show(
        "forget",
        erased=erased,
        gone=memory.records.get(erased.records[:_AFFECTED_SHOWN]),
        revised=memory.records.get(erased.revised[:_AFFECTED_SHOWN]),
        most=_AFFECTED_SHOWN,
        noun="record" if record else "run",
    )


def _may_approve(record: Record) -> bool:
    return record.status is Status.PENDING or awaits_review(record)


def _retired_by_edit(visit: PageRequest, record: Record, *, approves: bool) -> Sequence[Record]:
    """New words settle a dispute, and so bring a disputed record into force as an approval does."""
    if not visit.may_govern(record):
        return ()  # Its author's correction is held instead.
    if record.status is Status.ACTIVE or is_disputed(record) or (approves and _may_approve(record)):
        return visit.memory.records.rivals(record.id, visit.entered("content") or None).to_retire
    return ()


def _save(visit: PageRequest, record: Record, to_retire: Sequence[Record]) -> Response:
    _require_seen(visit, record)
    if not _were_shown(visit, to_retire):
        raise RefusedError("Nothing is saved yet, since this would retire what is shown below. Save again to go ahead.")

    def if_new(name: str, present: str) -> str | None:
        """Learning leaves alone whatever a person sets, so only what they changed is set."""
        return visit.entered(name) if name in visit.form and visit.entered(name) != present.strip() else None

    content, type = if_new("content", record.content), if_new("type", record.type)
    sensitivity, expires = if_new("sensitivity", record.sensitivity), if_new("expires", "")
    confidence, reason = _confidence(visit.entered("confidence")), visit.entered("reason")
    lines = [line for line in visit.entered("cues").splitlines() if line.strip()]
    cues = normalise_cues(lines) if "cues" in visit.form else record.cues
    new_cues = None if cues == record.cues else cues
    approves = visit.entered("action") == "approve"
    end = parse_expiry(expires) if expires else record.expires
    if approves and end and end <= now():
        raise RefusedError("It would have expired already, so nothing was saved. Give it a later expiry to approve it.")
    if not approves or (content, type, sensitivity, expires, confidence, new_cues) != (None,) * 6:
        record = visit.memory.records.edit(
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
        record = visit.memory.records.approve(record.id, reason)
    return _done(visit, "approve" if approves else "edit", record)


def _confidence(text: str) -> float | None:
    try:
        return float(text) if text else None
    except ValueError:
        raise UsageError(f"The confidence is {text!r}; it must be a number from 0 to 1.") from None


def _governed(visit: PageRequest) -> Record:
    found = visit.memory.records.get([visit.subject])
    if not found:
        raise NotFoundError(f"There is no record {visit.subject!r}.")
    if not (visit.may_govern(found[0]) or visit.memory.records.show(found[0].id).is_own):
        raise AccessError("Your token does not allow you to change this record.")
    return found[0]


def _require_seen(visit: PageRequest, record: Record) -> None:
    if visit.entered("version") != version(record):
        raise RefusedError("The record has changed since you opened it, so nothing was done. Read it again first.")


def _were_shown(visit: PageRequest, to_retire: Sequence[Record]) -> bool:
    return set(map(version, to_retire)) <= set(visit.entered("retires").split())


def _is_echo(visit: PageRequest, record: Record, action: str) -> bool:
    """Whether the visitor has just made this very decision, and nothing has happened to the record since."""
    return visit.entered("version") != version(record) and any(
        (last.action, last.user) == (_AUDITED_AS[action], visit.memory.caller.user) and now() - last.time < _ECHO
        for last in visit.memory.records.show(record.id).history[-1:]
    )


def _done(visit: PageRequest, action: str, record: Record) -> Response:
    """Says what came of it. A reviewer goes back to their place in the queue."""
    notice, place = action, visit.asked("queue")
    if action == "approve" and record.confidence < visit.memory.settings.for_project(record.scope_id).threshold:
        notice = "approve-doubtful"
    elif action == "edit" and record.has_expired(now()):
        notice = "edit-expired"
    elif action in ("restore", "edit") and record.status is Status.PENDING:
        notice = f"{action}-held"
    elif action in ("deprecate", "archive") and is_rule(visit.memory.records.show(record.id).history):
        notice = f"{action}-rule"
    return visit.done(notice, visit.url("review", page=place) if place else visit.url("records", record.id))
