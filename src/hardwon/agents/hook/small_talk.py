"""The hook on a request such as "yes" or "go on". It gets no briefing, so it mostly needs no open store either."""

from contextlib import closing

from hardwon.agents.hook.payload import Payload
from hardwon.core.hashing import digest
from hardwon.core.project_id import from_folder
from hardwon.store.step_hook_probe import Probe
from hardwon.traces.speakers import request_in
from hardwon.traces.text_cleanup import is_small_talk


def changes_nothing(payload: Payload, store: str) -> bool:
    """Whether a request is small talk in a conversation that the store already has in the right project."""
    if not is_small_talk(request_in(payload.text("prompt"))):
        return False
    with closing(Probe(store, payload.conversation, payload.thread, digest(payload.root))) as probe:
        return probe.project() == from_folder(payload.root)
