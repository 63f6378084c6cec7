"""Splits a typed message into the person's own words and what they may have pasted.

Most clients do not mark a paste, so this goes by layout, which is the same in every language: fences, quotations,
headings, output, a colon that introduces something, and prose too long and tidy to have been typed at a prompt.
Wording only settles what a colon or a remark refers to. In doubt, text counts as pasted.
"""

import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from hardwon.core.lazy_regex import any_case, any_of
from hardwon.signals.statements.junk_filter import is_output
from hardwon.traces.speakers import typed_in

_SET_APART = re.compile(
    r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|\"\"\".*?(?:\"\"\"|\Z)|<([a-zA-Z][\w-]*)[^>\n]*>.*?</\2>"
    r"|^[\"“«「][^\"”»」]*\n[^\"”»」]*[\"”»」]|(?<!\S)[\"“][^\"”\n]{200,}[\"”]|(?:^[ \t]*>[^\n]*\n?)+",
    re.DOTALL | re.MULTILINE,
)
# Stands for a block that was set apart, whose end is known.
_GAP = "\0"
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
_SPEAKS_FOR_ONESELF = any_case(
    r"\bchange of plans?\b",
    r"\b(?:remember|from now on|going forward|future|ground rules|my rules|in mind|I (?:\w+ )?(?:said|told))\b",
    r"^\W*(?:always|never)\b|记住|以后|今后|我再?说",
)
_POINTS_AT_TEXT = any_case(r"\b(?:th(?:is|ese|at)|above|below|following)(?: \w+){0,2}[.?!]*$")
_QUESTION_MARKS = ("?", "？", "؟")
_FULL_STOPS = (".", "。", "।")
# People seldom type more at once. Of a longer message, only the opening paragraph is surely theirs.
_TYPED_CHARS = 1500
# Tidy paragraphs of this length are mostly a review bot's or another agent's.
_TIDY_CHARS = 300
# A remark before or after a paste is a sentence or two.
_REMARK_CHARS = 200


class MessageParts(NamedTuple):
    own: str
    pasted: str
    """Some of it may have been typed after all, but none of it is evidence of what the person wants."""


# Several learners read each message of a conversation, one after another.
@lru_cache(maxsize=64)
def split_message(message: str) -> MessageParts:
    """Both parts are empty for a message that no person sent, such as a notice in a run that an old release stored."""
    typed = typed_in(message)
    blocks = [block[0] for block in _SET_APART.finditer(typed)]
    text = _SET_APART.sub(f"\n{_GAP}\n", typed).strip()
    start = _start_of_paste(text)
    end = _end_of_paste(text, start)
    own = (line for line in f"{text[:start]}\n{text[end:]}".splitlines() if line != _GAP and not _CODE.search(line))
    code = (line for line in text[:start].splitlines() if _CODE.search(line))
    pasted = (*blocks, *code, text[start:end].replace(_GAP, ""))
    return MessageParts("\n".join(own).strip(), "\n".join(pasted).strip())


def own_sentences(message: str) -> list[str]:
    """The person's own words, a sentence at a time and without bullets."""
    # A line that was only wrapped goes on in lower case.
    own = re.sub(r"(?<=[a-z,]) ?\n(?=[a-z])(?<=[^\n]{60}\n)", " ", split_message(message).own)
    return [sentence for line in own.splitlines() for sentence in _sentences(_BULLET.sub("", line))]


def _start_of_paste(text: str) -> int:
    """Where unmarked pasted text may begin; the text's length if nowhere."""
    limit = _typed_length(text)
    for found in re.finditer(r".+", text[:limit]):
        line = found[0]
        if _DOCUMENT.search(line) or _is_printed(line):
            return found.start() + _after_first_colon(line)
        if (colon := _introducing_colon(line, text[found.end() :])) is not None:
            return found.start() + colon
        if sum(map(len, takewhile(_is_tidy, _sentences(line)))) >= _TIDY_CHARS:
            return found.start()
    return min(limit, _start_of_discussed_prose(text))


def _typed_length(text: str) -> int:
    """How much of its opening may have been typed: all of it, the first paragraph, the first line, or nothing."""
    openings = (text, text.partition("\n\n")[0], text.partition("\n")[0])
    return next((len(opening) for opening in openings if len(opening) <= _TYPED_CHARS), 0)


def _start_of_discussed_prose(text: str) -> int:
    """Where tidy prose begins that comes with only a short remark about it, such as "Is this safe?"."""
    first, _, below = text.partition("\n")
    is_remark = first.rstrip().endswith(_QUESTION_MARKS) or _POINTS_AT_TEXT.search(first.rstrip())
    if is_remark and len(first) <= _REMARK_CHARS and any(map(_is_tidy, below.splitlines())):
        return len(first)
    above, _, last = text.rpartition("\n\n")
    asks_about_it = last.endswith(_QUESTION_MARKS) and _POINTS_AT_TEXT.search(last)
    if asks_about_it and len(last) <= _REMARK_CHARS and any(map(_is_tidy, above.splitlines())):
        return 0
    return len(text)


def _end_of_paste(text: str, start: int) -> int:
    """Nothing marks the end, but a short last paragraph is the person's if it asks, or follows a program's output."""
    pasted, _, last = text[start:].rpartition("\n\n")
    if not pasted.strip() or len(last) > _REMARK_CHARS or "\n" in last or _is_printed(last) or last[:1].isspace():
        return len(text)
    follows_output = _is_printed(pasted.strip("\n").rpartition("\n")[2]) and last[:1].islower()
    return len(text) - len(last) if last.endswith(_QUESTION_MARKS) or follows_output else len(text)


def _introducing_colon(line: str, below: str) -> int | None:
    """The place after a colon that introduces a paste, as opposed to a label ("Q:") or the person's own list."""
    for colon in (found for found in _COLON.finditer(line) if found["colon"]):
        lead_in, rest = line[: colon.end()], line[colon.end() :]
        following = rest.strip() or below.lstrip().partition("\n")[0]
        is_aside = lead_in.count("(") > lead_in.count(")")
        if is_aside or following in ("", _GAP) or _SPEAKS_FOR_ONESELF.search(lead_in):
            continue
        # Text that is copied from a terminal keeps its indentation.
        is_indented = (rest if rest.strip() else below.lstrip("\n")).startswith("  ")
        is_block = len(rest) > _REMARK_CHARS if rest.strip() else not _BULLET.match(following) or _is_tidy(following)
        if is_indented or is_block or _NAMES_A_SOURCE.search(lead_in):
            return colon.end()
    return None


def _after_first_colon(line: str) -> int:
    """Output may begin in the line that asks about it, after a colon."""
    if is_output(line) or _DOCUMENT.search(line) or _TERMINAL.match(line):
        return 0
    return _introducing_colon(line, "") or 0


def _is_printed(line: str) -> bool:
    return is_output(line) or bool(_TERMINAL.search(line))


def _is_tidy(line: str) -> bool:
    """Whether it is written as documents are: no sentence begins in lower case or asks, and it ends in a full stop."""
    words = _BULLET.sub("", line).strip()
    # A sentence may begin with a name from the code, such as `loadSettings` or `read_file`.
    openings = (sentence.split()[0] for sentence in _sentences(words))
    is_casual = any(word.isalpha() and word.islower() for word in openings)
    return words.endswith(_FULL_STOPS) and not is_casual and not any(mark in words for mark in _QUESTION_MARKS)


def _sentences(line: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE.findall(line) if sentence.strip()]
