"""Parse a linter's output into the rules that were broken, and where."""

import re
from typing import NamedTuple

from hardwon.core.lazy_regex import regex
from hardwon.signals.lint_patterns import FORMS, HEADING, PREFIX, SLIP_MESSAGE, SLIP_RULE
from hardwon.signals.text_cleaning import printable

# The GitHub CLI prints the escape character of a colour code as `^[`.
_SPELLED_COLOUR = regex(r"\^\[\[[\d;]*m")
_CARET = regex(r"[ \t]*\^[~^]*\s*")
# A code frame shows a few lines before the offending one.
_FRAME_LINES = 10
_FRAME_LENGTH = 2000


class Diagnostic(NamedTuple):
    """One violation that a linter reported."""

    rule: str
    """The rule's id: `B904`, `clippy::ptr_arg`, or `gosec/G304` for one check of a linter that has several."""
    message: str
    path: str
    """The file's path as printed, with forward slashes. Empty for a rule on commit messages."""
    line: int
    source: str
    """The offending line of code, if the output shows it."""

    @property
    def is_slip(self) -> bool:
        """Whether this is a one-off mistake: a compile error, an unused name, or something a formatter fixes."""
        return bool(SLIP_RULE.search(self.rule) or SLIP_MESSAGE.search(self.message))


def read_diagnostics(output: str) -> list[Diagnostic]:
    """Return the distinct diagnostics in a linter's output, in order."""
    plain = _SPELLED_COLOUR.sub("", printable(output))
    if not (forms := [form for marker, form in FORMS if marker.search(plain)]):
        return []
    text = PREFIX.sub("", plain)
    matches: dict[int, re.Match[str]] = {}
    for form in forms:
        for match in form.finditer(text):
            matches.setdefault(match.start(), match)
    headings = list(HEADING.finditer(text)) if any("path" not in m.re.groupindex for m in matches.values()) else []
    found = (_diagnostic(matches[start], headings) for start in sorted(matches))
    return list(dict.fromkeys(filter(None, found)))


def short_name(rule: str) -> str:
    """Return the last part of a rule's id, which appears in every output format."""
    return re.split(r"/|::", rule)[-1]


def is_suppressed_by(rule: str, directive: str) -> bool:
    """Return whether a suppression comment names a rule, or the linter that the rule belongs to."""
    return short_name(rule) in directive or bool(re.search(rf"\b{re.escape(rule.split('/')[0])}(?![\w/])", directive))


def _diagnostic(match: re.Match[str], headings: list[re.Match[str]]) -> Diagnostic | None:
    fields = match.groupdict("")
    path, line, source = fields.get("path", ""), int(fields.get("line") or 0), ""
    is_shellcheck = fields["rule"].startswith("SC")
    if not path and (line or is_shellcheck):
        above = (each for each in reversed(headings) if each.start() < match.start())
        heading = next((each for each in above if bool(each["script"]) == is_shellcheck), None)
        if not heading:
            return None  # The heading was lost when the output was truncated.
        path, line, source = heading["path"] or heading["script"], line or int(heading["line"]), heading["source"] or ""
    source = source or _source(match.string[match.end() : match.end() + _FRAME_LENGTH], line)
    path = path.strip().replace("\\", "/").removeprefix("./")
    return Diagnostic(_rule(fields), fields["message"].strip(), path, line, source.strip())


def _rule(fields: dict[str, str]) -> str:
    if fields.get("clippy"):
        return f"clippy::{fields['rule']}"
    return f"{fields['rule']}/{check}" if (check := fields.get("check")) else fields["rule"]


def _source(following: str, line: int) -> str:
    """Return the offending line from the text after a diagnostic: numbered in a code frame, or above a caret."""
    lines = following.split("\n")[1 : _FRAME_LINES + 1]
    for text in lines:
        number, bar, code = text.replace("│", "|").partition("|")
        if bar and number.strip(" >") == str(line):
            return code.removeprefix(" / ")
    return lines[0] if len(lines) > 1 and _CARET.fullmatch(lines[1]) else ""
