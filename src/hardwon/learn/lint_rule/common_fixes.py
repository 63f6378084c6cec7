"""Find what the edits that satisfied a lint rule have in common."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from hardwon.learn.lint_rule.messages import GAP
from hardwon.learn.lint_rule.violations import CodeChange
from hardwon.signals.lint_patterns import SUPPRESSION

T = TypeVar("T")
Changes = Sequence[Sequence[CodeChange]]
"""The changes of each conversation."""

_STRING_OR_COMMENT = re.compile(
    r""""(?:\\.|[^"\\\n])*"|(?<![\w&<])'(?:\\.|[^'\\\n])*'|(?:^|\s)(?://|#\s).*""", re.MULTILINE
)
_TOKEN = re.compile(r""""[^"]*"|\w+(?:(?:\.|::)\w+)*|[=!<>:&|?+-]+|\S""")
_CALL = re.compile(r"\w+(?:(?:\.|::)\w+)+(?=\()")
_DISCARD = re.compile(r"\b_ :?= ")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_MAX_SWAPPED_TOKENS = 3
_MAX_ADDED_TOKENS = 8
# Two conversations may share code by chance, but hardly if they are half of all that fixed the violation.
_USUAL_SHARE = 0.5
# From this many conversations on, a smaller share is enough: the others often differ only in a variable's name.
_MANY = 3
_SHARE_OF_MANY = 1 / 3
# Below this share, a suppression is an exception and not the project's practice.
_SUPPRESSED_SHARE = 0.25


def replacement(changes: Changes) -> tuple[str, str] | None:
    """Return the commonest (old, new) swap of a few tokens, or None if none recurs."""
    counts = _recurring(_without_suppressions(changes), _swaps)
    return max(counts, key=lambda swap: (counts[swap], swap), default=None)


def addition(changes: Changes) -> str:
    """Return the most informative sequence of tokens that was usually added, or ""."""
    counts = _recurring(_without_suppressions(changes), _additions)
    return max(counts, key=lambda code: (counts[code] * len(re.findall(r"\w", code)), len(code), code), default="")


def suppression(changes: Changes, rule: str) -> str:
    """Return the comment or attribute with which the project usually suppresses the rule, or ""."""
    written = [{_general_form(found) for change in own if (found := change.suppression(rule))} for own in changes]
    counts = Counter(form for forms in written for form in forms)
    if sum(map(bool, written)) < max(2, _SUPPRESSED_SHARE * len(changes)):
        return ""
    return min(counts, key=lambda form: (form.count(","), -counts[form], len(form), form))


def calls(code: str) -> set[str]:
    """Return the qualified names of the functions that some code calls."""
    return set(_CALL.findall(_strip_literals(code)))


def trigger(sources: Sequence[Sequence[str]]) -> str:
    """Return what the offending lines usually do: make one call, or discard a value. `sources` is per conversation."""
    texts = ["\n".join(own) for own in sources]
    counts = Counter(code for text in texts for code in calls(text) | ({"_ ="} if _DISCARD.search(text) else set()))
    usual = [code for code, number in counts.items() if number >= _MANY and number > _USUAL_SHARE * len(sources)]
    return max(usual, key=lambda code: (counts[code], code), default="")


def _without_suppressions(changes: Changes) -> Changes:
    """Drop the changes that suppress a rule instead of fixing the code."""
    real = ([change for change in own if not SUPPRESSION.search(change.new)] for own in changes)
    return [own for own in real if own]


def _recurring(changes: Changes, features: Callable[[str, str], Iterable[T]]) -> dict[T, int]:
    counts = Counter(
        feature
        for own in changes
        for feature in {
            each for change in own for each in features(_strip_literals(change.old), _strip_literals(change.new))
        }
    )
    enough = min(max(2, _USUAL_SHARE * len(changes)), max(_MANY, _SHARE_OF_MANY * len(changes)))
    return {each: number for each, number in counts.items() if number >= enough}


def _strip_literals(text: str) -> str:
    """Remove comments, and reduce each string to an ellipsis and its last format verb."""

    def blank(match: re.Match[str]) -> str:
        if match[0][0] not in "\"'":
            return ""
        verbs = re.findall(r"%[a-z]", match[0])
        return f'"{GAP}{"".join(verbs[-1:])}"'

    return _STRING_OR_COMMENT.sub(blank, text)


def _swaps(old: str, new: str) -> Iterator[tuple[str, str]]:
    before, after = list(_TOKEN.finditer(old)), list(_TOKEN.finditer(new))
    matcher = difflib.SequenceMatcher(None, [token[0] for token in before], [token[0] for token in after])
    # If lines were added or removed, tokens that happen to line up did not replace each other.
    for kind, start, end, new_start, new_end in matcher.get_opcodes() if old.count("\n") == new.count("\n") else ():
        if kind == "replace" and max(end - start, new_end - new_start) <= _MAX_SWAPPED_TOKENS:
            removed, added = _text(before[start:end]), _text(after[new_start:new_end])
            if _is_balanced(removed) and _is_balanced(added) and "_" not in (removed, added):
                yield removed, added


def _additions(old: str, new: str) -> Iterator[str]:
    for line in new.splitlines():
        tokens = list(_TOKEN.finditer(line))
        for start, first in enumerate(tokens):
            if first[0][0].isalpha() or first[0] in ("@", "#", "||", "->"):
                for end in range(start + 1, min(start + _MAX_ADDED_TOKENS, len(tokens)) + 1):
                    code = _text(tokens[start:end])
                    if _is_meaningful(code) and code not in old:
                        yield code


def _is_meaningful(code: str) -> bool:
    """Return whether code is one expression or clause that reads alone, and more than keywords and variables."""
    outside = re.sub(r"\(.*\)", "()", code)
    is_fragment = re.search(r"[^\w)\]]$|[,;]|\s:?=\s", outside) or re.fullmatch(r"[\w ]+", code)
    return not is_fragment and _is_balanced(code)


def _is_balanced(code: str) -> bool:
    """Return whether code is one line with balanced brackets, and does not begin with a blanked string."""
    expected = []
    for character in code:
        if character in _CLOSING:
            expected.append(_CLOSING[character])
        elif character in ")]}" and (not expected or expected.pop() != character):
            return False
    return not expected and "\n" not in code and not code.startswith('"')


def _text(tokens: Sequence[re.Match[str]]) -> str:
    return tokens[0].string[tokens[0].start() : tokens[-1].end()]


def _general_form(directive: re.Match[str]) -> str:
    """Return a suppression with the word `reason` in place of the reason that it gave."""
    rest = directive.string[directive.end() :].partition("\n")[0]
    text = re.sub(r'reason = "[^"]*"', f'reason = "{GAP}"', directive[0])
    if reason := re.match(r"( *(?://|--|#|:|-) *| )(?=\w)", rest):
        text += f"{reason[1]}reason"
    closer = re.search(r" ?(\*/|-->)", rest)
    return text + closer[0] if closer else text
