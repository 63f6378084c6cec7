"""Find the records whose cues fire."""

import re
from collections import Counter
from collections.abc import Iterator

from hardwon.core.cue import Cue, CueTrigger
from hardwon.core.lazy_regex import regex
from hardwon.core.record import Record
from hardwon.recall.mistake_cost import costliest_first
from hardwon.recall.priorities import Priority
from hardwon.recall.record_finder import Finder, Match
from hardwon.signals.cue_matching import is_for_writing

_PRIORITIES = {
    CueTrigger.ERROR: Priority.ERROR,
    CueTrigger.REQUEST: Priority.REQUEST_CUE,
    CueTrigger.COMMAND: Priority.COMMAND,
    CueTrigger.FILE: Priority.FILE_CUE,
}
# A broad cue such as `file: *.go` collects more and more records. It gives only the costliest; the others need a
# narrower cue, such as their error.
_MAX_PER_CUE = {CueTrigger.ERROR: 3, CueTrigger.REQUEST: 3, CueTrigger.COMMAND: 3, CueTrigger.FILE: 6}
# The categories of reflected notes that say how to make or check a change. The others describe existing code.
_EDITING_CATEGORIES = ("preference", "convention", "procedure", "environment")
# Skills, plans and rules files, which an agent reads to follow them and not to edit them.
_AGENT_INSTRUCTIONS = regex(r"(^|/)(\.(claude|codex|agents|cursor|gemini)/|skills/|(AGENTS|CLAUDE|GEMINI)\.md$)")


def matches(finder: Finder) -> Iterator[Match]:
    """Yield a match for each record with a cue that fires, costliest first, up to a limit for each cue."""
    context, taken = finder.cue_context, Counter[Cue]()
    found = finder.records(finder.store.index.anchored(finder.query.project, context.anchors()), is_cued=True)
    for record in costliest_first(found):
        finder.fired.update(fired := context.fired(record.cues))
        if cues := [cue for cue in fired if taken[cue] < _MAX_PER_CUE[cue.when] and _applies_now(finder, record, cue)]:
            taken.update(() if finder.is_loaded(record) else cues)
            best = max(cues, key=lambda cue: _PRIORITIES[cue.when])
            yield Match(record, _PRIORITIES[best.when], cue=best)


def _applies_now(finder: Finder, record: Record, cue: Cue) -> bool:
    """Return whether a cue that fired should give its record at this moment."""
    if cue.when is CueTrigger.FILE:
        # An agent reads many more files than it changes, so advice on editing waits for an edit.
        query = finder.query
        is_unlikely_to_write = query.is_answering or all(map(_AGENT_INSTRUCTIONS.search, query.opened))
        waits = record.advice.get("category") in _EDITING_CATEGORIES or (is_unlikely_to_write and is_for_writing(cue))
        return not (query.is_only_reading and waits)
    # A lapsed pitfall is still given on its error, and on the exact command that fails.
    command = re.split(r" (?![\w:]+(?: |$))", record.advice.get("form", ""))[0]
    return cue.when is CueTrigger.ERROR or cue.text == command or not finder.has_lapsed(record)
