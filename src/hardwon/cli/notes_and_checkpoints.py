"""The commands that write a note or a checkpoint."""

from typing import Annotated

import msgspec
import typer

from hardwon import Checkpoint, Memory
from hardwon.cli.options import Cues, EndUser, Expires, Json, Project
from hardwon.cli.output import read_stdin, say, say_json, warn
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.note_events import Decision, Ruling
from hardwon.core.record import Scope, Sensitivity, Type

checkpoint = typer.Typer(no_args_is_help=True, help="Save and resume the state of a running task.")
TaskId = Annotated[str, typer.Argument(metavar="TASK_ID", help="Your name for the running task.")]


def remember(
    text: Annotated[str, typer.Argument(help="The text of the note.")],
    type: Annotated[
        Type | None, typer.Option(case_sensitive=False, metavar="T", help=f"The note's type: {', '.join(Type)}.")
    ] = None,
    scope: Annotated[
        Scope | None,
        typer.Option(
            case_sensitive=False, help="Who is given the note. Default: user for a preference, otherwise project."
        ),
    ] = None,
    scope_id: Annotated[
        str | None, typer.Option(metavar="X", help="The user, project or team that --scope refers to.")
    ] = None,
    source: Annotated[
        str,
        typer.Option(
            metavar="S",
            help='Where the note comes from: a kind (user, agent, tool, document, issue), "kind:reference", '
            'or a reference such as "CI build 4312".',
        ),
    ] = "user",
    confidence: Annotated[
        float | None,
        typer.Option(metavar="C", help="The note's confidence, from 0 to 1. The default depends on the source."),
    ] = None,
    sensitivity: Annotated[
        Sensitivity, typer.Option(case_sensitive=False, help="The note's sensitivity.")
    ] = Sensitivity.INTERNAL,
    expires: Expires = None,
    artifact: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A file or other artifact that the note is about. Repeatable."),
    ] = None,
    cue: Cues = None,
    project: Project = None,
    end_user: EndUser = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show whether the note would be saved, and write nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Save a note for agents to recall.

    A note that holds a secret is refused.
    """
    with Memory.open(project=project) as memory:
        decision = memory.remember(
            text,
            type=type,
            scope=scope,
            scope_id=scope_id,
            source=source,
            confidence=confidence,
            sensitivity=sensitivity,
            expires=expires,
            artifacts=artifact or (),
            cues=cue or (),
            end_user=end_user,
            dry_run=dry_run,
        )
        if scope is Scope.TEAM and decision.record and decision.record.scope_id not in memory.caller.teams:
            warn(f"You are not in the team {scope_id}, so you will not be given this note. See the `teams` setting.")
    if as_json:
        say_json(_decision_json(decision))
    else:
        (warn if decision.decision is Ruling.REJECTED else say)(
            ("Dry run: " if dry_run else "") + _describe_decision(decision)
        )
    if decision.decision is Ruling.REJECTED:
        raise typer.Exit(1)


@checkpoint.command()
def save(task_id: TaskId, project: Project = None, as_json: Json = False) -> None:
    """Save a task's checkpoint.

    It reads a JSON object from standard input, with the fields task, plan, finished, results, assumptions, questions
    and constraints.
    """
    try:
        fields = msgspec.json.decode(read_stdin(), type=dict[str, object])
        state = msgspec.convert(fields | {"task_id": task_id}, Checkpoint)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(f"Standard input is no checkpoint: {error}") from error
    if unknown := fields.keys() - Checkpoint.__dataclass_fields__.keys():
        raise UsageError(f"A checkpoint has no field {min(unknown)!r}.")
    with Memory.open(project=project) as memory:
        saved = memory.checkpoints.save(state)
    say_json(saved) if as_json else say(f"Saved {task_id}.")


@checkpoint.command()
def resume(task_id: TaskId, project: Project = None, as_json: Json = False) -> None:
    """Print a task's checkpoint."""
    with Memory.open(project=project) as memory:
        state = _load_checkpoint(memory, task_id)
    say_json(state) if as_json else say(state.text)


@checkpoint.command()
def finish(task_id: TaskId, project: Project = None, as_json: Json = False) -> None:
    """Delete a finished task's checkpoint.

    Its confirmed constraints are submitted to memory as notes.
    """
    with Memory.open(project=project) as memory:
        _load_checkpoint(memory, task_id)
        decisions = memory.checkpoints.finish(task_id)
    if as_json:
        say_json({"decisions": [_decision_json(decision) for decision in decisions]})
    else:
        say("\n".join((f"Finished {task_id}.", *map(_describe_decision, decisions))))


def _load_checkpoint(memory: Memory, task_id: str) -> Checkpoint:
    if (state := memory.checkpoints.load(task_id)) is None:
        raise NotFoundError(f"The task {task_id!r} has no checkpoint in {memory.project}, or it has expired.")
    return state


def _decision_json(decision: Decision) -> dict[str, object]:
    return {"id": decision.id, "decision": decision.decision, "reason": decision.reason}


def _describe_decision(decision: Decision) -> str:
    record = decision.record
    where = f" {record.id} ({record.type}, {record.scope} {record.scope_id}".rstrip() + ")" if record else ""
    return f"{decision.decision.capitalize()}{where}. {decision.reason}"
