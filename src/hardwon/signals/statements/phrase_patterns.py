"""Phrase patterns and text functions that the statement classifier and the junk filter share."""

import re

from hardwon.core.lazy_regex import any_case

_QUOTED = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`|\"[^\"\n]+\"|“[^”\n]+”|「[^」\n]+」|(?<!\w)'[^'\n]+'(?!\w)", re.S)
_VERBS = """
    add always answer apply ask avoid be build bump call check clear commit configure create delete deploy disable do
    document don't edit enable ensure explain export follow format generate give import include indent install keep
    lint log make mark mention merge mock name never open pass pin prefer prefix push put raise read rebase rebuild
    regenerate remove reply respond restart run set show sign skip squash start stick stop store summarise summarize
    tag talk tell test treat update use validate verify wait wrap write
"""

INSTRUCTION = any_case(
    # A verb that opens a clause, unless it is a noun there: "Build artifacts are cached".
    rf"(?:^|[,;:.] )\W*(?:(?:please|only|also|first|then|just) )*(?:{'|'.join(_VERBS.split())}) "
    r"(?!(?:\w+ )?(?:is|are|was|were|lives?|takes?|runs|uses|has)\b)",
    r"^(?!(?:\w+(?:ing|ly|ed)|\w+[^s]s|\w{1,3}|after|before|once|when|while|since|from|with|under|inside|only)\b)"
    r"[a-z]+ (?:the|an?|all|every|each|your) ",
    r"\b(?:must|should|shall|(?:has|have|needs?) to|may not|make sure|be sure to|remember to)\b",
    r"必须|务必|不要|不许|不准|不得|禁止|严禁|应该|应当|记得|一律|请(?!求)|尽量|尽可能|(?<![主重需只摘想])要(?!求|素)",
    r"(?<![区特分类级识个告性错])别(?![的人名])",
    r"(?:^|[，,；。])(?:使用|用|先|运行|执行|保持|避免|统一|优先)|[前后时]，?(?:先|都|需要)|都用",
)
"""Matches an instruction: a phrase that tells somebody what to do."""

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = any_case(
    r"(?<!\d)20\d\d[-/.]\d\d?(?:[-/.]\d\d?)?(?![\d:])",
    rf"\b{_MONTH} \d{{1,4}}(?:st|nd|rd|th)?\b|\b\d\d?(?:st|nd|rd|th)? (?:of )?{_MONTH}\b|\bQ[1-4] 20\d\d|\bin 20\d\d\b",
    r"\d{4} ?年|\d\d? ?月 ?\d\d? ?[日号]",
)

DECISION = any_case(
    r"\b(?:decided|decision|agreed|chose|opted|settled on|went with|voted|ruled out|turned down|declined|vetoed)\b",
    r"\b(?:we|team|i|they) (?:\w+ )?(?:rejected|dropped|abandoned|evaluated|tried|considered|picked)\b",
    r"决定|否决|选定|商定|敲定|放弃了|拒绝了|驳回",
)


def own_words(text: str) -> str:
    """Replace code and quotations with a placeholder, so that a rule about the word "maybe" is not a guess."""
    return _QUOTED.sub("CODE", text.replace("’", "'")).strip()


def length(text: str) -> int:
    """Return a text's length in words, counting up to two Chinese characters as one word."""
    return len(re.findall(r"[\u3400-\u9fff]{1,2}|[^\s\u3400-\u9fff]*[^\W\u3400-\u9fff][^\s\u3400-\u9fff]*", text))
