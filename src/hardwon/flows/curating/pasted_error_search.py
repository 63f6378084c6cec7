"""Find the pitfalls that match error output which a person pasted into a search."""

import re

from hardwon.core.cue import Cue, CueTrigger
from hardwon.core.record import Kind, Record
from hardwon.signals import index_anchors
from hardwon.signals.cue_matching import CueContext
from hardwon.signals.error_parsing import find_errors
from hardwon.store import Transaction

# Matches the variable parts of a pitfall's error: a placeholder, an ellipsis, or a truncated word.
_GAP = re.compile(r"<[\w ]+>|\S*…")


def pitfalls_in(store: Transaction, project: str | None, output: str) -> tuple[str, ...]:
    """Return the ids of the pitfalls whose error occurs in `output`, even if a search field removed its newlines."""
    pitfalls, pasted = store.records.select(project, [Kind.PITFALL]), CueContext(error=output)
    found = {record.id for record in pitfalls if pasted.fired(record.cues) or _is_quoted(record, pasted)}
    signatures = [index_anchors.error(error.signature) for error in find_errors(output)]
    for name in {record.scope_id for record in pitfalls}:
        found.update(store.index.anchored(name, signatures))
    return tuple(found)


def _is_quoted(pitfall: Record, pasted: CueContext) -> bool:
    """Return whether the pasted text contains every fixed part of a pitfall's error."""
    error = pitfall.advice.get("message") or pitfall.metadata.get("error", "")
    parts = {str(Cue(CueTrigger.ERROR, part)) for part in _GAP.split(error) if re.search(r"\w", part)}
    return bool(parts) and len(pasted.fired(parts)) == len(parts)
