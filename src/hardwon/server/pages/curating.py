"""The forms that approve, reject, edit and forget records."""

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
from hardwon.server.pages.session_guard import status_and_heading

_AFFECTED_SHOWN = 20
_AUDITED_AS = {
    "approve": "approved",
    "reject": "rejected",
    "deprecate": "deprecated",
    "archive": "archived",
    "restore": "restored",
}
# A form that is repeated this soon after it took effect is treated as a double click.
_DOUBLE_SUBMIT_WINDOW = timedelta(seconds=10)


def version(record: Record) -> str:
    """Return a hash of what a person sees of a record.

    Forms carry it, so that nobody approves, overwrites or retires a version that they have not seen.
    """
    return digest(record.content, record.type, record.sensitivity, record.status)


def versions(records: Sequence[Record]) -> str:
    return " ".join(map(version, records))


def is_rule(history: Sequence[Change]) -> bool:
    """Return whether a record was promoted, and its rule has not been removed since."""
    actions = [change.action for change in history if change.action in ("promoted", "demoted")]
    return actions[-1:] == ["promoted"]


def decide(visit: PageRequest) -> Response:
    """Approve, reject, deprecate, archive or restore a record."""
    records, action = visit.memory.records, visit.form_field("action")
    if action not in _AUDITED_AS:
        raise UsageError(f"{action!r} is no action; use one of: {', '.join(_AUDITED_AS)}.")
    record = _editable_record(visit)
    if not _is_double_submit(visit, record, action):
        _require_unchanged(visit, record)
        if action in ("approve", "restore") and not _were_shown(visit, records.rivals(record.id).to_retire):
            raise RefusedError("It would now retire a note that you were not shown, so nothing was done. Look again.")
        record = getattr(records, action)(record.id, visit.form_field("reason"))
    return _redirect_after(visit, action, record)


def edit(visit: PageRequest) -> Response:
    """Show the edit form, or save it. If saving is refused, show the form again with the reason."""
    record, status, problem = _editable_record(visit), 200, ""
    is_post = visit.request.method == "POST"
    to_retire = _retired_by_edit(visit, record, approves=not is_post or visit.form_field("action") == "approve")
    if is_post:
        try:
            return _save(visit, record, to_retire)
        except (UsageError, RefusedError) as error:
            status, problem = status_and_heading(error)[0], str(error)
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
    return _forget(visit, record=_editable_record(visit).id)


def forget_run(visit: PageRequest) -> Response:
    return _forget(visit, run=visit.memory.runs.get(visit.path_id).run.id)


def _forget(visit: PageRequest, *, record: str | None = None, run: str | None = None) -> Response:
    """Preview what forgetting would erase, or on a POST erase it."""
    memory = visit.memory
    if visit.request.method == "POST":
        memory.forget(record, run=run, reason=visit.form_field("reason"))
        return visit.redirect_with_notice("forget", visit.url("records"))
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
    """Return the notes that saving an edit would retire.

    Editing a disputed record settles the dispute, which activates the record just as an approval does.
    """
    if not visit.may_govern(record):
        return ()  # An author's own correction is held for review instead.
    if record.status is Status.ACTIVE or is_disputed(record) or (approves and _may_approve(record)):
        return visit.memory.records.rivals(record.id, visit.form_field("content") or None).to_retire
    return ()


def _save(visit: PageRequest, record: Record, to_retire: Sequence[Record]) -> Response:
    _require_unchanged(visit, record)
    if not _were_shown(visit, to_retire):
        raise RefusedError("Nothing is saved yet, since this would retire what is shown below. Save again to go ahead.")

    def if_changed(name: str, current: str) -> str | None:
        """Return a field's value only if it was changed, since learning never updates a field that a person set."""
        return visit.form_field(name) if name in visit.form and visit.form_field(name) != current.strip() else None

    content, type = if_changed("content", record.content), if_changed("type", record.type)
    sensitivity, expires = if_changed("sensitivity", record.sensitivity), if_changed("expires", "")
    confidence, reason = _parse_confidence(visit.form_field("confidence")), visit.form_field("reason")
    lines = [line for line in visit.form_field("cues").splitlines() if line.strip()]
    cues = normalise_cues(lines) if "cues" in visit.form else record.cues
    new_cues = None if cues == record.cues else cues
    approves = visit.form_field("action") == "approve"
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
    return _redirect_after(visit, "approve" if approves else "edit", record)


def _parse_confidence(text: str) -> float | None:
    try:
        return float(text) if text else None
    except ValueError:
        raise UsageError(f"The confidence is {text!r}; it must be a number from 0 to 1.") from None


def _editable_record(visit: PageRequest) -> Record:
    """Return the record named in the URL, if the user may govern it or is its author."""
    found = visit.memory.records.get([visit.path_id])
    if not found:
        raise NotFoundError(f"There is no record {visit.path_id!r}.")
    if not (visit.may_govern(found[0]) or visit.memory.records.show(found[0].id).is_own):
        raise AccessError("Your token does not allow you to change this record.")
    return found[0]


def _require_unchanged(visit: PageRequest, record: Record) -> None:
    if visit.form_field("version") != version(record):
        raise RefusedError("The record has changed since you opened it, so nothing was done. Read it again first.")


def _were_shown(visit: PageRequest, to_retire: Sequence[Record]) -> bool:
    """Return whether the submitted form listed the current version of every note that would be retired."""
    return set(map(version, to_retire)) <= set(visit.form_field("retires").split())


def _is_double_submit(visit: PageRequest, record: Record, action: str) -> bool:
    """Return whether the user has just made this same decision, and the record has not changed since."""
    return visit.form_field("version") != version(record) and any(
        (last.action, last.user) == (_AUDITED_AS[action], visit.memory.caller.user)
        and now() - last.time < _DOUBLE_SUBMIT_WINDOW
        for last in visit.memory.records.show(record.id).history[-1:]
    )


def _redirect_after(visit: PageRequest, action: str, record: Record) -> Response:
    """Redirect with a notice of the result: to the record, or for a reviewer back to their place in the queue."""
    notice, queue_page = action, visit.query_param("queue")
    if action == "approve" and record.confidence < visit.memory.settings.for_project(record.scope_id).threshold:
        notice = "approve-doubtful"
    elif action == "edit" and record.has_expired(now()):
        notice = "edit-expired"
    elif action in ("restore", "edit") and record.status is Status.PENDING:
        notice = f"{action}-held"
    elif action in ("deprecate", "archive") and is_rule(visit.memory.records.show(record.id).history):
        notice = f"{action}-rule"
    return visit.redirect_with_notice(
        notice, visit.url("review", page=queue_page) if queue_page else visit.url("records", record.id)
    )
