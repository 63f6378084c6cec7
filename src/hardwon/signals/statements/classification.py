"""Classify a statement by its type, and by whether it applies to every task."""

import re

from hardwon.core.lazy_regex import any_case
from hardwon.core.record import Type
from hardwon.signals.statements.phrase_patterns import DATE, DECISION, INSTRUCTION, own_words

_PREFERENCE = any_case(
    r"\bi(?:'d| would| really| always| usually| strongly| much| don't| do not)* "
    r"(?:prefer|like|love|hate|dislike|want|rather|expect)\b|\bmy (?:preference|preferred|favou?rite)\b",
    r"\b(?:the )?user (?:prefers|likes|dislikes|wants|hates)\b",
    r"(?:我|用户)(?:个人|比较|更|不太?|一般)*(?:喜欢|偏好|习惯|希望|倾向|讨厌)",
)
# How the agent should talk and behave, which is a personal preference and not a rule of the project.
_MANNER = any_case(
    r"\b(?:ask|tell|show|give|call|address|warn|notify|remind|with|talk to|speak to) me\b",
    r"\bmy (?:approval|permission)\b",
    r"(?:^|, |\b(?:always|never|please|only|on) )(?:answer|reply|respond|speak|summari[sz]e|explain|apologi[sz]e|ask)\b"
    r"(?! with (?:a )?(?:\d|json|http))",
    r"\b(?:your|keep(?: the| all)?|in|end) (?:answers?|replies|responses|summaries|explanations)\b|\bwithout asking\b",
    r"^(?:please |always )?(?:give|write|provide) (?:[\w-]+,? ){1,3}(?:answers|replies|explanations|summaries)\W*$",
    r"\bbe (?:more |less )?(?:brief|concise|terse|direct|verbose)\b|\bemojis?\b|\b(?:don't|stop) apologi[sz]",
    r"回答|回复|总结|解释|汇报|交流|问我|告诉我|叫我|跟我|给我看|征求|表情|道歉|废话",
)
_REMEDY = any_case(
    r"\b(?:root cause|caused by|(?:the )?fix(?:ed)? (?:is|by|it|with)|to fix|workaround|solved by)\b",
    r"\b(?:when|whenever|after|before|if|changing|adding|a change)\b.{0,200}\b(?:needs?|requires?)\b|^to \w+.*[,:]",
    r"^\s*1[.)] ",
    r"^(?:when|whenever|after|before) \w+ing\b[^,]*,",
    r"根因|根本原因|解决(?:办法|方法)|步骤|[时前后].{0,60}(?:需要|需|先)",
)
_PAST_CHOICE = any_case(
    r"\b(?:rejected|dropped|abandoned|switched|moved|migrated|adopted|approved|postponed|reverted|replaced|retired)\b",
    r"改用|迁移|采用|放弃|拒绝|弃用",
)

# Stages that every task goes through, and things that every task produces.
_ROUTINE = any_case(
    r"\b(?:commit\w*|push\w*|force-push\w*|merg(?:e|ing)|rebas\w+|pull requests?|prs?|branch(?:es)?|git)\b",
    r"\b(?:finish\w*|done|start(?:ing)? (?:cod|work)\w*|hand\w* (?:back|over)"
    r"|(?:every|each|any|all) (?:code )?(?:change|task|edit)s?)\b",
    r"\b(?:after|before) (?:making |you make )?(?:changes|editing|edits)(?: code| files)?\W*$",
    r"\b(?:secrets|credentials|sudo)\b",
    r"提交|推送|合并|分支|完成|改完|每次(?:修改|改动|任务)|密钥",
)
# A wish to be consulted applies to every task, since its condition may come up in any.
_CONSULTING = any_case(r"\b(?:ask|me|my|i|explain\w*|answer\w*)\b|我")
_ALWAYS = any_case(
    r"\b(?:always|never|from now on|going forward|in (?:the )?future|every time|at all times|everywhere)\b",
    r"以后|今后|总是|永远|始终|一律|每次|从现在(?:起|开始)",
)
_CONDITION = any_case(
    r"\b(?:when|whenever|if|while|before|after|every time)\b[^,.;]*|^(?:for|in|on|to) [^,.;]*[,:]",
    r"(?<![^，。；,])[^，。；,]+(?:时|的时候|之?前|(?<![以今])后)|(?:如果|若)[^，。；,]*",
)
_WHOLE_PROJECT = any_case(r"\b(?:in|for|on) (?:the future|future|this (?:repo\w*|project|codebase))\b")
_TOPIC = re.compile(
    r"\b[A-Z][a-z]+[A-Z]\w+|\b[a-z]+_\w+|\w/|\w\.[a-z]{2,5}\b|\w\(\)"
    r"|\b(?:table|column|endpoint|module|service|component|class|migration|schema|quer(?:y|ie)|api|API|handler)s?\b"
    r"|\b(?:for|in|of) the \w+ \w+s\b|\s\.[a-z]+ files?"
    r"|模块|接口|字段|组件|服务|数据库|迁移"
)


def type_of(text: str) -> Type:
    """Classify a statement as a past decision, a user's preference, a procedure or project knowledge."""
    words = own_words(text)
    if DECISION.search(words) or (DATE.search(words) and _PAST_CHOICE.search(words)):
        return Type.EPISODIC
    if _PREFERENCE.search(words) or _is_about_manner(words):
        return Type.USER_PREFERENCE
    if INSTRUCTION.search(words) or _REMEDY.search(words):
        return Type.PROCEDURAL
    return Type.PROJECT_KNOWLEDGE


def applies_to_every_task(text: str, *, is_anchored: bool = False) -> bool:
    """Return whether a statement applies to every task, whatever the task is about.

    Set `is_anchored` if the statement is tied to a file. Then "always" only means "always in that file".
    """
    kind, words = type_of(text), _WHOLE_PROJECT.sub("", own_words(text)).lstrip(", ")
    if kind not in (Type.USER_PREFERENCE, Type.PROCEDURAL):
        return False
    if conditions := _CONDITION.findall(words):
        is_any_task = [_ROUTINE.search(condition) and not _TOPIC.search(condition) for condition in conditions]
        return all(is_any_task) or (_is_about_manner(words) and bool(_CONSULTING.search(words)))
    if _is_about_manner(words):
        return True
    if _TOPIC.search(text):
        return False
    return kind is Type.USER_PREFERENCE or bool(_ROUTINE.search(text) or (_ALWAYS.search(words) and not is_anchored))


def _is_about_manner(words: str) -> bool:
    is_wish = (
        words.isascii() or INSTRUCTION.search(words) or _ALWAYS.search(words) or re.search("中文|英文|简[洁短]", words)
    )
    return bool(is_wish and _MANNER.search(words))
