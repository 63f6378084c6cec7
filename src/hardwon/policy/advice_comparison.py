"""Whether two versions of a record give the same advice, whatever their counts."""

from hardwon.core.advice import advice_of, counts_of
from hardwon.core.kinds import KINDS
from hardwon.core.record import Record
from hardwon.signals.redaction import redact


def gives_same_advice(old: Record, new: Record) -> bool:
    """Whoever has read the old version need not read the new."""
    if old.content == new.content:
        return True
    advice = advice_of(new)
    # An imported record's text could say anything, beside advice that looks unchanged.
    if advice is None or new.content != redact(advice.text(counts_of(new))):
        return False
    if old.advice:
        return old.advice == new.advice
    # An earlier release kept only the text. All that rules now quote must have stood in it.
    quotes = list(advice.quotes()) or new.artifacts
    return KINDS[new.kind].may_wait and all(quote in old.content for quote in quotes)
