"""Whether an agent has a record's advice already, from its rules files or from the request."""

import re
from functools import lru_cache

from hardwon.core.record import Kind, Record
from hardwon.signals import rules_file_block
from hardwon.signals.command_classification import invocations
from hardwon.signals.search_terms import terms

# A text with this share of a note's terms in one sentence says what the note does. In a short note one word,
# such as "draft" or "pnpm", may be all that it adds.
_SAME_WORDS = 0.88
_EMPHASIS = frozenset(terms("always never ever important"))
# Fewer terms than this meet by chance.
_LEAST_TERMS = 2
# A rule that the user had to repeat in this many conversations is not being followed.
_KEEPS_BEING_BROKEN = 3
_SENTENCE_END = r"(?<=[.!?])\s+|[\n。！？]"
_DENIAL = r"(?i)\b(?:not|never|no|avoid|without|instead)\b|n['’]t\b|[不别勿]"
_CODE = r"(?ms)^\s*```[^\n]*\n(.*?)^\s*```|`([^`\n]+)`"
# Further into a request lies a paste or a plan.
_REQUEST_LENGTH = 4000


def in_rules(text: str, record: Record) -> bool:
    """Whether rules files make a record needless. They do not where the logs show a rule to be wrong or ignored."""
    if record.id in rules_file_block.rules_in(text):
        return rules_file_block.holds(text, record)
    if record.kind is Kind.COMMAND and "content" not in record.curated:
        return record.topic in _purposes(text) and not record.metadata.get("warns_of")
    if record.kind is Kind.NOTE and record.source.kind.is_a_person and record.witnesses >= _KEEPS_BEING_BROKEN:
        return False
    return rules_file_block.holds(text, record) or (record.kind is Kind.NOTE and _is_said(text, record))


def in_request(request: str, record: Record) -> bool:
    """Whether a request says a note itself."""
    is_question = request.rstrip().endswith(("?", "？"))
    return (
        bool(request) and record.kind is Kind.NOTE and not is_question and _is_said(request[:_REQUEST_LENGTH], record)
    )


def _is_said(text: str, note: Record) -> bool:
    words = str(note.advice.get("text") or note.advice.get("rider") or note.content)
    wanted, denies = set(terms(words)) - _EMPHASIS, bool(re.search(_DENIAL, words))
    return len(wanted) >= _LEAST_TERMS and any(
        len(wanted & held) >= _SAME_WORDS * len(wanted)
        # "Port 8081" is not said by "port 9091", nor "use X" by "never use X".
        and set(re.findall(r"\d+", words)) <= set(re.findall(r"\d+", sentence))
        and bool(re.search(_DENIAL, sentence)) == denies
        for sentence, held in _sentences(text)
    )


@lru_cache(maxsize=8)
def _sentences(text: str) -> list[tuple[str, frozenset[str]]]:
    return [(sentence, frozenset(terms(sentence))) for sentence in re.split(_SENTENCE_END, text) if sentence]


@lru_cache(maxsize=8)
def _purposes(text: str) -> frozenset[str]:
    """What the commands in a rules file are for: to test, build, lint or format."""
    lines = (
        line.strip().removeprefix("$ ") for parts in re.findall(_CODE, text) for line in "".join(parts).splitlines()
    )
    return frozenset(call.role.value for line in lines if " " in line or line.isalpha() for call in invocations(line))
