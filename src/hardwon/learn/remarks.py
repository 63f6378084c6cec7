"""Which of a user's sentences outlive their task, and in what spirit they were said.

Most of what people type describes the change they want, in the very words of a rule ("never returns None",
"应该始终是"). So a sentence counts only if it is about the way of working or about how the project is set up.
"""

import re
from collections.abc import Iterator
from enum import auto
from typing import NamedTuple

from hardwon.core.choice import Choice
from hardwon.core.record import Type
from hardwon.learn.speech import own_sentences
from hardwon.signals.patterns import any_case
from hardwon.signals.statements import is_standing, objection, type_of
from hardwon.signals.statements.wording import length, own_words


class Manner(Choice):
    """Weakest first."""

    MENTION = auto()
    REMINDER = auto()
    CORRECTION = auto()
    REJECTION = auto()
    INSTRUCTION = auto()


class Remark(NamedTuple):
    text: str
    manner: Manner


_CONNECTIVE = re.compile(
    r"(?:(?:and|also|but|oh|ok|okay|so|btw|by the way|fyi|note|important|one more thing|thanks|great|good|yes|p\.?s)"
    r"(?:[,:.!]\s*|\s+(?!that\b))|(?:另外|还有|对了|好的|注意)[，,：:]?)*",
    re.IGNORECASE,
)
_CORRECTING = re.compile(
    r"(?:(?:no+|nope|nah|wrong|incorrect|stop|wait|actually|ugh|not quite|not (?:like )?that"
    r"|(?:that|this)(?:'s| is) (?:wrong|incorrect|not (?:right|correct|it)))\s*(?:[,.!:;—–]+|- |$)\s*"
    r"|no (?=no\b|we|use|don't|it's)|(?:actually|in fact,?) "
    r"|其实[，,]?|(?:不对|不是的?|不行|错了|不|停)[，,。！!\s]+)+",
    re.IGNORECASE,
)
_REMINDING = re.compile(
    r"(?:(?:as |like )?i(?:'ve| have)? (?:already |just )?(?:told you|said"
    r"|mentioned)(?: (?:(?:this|it)(?= before| already|[,:])|before|already|earlier|that|twice))*"
    r"|how many times (?:do|must) i (?:have to |need to )?(?:tell you|say|repeat)(?: it| this| that)?"
    r"|again(?=[,:])|once again|for the (?:last|second|third) time|我?(?:之前|已经|都|刚才)?(?:跟你)?说[过了]了?"
    r"|再说一[遍次])[,:，：\s]*",
    re.IGNORECASE,
)
_REMEMBER = re.compile(
    r"(?:(?:please )?(?:remember|keep in mind|bear in mind)(?: that\b| this[:,]|[:,]| (?=we|i|the|our|you)\b)"
    r"|(?:don't|do not) forget that|for future reference|请?记住|请?牢记)[,:，：\s]*",
    re.IGNORECASE,
)
_HENCEFORTH = any_case(
    r"\b(?:from now on|from here on|going forward|henceforth|(?:in|for) (?:all )?future \w+s)\b",
    r"^(?:in (?:the )?future|next time|as a rule),? (?:please|always|never|don't|do not|use|run|ask|make sure|just"
    r"|keep)\b",
    r"(?:^|[，,；]|请|你|我们)(?:以后|今后|往后|从现在(?:起|开始)|从今以后)(?!再|可能|会|可以|有|还)",
    r"^下次(?:记得|请|要|别|不要)",
)
_ALWAYS = any_case(
    r"(?:^|[,;:] | - )(?:(?:and|but|so|please|(?:you|we)(?: should| must)?"
    r"|(?:make sure|be sure|remember) (?:to|you)) )*"
    r"(?:always|never|(?:don't|do not) ever) (?!mind\b"
    r"|(?:\w+[^\Wsu]s|\w+[^\We]ed|been|seen?|had|g[eo]t|saw|hit|the|an?)\b)",
    r"^i(?: want| need|'d like| would like) you to (?:always|never)\b",
    r"^(?:whenever|every time|each time|any time) you\b",
    r"(?:^|[，,；])(?:请|你|我们)?(?:永远|始终|总是|一律|绝对?不|千万|任何时候)(?!是|显示|报|提示|失败|会|都是)",
    r"(?:每次|每当)?(?:提交|推送|合并|改完|发布)[^，。]{0,8}(?:都要|必须|一定要|务必)",
    r"每次(?:提交|推送|合并|改完|回[答复])[^，。]*[要先请]",
)
_LIKING = any_case(
    r"^i (?:always |generally |usually |really )?(?:prefer|hate|dislike)\b",
    r"^我(?:个人|比较|更|不|一般)*(?:喜欢|习惯|偏好)",
)

_AFTERTHOUGHT = any_case(
    r",? (?:and|but) (?=(?:please |remember to |make sure to )?(?:always|never|from now on|going forward"
    r"|remember that)\b)",
    r"[，,](?=(?:另外)?(?:以后|今后|记住))",
)
_REPROACH = any_case(
    r"^(?:why (?:did|are|do) you|you (?:keep|forgot|used|ignored|shouldn't have))\b", r"^你?(?:怎么又|为什么又?用)"
)
_REQUEST = any_case(r"^(?:please )?(?:add|fix|refactor|write|implement|create|update|rewrite|remove|rename)\b")
_THIS_TASK = any_case(
    r"\b(?:for|in|on|during|with) this\b(?! (?:repo\w*|project|codebase|team|machine|monorepo|org\w*))",
    r"\b(?:th(?:is|at|ese|ose)|the (?:first|second|last|other|new|old)) "
    r"(?:one|function|method|file|test|bug|line|case|option|approach|version|page|button|script|error)s?\b",
    r"\b(?:this(?=\W*$)|yet|after (?:that|this)|if it|option \w|line \d+|the (?:former|latter)|until (?:i|we|you))\b",
    r"这个(?!项目|仓库)|该(?:函数|方法|文件)|先别|先不|第.[个种行]",
)
# What the program being written does, or is to do.
_BEHAVIOUR = any_case(
    r"\b(?:always|never|should|must|will)(?: not)? (?:return|throw|raise|display|render|show(?! me)|print|output|emit"
    r"|crash|hang|exceed|redirect|retry|block|accept|be (?:null|none|empty|visible|shown))\b",
    r"\b(?:it|the (?:function|method|button|page|app|user|endpoint|form)|users) (?:should|must|will|can)\b",
    r"返回|显示|点击|弹出|按钮|窗口|界面",
)
_COMPLAINT = any_case(
    r"\b(?:still|broken|fail\w*|crash\w*|wrong|missing|(?:not|n't) work\w*|bug|error)\b",
    r"仍然|还是|报错|失败|不工作|没有",
)
_REPORTED = any_case(r"\b(?:says|said|(?:they|docs) say|wrote|according to|claims?|suggest(?:s|ed))\b")
_WORK = any_case(
    r"\b(?:run|use|commit|push|merge|rebase|install|deploy|ask|edit|touch|modify|lint|format|test|branch|changelog"
    r"|docstring|comment|type hint|annotation|migration|dependenc(?:y|ie)|generated|prod(?:uction)?)s?\b",
    r"运行|用|提交|推送|合并|安装|部署|修改|测试|注释",
)
_SETUP = any_case(
    r"(?<!when )(?<!if )\bwe(?: \w+| don't| do not)? (?:use|run|keep|deploy|put|follow|write|build|test|store|commit"
    r"|push|prefer|pin"
    r"|target)\b",
    r"\bwe(?:'re| are) (?:on|using)\b",
    r"\b(?:this|the|our) (?:repo\w*|project|codebase|team|monorepo) (?:\w+ )?(?:uses?|is|runs|has)\b",
    r"\b(?:lives?|belongs?|listens?|runs?|goes|go|(?:is|are)(?: \w+ed| kept)?) (?:in|on|at|under|from) (?:the )?"
    r"(?:CODE|port|\S*[/\d_]|(?-i:[A-Z]))|\b(?:is|are) (?:auto-?)?(?:generated|vendored|deprecated|read-only)\b",
    r"\b(?:port|branch|command|url|host|database|manager|runner|version|directory|folder|bucket|region) is (?!not\b)",
    r"^(?:the |our )?(?:\w+ ){0,2}(?:tests?|build|ci|server|database|db|api|service|backend|frontend) (?:needs?"
    r"|requires?|uses?) (?!to\b)",
    r"我们(?:这里|这边|项目|团队)?(?:都|只|不|一直|是)?使?用|(?:项目|仓库)[里中]?(?:都|只|不|是)?使?用",
    r"(?:端口|分支|命令|地址|版本)是|(?<![请把])都?(?:放在|位于|跑在)",
)
_CHOICE = any_case(
    r"\buse \S+(?: \S+){0,3},? (?:not|instead|rather than)\b|\b(?:don't|do not|stop) us(?:e|ing) (?!th|it\b|any\b)",
    r"^(?:please |just )?use CODE|^use [\w.-]+(?: here| for \w+)?\W*$|^it's \S+,? not \S+$",
    r"(?:不要|别)使?用|用[^，。]+[，,]?(?:而?不是|不要|别)",
)
# After a "no" this tells how a thing is done here. Otherwise it only asks for it to be done.
_METHOD = any_case(
    r"\b(?:run|build|test|install|start|deploy)\w*\b(?! (?:it|this|that)\b).* (?:with|via|through|using|from) \S",
    r"\b(?:use|run) .*\binstead\b",
    r"^(?:应该|要|请)?使?用",
)
_PROHIBITION = any_case(
    r"^(?:please )?(?:don't|do not|stop)\b|\b(?:before|after)\b", r"^请?(?:不要|别)|(?:提交|推送|合并|改完)之?[前后]"
)
_WHOLE_PROJECT = any_case(
    r"\b(?:in|for|across|throughout) (?:this|our|the(?: whole| entire)?) (?:repo\w*|project|codebase|monorepo)\W*$",
    r"^(?:in|for) this (?:repo\w*|project|codebase|monorepo)\b|^在?(?:这个|本|整个)(?:项目|仓库)",
)
_ORDER = any_case(
    r"(?:^|, )(?:please )?(?:use(?! (?:the|an?)\b)|prefer|avoid|don't|do not)\b",
    r"(?:项目|仓库)[里中]?[，,]?请?(?:不要|别|禁止|统一|只能|要用)",
)
# One named thing for another. With an article it is about the code at hand: "use a set, not a list".
_SWAP = any_case(
    r"^(?:please )?use (?!(?:an?|the|this|that|it|my|your)\b)\S+(?: \S+){0,2},? (?:not|instead of|rather than) \S",
    r"^it's \S+ here,? not \S",
    r"^请?(?:(?:不要|别)使?用 ?[a-z][^，,。]*[，,] ?[请改要]?使?用|使?用 ?[a-z][^，,。]*[，,] ?(?:不要|别|而?不是))",
)
_ENOUGH = any_case(
    r"^(?:please |just )?(?:stop|quit|(?:don't|do not) keep) (?=\w+ing\b)|^(?:please )?no more ",
    r"^请?你?(?:不要|别)(?:再|老是?|总是?)",
)
# What an agent does, as opposed to its program, which might have to "stop sending reminders".
_HABIT = any_case(
    r"\b(?:(?:us|ask|apologi[sz]|explain|summari[sz]|guess|committ|push|amend|mock|(?:re)?formatt|refactor|renam"
    r"|hard-?cod)ing|comments|docstrings|emojis|type hints|tests|files|dependencies|everywhere|everything"
    r"|all the time)\b",
    r"用(?!户)|注释|提交|推送|道歉|解释|问我|格式化|重构|到处",
)
_BAN = any_case(r"^(?:please )?(?:no|don't|do not|not to) \w|^请?(?:不要|别|不能|不许)")
_POINTING = any_case(r"\b(?:it|this|that|these|those|them|here|now)\b|[这那它]")
_CONTRAST = any_case(
    r"\b(?:is|are) (?:\S+ ){1,3}?(?:and |but )?not (?!\w+ing\b)\S+(?: \S+)?$", r"是[^，。]+[，,]而?不是"
)
_FIXTURE = any_case(
    r"\b(?:api|branch|port|database|db|package|module|service|server|cluster|bucket|region|repo\w*|project|version"
    r"|prefix|host|framework|config|environment|schema|table)s? (?:is|are)\b",
    r"(?:接口|分支|端口|数据库|包名|服务|版本|前缀|框架|环境)是",
)
_PASSIVE_METHOD = any_case(
    r"\b(?:is|are) (?:\w+ed|run|built|kept|written|read) (?:with|via|through|using|from|by) \S|\bgo(?:es)? through \S",
    r"是(?:用|通过)[^，。]+的",
)
_MAX_CHARS = 300


def remarks(message: str, *, is_reaction: bool = False) -> Iterator[Remark]:
    """`is_reaction`: it follows a call that the user refused or took back."""
    sentences = [_without(_CONNECTIVE, sentence) for whole in own_sentences(message) for sentence in _halves(whole)]
    has_task = any(not _ALWAYS.search(sentence) and length(sentence) > 2 for sentence in sentences)
    is_list_of_rules = False
    for sentence in sentences:
        text = _without(_CONNECTIVE, _without(_CORRECTING, sentence))
        is_reaction |= text != sentence or bool(_REPROACH.search(text))
        text = _without(_REMEMBER, stated := _without(_REMINDING, asserted := text))
        is_asked = is_list_of_rules or text != stated or bool(_HENCEFORTH.search(own_words(text)))
        if sentence.endswith((":", "：")):
            is_list_of_rules = is_asked
        elif not _outlives_task(text):
            continue
        elif is_asked or _is_instruction(text, has_task=has_task):
            yield Remark(text, Manner.INSTRUCTION)
        elif stated != asserted and (_is_convention(text) or _sets_right(text) or _is_ban(text)):
            # "Not to edit the lockfile" is no sentence without its "I told you".
            yield Remark(asserted if text.startswith("not to ") else text, Manner.REMINDER)
        elif _is_rebuke(text, is_alone=len(sentences) == 1) or (
            is_reaction and (_is_convention(text) or _sets_right(text))
        ):
            yield Remark(text, Manner.CORRECTION)
        elif _is_convention(text):
            yield Remark(text, Manner.MENTION)


def reason_in(objection_given: str) -> str:
    """What is worth keeping of the reason for which a call was rejected."""
    sentences = (_without(_CORRECTING, sentence) for sentence in own_sentences(objection_given))
    reason = " ".join(filter(_outlives_task, sentences))
    return reason if len(reason) <= _MAX_CHARS else ""


def _halves(sentence: str) -> list[str]:
    """Parts a request from an instruction that was tacked on to it: "fix the cart and always run the linter"."""
    head, *tail = _AFTERTHOUGHT.split(sentence, maxsplit=1)
    is_one_rule = any(pattern.search(head) for pattern in (_ALWAYS, _HENCEFORTH, _REMEMBER, _SETUP, _CHOICE))
    return [sentence] if is_one_rule or _BEHAVIOUR.search(head) else [head, *tail]


def _without(opening: re.Pattern[str], sentence: str) -> str:
    match = opening.match(sentence.replace("’", "'"))
    return sentence[match.end() :] if match else sentence


def _outlives_task(text: str) -> bool:
    words = own_words(text)
    if len(text) > _MAX_CHARS or _THIS_TASK.search(words) or _BEHAVIOUR.search(words) or _REPORTED.search(words):
        return False
    return not objection(text)


def _is_instruction(text: str, *, has_task: bool) -> bool:
    words = own_words(text)
    if _LIKING.search(words):
        return not re.search(r"\b(?:it|this|that|here)\b|这", words)
    if _WHOLE_PROJECT.search(words) and _ORDER.search(words) and not _REQUEST.search(words):
        return True
    # Beside a request, "always sort by date" is part of what is requested.
    is_about_work = bool(_WORK.search(words)) or type_of(text) is Type.USER_PREFERENCE
    return bool(_ALWAYS.search(words)) and not _REQUEST.search(words) and (is_about_work or not has_task)


def _is_convention(text: str) -> bool:
    words = own_words(text)
    if _CHOICE.search(words) or (_SETUP.search(words) and not _COMPLAINT.search(words)):
        return True
    return is_standing(text) and bool(_PROHIBITION.search(words) or re.search(r"Chinese|English|中文|英文", words))


def _sets_right(text: str) -> bool:
    """Whether, as an answer to a mistake, it tells how things are here."""
    words = own_words(text)
    is_fact = _PASSIVE_METHOD.search(words) or (_FIXTURE.search(words) and _CONTRAST.search(words))
    return bool(_METHOD.search(words) or is_fact) and not _COMPLAINT.search(words)


def _is_ban(text: str) -> bool:
    words = own_words(text)
    return bool(_BAN.search(words)) and not _POINTING.search(words)


def _is_rebuke(text: str, *, is_alone: bool) -> bool:
    """It corrects without a "no": "Don't use npm, we use pnpm"."""
    words = own_words(text)
    if _ENOUGH.search(words) and _HABIT.search(words) and not _POINTING.search(words):
        return True
    # Beside a request, a choice is part of what is requested.
    if is_alone and _SWAP.search(words):
        return True
    return bool(_SETUP.search(words) and (_CHOICE.search(words) or re.search(r", not \w|不是|不用", words)))
