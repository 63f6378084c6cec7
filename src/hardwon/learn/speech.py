"""The sentences of a message that are the user's own, as opposed to those they pasted."""

import re
from collections.abc import Iterator

from hardwon.signals.patterns import any_case
from hardwon.signals.statements.objections import is_output
from hardwon.signals.statements.wording import own_words

_SET_APART = re.compile(
    r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|\"\"\".*?(?:\"\"\"|\Z)|<([a-zA-Z][\w-]*)[^>\n]*>.*?</\2>"
    r"|^[\"“][^\"”]*\n[^\"”]*[\"”]|(?:^[ \t]*>[^\n]*\n?)+",
    re.DOTALL | re.MULTILINE,
)
_GAP = "\n\0\n"
# Nothing says where unmarked pasted text ends, so all that follows one of these is taken for it.
_PASTE_OPENING = any_case(
    r"^#{1,6} |^(?:-{3,}|={3,})\s*$|^\W*(?:steps to reproduce|(?:expected|actual) behaviou?r|describe the bug)\b",
    r"^(?:from|subject|title|description|author|reviewer):|^\W*@[\w-]+(?: \w+)?:|^\[[\d: APM]+\] \w+|^You are an? ",
)
_PASTE_LEAD_IN = any_case(
    r"\b(?:review\w*|comments?|feedback|issue|ticket|report|plan|spec|logs?|output|error|trace\w*|e-?mail|message|docs?"
    r"|readme|text|prompt|file|article|transcript|thread|says?|said|wrote|writes|reads|pasted?|got|prints|translate"
    r"|summari[sz]e|proofread|rewrite|requirements|th(?:is|ese)|following|below)\b[^:.!?\n]{0,50}(?::(?=\s|$)",
    r"\bbelow\.$)",
    r"(?:如下|以下|下面|报错|日志|输出|评审|意见|内容|翻译|写道|说|这段)[^：:。\n]{0,12}[：:]",
)
_OWN_LEAD_IN = any_case(
    r"\b(?:remember|from now on|going forward|future|ground rules|my rules|in mind|I (?:\w+ )?(?:said|told))\b",
    r"^\W*(?:always|never)\b|记住|以后|今后|我再?说",
)
_CODE = re.compile(r"^(?:\t| {4})(?!\s*[-*] )|^\s*(?:[$#|+]|//|/\*)|[{};]\s*$")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)、])\s+")
_SENTENCE = re.compile(
    r"(?:`[^`]*`|\"[^\"]*\"|“[^”]*”|\b(?:e\.g|i\.e|etc|vs)\.|[^.!?。！？]|[.!?](?=[^\s.!?]))+[.!?。！？]*"
)
# People seldom type more at once. Of a longer message, only the opening paragraph is surely theirs.
_TYPED_CHARS = 1500


def own_sentences(message: str) -> list[str]:
    text = _SET_APART.sub(_GAP, message)
    if len(text) > _TYPED_CHARS:
        opening = text.strip().partition("\n\n")[0]
        text = opening if len(opening) <= _TYPED_CHARS else ""
    return [sentence.strip() for line in _own_lines(text) for sentence in _SENTENCE.findall(line) if sentence.strip()]


def _own_lines(text: str) -> Iterator[str]:
    # A line that was only wrapped goes on in lower case.
    lines = [
        line for line in re.sub(r"(?<=[a-z,]) ?\n(?=[a-z])(?<=[^\n]{60}\n)", " ", text).splitlines() if line.strip()
    ]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if _PASTE_OPENING.search(line) or is_output(line):
            return
        lead_in = _PASTE_LEAD_IN.search(line)
        if lead_in and not _OWN_LEAD_IN.search(line[: lead_in.end()]) and _PASTE_LEAD_IN.search(own_words(line)):
            yield line[: lead_in.end()]
            if following != _GAP.strip():
                return
        elif line != _GAP.strip() and not _CODE.search(line):
            yield _BULLET.sub("", line)
