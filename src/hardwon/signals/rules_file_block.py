"""Read and write the marked block of hardwon's rules in a rules file such as AGENTS.md."""

import re
from collections.abc import Mapping

from hardwon.core.errors import UsageError
from hardwon.core.lazy_regex import regex
from hardwon.core.record import Kind, Record
from hardwon.signals.text_cleaning import printable

_BEGIN = "<!-- hardwon:begin (written by `hardwon promote`; edit outside this block) -->"
_END = "<!-- hardwon:end -->"
_BLOCK = regex(r"<!-- hardwon:begin\b.*?-->(.*?)<!-- hardwon:end -->", re.DOTALL)
_RULE = regex(r"^- (.*) <!-- hardwon:(\w+) -->\r?$", re.MULTILINE)
_MARKUP = regex(r"[`*_]+")


def rule_of(record: Record) -> str:
    """Return a record as a one-line rule, which does not change as its evidence grows."""
    text = record.content if "content" in record.curated else record.metadata.get("rule", record.content)
    return " ".join(printable(text).split()).replace("<!--", "<! --").replace("-->", "-- >")


def rules_in(text: str) -> dict[str, str]:
    """Return the rules in a file's block, keyed by record id."""
    block = _BLOCK.search(text)
    return {record: rule for rule, record in _RULE.findall(block[1])} if block else {}


def with_rules(text: str, rules: Mapping[str, str]) -> str:
    """Return a file's text with its block set to `rules`, and everything outside the block unchanged."""
    begins, ends = text.count("<!-- hardwon:begin"), text.count(_END)
    old = _BLOCK.search(text)
    if (begins, ends) != ((1, 1) if old else (0, 0)):
        raise UsageError("its hardwon:begin and hardwon:end markers do not make one block; mend or remove them.")
    if rules == rules_in(text):
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    block = newline.join((_BEGIN, *(f"- {rule} <!-- hardwon:{record} -->" for record, rule in rules.items()), _END))
    if old:
        return text[: old.start()] + block + text[old.end() :]
    gap = "" if not text.strip("\ufeff") else newline if text.endswith("\n") else newline * 2
    return text + gap + block + newline


def holds(text: str, record: Record) -> bool:
    """Return whether a rules file already contains a record's rule, inside or outside hardwon's block."""
    if record.kind not in (Kind.NOTE, Kind.PITFALL, Kind.COMMAND):
        return False
    words = _MARKUP.sub("", rule_of(record)).rstrip(".。").split()
    text = _MARKUP.sub("", text)
    folded = text.casefold()
    if not all(word.casefold() in folded for word in words):  # Much cheaper than compiling the pattern.
        return False
    # Match whole sentences only: "Do not squash commits" does not contain the rule "Squash commits".
    sentence = r"(?:^[\s>+-]*(?:\d+\.)?|[.!?:。！])\s*" + r"\s+".join(map(re.escape, words)) + r"\s*(?:[.!。！]|<!--|$)"
    return bool(re.search(sentence, text, re.IGNORECASE | re.MULTILINE))
