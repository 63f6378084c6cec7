"""The hook after a tool call. Most steps pass and touch no file with news, and those end here."""

from contextlib import closing

from hardwon.agents.hook.payload import Payload
from hardwon.core.identity import digest
from hardwon.signals.steps import read_step
from hardwon.signals.verdict import State
from hardwon.store.probe import Probe

# The worker holds the store for about half a second at a time.
WAIT_SECONDS = 1.5
_OWN_TOOLS = "mcp__hardwon__"


def is_uneventful(payload: Payload, store: str | None) -> bool:
    """Without a file to probe, any file that the step touched may have news."""
    step, root = payload.step, payload.root
    if step.tool.startswith(_OWN_TOOLS):
        return True
    verdict, files = read_step(step, root)
    if verdict.state is State.FAILED:
        return False
    if store is None:
        return not files
    with closing(Probe(store, payload.conversation, payload.thread, digest(root), wait=WAIT_SECONDS)) as probe:
        if probe.may_have_news(files):
            return False
        probe.note_pass()
    return True
