"""Render templates to HTML. All values are escaped, and the headers forbid scripts from anywhere else."""

import difflib
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse

from hardwon.core.hashing import digest
from hardwon.core.record import Kind, Record
from hardwon.core.run import Step
from hardwon.flows.curating.records import is_unfixed
from hardwon.signals.failure_summary import failure_of
from hardwon.signals.rules_file_block import rule_of
from hardwon.signals.text_cleaning import count, printable, shorten, title

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Erased data must not survive in a browser's cache.
    "Cache-Control": "no-store",
}
# Text in single backticks. A truncated text may end inside them. Markdown fences, as in a task, are not matched.
_QUOTED = re.compile(r"(?<!`)`([^`\n]+)(?:`(?!`)|(?<=…)$)")
_WORD = re.compile(r"\s*\S+")
_PROBLEMS = {
    404: ("Not found", "There is no page at this address."),
    405: ("Not a page", "This address only takes a form, or only shows a page."),
}


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_environment().get_template(f"{template}.html").render(values), status)


def problem_page(status: int, message: str, headers: Mapping[str, str] | None = None) -> HTMLResponse:
    """Return the error page for a request that reached no page, or whose page failed."""
    heading, message = _PROBLEMS.get(status, ("Not done", message))
    response = render("error", status, heading=heading, message=message)
    response.headers.update({**HEADERS, **(headers or {})})
    return response


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.filters |= {
        "prose": _prose,
        "changed_to": _changed_to,
        "words": lambda name: name.replace("_", " "),
        "number": lambda number, style=",": format(number, style),
        "count": count,
        "shorten": shorten,
        "headline": title,
        "day": lambda time: _format_time(time, "%d %b %Y"),
        "minute": lambda time: _format_time(time, "%d %b %Y, %H:%M UTC"),
        "call": _format_call,
        "failure": failure_of,
        "sort_of": _kind_label,
        "rule": rule_of,
    }
    environment.tests["unfixed"] = is_unfixed
    environment.globals["static"] = _static_url
    return environment


def _printable(value: object) -> object:
    """Remove control characters, which could disguise a command from the person who approves it."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """Render text in backticks as code. No other markup is interpreted."""
    parts = _QUOTED.split(printable(text))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))


def _changed_to(before: object, after: object) -> Markup:
    """Render a word-level diff of two values."""
    old, new = (_WORD.findall(printable(_as_text(side))) for side in (before, after))
    marked = Markup()
    for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        marked += (
            added
            if change == "equal"
            else Markup(" <del>{}</del> <ins>{}</ins>").format(removed.strip(), added.strip())
        )
    return marked


def _as_text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else "none" if value is None else str(value)


def _format_time(time: datetime, style: str) -> Markup:
    time = time.astimezone(UTC)
    stamp = time.isoformat(timespec="seconds")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(stamp, time.strftime(style).lstrip("0"))


def _format_call(step: Step) -> str:
    return step.action or f"{step.tool} {json.dumps(step.arguments, ensure_ascii=False, indent=2, default=str)}"


def _kind_label(record: Record) -> str:
    """Return a record's kind, or a more specific name where one kind has several learners."""
    if "rule_id" in record.advice:
        return "lint rule"
    if record.kind is Kind.NOTE and "rider" in record.advice:
        return "habit"
    return record.kind


@cache
def _static_url(name: str) -> str:
    """Return a static file's URL with a hash of its content, so that browsers never use an old copy."""
    return f"/static/{name}?v={digest((files(__package__) / 'static' / name).read_text('utf-8'))}"
