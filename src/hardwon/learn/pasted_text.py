"""Split a user's message into their own words and the text that they may have pasted.

Most clients do not mark a paste, so it is detected by layout, which is the same in every language: fences, quotations,
headings, output, a colon that introduces something, and prose too long and formal to have been typed at a prompt.
Wording is only used to decide what a colon or a remark refers to. In doubt, text counts as pasted.
"""

import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from hardwon.core.lazy_regex import any_case, any_of
from hardwon.signals.statements.junk_filter import is_output
from hardwon.traces.speakers import typed_in

_DELIMITED_BLOCK = re.compile(
    r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|\"\"\".*?(?:\"\"\"|\Z)|<([a-zA-Z][\w-]*)[^>\n]*>.*?</\2>"
    r"|^[\"“«「][^\"”»」]*\n[^\"”»」]*[\"”»」]|(?<!\S)[\"“][^\"”\n]{200,}[\"”]|(?:^[ \t]*>[^\n]*\n?)+",
    re.DOTALL | re.MULTILINE,
)
# Replaces each delimited block while the rest of the message is analysed.
_BLOCK_MARKER = "\0"
_DOCUMENT = any_case(
    r"^#{1,6} |^(?:-{3,}|={3,})\s*$|^\*\*[^*]+\*\*|^\W*\[?@[\w-]+(?:\]\(\S+\)$|(?: \w+)?:)|^\[[\d: APM]+\] \w+",
    r"^(?:from|subject|title|description|author|reviewer):|^You are an? |^\w+ severity$",
    r"^\W*(?:steps to reproduce|(?:expected|actual) behaviou?r|describe the bug)\b",
)
_TERMINAL = any_of(r"^\s*(?:[❯⏺⎿●✓✗⨯─-╿]|(?:===|---) \S)|\S {8,}\S")
_CODE = re.compile(r"^(?:\t| {4})(?!\s*[-*] )|^\s*(?:[$|+]|#(?!\d)|//|/\*)|(?:[{}]|[=(][^=(]*;)\s*$")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)、])\s+")
_QUOTATION = r"`[^`]*`|\"[^\"]*\"|“[^”]*”"
_COLON = re.compile(rf"{_QUOTATION}|(?P<colon>:(?=\s|$)|：)")
_SENTENCE = re.compile(rf"(?:{_QUOTATION}|\b(?:e\.g|i\.e|etc|vs)\.|[^.!?。！？]|[.!?](?=[^\s.!?]))+[.!?。！？]*")
_NAMES_A_SOURCE = any_case(
    r"\b(?:review\w*|comments?|feedback|issue|ticket|report|plan|spec|logs?|output|hook|error|trace\w*|e-?mail|message|docs?"
    r"|readme|text|prompt|file|article|transcript|thread|says?|said|wrote|writes|reads|pasted?|got|prints|translate"
    r"|summari[sz]e|proofread|rewrite|requirements|th(?:is|ese)|following|below)\b[^:.!?\n]{0,50}:$",
    r"(?:如下|以下|下面|报错|日志|输出|评审|意见|内容|翻译|写道|说|这段)[^：:。\n]{0,12}[：:]$",
)
_INTRODUCES_OWN_WORDS = any_case(
    r"\bchange of plans?\b",
    r"\b(?:remember|from now on|going forward|future|ground rules|my rules|in mind|I (?:\w+ )?(?:said|told))\b",
    r"^\W*(?:always|never)\b|记住|以后|今后|我再?说",
)
_REFERS_TO_TEXT = any_case(r"\b(?:th(?:is|ese|at)|above|below|following)(?: \w+){0,2}[.?!]*$")
_QUESTION_MARKS = ("?", "？", "؟")
_FULL_STOPS = (".", "。", "।")
# Users seldom type more at once. In a longer message, only the opening paragraph is taken to be theirs.
_TYPED_CHARS = 1500
# Formal prose of this length mostly comes from a review bot or another agent.
_FORMAL_CHARS = 300
# A remark before or after a paste is a sentence or two.
_REMARK_CHARS = 200


class MessageParts(NamedTuple):
    """A message, split into the user's own words and pasted text."""

    own: str
    pasted: str
    """Text that looks pasted. Some of it may have been typed, but none of it is evidence of what the user wants."""


# Several learners read each message of a conversation, one after another.
@lru_cache(maxsize=64)
def split_message(message: str) -> MessageParts:
    """Split a message into the user's own words and pasted text.

    Both are empty if no user sent the message, such as a notice in a run that an old release stored.
    """
    typed = typed_in(message)
    blocks = [block[0] for block in _DELIMITED_BLOCK.finditer(typed)]
    text = _DELIMITED_BLOCK.sub(f"\n{_BLOCK_MARKER}\n", typed).strip()
    start = _start_of_paste(text)
    end = _end_of_paste(text, start)
    own = (
        line
        for line in f"{text[:start]}\n{text[end:]}".splitlines()
        if line != _BLOCK_MARKER and not _CODE.search(line)
    )
    code = (line for line in text[:start].splitlines() if _CODE.search(line))
    pasted = (*blocks, *code, text[start:end].replace(_BLOCK_MARKER, ""))
    return MessageParts("\n".join(own).strip(), "\n".join(pasted).strip())


def own_sentences(message: str) -> list[str]:
    """Return the user's own words as a list of sentences, without bullets."""
    # Rejoin wrapped lines: a long line that continues in lower case.
    own = re.sub(r"(?<=[a-z,]) ?\n(?=[a-z])(?<=[^\n]{60}\n)", " ", split_message(message).own)
    return [sentence for line in own.splitlines() for sentence in _sentences(_BULLET.sub("", line))]


def _start_of_paste(text: str) -> int:
    """Return the offset at which unmarked pasted text may begin, or the text's length if there is none."""
    limit = _typed_length(text)
    for found in re.finditer(r".+", text[:limit]):
        line = found[0]
        if _DOCUMENT.search(line) or _is_program_output(line):
            return found.start() + _after_first_colon(line)
        if (colon := _introducing_colon(line, text[found.end() :])) is not None:
            return found.start() + colon
        if sum(map(len, takewhile(_is_formal, _sentences(line)))) >= _FORMAL_CHARS:
            return found.start()
    return min(limit, _start_of_discussed_prose(text))


def _typed_length(text: str) -> int:
    """Return the length of the opening that may have been typed: the text, its first paragraph or line, or 0."""
    openings = (text, text.partition("\n\n")[0], text.partition("\n")[0])
    return next((len(opening) for opening in openings if len(opening) <= _TYPED_CHARS), 0)


def _start_of_discussed_prose(text: str) -> int:
    """Return the offset of formal prose that comes with only a short remark about it, such as "Is this safe?"."""
    first, _, below = text.partition("\n")
    is_remark = first.rstrip().endswith(_QUESTION_MARKS) or _REFERS_TO_TEXT.search(first.rstrip())
    if is_remark and len(first) <= _REMARK_CHARS and any(map(_is_formal, below.splitlines())):
        return len(first)
    above, _, last = text.rpartition("\n\n")
    asks_about_it = last.endswith(_QUESTION_MARKS) and _REFERS_TO_TEXT.search(last)
    if asks_about_it and len(last) <= _REMARK_CHARS and any(map(_is_formal, above.splitlines())):
        return 0
    return len(text)


def _end_of_paste(text: str, start: int) -> int:
    """Return the offset at which a paste ends.

    It runs to the end of the text, unless a short last paragraph is a question or follows a program's output.
    """
    pasted, _, last = text[start:].rpartition("\n\n")
    if (
        not pasted.strip()
        or len(last) > _REMARK_CHARS
        or "\n" in last
        or _is_program_output(last)
        or last[:1].isspace()
    ):
        return len(text)
    follows_output = _is_program_output(pasted.strip("\n").rpartition("\n")[2]) and last[:1].islower()
    return len(text) - len(last) if last.endswith(_QUESTION_MARKS) or follows_output else len(text)


def _introducing_colon(line: str, below: str) -> int | None:
    """Return the offset after a colon that introduces a paste, rather than a label ("Q:") or the user's own list."""
    for colon in (found for found in _COLON.finditer(line) if found["colon"]):
        lead_in, rest = line[: colon.end()], line[colon.end() :]
        following = rest.strip() or below.lstrip().partition("\n")[0]
        is_aside = lead_in.count("(") > lead_in.count(")")
        if is_aside or following in ("", _BLOCK_MARKER) or _INTRODUCES_OWN_WORDS.search(lead_in):
            continue
        # Text that is copied from a terminal keeps its indentation.
        is_indented = (rest if rest.strip() else below.lstrip("\n")).startswith("  ")
        is_block = len(rest) > _REMARK_CHARS if rest.strip() else not _BULLET.match(following) or _is_formal(following)
        if is_indented or is_block or _NAMES_A_SOURCE.search(lead_in):
            return colon.end()
    return None


def _after_first_colon(line: str) -> int:
    """Return the offset at which output begins within a line: after an introducing colon, or else 0."""
    if is_output(line) or _DOCUMENT.search(line) or _TERMINAL.match(line):
        return 0
    return _introducing_colon(line, "") or 0


def _is_program_output(line: str) -> bool:
    return is_output(line) or bool(_TERMINAL.search(line))


def _is_formal(line: str) -> bool:
    """Return whether a line reads like a document: capitalised sentences, no questions, and a final full stop."""
    words = _BULLET.sub("", line).strip()
    # A sentence may begin with a name from the code, such as `loadSettings` or `read_file`.
    openings = (sentence.split()[0] for sentence in _sentences(words))
    is_casual = any(word.isalpha() and word.islower() for word in openings)
    return words.endswith(_FULL_STOPS) and not is_casual and not any(mark in words for mark in _QUESTION_MARKS)


def _sentences(line: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE.findall(line) if sentence.strip()]
