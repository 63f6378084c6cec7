"""The `hook` command, which agents call, and `why`, which shows what it told them."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from hardwon import Memory
from hardwon.cli.options import Json, Project
from hardwon.cli.output import say, say_json, say_table, warn
from hardwon.core.briefing import Freshness
from hardwon.core.briefing_log import Moment, Trigger
from hardwon.core.errors import UsageError
from hardwon.signals.text_cleaning import count, shorten

_SUBJECT_LENGTH = 100
_CONVERSATIONS_LISTED = 20


def hook(
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="A",
            help="The calling agent, named as for `init`. Default: claude-code or codex, detected from the payload.",
        ),
    ] = None,
    scope: Annotated[
        str | None,
        typer.Option(
            metavar="S",
            help="Where the hook is installed: user or plugin. It stays silent in a project that has its own.",
        ),
    ] = None,
    home: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The store's folder, overriding HARDWON_HOME.")
    ] = None,
) -> None:
    """Answer an agent's hook event.

    Agents run this, with the event's payload on standard input. It always exits with status 0.
    """
    from hardwon.agents.hook import entry_point

    entry_point.main(sys.argv[sys.argv.index("hook") + 1 :])


def why(
    conversation: Annotated[
        str | None,
        typer.Argument(
            metavar="[CONVERSATION]", help="The conversation's id, or a prefix of it. Default: the project's latest."
        ),
    ] = None,
    as_list: Annotated[bool, typer.Option("--list", help="List the project's latest conversations.")] = False,
    project: Project = None,
    as_json: Json = False,
) -> None:
    """Show what an agent was told in a conversation, and why."""
    if as_list and conversation:
        raise UsageError("Give a conversation or --list, not both.")
    with Memory.open(project=project) as memory:
        names = memory.conversations()[:_CONVERSATIONS_LISTED] if as_list else [conversation]
        found = list(filter(None, map(memory.moments, names)))
        if not found:
            warn(f"No agent has asked anything in the project {memory.project}. `hardwon doctor` checks the hooks.")
    if as_list:
        _say_list(found, as_json=as_json)
    elif as_json:
        moments = found[0] if found else []
        say_json(
            {"moments": [{**moment._asdict(), "told": [told._asdict() for told in moment.told]} for moment in moments]}
        )
    elif found:
        _say_conversation(found[0])


def _say_list(conversations: Sequence[Sequence[Moment]], *, as_json: bool) -> None:
    rows = [
        {
            "id": moments[0].conversation,
            "agent": moments[0].agent,
            "time": moments[-1].time,
            "records": _count_given(moments),
            "request": next((moment.subject for moment in moments if moment.trigger is Trigger.REQUEST), ""),
        }
        for moments in conversations
    ]
    if as_json:
        say_json({"conversations": rows})
    elif rows:
        table = [["CONVERSATION", "AGENT", "TIME", "RECORDS", "REQUEST"]]
        for row, moments in zip(rows, conversations, strict=True):
            cells = {**row, "time": f"{moments[-1].time.astimezone():%Y-%m-%d %H:%M}"}
            table.append([shorten(str(cell), _SUBJECT_LENGTH) for cell in cells.values()])
        say_table(table)


def _say_conversation(moments: Sequence[Moment]) -> None:
    first, tokens = moments[0], sum(moment.tokens for moment in moments if not moment.is_withheld)
    say(f"Conversation {first.conversation}{first.agent and f' ({first.agent})'} in {first.project}")
    say(f"{count(_count_given(moments), 'record')} given in {count(tokens, 'token')}.")
    if any(moment.is_withheld for moment in moments):
        say("It was drawn for the holdout: the records below were withheld.")
    for moment in moments:
        where = f" (subagent {moment.thread})" if moment.thread else ""
        subject = f": {shorten(moment.subject, _SUBJECT_LENGTH)}" if moment.subject else ""
        say(f"\n{moment.time.astimezone():%Y-%m-%d %H:%M:%S}  {moment.trigger}{where}{subject}")
        for told in moment.told:
            flag = ", changed since" if told.freshness is Freshness.CHANGED else ""
            say(f"  {told.record[:10]} ({told.kind}{flag}): {told.reason}")
            placeholder = "(Not said again.)" if told.is_repeat else "(The wording was dropped by a `forget`.)"
            say("      " + (told.text or placeholder).replace("\n", "\n      "))
        if moment.omitted:
            say(f"  {count(moment.omitted, 'record')} did not fit the budget.")
        elif not moment.told:
            say("  No record applied.")


def _count_given(moments: Sequence[Moment]) -> int:
    """Count the records that the agent was given, leaving out repeats and those withheld for the holdout."""
    return sum(not told.is_repeat for moment in moments if not moment.is_withheld for told in moment.told)
