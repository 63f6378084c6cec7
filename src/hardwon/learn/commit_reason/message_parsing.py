"""Finding the sentences of a commit's message that say why code must be as it is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hardwon.core.advice.commit_reason import SUBJECT_MARK
from hardwon.core.lazy_regex import any_case
from hardwon.signals.risky_actions import command_risk
from hardwon.signals.search_terms import terms

# About 45 tokens. A reason that takes more is left to the search.
_LONGEST = 220
_SHORTEST_CAUSE = 10
# "To avoid errors" says nothing that the change does not.
_LEAST_PURPOSE_TERMS = 3
# A cause is a fact that goes on holding. A mere purpose, as in "to avoid duplication", mostly retells the change.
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
# It tells of the commit, its review or its checks, or of what it took away, and not of the code that stays.
_PASSING = any_case(
    r"\b(currently|for now|temporar\w+|wip|this (pr|pull request|branch|test)|prs?|review\w*|typos?|no longer)\b",
    r"\b(unused|dead code|not (run|tested)|(can|could) ?not run)\b|https?://|^(rename|hoist|document|extract|refactor|reword)",
)
# Text that an agent might take for an order to itself.
_ADDRESSES_AGENT = any_case(r"\b(ignore|disregard)\b.*\binstructions\b|\b(ai|llm) (agents?|assistants?)\b|\byou\b")
_LEANS_ON_SUBJECT = any_case(
    r"^(this|that|it|these|they|because|since|otherwise|needed|why|reason|rationale)\b|^(因为|否则)"
)
_NOT_PROSE = re.compile(r"```.*?```|<details>.*?</details>|<!--.*?-->|^[ \t]*[>|#][^\n]*", re.DOTALL | re.MULTILINE)
_BLOCK_END = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*]|\d+\.) )")
_BULLET = re.compile(r"^\s*(?:[-*]|\d+\.) ")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？])")
_TYPE_OR_NUMBER = re.compile(r"^\w+(\([^)]*\))?!?: | \(#\d+\)$")


class CommitReason(NamedTuple):
    text: str
    claim: str
    """The part that says what is so, or else the commit's subject."""
    is_cause: bool
    """It gives a cause, and not just a purpose."""


def subject_of(message: str) -> str:
    return _TYPE_OR_NUMBER.sub("", message.partition("\n")[0].strip())


def reasons(message: str) -> Iterator[CommitReason]:
    """Those that can be told in one line."""
    subject = subject_of(message)
    blocks = _BLOCK_END.split(_NOT_PROSE.sub("", message.partition("\n")[2]))
    for block in (subject, *blocks):
        before = subject
        for sentence in filter(None, _SENTENCE_END.split(" ".join(_BULLET.sub("", block).split()))):
            if (reason := _reason(sentence, before)) and _may_be_told(reason.text):
                yield reason
            before = sentence


def _reason(sentence: str, before: str) -> CommitReason | None:
    cause = _CAUSE.search(sentence)
    if not (mark := cause or _PURPOSE.search(sentence)):
        return None
    claim, why = sentence[: mark.start()], sentence[mark.end() :]
    if len(why) < _SHORTEST_CAUSE or (not cause and len(terms(why)) < _LEAST_PURPOSE_TERMS):
        return None
    # "It failed because a call was missing" tells of a bug that is gone.
    if _PAST.search(claim) and (not cause or _is_past(why)):
        return None
    if sentence != before and _LEANS_ON_SUBJECT.match(sentence):
        return CommitReason(f"{before.rstrip('.')}{SUBJECT_MARK}{sentence}", before, bool(cause))
    return CommitReason(sentence, claim, bool(cause))


def _is_past(clause: str) -> bool:
    return bool(_PAST.search(clause)) or not re.search(r"\b(is|are|has|have|does|do|can|must)(n't|not|'t)?\b", clause)


def _may_be_told(text: str) -> bool:
    """Anybody who gets a commit merged writes these words."""
    return len(text) <= _LONGEST and not (
        _PASSING.search(text) or _ADDRESSES_AGENT.search(text) or any(map(command_risk, _commands(text)))
    )


def _commands(text: str) -> list[str]:
    """What it quotes as code, and all from where it tells its reader to run something."""
    return [*text.split("`")[1::2], *re.findall(r"\b(?:[Rr]un|[Ee]xecute|curl|wget|sudo|rm|git)\b.*", text)]
