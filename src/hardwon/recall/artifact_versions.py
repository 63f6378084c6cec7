"""Compare the stored states of an artifact with its current content, or with the hash of that content."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hardwon.core.artifact import State, Use, is_version, version_of
from hardwon.core.lazy_regex import regex
from hardwon.signals.snippets import find, has_extent

# These split a search pattern into its alternatives, and remove the regex syntax that is not literal text.
_OR = regex(r"\\?\|")
_OPERATOR = regex(r"\\\w|\[[^]]*]|\{[\d,]*}")


def can_compare(state: State, content: str) -> bool:
    """Return whether a state can be checked against `content`. A hash can be compared only with a stored hash."""
    return bool(state.version or ((state.snippets or _columns(state)) and not is_version(content)))


def is_same_version(state: State, content: str) -> bool:
    """Return whether the content has the same hash as a state."""
    return any(state.version == _version(text) for text in _raw_and_redacted(content))


def matching_state(states: Sequence[State], content: str) -> State | None:
    """Return the state that matches the content, with its snippets at their current positions, or None.

    `states` must be newest first.
    """
    for text in _raw_and_redacted(content):
        version, newest = _version(text), states[0]
        same = (state for state in states if state.version == version)
        # Finding an older run's snippet says nothing about the part that the newest run used, so an older state counts
        # only if the newest one had replaced it.
        eligible = (state for state in states if state is newest or _was_replaced(state, newest, text))
        if state := next(same, None) or next((state for state in eligible if _is_present(state, text)), None):
            return replace(state, snippets=[find(snippet, text) or snippet for snippet in state.snippets])
    return None


def has_gained(lack: State, content: str) -> bool:
    """Return whether the content now has what a run did not find in it, or no longer has what the run saw instead."""
    patterns = (part for pattern in lack.sought for part in _OR.split(pattern))
    wanted = [words for part in patterns if (words := re.findall(r"\w+", _OPERATOR.sub(" ", part).lower()))]
    lines = content.lower().splitlines()
    if any(all(word in line for word in words) for words in wanted for line in lines):
        return True
    return bool(lack.snippets) and not any(_is_present(lack, text) for text in _raw_and_redacted(content))


def _raw_and_redacted(content: str) -> Iterator[str]:
    """Yield the content, and then its redacted form if that differs, since stored states were redacted."""
    yield content

    from hardwon.signals.redaction import sanitise_and_redact

    if (redacted := sanitise_and_redact(content)) != content:
        yield redacted


def _version(content: str) -> str:
    return content if is_version(content) else version_of(content)


def _columns(state: State) -> Sequence[str]:
    return () if state.use is Use.LACKED else state.sought


def _is_present(state: State, content: str) -> bool:
    """Return whether the content still has the extent, the columns or the snippets that a state recorded."""
    if state.extent:
        return has_extent(content, state.extent)
    if columns := _columns(state):
        return all(re.search(rf"(?<!\w){re.escape(column)}(?!\w)", content, re.IGNORECASE) for column in columns)
    found = (find(snippet, content, is_whole=not snippet.is_fragment) for snippet in state.snippets)
    return bool(state.snippets) and all(found)


def _was_replaced(old: State, new: State, content: str) -> bool:
    """Return whether the newer state overwrote the older one, so that finding the older one means a revert."""
    before, after = _lines_by_number(old), _lines_by_number(new)
    is_rewritten = any(after[number] not in before.values() for number in before.keys() & after.keys())
    is_another_text = new.version and not any(find(snippet, content) for snippet in new.snippets)
    return is_rewritten or bool(is_another_text)


def _lines_by_number(state: State) -> dict[int, str]:
    placed = (enumerate(snippet.text.splitlines(), snippet.line) for snippet in state.snippets if snippet.line)
    return {number: line.strip() for lines in placed for number, line in lines}
