"""Finding the pitfalls of output that a person pasted into a search."""

import re

from hardwon.core.cue import Cue, When
from hardwon.core.record import Kind, Record
from hardwon.signals import anchors
from hardwon.signals.cues import Occasion
from hardwon.signals.errors import find_errors
from hardwon.store import Transaction

# In a pitfall's error: a placeholder, a gap, or a word that was cut short.
_GAP = re.compile(r"<[\w ]+>|\S*…")


def pitfalls_in(store: Transaction, project: str | None, output: str) -> tuple[str, ...]:
    """The ids of the pitfalls whose error stands in some output. Its line ends may be lost, as in a search field."""
    pitfalls, pasted = store.records.select(project, [Kind.PITFALL]), Occasion(error=output)
    found = {record.id for record in pitfalls if pasted.fired(record.cues) or _is_quoted(record, pasted)}
    signatures = [anchors.error(error.signature) for error in find_errors(output)]
    for name in {record.scope_id for record in pitfalls}:
        found.update(store.index.anchored(name, signatures))
    return tuple(found)


def _is_quoted(pitfall: Record, pasted: Occasion) -> bool:
    """Whether every fixed part of its error is there."""
    error = pitfall.advice.get("message") or pitfall.metadata.get("error", "")
    parts = {str(Cue(When.ERROR, part)) for part in _GAP.split(error) if re.search(r"\w", part)}
    return bool(parts) and len(pasted.fired(parts)) == len(parts)
