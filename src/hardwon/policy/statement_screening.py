"""Redact a statement and check that it may be stored, before it is compared with existing notes."""

import re

from hardwon.core.kinds import KINDS
from hardwon.core.note_events import Event
from hardwon.core.record import Kind, Record
from hardwon.signals.redaction import has_secret, is_redacted, sanitise_and_redact
from hardwon.signals.statements import reason_to_reject
from hardwon.signals.text_cleaning import printable, without_briefings

# About a third of a default briefing. Anything longer belongs in a document.
MAX_LENGTH = 1500
_REDACTED_SECRET = "[redacted:secret]"


def redact_statement(text: str) -> str:
    """Sanitise and redact a statement, and remove any briefings that it quotes."""
    return sanitise_and_redact(without_briefings(text)).strip()


def refusal(event: Event) -> str:
    """Return the reason why an event may not become a note, or "" if it may."""
    if reason := hard_refusal(event.text):
        return reason
    is_requested_by_person = event.is_request and event.source.kind.is_a_person
    return "" if is_requested_by_person else reason_to_reject(redact_statement(event.text))


def hard_refusal(text: str) -> str:
    """Return the reason why a text may not be stored even at a person's request, or "" if it may."""
    if len(text) > MAX_LENGTH:
        return f"It is {len(text):,} characters long, and a note may have {MAX_LENGTH:,}."
    if has_secret(printable(text)) or _REDACTED_SECRET in text:
        return "It holds a secret. Say where the secret is kept instead."
    return "" if redact_statement(text) else "It is empty."


def is_broken_by_redaction(record: Record) -> bool:
    """Return whether redaction removed something that an agent would need to follow the advice."""
    if record.kind is Kind.NOTE:
        return _REDACTED_SECRET in record.content
    # Redaction inside the quoted error does no harm, since the rest of its text still identifies it.
    error = record.metadata.get("error", "")
    code_spans = re.findall("`([^`]+)`", record.content) if KINDS[record.kind].is_rule else []
    return any(is_redacted(code) and code.removesuffix(" …") not in error for code in code_spans)
