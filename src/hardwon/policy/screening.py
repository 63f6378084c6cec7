"""What a statement must pass before it is compared with what is known."""

from hardwon.core.event import Event
from hardwon.signals.redaction import harmless, has_secret
from hardwon.signals.statements import objection
from hardwon.signals.text import printable, without_briefings

# About a third of a default briefing. Anything longer belongs in a document.
MAX_LENGTH = 1500


def cleaned(text: str) -> str:
    return harmless(without_briefings(text)).strip()


def refusal(event: Event) -> str:
    """Why an event may not become a note, or ""."""
    if reason := hard_refusal(event.text):
        return reason
    is_a_person_s_request = event.is_request and event.source.kind.is_a_person
    return "" if is_a_person_s_request else objection(cleaned(event.text))


def hard_refusal(text: str) -> str:
    """Why nobody may store a text, or ""."""
    if len(text) > MAX_LENGTH:
        return f"It is {len(text):,} characters long, and a note may have {MAX_LENGTH:,}."
    if has_secret(printable(text)):
        return "It holds a secret. Say where the secret is kept instead."
    return "" if cleaned(text) else "It is empty."
