"""What got a tool call through. The advice names arguments and never holds their values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.fix import Fix, flaky
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import Error, ErrorCategory
from hardwon.signals.risky_actions import action_risk, call_risk

_ONLY_READS = re.compile(r"(^|[_.-])(get|list|search|find|read|fetch|query|describe|show|look|calc|check|view)")
# With more differences than these it is another request, not the same one mended.
_MAX_ARGUMENTS = 3
# A text of more words than these is no name, date or id.
_WORDS_OF_VALUE = 6
_IDENTITY = re.compile(r"(^|_)id$|Id$")
# These name something that is running. What a call shows of it is that thing's output, not the call's error.
_HANDLE = re.compile(r"(session|process|shell|terminal|job|task|cell)_?id$|^pid$", re.IGNORECASE)
_REHEARSAL = re.compile(r"dry_?run|preview|validate_?only|simulate", re.IGNORECASE)
_NAME = re.compile(r"(?<=\w )[A-Z][a-z]+(?: [A-Z][a-z]+)+|\b[a-z]+_(?=\w*\d)(?=\w*[A-Z])\w+")
_STATUS_WORDS = {"Request", "Found", "Error", "Allowed", "Entity", "Type", "Gateway", "Unavailable", "Requests"}
_SHAPED = re.compile(r"[\d:/.TZ+ -]{6,}")


def call_fix(failed: AgentAction, attempt: AgentAction, between: Sequence[AgentAction], error: Error) -> Fix | None:
    """For a later call of the same tool that got through."""
    old, new, tool = _flat(failed.step.arguments), _flat(attempt.step.arguments), failed.step.tool
    if old == new:
        return _prerequisite(between, error, same_run=failed.run is attempt.run)
    added = [name for name in new if name not in old]
    dropped = [name for name in old if name not in new]
    changed = [name for name in old if name in new and old[name] != new[name]]
    # The error often says which of several differences it was about.
    faulted = [name for name in changed if _is_faulted(name, old[name], error)]
    kept = len(old) - len(changed) - len(dropped)
    formats = {name: shape for name in changed if (shape := _new_shape(old[name], new[name]))}
    changed = faulted or changed
    if len(added + dropped + changed) > _MAX_ARGUMENTS or not (kept or formats or added):
        return None
    differing = [name for name in old if old[name] != new.get(name)]
    is_about_another = len(differing) > 1 and any(_IDENTITY.search(name) for name in set(differing) - set(faulted))
    if is_about_another or any(_HANDLE.search(name) for name in differing if name not in formats):
        return None
    # A script or a message that was written anew is mended for this task alone.
    if not (added or dropped or formats) and all(_is_prose(old[name]) for name in changed):
        return None
    fix = _advice(tool, added, dropped, changed, formats)
    # Another value that the error does not speak of may just be another request.
    is_named = any(_is_faulted(name, old.get(name), error) for name in added + dropped)
    return replace(fix, needs_second_witness=not (faulted or formats or is_named or (added and not changed)))


def is_dry_run(act: AgentAction) -> bool:
    """A call that only pretends gets past nothing."""
    return any(_REHEARSAL.fullmatch(name) and value for name, value in act.step.arguments.items())


def names_in(error: str) -> list[str]:
    """What may be the names of people and firms in a service's error, or its own ids for them."""
    return [name for name in _NAME.findall(error) if name.split()[-1] not in _STATUS_WORDS]


def values_in(arguments: Any) -> Iterator[str]:
    """The texts among a call's arguments, which are somebody's data."""
    if isinstance(arguments, Mapping):
        arguments = list(arguments.values())
    if isinstance(arguments, list | tuple):
        for member in arguments:
            yield from values_in(member)
    elif isinstance(arguments, str) and len(arguments) > 1:
        yield arguments


def _advice(tool: str, added: list[str], dropped: list[str], changed: list[str], formats: dict[str, str]) -> Fix:
    parts = [f"with {_listed(added)} added"] if added else []
    parts += [f"without {_listed(dropped)}"] if dropped else []
    parts += [f"with `{name}` {formats[name]}" for name in changed if name in formats]
    if others := [name for name in changed if name not in formats]:
        parts.append(f"with a different {_listed(others)}")
    return Fix(
        key=" ".join(("call", *sorted(added + dropped + changed))),
        advice=f"call `{tool}` again {' and '.join(parts)}",
        risk=call_risk(added + dropped + changed) or _overrides(tool, added),
    )


def _is_prose(value: Any) -> bool:
    return isinstance(value, str) and len(value.split()) > _WORDS_OF_VALUE


def _flat(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """With the fields of a nested object as `body.amount`."""
    flat: dict[str, Any] = {}
    for name, value in arguments.items():
        is_object = isinstance(value, Mapping) and value and all(map(str.isidentifier, value))
        flat |= {f"{name}.{inner}": member for inner, member in _flat(value).items()} if is_object else {name: value}
    return flat


def _overrides(tool: str, added: Sequence[str]) -> str:
    """An added argument that makes a destructive tool go ahead overrides whatever stopped it."""
    return call_risk([tool]) if added else ""


def _prerequisite(between: Sequence[AgentAction], error: Error, *, same_run: bool) -> Fix | None:
    """For a call that got through unchanged."""
    acting = [act for act in between if act.role is not CommandPurpose.LOOK and act.worked]
    tools = list(dict.fromkeys(act.step.tool for act in acting if not _ONLY_READS.search(act.step.tool.lower())))
    if error.nature is ErrorCategory.TRANSIENT or not tools:
        return flaky(error) if same_run and error.nature is not ErrorCategory.DENIED else None
    if len(tools) > 1 or any(act.call or act.file_accesses for act in acting):
        return None
    [tool], places = tools, tuple(act.place for act in acting if act.step.tool in tools)
    return Fix(key=f"first {tool}", advice=f"call `{tool}` first", risk=action_risk(tool), places=places)


def _is_faulted(name: str, value: Any, error: Error) -> bool:
    """Whether the error speaks of an argument, by its name or by a word of its value."""
    said = {word.removesuffix("s") for word in re.findall(r"[a-z]{3,}", error.line.lower())}
    own = re.findall(r"[a-z]{3,}", " ".join((name, *values_in(value))).lower())
    is_quoted = any(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", error.line) for text in values_in(value))
    return is_quoted or any(word.removesuffix("s") in said for word in own)


def _new_shape(old: Any, new: Any) -> str:
    """How a value had to be written, where that can be said without the value."""
    kinds = {
        bool: "a boolean",
        int: "an integer",
        float: "a number",
        str: "a string",
        list: "a list",
        dict: "an object",
    }
    if type(old) is not type(new) and type(new) in kinds and old is not None:
        return f"as {kinds[type(new)]}"
    if isinstance(old, str) and isinstance(new, str) and re.fullmatch(rf"\W{{1,2}}{re.escape(old)}", new):
        return f"starting with `{new.removesuffix(old)}`"
    if isinstance(old, str) and isinstance(new, str) and _SHAPED.fullmatch(new) and not new.isdigit():
        old_shape, new_shape = re.sub(r"\d", "N", old), re.sub(r"\d", "N", new)
        return f"written as {new_shape}" if old_shape != new_shape else ""
    return ""


def _listed(names: Sequence[str]) -> str:
    return " and ".join(f"`{name}`" for name in names)
