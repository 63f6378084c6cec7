"""Compare the advice in two versions of a record, ignoring their counts."""

from hardwon.core.advice import advice_of, counts_of
from hardwon.core.kinds import KINDS
from hardwon.core.record import Record
from hardwon.signals.redaction import redact


def gives_same_advice(old: Record, new: Record) -> bool:
    """Return whether two versions give the same advice, so that a review of the old one also covers the new."""
    if old.content == new.content:
        return True
    advice = advice_of(new)
    # Check the text too: an imported record could pair unchanged advice with any text.
    if advice is None or new.content != redact(advice.text(counts_of(new))):
        return False
    if old.advice:
        return old.advice == new.advice
    # An earlier release stored only the text, so check that it contains everything that the new advice quotes.
    quotes = list(advice.quotes()) or new.artifacts
    return KINDS[new.kind].may_wait and all(quote in old.content for quote in quotes)
