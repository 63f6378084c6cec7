"""Build a conversation's checkpoint from its runs, without a model."""

import re
from collections.abc import Iterator, Mapping, Sequence

from hardwon.core.checkpoint import Checkpoint
from hardwon.core.run import Run, Step
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.pasted_text import own_sentences
from hardwon.learn.stated_rules import stated_rules_in
from hardwon.learn.timeline import Timeline
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.file_access import AccessKind
from hardwon.signals.step_result import StepStatus
from hardwon.signals.text_cleaning import shorten, title
from hardwon.signals.tool_classification import text_in, text_of

_ENTRY_LENGTH = 160
_MAX_ENTRIES = 8
# A follow-up such as "now the other one" depends on the requests just before it.
_RECENT_RUNS = 3
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_CONSTRAINT = re.compile(
    r"^(?:[-*] )?(?:but |and |please )*(?:don['’]t|do not|never|always|only|keep|make sure)\b|\bmust\b|不要|不能|必须",
    re.IGNORECASE,
)


def checkpoint_of(runs: Sequence[Run], task_id: str) -> tuple[Checkpoint, list[str]]:
    """Return the checkpoint after the last run, and the changed files with the most recent last."""
    recent = runs[-_RECENT_RUNS:]
    timeline = Timeline(recent)
    file_accesses = (
        access
        for action in timeline.actions
        for access in action.file_accesses
        if access.verb in (AccessKind.WRITE, AccessKind.EDIT)
    )
    files = list(_latest([access.path for access in file_accesses if not timeline.is_scratch(access.path)]))
    plan = _plan([step for run in recent for step in run.steps])
    question = _SENTENCE_END.split(runs[-1].answer.strip().rstrip("？"))[-1]
    checkpoint = Checkpoint(
        task_id=task_id,
        task=runs[-1].task,
        plan=_latest([item for item, is_done in plan if not is_done][:_MAX_ENTRIES]),
        finished=(
            *(f"An earlier request: {title(run.task)}" for run in recent[:-1]),
            *_latest([item for item, is_done in plan if is_done]),
            *(f"Changed `{path}`" for path in files),
        ),
        results=_latest(list(_results(timeline.actions))),
        questions=_latest([question] if runs[-1].answer.rstrip().endswith(("?", "？")) else []),
        constraints=_latest([constraint for run in runs for constraint in _constraints(run)]),
    )
    return checkpoint, files


def _latest(entries: Sequence[str]) -> tuple[str, ...]:
    """Return the last few distinct entries, shortened and in their original order."""
    distinct = dict.fromkeys(shorten(entry, _ENTRY_LENGTH) for entry in reversed(entries) if entry.strip())
    return tuple(reversed(list(distinct)[:_MAX_ENTRIES]))


def _plan(steps: Sequence[Step]) -> list[tuple[str, bool]]:
    """Return the agent's to-do list as (item, is done) pairs.

    Some tools replace the whole list, and others update one item at a time.
    """
    items: dict[str, tuple[str, bool]] = {}
    for step in steps:
        whole = step.arguments.get("todos", step.arguments.get("plan"))
        if isinstance(whole, list):
            entries = (entry for entry in whole if isinstance(entry, Mapping))
            items = {
                str(number): (text_in(entry, "content", "step", "description"), entry.get("status") == "completed")
                for number, entry in enumerate(entries, 1)
            }
        elif step.tool == "TaskCreate":
            number = re.search(r"#(\d+)", step.observation)
            items[number[1] if number else str(len(items) + 1)] = (text_of(step, "subject"), False)
        elif step.tool == "TaskUpdate" and (key := str(step.arguments.get("taskId"))) in items:
            if (status := text_of(step, "status")) == "deleted":
                del items[key]
            elif status:
                items[key] = (items[key][0], status == "completed")
    return list(items.values())


def _results(actions: Sequence[AgentAction]) -> Iterator[str]:
    """Yield a line on the last result of each check, and on the final step if it failed."""
    last: dict[str, AgentAction] = {}
    for action in actions:
        is_pending = action.is_blamed and action.place == actions[-1].place
        if (
            action.call
            and (action.purpose.is_check or is_pending)
            and action.result.status in (StepStatus.PASSED, StepStatus.FAILED)
        ):
            last.pop(action.call.command.text, None)
            last[action.call.command.text] = action
    for command, action in last.items():
        # The commands of a step share one output, so its test totals apply only to those that can run tests.
        tally = action.result.tally if action.purpose in (CommandPurpose.TEST, CommandPurpose.RUN) else None
        if tally and tally.ran:
            ending = f"{tally.passed} passed, {tally.failed + tally.errors} failed"
        elif action.error:
            ending = f"failed with `{shorten(action.error.line, _ENTRY_LENGTH // 2)}`"
        elif action.is_blamed or action.worked:
            ending = "failed" if action.is_blamed else "passed"
        else:
            continue
        is_stale = any(
            access.verb is not AccessKind.READ
            for later in actions[action.index + 1 :]
            for access in later.file_accesses
        )
        yield f"{'Before the last edit, ' if is_stale else ''}`{shorten(command, _ENTRY_LENGTH // 3)}`: {ending}"


def _constraints(run: Run) -> Iterator[str]:
    """Yield the user's sentences that constrain the task, excluding questions.

    Only the user's own words are read, so that pasted output never becomes an instruction.
    """
    said = (sentence for message in run.said for sentence in own_sentences(message) if _CONSTRAINT.search(sentence))
    rejections = (sentence for step in run.steps for sentence in own_sentences(step.objection))
    objections = (
        text for text in rejections if _CONSTRAINT.search(text) or any(stated_rules_in(text, is_reaction=True))
    )
    yield from (sentence for sentence in (*said, *objections) if not sentence.endswith(("?", "？", "吗")))
