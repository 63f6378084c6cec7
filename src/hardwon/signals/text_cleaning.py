"""Shorten text and strip unprintable characters from it. Nothing here redacts secrets."""

import re
from itertools import islice

from hardwon.core.lazy_regex import regex

FENCE = "hardwon-memory"
"""The tag around a briefing, which tells it apart from the agent's own words when it appears in a log."""

HIGH_CONTROLS = "\x7f-\x9f\u202a-\u202e\u2066-\u2069"
"""For a character class: the control characters above ASCII's first 32, and those that reorder a line."""

_BRIEFING = regex(rf"<{FENCE}>.*?</{FENCE}>\n?", re.DOTALL)
_CONTROL = regex(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[()][0-9A-B])"
    rf"|[\x00-\x08\x0b-\x1f{HIGH_CONTROLS}\ud800-\udfff]"
)
# A model reads these and a person does not see them: tags, zero-width characters, fillers and selectors.
_INVISIBLE = (
    "\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\u3164\ufeff\uffa0"
    "\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_JOINERS = "\u200c\u200d\ufe00-\ufe0f"
# Emoji, Persian and the Indic scripts need a selector, a joiner or both after a character, so those are kept.
_JOINING = f"(?<=[^\x00-\x7f{_JOINERS}])(\ufe0f\u200d|[{_JOINERS}])[{_JOINERS}]*|[{_JOINERS}]+"
_PLAIN_ASCII = bytes([*b"\t\n", *range(0x20, 0x7F)])
_TITLE_LENGTH = 90
# The most characters of an output that are read from a log.
_MAX_OUTPUT_LENGTH = 16_000


def printable(text: str) -> str:
    """Remove terminal escapes and control or invisible characters, apart from tabs and newlines."""
    unusual = _unusual_characters(text)
    return visible(_CONTROL.sub("", text) if unusual and _CONTROL.search(unusual) else text)


def visible(text: str) -> str:
    """Remove zero-width characters, which can hide instructions from a reviewer."""
    if text.isascii() or not re.search(f"[{_INVISIBLE}{_JOINERS}]", _unusual_characters(text)):
        return text
    return re.sub(_JOINING, lambda joiners: joiners[1] or "", re.sub(f"[{_INVISIBLE}]", "", text))


def _unusual_characters(text: str) -> str:
    """Return a text without its plain ASCII. Dropping that first is much faster than searching all of it."""
    return text.encode("utf-8", "surrogatepass").translate(None, _PLAIN_ASCII).decode("utf-8", "surrogatepass")


def without_briefings(text: str) -> str:
    """Remove hardwon's briefings from a text."""
    # Stop at the last closing tag. After it, the pattern would scan from each opening tag to the end of the text.
    closed, closing, rest = text.rpartition(f"</{FENCE}>")
    return _BRIEFING.sub("", closed + closing + rest[:1]) + rest[1:] if closing else text


def normalise_unredacted(text: str) -> str:
    """Truncate and normalise an output or a request as for a stored run, but without redacting its secrets."""
    # The first truncation bounds the work, and leaves room for the text that is removed next.
    text = without_briefings(head_and_tail(text, 4 * _MAX_OUTPUT_LENGTH))
    return head_and_tail(printable(text.replace("\r\n", "\n").replace("\r", "\n")), _MAX_OUTPUT_LENGTH)


def shorten(text: str, length: int) -> str:
    """Collapse a text to one line of at most `length` characters."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def head_and_tail(text: str, length: int) -> str:
    """Truncate a text to `length` characters from its two ends, with a marker between them."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[…]\n{text[-length // 2 :]}"


def title(task: str) -> str:
    """Return a task's first line, or the heading after it if it only leads in, like "Implement this plan:"."""
    first, second, *_ = (*islice((line.strip() for line in task.splitlines() if line.strip("# \t")), 2), "", "")
    return shorten((second if first.endswith(":") and second.startswith("#") else first).lstrip("# "), _TITLE_LENGTH)


def count(number: int, noun: str) -> str:
    """Format a number with its noun, as in "1 run" or "1,200 runs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
