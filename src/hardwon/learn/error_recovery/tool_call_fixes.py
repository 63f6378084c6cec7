"""Find what fixed a failed tool call. The advice names arguments and never includes their values."""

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
# With more differences than this, it is a different request rather than a correction.
_MAX_ARGUMENTS = 3
# A text with more words than this is prose, not a name, date or id.
_WORDS_OF_VALUE = 6
_IDENTITY = re.compile(r"(^|_)id$|Id$")
# These arguments identify something that is running. What a call returns is its output, not the call's error.
_HANDLE = re.compile(r"(session|process|shell|terminal|job|task|cell)_?id$|^pid$", re.IGNORECASE)
_DRY_RUN = re.compile(r"dry_?run|preview|validate_?only|simulate", re.IGNORECASE)
_NAME = re.compile(r"(?<=\w )[A-Z][a-z]+(?: [A-Z][a-z]+)+|\b[a-z]+_(?=\w*\d)(?=\w*[A-Z])\w+")
_STATUS_WORDS = {"Request", "Found", "Error", "Allowed", "Entity", "Type", "Gateway", "Unavailable", "Requests"}
_SHAPED = re.compile(r"[\d:/.TZ+ -]{6,}")


def call_fix(failed: AgentAction, attempt: AgentAction, between: Sequence[AgentAction], error: Error) -> Fix | None:
    """Return the fix shown by a later, successful call of the same tool, or None if that is another request."""
    old, new, tool = _flatten(failed.step.arguments), _flatten(attempt.step.arguments), failed.step.tool
    if old == new:
        return _prerequisite(between, error, same_run=failed.run is attempt.run)
    added = [name for name in new if name not in old]
    dropped = [name for name in old if name not in new]
    changed = [name for name in old if name in new and old[name] != new[name]]
    # The error often says which of several differences it was about.
    named_in_error = [name for name in changed if _is_named_in_error(name, old[name], error)]
    unchanged = len(old) - len(changed) - len(dropped)
    formats = {name: shape for name in changed if (shape := _describe_format(old[name], new[name]))}
    changed = named_in_error or changed
    if len(added + dropped + changed) > _MAX_ARGUMENTS or not (unchanged or formats or added):
        return None
    differing = [name for name in old if old[name] != new.get(name)]
    is_about_another = len(differing) > 1 and any(
        _IDENTITY.search(name) for name in set(differing) - set(named_in_error)
    )
    if is_about_another or any(_HANDLE.search(name) for name in differing if name not in formats):
        return None
    # Rewriting a script or a message fixes this task only.
    if not (added or dropped or formats) and all(_is_prose(old[name]) for name in changed):
        return None
    fix = _advice(tool, added, dropped, changed, formats)
    # A changed value that the error does not mention may just be another request.
    is_named = any(_is_named_in_error(name, old.get(name), error) for name in added + dropped)
    return replace(fix, needs_second_witness=not (named_in_error or formats or is_named or (added and not changed)))


def is_dry_run(action: AgentAction) -> bool:
    """Return whether a call is a dry run, whose success proves nothing."""
    return any(_DRY_RUN.fullmatch(name) and value for name, value in action.step.arguments.items())


def names_in(error: str) -> list[str]:
    """Return what may be names of people and firms in a service's error, or its ids for them."""
    return [name for name in _NAME.findall(error) if name.split()[-1] not in _STATUS_WORDS]


def values_in(arguments: Any) -> Iterator[str]:
    """Yield the strings in a call's arguments, which may be personal data."""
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
        risk=call_risk(added + dropped + changed) or _override_risk(tool, added),
    )


def _is_prose(value: Any) -> bool:
    return isinstance(value, str) and len(value.split()) > _WORDS_OF_VALUE


def _flatten(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten nested arguments into dotted names such as `body.amount`."""
    flat: dict[str, Any] = {}
    for name, value in arguments.items():
        is_object = isinstance(value, Mapping) and value and all(map(str.isidentifier, value))
        flat |= {f"{name}.{inner}": member for inner, member in _flatten(value).items()} if is_object else {name: value}
    return flat


def _override_risk(tool: str, added: Sequence[str]) -> str:
    """Return the tool's risk if arguments were added, since they may override whatever stopped a destructive call."""
    return call_risk([tool]) if added else ""


def _prerequisite(between: Sequence[AgentAction], error: Error, *, same_run: bool) -> Fix | None:
    """Return the fix for a call that later succeeded unchanged: call another tool first, or just retry."""
    acting = [action for action in between if action.purpose is not CommandPurpose.LOOK and action.worked]
    tools = list(
        dict.fromkeys(action.step.tool for action in acting if not _ONLY_READS.search(action.step.tool.lower()))
    )
    if error.category is ErrorCategory.TRANSIENT or not tools:
        return flaky(error) if same_run and error.category is not ErrorCategory.DENIED else None
    if len(tools) > 1 or any(action.call or action.file_accesses for action in acting):
        return None
    [tool], places = tools, tuple(action.place for action in acting if action.step.tool in tools)
    return Fix(key=f"first {tool}", advice=f"call `{tool}` first", risk=action_risk(tool), places=places)


def _is_named_in_error(name: str, value: Any, error: Error) -> bool:
    """Return whether the error mentions an argument, by its name or by a word of its value."""
    error_words = {word.removesuffix("s") for word in re.findall(r"[a-z]{3,}", error.line.lower())}
    argument_words = re.findall(r"[a-z]{3,}", " ".join((name, *values_in(value))).lower())
    is_quoted = any(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", error.line) for text in values_in(value))
    return is_quoted or any(word.removesuffix("s") in error_words for word in argument_words)


def _describe_format(old: Any, new: Any) -> str:
    """Describe how a value's type or format changed, without giving the value. Returns "" if neither did."""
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
