"""Find the rules and conventions that a user states explicitly, in English or Chinese.

Most of what users type describes the change they want, often worded like a rule ("never returns None"), so these
patterns are narrow. What users repeat without calling it a rule is found by `learn.habits`, in any language.
"""

import re
from collections.abc import Iterator
from enum import auto
from typing import NamedTuple

from hardwon.core.enum_base import Choice
from hardwon.core.lazy_regex import any_case
from hardwon.learn.pasted_text import own_sentences
from hardwon.signals.search_terms import terms
from hardwon.signals.statements import applies_to_every_task, reason_to_reject
from hardwon.signals.statements.phrase_patterns import length, own_words

# "Never in the release build" answers a question: it does not say what must never be done.
_ANSWER = re.compile(r"(?i)(?:always|never) (?:in|on|at|for|with|when|unless|if)\b")


class Emphasis(Choice):
    """How strongly a user stated a rule, from weakest to strongest."""

    MENTION = auto()
    CORRECTION = auto()
    REJECTION = auto()
    INSTRUCTION = auto()


class StatedRule(NamedTuple):
    """A rule in the user's words, and how strongly it was stated."""

    text: str
    manner: Emphasis


_OPENER = any_case(
    r"^(?:and|also|but|oh|ok|okay|so|btw|fyi|note|important|one more thing|thanks|yes)(?:[,:.!]\s*|\s+(?!that\b))",
    r"^(?:另外|还有|对了|好的|注意)[，,：:]?",
    r"^(?P<correcting>(?:no+|nope|wrong|stop|wait|again|that(?:'s| is) wrong)\s*(?:[,.!:;—–]+|- |$)\s*|actually,? "
    r"|i (?:already )?told you(?: already)?[,:]\s*|why did you .*|(?:其实|不对|错了|不|我说过了?)[，,。！!\s]+)",
    r"^(?P<asking>(?:please )?remember(?: that\b|[:,]| (?=we|the|our)\b)\s*|请?记住[,:，：\s]*)",
)
_FUTURE_PHRASES = r"from now on|going forward|^in (?:the )?future(?=,)|以后|今后"
_APPENDED_RULE = any_case(rf"(?:,? (?:and|but) |，)(?=(?:please )?(?:always|never|记住|{_FUTURE_PHRASES}))")
_RULE = any_case(
    r"(?:^|[,;:] | - )(?:(?:please|(?:you|we)(?: should| must)?|i want you to|make sure to) )*"
    r"(?:always|never|(?:don't|do not) ever) (?!mind\b|(?:\w+[^\Wsu]s|\w+[^\We]ed|been|seen?|had|g[eo]t|the|an?)\b)",
    r"^(?:whenever|every time) you\b|^i (?:always |usually )?prefer \b(?!th|it\b)|^next time,? (?!i\b)",
    r"^(?:use|prefer|avoid|don't|do not) (?!the\b|an?\b).* in this (?:repo\w*|project|codebase)\W*$",
    r"^in this (?:repo\w*|project|codebase),? (?:use|prefer|avoid|don't|do not)\b",
    r"(?:^|[，,；])(?:请|你|我们)?(?:永远|始终|总是|一律|绝对?不|千万)(?!是|显示|报|提示|失败|会|都是)",
    r"每次[^，。]{0,10}(?:都要|必须|一定要|务必)",
    r"^(?:这个|本)(?:项目|仓库)里?(?:不要|禁止|统一|只能)|^我更?(?:喜欢|习惯)",
)
_FROM_NOW_ON = any_case(rf"(?:^|[，,] ?|(?<=[a-z]) |请)(?:{_FUTURE_PHRASES})(?!再|可能|会|可以|有|还)")
_WORKFLOW_TERM = any_case(
    r"\b(?:run|use|commit|push|merge|rebase|install|deploy|ask|edit|touch|lint|format|test|branch|changelog|comment"
    r"|migration|dependenc(?:y|ie)|prefer|answer|repl(?:y|ie)|pr)s?\b|运行|用|提交|推送|合并|安装|部署|修改|测试|注释"
)
_CONVENTION = any_case(
    r"(?<!when )(?<!if )\bwe(?: only| don't| do not)? (?:use|deploy)\b(?! th| it\b)|\b(?:repo|project) uses\b",
    r"\b(?:lives?|belongs?|listens?|runs?|is) (?:in|on|under) (?:port \d|CODE|\w+/)|\b(?:branch|port) is \S+$",
    r"我们[^，。]{0,3}用|(?:端口|分支)是|(?<![请把])(?:放在|位于)",
)
# A choice of one named thing over another. With an article, it is about the current code: "use a set, not a list".
_CHOICE = any_case(
    r"^(?:please )?use (?!(?:an?|the|this|that|it|my|your)\b)\S+(?: \S+){0,2},? (?:not|instead of|rather than) \S",
    r"^(?:don't|do not|stop) us(?:e|ing) (?!th|it\b|any\b)[^,]+, (?:we )?use\b",
    r"^请?(?:不要|别)再?使?用 ?[a-z].*[，,].*用",
    r"^i told you not to (?!.*\b(?:it|this|that)\b)|^stop \w+ing .*(?:everywhere|all the time)",
)
# After a "no", these say how a thing is done in this project. Otherwise they only ask for it to be done.
_METHOD = any_case(
    r"\b(?:run|build|test|install|deploy)\w*\b(?! (?:it|this|that)\b).* (?:with|via|through) \S",
    r"^use (?!an? )\S+(?: \S+){0,3},? (?:not|instead of|rather than) \S",
    r"^(?:please |just )?use (?:CODE|[\w.-]+)(?: here| instead)?\W*$|\bis \S+, not [a-z]\S*$|^(?:应该|要|请)?使?用",
)
_HARM = any_case(r"^(?:that|this|it) (?:would |will )?(?:wipe|delete|drop|break|overwrite|destroy|reset)s? \w")
_ONE_TASK = any_case(
    r"^(?:please )?(?:add|fix|refactor|implement|rename|remove)\b|^(?:th(?:is|at|ese|ose)|it)\b(?! (?:repo|project))",
    r"\bth(?:is|ese|ose)\b(?! (?:repo|project|codebase|team|machine))|\b(?:that|it)\W*$|\boption \w\b|\bline \d",
    r"\b(?:always|never|should|must|will)(?: not)? (?:return|throw|raise|display|render|show(?! me)|print|be)\b",
    r"\b(?:says|said|wrote|according to|still fail\w*|now(?! on))\b",
    r"这个(?!项目|仓库)|先别|返回|显示|点击|按钮|窗口|界面|仍然|报错",
)
_MAX_CHARS = 300
# A statement needs this many words, and at least one that is not among `_MARKERS`.
_MIN_WORDS = 2
_MARKERS = "always never prefer going forward"


def stated_rules_in(message: str, *, is_reaction: bool = False) -> Iterator[StatedRule]:
    """Yield the rules that a message states.

    `is_reaction` means that the message follows a call that the user refused or undid.
    """
    sentences = [half for whole in own_sentences(message) for half in _split_appended_rule(whole)]
    has_task = any(not _RULE.search(sentence) and length(sentence) > _MIN_WORDS for sentence in sentences)
    is_list_of_rules = False
    for sentence in sentences:
        text, openers = _without_openers(sentence)
        words = own_words(text)
        is_reaction |= "correcting" in openers
        is_asked = is_list_of_rules or "asking" in openers or bool(_FROM_NOW_ON.search(words))
        if sentence.endswith((":", "：")):
            is_list_of_rules = is_asked
            continue
        # In a message that also has a request, "always sort by date" is part of that request.
        if is_asked or (_RULE.search(words) and (_WORKFLOW_TERM.search(words) or not has_task)):
            manner = Emphasis.INSTRUCTION
        elif _is_correction(words, is_reaction=is_reaction, is_alone=len(sentences) == 1):
            manner = Emphasis.CORRECTION
        elif _CONVENTION.search(words):
            manner = Emphasis.MENTION
        else:
            continue
        if _is_self_contained(text):  # Last, since it is by far the slowest check.
            yield StatedRule(text, manner)


def reasons(rejection: str, call: str) -> Iterator[StatedRule]:
    """Yield the lasting rules in a user's reason for rejecting a call. "Try again" is not one."""
    yield from (StatedRule(remark.text, Emphasis.REJECTION) for remark in stated_rules_in(rejection, is_reaction=True))
    for text, _ in map(_without_openers, own_sentences(rejection)):
        if _HARM.search(text) and not reason_to_reject(text):
            yield StatedRule(f"{text} (about `{call}`)", Emphasis.REJECTION)
        elif re.match(r"(?i)don't|do not|不要|别", text) and _is_self_contained(text) and applies_to_every_task(text):
            yield StatedRule(text, Emphasis.REJECTION)


def _is_correction(words: str, *, is_reaction: bool, is_alone: bool) -> bool:
    """Return whether a sentence corrects the agent. A choice that comes with a request is part of that request."""
    if is_reaction:
        return any(pattern.search(words) for pattern in (_CHOICE, _CONVENTION, _METHOD))
    return is_alone and bool(_CHOICE.search(words))


def _split_appended_rule(sentence: str) -> list[str]:
    """Split a request from a rule appended to it: "fix the cart and always run the linter"."""
    head, *tail = _APPENDED_RULE.split(sentence, maxsplit=1)
    return [sentence] if _RULE.search(head) or _FROM_NOW_ON.search(head) else [head, *tail]


def _without_openers(sentence: str) -> tuple[str, set[str | None]]:
    """Strip openers such as "also", "no" and "remember"; return the rest and the `_OPENER` groups that matched."""
    found = set()
    while opener := _OPENER.match(sentence.replace("’", "'")):
        found.add(opener.lastgroup)
        sentence = sentence[opener.end() :]
    return sentence, found


def _is_self_contained(text: str) -> bool:
    """Return whether a sentence makes sense as a rule outside the task in which it was said."""
    words = own_words(text)
    says_something = length(text) >= _MIN_WORDS and set(terms(text)) - set(terms(_MARKERS))
    if _ANSWER.match(words):
        return False
    return (
        bool(says_something) and len(text) <= _MAX_CHARS and not _ONE_TASK.search(words) and not reason_to_reject(text)
    )
