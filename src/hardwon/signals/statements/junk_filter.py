"""Recognise statements that are not worth remembering: logs, small talk, questions, guesses and one-off details."""

import re

from hardwon.core.lazy_regex import any_case, any_of
from hardwon.signals.statements.phrase_patterns import DATE, DECISION, INSTRUCTION, length, own_words

_CLAUSE = r"(?:^|[.!?;] +|[。！？；])\W*"

_GUESS = any_case(
    r"\b(?:maybe|perhaps|probably|possibly|presumably|apparently|supposedly|hopefully|afaik|afaict|iirc|dunno)\b",
    r"\b(?:i|we)(?:'d| would| don't| do not)? (?:think|guess|believe|suspect|assume|suppose|reckon|bet|wonder|doubt)\b",
    r"\bi(?:'d| would) say\b",
    r"\bmy (?:best )?(?:guess|hunch|theory|hypothesis|suspicion|gut)\b|\bi (?:feel like|have a feeling|imagine)\b",
    r"\b(?:not (?:\w+ )?(?:sure|certain)|unsure|no idea|(?:pretty|fairly) sure|unclear (?:if|whether|why))\b",
    r"\b(?:seems?|seemed|appears? (?:to|that))\b|(?:^|\bit |\bthis |\bthat )(?:looks|sounds|feels) (?:like|as if)\b",
    r"\b(?:most likely|(?:is|are|was|it's) (?:un)?likely|likely (?:a|an|the|caused|because|due))\b|^likely\b",
    r"\b(?:could|may) (?:well )?(?:be (?:a|an|the|that|because|due|caused|related|why|\w+ing)|have (?:\w+en|\w+ed))\b",
    r"\bit(?:'s| is) possible that\b|\bif i (?:remember|recall)\b|\bas far as i (?:know|can tell)\b|\bchances are\b",
    r"\b(?:haven't|have not|not yet) (?:verified|confirmed|checked)\b",
    r"\b(?:should|ought to) (?:fix|do) (?:it|the trick)\b",
    # "可能导致死锁" states what can happen; "可能导致了死锁" guesses at what did.
    r"(?<![不尽])可能(?!性|会|为空|(?:导致|造成|引发|引起|出现|发生|产生|触发)(?!了))",
    r"也许|或许|大概(?!率)|好像|似乎|貌似|估计|恐怕|说不定|没准|八成|多半|应该是|不太?确定",
    r"不太?清楚",
    r"我(?:觉得|猜|认为|怀疑|感觉|想是)|猜测|看起来|感觉是",
)
# These mark a guess only outside a rule. In a rule they give its reason: "Pin the version, or the build might break".
_WEAK_GUESS = any_case(r"\bmight\b", r"(?<![不尽])可能(?:会(?!导致|造成|引发|引起)|出现|发生|产生|触发)")
_CONDITION = any_case(r"\b(?:if|when|whenever|unless|otherwise)\b(?! i\b)[^,.;]*", r"(?:如果|否则|若|以免)[^，。；]*")

_TEMPORARY = any_case(
    r"\b(?:for (?:now|the moment|the time being|today)|right now|just now|at the moment|this (?:time|once)"
    r"|just once)\b",
    r"\b(?:today(?!'s date)|tonight|yesterday|tomorrow|this (?:morning|afternoon|evening|week)|last night"
    r"|(?:minutes?|hours?) ago)\b",
    r"\b(?:for|in|during|on) this (?:one|task|run|session|conversation|chat|pr|ticket|change|commit|fix|demo)\b",
    r"^(?:i'm|i am) (?:waiting|working|looking|trying|debugging|running|testing)\b|回头再|稍后再|(?:目前|现在)先|待会",
    r"\b(?:temporarily|(?:is|are) (?:currently|still) (?:down|broken|failing|running|red|offline|stuck))\b",
    r"\bcurrently (?:on|at|working|editing|debugging)\b|\bi(?:'ve| have)? just \w+|\bi(?:'m| am) (?:currently|now)\b",
    r"暂时|暂且|这次|本次|这一次|这回|今天|昨天|明天|今晚|今早|刚才|刚刚|眼下|此刻|临时(?!文件|目录|表)",
    r"(?:现在|目前|当前)正?在",
)
_FROM_NOW_ON = any_case(r"\b(?:from|as of|starting|since) today\b", r"从今天(?:起|开始)")
_EPHEMERAL = any_case(
    r"(?:/tmp|/var/folders|\\Temp)[/\\]\S*(?:\d|tmp[a-z_]{6})",
    r"(?<![a-z])(?:pid|process(?: id)?|进程号?) ?[:=#是为]? ?(?:is )?\d{3,}",
    r"\b0x[0-9a-f]{8,}\b|\b(?:container|pod|request|job|trace)(?: id)?:? (?:is )?[\w-]*(?=[a-f]*\d)[0-9a-f]{8,}\b",
)

_LOG_LINE = any_of(
    r"^\W*\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d|^\W*(?:\w{3} +\d+ )?\d\d:\d\d:\d\d\b",
    r"^\W*(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|FAILED|PASSED|FAIL)\b|^npm (?:ERR!|WARN|error)|^E {3}",
    r"^\s*Traceback \(most recent|^\s*File \".*\", line \d+|^\s*at \S.*:\d+(?::\d+)?\)?$|^goroutine \d+|^\s*#\d+ +0x",
    r"^[\w.]*(?:Error|Exception): |^Exception in thread|^(?:error|fatal|panic|warning)(?:\[\w+\])?: |^Caused by: ",
    r"^\S+[:(]\d+[:,](?:\d+\)?:)? (?:fatal )?(?:error|warning|[A-Z]\d+)|^make(?:\[\d+\])?: |^thread '.*' panicked",
    r"^[=_-]{3,} .* [=_-]{3,}$|^\W*(?:Tests: +)?\d+ (?:passed|failed)\b|^diff --git|^@@ -\d|^(?:ba|z)?sh: ",
    r"^[\w.]+(?:Error|Exception)$|^Step \d+/\d+ :|^ ---> |^added \d+ packages",
    r"^\s*[{\[]\s*\"\w+\":|\"(?:GET|POST|PUT|DELETE) /\S* HTTP|^Segmentation fault",
)
_EXPLANATION = any_case(
    r"\b(?:means|is caused by|happens when|comes from|root cause|(?:the )?fix is|fixed by|to fix)\b",
    r"原因|说明|是因为|解决",
)
# More than this many lines of output are a log, whatever is said around them.
_MAX_QUOTED_LINES = 3

_DRAFT = any_case(
    rf"{_CLAUSE}(?:(?:ok|okay|so|now|first|next|then|alright|good|great),? )*"
    r"(?:let me|let's (?!always|never|encrypt)"
    r"|i(?:'ll| will| need to| should| am going to|'m going to| can see| see)\b)",
    rf"{_CLAUSE}(?:wait[,.!…]|hm+\b|hold on|oh[, ]|aha\b|on second thought|actually, (?:no|wait)|scratch that)",
    r"^(?:(?:now|first|next),? )?(?:looking|checking|trying|investigating|thinking) (?:at|into|about|the|to|if"
    r"|whether)\b"
    r"(?!.*\b(?:is|needs|requires|fails)\b)",
    r"^(?:so,? )?(?:the|my) next step (?:is|will be)\b",
    r"^the user (?:is asking|asked me|wants me)|^todo\b|<think(?:ing)?>",
    r"让我(?!们的)|我(?:先|来|再|需要|得|去)(?:看|查|检查|试|确认|分析|找|读|跑)|接下来我|现在我",
    r"^(?:等等|等一下|嗯+)[，,。…]",
)
_QUESTION = any_case(
    r"[?？]\W*\Z|[吗呢]\W*\Z|\A(?:为什么|怎么|如何|能不能|可不可以|是不是|有没有|请问)[^：:？?]*\Z",
    r"\A(?:(?:what|why|how|where|when|who|which) (?:is|are|do|does|did|can|should|would)"
    r"|(?:can|could|would|will|do|did|should) (?:you|we|i)|is (?:it|there|this))\b[^:?]*\Z",
)
_PLEASANTRIES = """
    a again ahead all alright amazing an and appreciate are awesome brilliant bye catch cheers continue cool day do done
    else everyone exactly excellent find fine for glad go going good got great haha happy have hello help helped helpful
    hey hi how i i'm if is it it's job keep know later let lgtm lol looks lot makes me morning much need nice no nope
    noted now np ok okay perfect please problem proceed really right see sense so sorry sounds sure thank thanks that
    that's the there this thx to understood very was welcome well what work worked works worries wow yeah yep yes you
    you're your anything absolutely wanted needed
    你好 您好 谢谢 多谢 感谢 好的 收到 明白 辛苦 不错 很好 太棒 太好 可以 没问题 继续 再见 哈哈 搞定 早上好 非常
    干得 漂亮 帮助 知道 就这样 好 行 嗯 了 啦 你 的 吧 啊 对 是
"""
_PLEASANTRY = re.compile("|".join(rf"\b{word}\b(?!')" if word.isascii() else word for word in _PLEASANTRIES.split()))
_SOCIAL = any_case(
    r"\A(?:thanks|thank you|hi|hello|hey|sorry|good (?:morning|night)|great (?:job|work)|nice work|lol|haha)\b",
    r"\A(?:sure|certainly|of course|you're (?:absolutely )?right|i apologi[sz]e)[,.!]|\bhope (?:this|that) helps\b",
    r"\A(?:谢谢|多谢|感谢|你好|辛苦|哈哈|抱歉)",
)
_PROGRESS = any_case(
    r"\A(?:done|all (?:the |\d+ )?tests (?:now )?(?:pass|passed|are passing))(?: now)?\W*\Z",
    r"\Ai(?:'ve| have)? (?:updated|fixed|added|changed|ran|finished|pushed|opened)\b(?!.*\b(?:because|by)\b)",
    r"\A我?已经?(?:完成|修复|修改|提交|更新)",
)
# A report of work done, in the style of a commit message. It is a lesson only if it says why or how.
_WORK_REPORT = any_case(
    r"\A(?:i(?:'ve| have)? )?(?:fixed|corrected|renamed|reformatted|tweaked|removed|deleted|added|updated"
    r"|changed|bumped|cleaned up|reverted) (?:the|an?|some|two|three|\d+|typos?|unused)\b",
    r"\A(?:修复|修正|修改|删除|删掉|添加|更新|改)了",
)
_LINE_REFERENCE = any_case(
    r"\b(?:typo|bug|error|mistake)\b.{0,40}\b(?:on|at|in) lines? \d+|第 ?\d+ ?行.{0,10}(?:错|问题)"
)
_LESSON = any_case(r"\b(?:because|by|since|so|which|caused?|needs?|requires?)\b", r"因为|由于|原因|所以|通过|导致|需要")
# A statement that opens with a greeting is small talk only if it has at most this many words.
_MAX_SMALL_TALK_WORDS = 10


def reason_to_reject(text: str) -> str:
    """Return a sentence for the user that says why a statement is not worth storing, or "" if it is."""
    words = own_words(text)
    is_rule = bool(INSTRUCTION.search(words))
    if _is_log(text, is_explained=is_rule or bool(_EXPLANATION.search(words))):
        return "It is raw output. Say what caused it and what fixes it instead."
    if _is_small_talk(text, words, is_rule=is_rule):
        return "It is conversation, with no fact or rule in it."
    if _QUESTION.search(words):
        return "It is a question, not a statement."
    if _DRAFT.search(words):
        return "It is reasoning in progress, not a conclusion."
    asserted = _CONDITION.sub("", words)
    if hedge := _GUESS.search(asserted) or (None if is_rule else _WEAK_GUESS.search(asserted)):
        return f'It is a guess ("{hedge[0].strip()}"). State it once it is verified.'
    if detail := _EPHEMERAL.search(text) or _temporary_phrase(words):
        return f'It is a one-off detail ("{detail[0].strip()}") that will not hold for a later task.'
    if _PROGRESS.search(words) or (not is_rule and _is_bare_report(words)):
        return "It reports the progress of one task, which will not help another."
    return ""


def is_output(line: str) -> bool:
    """Return whether a line looks like a program's output."""
    return bool(_LOG_LINE.search(line))


def _is_log(text: str, *, is_explained: bool) -> bool:
    lines = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("```")]
    logged = sum(map(is_output, lines))
    return logged > _MAX_QUOTED_LINES or logged == len(lines) > 1 or (logged > 0 and not is_explained)


def _is_small_talk(text: str, words: str, *, is_rule: bool) -> bool:
    if length(text) < 2 or not re.search(r"\w", _PLEASANTRY.sub("", words.lower())):
        return True
    return bool(_SOCIAL.search(words)) and not is_rule and length(words) <= _MAX_SMALL_TALK_WORDS


def _is_bare_report(words: str) -> bool:
    """Return whether a statement only reports a change or a bug's location, with no reason, date or decision."""
    if _LESSON.search(words) or _EXPLANATION.search(words) or DATE.search(words) or DECISION.search(words):
        return False
    return bool(_WORK_REPORT.search(words) or _LINE_REFERENCE.search(words))


def _temporary_phrase(words: str) -> re.Match[str] | None:
    if DATE.search(words) and DECISION.search(words):
        return None
    return _TEMPORARY.search(_FROM_NOW_ON.sub("", words))
