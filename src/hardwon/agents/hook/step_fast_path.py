"""The fast path after a tool call. It handles steps that pass, fire no cue and open no file with new records."""

from contextlib import closing

from hardwon.agents.hook.payload import Payload
from hardwon.core.hashing import digest
from hardwon.signals.cue_matching import CueContext, call_of
from hardwon.signals.finished_step import read_step, writes
from hardwon.signals.step_result import StepStatus
from hardwon.signals.tool_classification import is_own_tool
from hardwon.store.step_hook_probe import Probe


def can_skip_step(payload: Payload, store: str | None) -> bool:
    """Return whether a step needs no recall. `store` is the SQLite file to probe; without it, that is unknown.

    Calls of hardwon's own tools are always skipped.
    """
    step, root = payload.step, payload.root
    if is_own_tool(step.tool):
        return True
    result, files = read_step(step, root)
    if result.status is StepStatus.FAILED or store is None:
        return False
    with closing(Probe(store, payload.conversation, payload.thread, digest(root))) as probe:
        if probe.may_have_news(
            CueContext(call=call_of(step), files=filter(files.get, files)), files, is_writing=writes(step)
        ):
            return False
        probe.note_pass()
    return True
