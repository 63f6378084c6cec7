"""The hook after a tool call. Most steps pass, fire no cue and open no file with news, and those end here."""

from contextlib import closing

from hardwon.agents.hook.payload import Payload
from hardwon.core.identity import digest
from hardwon.signals.cues import Occasion, call_of
from hardwon.signals.steps import read_step, writes
from hardwon.signals.tools import is_own_tool
from hardwon.signals.verdict import State
from hardwon.store.probe import Probe

# The worker holds the store for about half a second at a time.
WAIT_SECONDS = 1.5


def is_uneventful(payload: Payload, store: str | None) -> bool:
    """Without a file to probe, any step may have news."""
    step, root = payload.step, payload.root
    if is_own_tool(step.tool):
        return True
    verdict, files = read_step(step, root)
    if verdict.state is State.FAILED or store is None:
        return False
    with closing(Probe(store, payload.conversation, payload.thread, digest(root), wait=WAIT_SECONDS)) as probe:
        if probe.may_have_news(
            Occasion(call=call_of(step), files=filter(files.get, files)), files, is_writing=writes(step)
        ):
            return False
        probe.note_pass()
    return True
