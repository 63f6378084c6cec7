"""Matching cues against what happens in a conversation.

A record is filed under one anchor for each cue. An occasion names the anchors that could bear on it, and then checks
the cues of the records found there. The step hook runs this, so it imports little.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from hardwon.core.cue import Cue, CueTrigger
from hardwon.signals import index_anchors
from hardwon.signals.command_classification import invocations

if TYPE_CHECKING:
    from hardwon.core.run import Step

_ANY_FILE = "*"
_WILDCARDS = frozenset("*?[")
# So that `pulls` is found in `repos/o/r/pulls?page=2`, and `--json` in `--json=title`.
_WITHIN_ARGUMENT = r"[\s/=?&,]+"
# The words of a cue must meet in one sentence, or a long plan would hold those of every cue.
_SENTENCE_END = r"(?<=[.!?;])\s+|[\n。！？；]"
# In an error, these differ from one time to the next.
_PATH_OR_NUMBER = r"\S*[/\\]\S*|\b\d+\b"
# Of a longer text, only both ends are looked at.
_TEXT_LENGTH = 20_000


def anchors_of(cues: Iterable[str]) -> set[str]:
    """Those under which a record with these cues is filed."""
    return {anchor for cue in map(Cue.parse, cues) if (anchor := _anchor(cue))}


def is_anchor(anchor: str) -> bool:
    """Whether an anchor is that of a cue."""
    return anchor.startswith("cue:")


def is_for_writing(cue: Cue) -> bool:
    """Whether a cue names a whole kind of file, such as `*.go`, and so a rule for writing them."""
    return cue.when is CueTrigger.FILE and _anchor(cue) == _key(CueTrigger.FILE, _ANY_FILE)


class CueContext:
    """What has just happened, or is about to: a request, a call, an error, or some files being opened."""

    def __init__(self, *, request: str = "", call: str = "", error: str = "", files: Iterable[str] = ()) -> None:
        self._request, self._call, self._files = _ends(request), call, list(files)
        # People paste the errors that they want fixed.
        self._error = _ends(error or request)

    def anchors(self) -> set[str]:
        """All under which a cue that fires could be filed."""
        return {
            *(_key(CueTrigger.REQUEST, word) for sentence in self._sentences for word in sentence),
            *(_key(CueTrigger.COMMAND, name) for names, _ in self._calls for name in names),
            *(_key(CueTrigger.ERROR, word) for word in _words(self._error)),
            *(_key(CueTrigger.FILE, part) for path in self._files for part in (_ANY_FILE, *path.split("/"))),
        }

    def fired(self, cues: Iterable[str]) -> list[Cue]:
        """Those of a record's cues that match."""
        return [cue for cue in map(Cue.parse, cues) if self._fires(cue)]

    def _fires(self, cue: Cue) -> bool:
        match cue.when:
            case CueTrigger.REQUEST if self._sentences:
                return bool(wanted := _stems(cue.text)) and any(wanted <= sentence for sentence in self._sentences)
            case CueTrigger.COMMAND:
                program, *wanted_words = _command_words(cue.text)
                return any(program in names and words.issuperset(wanted_words) for names, words in self._calls)
            case CueTrigger.ERROR if self._error:
                whole, fixed = _words(cue.text), _fixed_words(cue.text)
                return _is_within(whole, self._error_words[0]) or (
                    len(fixed) > 2 and _is_within(fixed, self._error_words[1])
                )
            case CueTrigger.FILE:
                return any(_covers(cue.text, path) for path in self._files)
        return False

    @cached_property
    def _sentences(self) -> list[set[str]]:
        if not self._request:
            return []
        from hardwon.signals.search_terms import stems

        return [set(stems(sentence)) for sentence in re.split(_SENTENCE_END, self._request)]

    @cached_property
    def _calls(self) -> list[tuple[set[str], set[str]]]:
        """For each command, the names by which its program goes, and all its words."""
        return [
            ({_name(call.tool), *map(_name, call.launcher)}, set(_parts(call.command.words)))
            for call in (invocations(self._call) if self._call else ())
        ]

    @cached_property
    def _error_words(self) -> tuple[str, str]:
        return f" {' '.join(_words(self._error))} ", f" {' '.join(_fixed_words(self._error))} "


def call_of(step: "Step") -> str:
    """A step's command. A tool's call is spelled as one too: its name, and the words of its short arguments."""
    if step.action:
        return step.action
    values = (value for value in step.arguments.values() if isinstance(value, str) and "\n" not in value)
    return " ".join((step.tool, *re.findall(r"[\w./-]+", " ".join(value[:200] for value in values))))


def _anchor(cue: Cue) -> str:
    match cue.when:
        case CueTrigger.START:
            return index_anchors.START
        case CueTrigger.REQUEST:
            return _key(cue.when, _longest(_stems(cue.text)))
        case CueTrigger.COMMAND:
            return _key(cue.when, _command_words(cue.text)[0])
        case CueTrigger.ERROR:
            return _key(cue.when, _longest(_fixed_words(cue.text) or _words(cue.text)))
        case CueTrigger.FILE:
            literal = [part for part in _pattern(cue.text).split("/") if part and _WILDCARDS.isdisjoint(part)]
            return _key(cue.when, literal[-1] if literal else _ANY_FILE)
    return ""


def _key(when: CueTrigger, word: str) -> str:
    return f"cue:{when}:{word}"


def _longest(words: Iterable[str]) -> str:
    """The longest word of a cue is likely to be its rarest."""
    return max(sorted(words), key=len, default="")


def _stems(text: str) -> set[str]:
    """A request need not share a cue's articles."""
    from hardwon.signals.search_terms import stems

    return set(stems(text)) - {"a", "an", "the"}


def _command_words(text: str) -> list[str]:
    """The program of a command cue, and the words that must come with it. `<placeholders>` stand for anything."""
    program, *rest = (word.strip("'\"") for word in text.split())
    return [_name(program), *(part for part in _parts(rest) if not part.startswith(("<", "*", "...")))]


def _name(program: str) -> str:
    """Without its folder, or the server of an MCP tool."""
    return re.split(r"[/\\]|__", program)[-1].lower().removesuffix(".exe")


def _parts(words: Iterable[str]) -> Iterator[str]:
    return (part for word in words for part in re.split(_WITHIN_ARGUMENT, word.lower()) if part)


def _words(text: str) -> list[str]:
    """A character of a script without spaces counts as a word."""
    return re.findall(r"[a-z\d_]+|[^\Wa-z\d_]", text.casefold()) if text else []


def _fixed_words(text: str) -> list[str]:
    return _words(" ".join(word for word in text.split() if not re.fullmatch(_PATH_OR_NUMBER, word.strip(":,.()"))))


def _is_within(words: Sequence[str], text: str) -> bool:
    return bool(words) and f" {' '.join(words)} " in text


def _pattern(text: str) -> str:
    return text.replace("\\", "/").removeprefix("./").removeprefix("**/").removesuffix("/**").strip("/")


def _covers(text: str, path: str) -> bool:
    """Whether a pattern matches a file or one of its folders, wherever in the project that lies."""
    from fnmatch import fnmatchcase

    pattern = _pattern(text).replace("/**/", "/*")
    # A name such as `[id].tsx` is no pattern.
    return f"/{pattern}/" in f"/{path}/" or fnmatchcase(f"/{path}/", f"*/{pattern}/*")


def _ends(text: str) -> str:
    return text if len(text) <= _TEXT_LENGTH else f"{text[: _TEXT_LENGTH // 2]}\n{text[-_TEXT_LENGTH // 2 :]}"
