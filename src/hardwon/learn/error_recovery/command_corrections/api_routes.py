"""Find a request for a route that an API lacks, and the working route of the same resource."""

import re
from typing import NamedTuple

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.command_corrections.mistake import Mistake, Retries, was_accepted
from hardwon.learn.error_recovery.fix import Fix
from hardwon.signals.command_classification import Invocation
from hardwon.signals.risky_actions import command_risk
from hardwon.signals.toolchains import HTTP_CLIENTS

_NO_ROUTE = re.compile(r"\b40[45]\b")
_ID = re.compile(r"(?!v\d+$)(?:\d+|[\w-]*\d{3}[\w-]*|\$.+)")
# A wrongly guessed route has a part or two too many or too few, such as `pulls/<id>`. With more, it is another
# resource.
_MAX_DIFFERENCE = 2


class Route(NamedTuple):
    """The path of an HTTP request."""

    shape: tuple[str, ...]
    """The path's parts, with placeholders for ids and without the query string."""
    ids: tuple[str, ...]

    def __str__(self) -> str:
        return "/".join(self.shape)


def route_of(call: Invocation) -> Route | None:
    """Return the route that a command requests, or None if it is no HTTP client or names no path."""
    if not HTTP_CLIENTS & {call.tool, call.program}:
        return None
    paths = (word for word in call.command.words[1:] if re.fullmatch(r"(https?://)?[^\s=]*/[^\s?]*(\?\S*)?", word))
    parts = next(paths, "").partition("?")[0].strip("/").split("/")
    if len(parts) < 2:
        return None
    shape = ["<id>" if _ID.fullmatch(part) else part for part in parts]
    if "repos" in shape[:-2] and not parts[(at := shape.index("repos")) + 1].startswith("$"):
        shape[at + 1 : at + 3] = "<owner>", "<repo>"
    return Route(tuple(shape), tuple(part for part in parts if _ID.fullmatch(part)))


def find(retries: Retries) -> Mistake | None:
    """Return the mistake behind a 404 or 405, with the working route if the thread used one."""
    wrong = route_of(retries.call)
    if wrong is None or not _NO_ROUTE.search(retries.error.line):
        return None
    risk = command_risk(retries.call.command.text)
    form = f"{retries.call.program} {wrong}"
    working = [
        (action, route)
        for action in retries.timeline.actions
        if action.call and (route := route_of(action.call)) and was_accepted(action)
        if command_risk(action.call.command.text) == risk
    ]
    if any(route.shape == wrong.shape for _, route in working):
        return Mistake(topic="")  # The route is right, and the resource is missing.
    near = {action for action, _ in retries}
    related = [(action, route) for action, route in working if _is_same_resource(wrong, route, action, action in near)]
    if not related:
        return Mistake(topic=form, form=form, is_known_by_error=False)
    end, right = min(related, key=lambda found: (found[1].shape[-1] != wrong.shape[-1], found[0] not in near))
    is_list = right.shape == wrong.shape[:-1]
    if is_list and risk:
        return Mistake(topic="")
    way = f"{retries.call.program} {right}"
    fix = Fix(
        key=f"route {right}",
        advice=f"list `{way}` and select the id" if is_list else f"use `{way}`",
        risk=risk,
        # Without a shared id, a similar route may still be another resource.
        needs_second_witness=not wrong.ids and end not in near,
        places=(end.place,) if end.index > retries.failed.index else (),
    )
    return Mistake(topic=form, form=form, is_known_by_error=False, fix=fix, end=end if end in near else None)


def _is_same_resource(wrong: Route, route: Route, action: AgentAction, is_retry: bool) -> bool:
    shorter, longer = sorted((wrong.shape, route.shape), key=len)
    remaining = iter(longer)
    is_part = all(part in remaining for part in shorter) and len(longer) - len(shorter) <= _MAX_DIFFERENCE
    is_respelled = len(shorter) == len(longer) and sum(a != b for a, b in zip(shorter, longer, strict=True)) == 1
    if is_retry and wrong.ids and wrong.ids[-1] in action.step.action:
        return is_part or (is_respelled and wrong.shape[-1] == route.shape[-1])
    return is_part and wrong.shape[-2:] == route.shape[-2:]
