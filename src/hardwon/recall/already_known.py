"""Check whether an agent already has a record's advice, from its rules files or from the request."""

import re
from functools import lru_cache

from hardwon.core.record import Kind, Record
from hardwon.signals import rules_file_block
from hardwon.signals.command_classification import invocations
from hardwon.signals.search_terms import terms

# A sentence that has this share of a note's terms is taken to say the same. The share is high because a single word,
# such as "draft" or "pnpm", may be all that a short note adds.
_MIN_TERM_SHARE = 0.88
_EMPHASIS = frozenset(terms("always never ever important"))
# A note with fewer terms could match by chance.
_MIN_TERMS = 2
# A rule that the user had to repeat in this many conversations is not being followed.
_IGNORED_RULE_WITNESSES = 3
_SENTENCE_END = r"(?<=[.!?])\s+|[\n。！？]"
_NEGATION = r"(?i)\b(?:not|never|no|avoid|without|instead)\b|n['’]t\b|[不别勿]"
_CODE = r"(?ms)^\s*```[^\n]*\n(.*?)^\s*```|`([^`\n]+)`"
# Only the start of a request is checked. The rest is usually pasted text or a plan.
_REQUEST_LENGTH = 4000


def in_rules(text: str, record: Record) -> bool:
    """Return whether the text of a rules file makes a record redundant.

    It does not if the logs show that the rule is wrong, or that agents ignore it.
    """
    if record.id in rules_file_block.rules_in(text):
        return rules_file_block.holds(text, record)
    if record.kind is Kind.COMMAND and "content" not in record.curated:
        return record.topic in _command_purposes(text) and not record.metadata.get("warns_of")
    if record.kind is Kind.NOTE and record.source.kind.is_a_person and record.witnesses >= _IGNORED_RULE_WITNESSES:
        return False
    return rules_file_block.holds(text, record) or (record.kind is Kind.NOTE and _states_note(text, record))


def in_request(request: str, record: Record) -> bool:
    """Return whether a request itself states what a note says. A question never does."""
    is_question = request.rstrip().endswith(("?", "？"))
    return (
        bool(request)
        and record.kind is Kind.NOTE
        and not is_question
        and _states_note(request[:_REQUEST_LENGTH], record)
    )


def _states_note(text: str, note: Record) -> bool:
    """Return whether one sentence of a text says the same as a note."""
    note_text = str(note.advice.get("text") or note.advice.get("rider") or note.content)
    wanted, is_negated = set(terms(note_text)) - _EMPHASIS, bool(re.search(_NEGATION, note_text))
    return len(wanted) >= _MIN_TERMS and any(
        len(wanted & sentence_terms) >= _MIN_TERM_SHARE * len(wanted)
        # Numbers and negation must agree: "port 9091" is not "port 8081", and "never use X" is not "use X".
        and set(re.findall(r"\d+", note_text)) <= set(re.findall(r"\d+", sentence))
        and bool(re.search(_NEGATION, sentence)) == is_negated
        for sentence, sentence_terms in _sentences(text)
    )


@lru_cache(maxsize=8)
def _sentences(text: str) -> list[tuple[str, frozenset[str]]]:
    return [(sentence, frozenset(terms(sentence))) for sentence in re.split(_SENTENCE_END, text) if sentence]


@lru_cache(maxsize=8)
def _command_purposes(text: str) -> frozenset[str]:
    """Return the purposes of the commands in a rules file, such as test, build, lint or format."""
    lines = (
        line.strip().removeprefix("$ ") for parts in re.findall(_CODE, text) for line in "".join(parts).splitlines()
    )
    return frozenset(
        call.purpose.value for line in lines if " " in line or line.isalpha() for call in invocations(line)
    )
