"""Find the sentences of a commit message that explain why the code is as it is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hardwon.core.advice.commit_reason import SUBJECT_MARK
from hardwon.core.lazy_regex import any_case
from hardwon.signals.risky_actions import command_risk
from hardwon.signals.search_terms import terms

# About 45 tokens. A longer reason makes no note, and is found only by search.
_MAX_REASON_LENGTH = 220
_MIN_CAUSE_LENGTH = 10
# "To avoid errors" says nothing that the change does not.
_MIN_PURPOSE_TERMS = 3
# A cause is a fact that stays true. A mere purpose, as in "to avoid duplication", mostly restates the change.
_CAUSE = any_case(
    r"\bbecause\b|\bor else\b|\bthe reason is\b|^(why|reason|rationale):|\b(due|owing) to\b",
    r"(^|[,;:(] ?|\bwould )otherwise\b(?!.*\b(same|unchanged)\b)",
    r"(^|, )since (?!v?\d|then|last|commit|#)|\bsince(?=( \S+){1,5} (is|are|has|does|can|\w{3,}s (an?|the|\d+))\b)",
    r"\b(weil|parce qu|porque|perché|omdat|потому что)|因为|否则|由于|なぜなら|때문",
)
_PURPOSE = any_case(r"\bso that\b|\bto (avoid|prevent)\b|\b(on purpose|deliberately|intentionally)\b")
_PAST = any_case(
    r"\b(was|were|had|did|wasn't|weren't|didn't|previously|used to|the old|caused|failed|broke|leaked|crashed|fixes)\b"
)
# Text about the commit, its review, its checks or what it removed, rather than about the code that remains.
_TEMPORARY = any_case(
    r"\b(currently|for now|temporar\w+|wip|this (pr|pull request|branch|test)|prs?|review\w*|typos?|no longer)\b",
    r"\b(unused|dead code|not (run|tested)|(can|could) ?not run)\b|https?://|^(rename|hoist|document|extract|refactor|reword)",
)
# Text that an agent might take as an instruction to itself.
_ADDRESSES_AGENT = any_case(r"\b(ignore|disregard)\b.*\binstructions\b|\b(ai|llm) (agents?|assistants?)\b|\byou\b")
_REFERS_BACK = any_case(
    r"^(this|that|it|these|they|because|since|otherwise|needed|why|reason|rationale)\b|^(因为|否则)"
)
_NOT_PROSE = re.compile(r"```.*?```|<details>.*?</details>|<!--.*?-->|^[ \t]*[>|#][^\n]*", re.DOTALL | re.MULTILINE)
_BLOCK_END = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*]|\d+\.) )")
_BULLET = re.compile(r"^\s*(?:[-*]|\d+\.) ")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？])")
_TYPE_OR_NUMBER = re.compile(r"^\w+(\([^)]*\))?!?: | \(#\d+\)$")


class CommitReason(NamedTuple):
    """A sentence of a commit message that gives a reason."""

    text: str
    claim: str
    """The part that the reason explains, or else the preceding sentence or the commit's subject."""
    is_cause: bool
    """Whether it gives a cause, and not just a purpose."""


def subject_of(message: str) -> str:
    """Return a commit's first line, without a prefix such as `fix:` or a trailing pull request number."""
    return _TYPE_OR_NUMBER.sub("", message.partition("\n")[0].strip())


def reasons(message: str) -> Iterator[CommitReason]:
    """Yield the reasons in a commit message that are short and safe enough to give to an agent."""
    subject = subject_of(message)
    blocks = _BLOCK_END.split(_NOT_PROSE.sub("", message.partition("\n")[2]))
    for block in (subject, *blocks):
        before = subject
        for sentence in filter(None, _SENTENCE_END.split(" ".join(_BULLET.sub("", block).split()))):
            if (reason := _reason(sentence, before)) and _is_fit_for_briefing(reason.text):
                yield reason
            before = sentence


def _reason(sentence: str, before: str) -> CommitReason | None:
    cause = _CAUSE.search(sentence)
    if not (mark := cause or _PURPOSE.search(sentence)):
        return None
    claim, why = sentence[: mark.start()], sentence[mark.end() :]
    if len(why) < _MIN_CAUSE_LENGTH or (not cause and len(terms(why)) < _MIN_PURPOSE_TERMS):
        return None
    # "It failed because a call was missing" describes a bug that is gone.
    if _PAST.search(claim) and (not cause or _is_past(why)):
        return None
    if sentence != before and _REFERS_BACK.match(sentence):
        return CommitReason(f"{before.rstrip('.')}{SUBJECT_MARK}{sentence}", before, bool(cause))
    return CommitReason(sentence, claim, bool(cause))


def _is_past(clause: str) -> bool:
    return bool(_PAST.search(clause)) or not re.search(r"\b(is|are|has|have|does|do|can|must)(n't|not|'t)?\b", clause)


def _is_fit_for_briefing(text: str) -> bool:
    """Return whether a reason is short, lasting and safe. Anybody who gets a commit merged can write this text."""
    return len(text) <= _MAX_REASON_LENGTH and not (
        _TEMPORARY.search(text) or _ADDRESSES_AGENT.search(text) or any(map(command_risk, _commands(text)))
    )


def _commands(text: str) -> list[str]:
    """Return the inline code in a text, and the rest of any line from where it names a command to run."""
    return [*text.split("`")[1::2], *re.findall(r"\b(?:[Rr]un|[Ee]xecute|curl|wget|sudo|rm|git)\b.*", text)]
