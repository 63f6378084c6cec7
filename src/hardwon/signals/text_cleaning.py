"""Making stored text short and safe to show."""

import re
from itertools import islice

from hardwon.core.lazy_regex import regex

FENCE = "hardwon-memory"
"""The tag around a briefing, by which it is told from the agent's own words when it comes back in a log."""

HIGH_CONTROLS = "\x7f-\x9f\u202a-\u202e\u2066-\u2069"
"""As a class of characters: the controls beyond ASCII's first 32, and those that reorder a line."""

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
# Emoji, Persian and the Indic scripts need a selector, a joiner or both after a character of theirs.
_JOINING = f"(?<=[^\x00-\x7f{_JOINERS}])(\ufe0f\u200d|[{_JOINERS}])[{_JOINERS}]*|[{_JOINERS}]+"
_PLAIN_ASCII = bytes([*b"\t\n", *range(0x20, 0x7F)])
_TITLE_LENGTH = 90
# As much of an output as is read from a log.
_KEPT_LENGTH = 16_000


def printable(text: str) -> str:
    """Without terminal escapes and control or invisible characters, apart from tabs and line ends."""
    unusual = _unusual_characters(text)
    return visible(_CONTROL.sub("", text) if unusual and _CONTROL.search(unusual) else text)


def visible(text: str) -> str:
    """Without the characters that take no room, in which orders can hide from a reviewer."""
    if text.isascii() or not re.search(f"[{_INVISIBLE}{_JOINERS}]", _unusual_characters(text)):
        return text
    return re.sub(_JOINING, lambda joiners: joiners[1] or "", re.sub(f"[{_INVISIBLE}]", "", text))


def _unusual_characters(text: str) -> str:
    """The text without its plain ASCII, which is most of it. To drop that is many times faster than to search it."""
    return text.encode("utf-8", "surrogatepass").translate(None, _PLAIN_ASCII).decode("utf-8", "surrogatepass")


def without_briefings(text: str) -> str:
    # Past the last closing tag, each opening one would be followed to the end of the text in vain.
    closed, closing, rest = text.rpartition(f"</{FENCE}>")
    return _BRIEFING.sub("", closed + closing + rest[:1]) + rest[1:] if closing else text


def normalise_unredacted(text: str) -> str:
    """An output or a request as a stored run would have it, but for its secrets."""
    # The first cut bounds the work. It leaves room for what the cleaning takes out.
    text = without_briefings(head_and_tail(text, 4 * _KEPT_LENGTH))
    return head_and_tail(printable(text.replace("\r\n", "\n").replace("\r", "\n")), _KEPT_LENGTH)


def shorten(text: str, length: int) -> str:
    """One line of at most `length` characters."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def head_and_tail(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[…]\n{text[-length // 2 :]}"


def title(task: str) -> str:
    """A task's first line. One that only leads in, as "Implement this plan:" does, gives way to a heading after it."""
    first, second, *_ = (*islice((line.strip() for line in task.splitlines() if line.strip("# \t")), 2), "", "")
    return shorten((second if first.endswith(":") and second.startswith("#") else first).lstrip("# "), _TITLE_LENGTH)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
