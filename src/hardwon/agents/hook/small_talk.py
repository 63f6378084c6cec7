"""The fast path for requests such as "yes" or "go on". They get no briefing, so the store is only probed."""

from contextlib import closing

from hardwon.agents.hook.payload import Payload
from hardwon.core.hashing import digest
from hardwon.core.project_id import from_folder
from hardwon.store.step_hook_probe import Probe
from hardwon.traces.speakers import request_in
from hardwon.traces.text_cleanup import is_small_talk


def can_skip_request(payload: Payload, store: str) -> bool:
    """Return whether a request is small talk in a conversation that is already stored under the right project."""
    if not is_small_talk(request_in(payload.text("prompt"))):
        return False
    with closing(Probe(store, payload.conversation, payload.thread, digest(payload.root))) as probe:
        return probe.project() == from_folder(payload.root)
