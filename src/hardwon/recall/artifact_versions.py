"""An artifact's past states, compared with its present content or with the hash of that."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hardwon.core.artifact import State, Use, is_version, version_of
from hardwon.core.lazy_regex import regex
from hardwon.signals.snippets import find, has_extent

# What stands between the alternatives of a pattern, and what in a pattern is no word of the text.
_OR = regex(r"\\?\|")
_OPERATOR = regex(r"\\\w|\[[^]]*]|\{[\d,]*}")


def can_compare(state: State, content: str) -> bool:
    return bool(state.version or ((state.snippets or _columns(state)) and not is_version(content)))


def is_same_version(state: State, content: str) -> bool:
    return any(state.version == _version(text) for text in _readings(content))


def matching_state(states: Sequence[State], content: str) -> State | None:
    """Of some states, newest first, the one that the content bears out, with its snippets' places now."""
    for text in _readings(content):
        version, newest = _version(text), states[0]
        same = (state for state in states if state.version == version)
        # That an older run's part is still there says nothing of the part that the newest one used.
        rivals = (state for state in states if state is newest or _was_replaced(state, newest, text))
        if state := next(same, None) or next((state for state in rivals if _holds(state, text)), None):
            return replace(state, snippets=[find(snippet, text) or snippet for snippet in state.snippets])
    return None


def has_gained(lack: State, content: str) -> bool:
    """Whether the content has what a run sought in vain, or no longer has what that run saw instead."""
    patterns = (part for pattern in lack.sought for part in _OR.split(pattern))
    wanted = [words for part in patterns if (words := re.findall(r"\w+", _OPERATOR.sub(" ", part).lower()))]
    lines = content.lower().splitlines()
    if any(all(word in line for word in words) for words in wanted for line in lines):
        return True
    return bool(lack.snippets) and not any(_holds(lack, text) for text in _readings(content))


def _readings(content: str) -> Iterator[str]:
    """What was stored had its secrets taken out."""
    yield content

    from hardwon.signals.redaction import sanitise_and_redact

    if (cleaned := sanitise_and_redact(content)) != content:
        yield cleaned


def _version(content: str) -> str:
    return content if is_version(content) else version_of(content)


def _columns(state: State) -> Sequence[str]:
    return () if state.use is Use.LACKED else state.sought


def _holds(state: State, content: str) -> bool:
    if state.extent:
        return has_extent(content, state.extent)
    if columns := _columns(state):
        return all(re.search(rf"(?<!\w){re.escape(column)}(?!\w)", content, re.IGNORECASE) for column in columns)
    found = (find(snippet, content, is_whole=not snippet.is_fragment) for snippet in state.snippets)
    return bool(state.snippets) and all(found)


def _was_replaced(old: State, new: State, content: str) -> bool:
    """Whether the newer state stood in the older one's place, so that finding the older means that it is back."""
    before, after = _lines(old), _lines(new)
    is_rewritten = any(after[at] not in before.values() for at in before.keys() & after.keys())
    is_another_text = new.version and not any(find(snippet, content) for snippet in new.snippets)
    return is_rewritten or bool(is_another_text)


def _lines(state: State) -> dict[int, str]:
    placed = (enumerate(snippet.text.splitlines(), snippet.line) for snippet in state.snippets if snippet.line)
    return {number: line.strip() for lines in placed for number, line in lines}
