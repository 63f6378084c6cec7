"""Match records' cues against what happens in a conversation.

A record is indexed under one anchor for each cue. A `CueContext` lists the anchors to look up, and then checks the cues
of the records that were found. The step hook runs this module, so it imports little.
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
_ARGUMENT_SEPARATOR = r"[\s/=?&,]+"
# All the words of a cue must occur in one sentence. Otherwise a long plan would match every cue.
_SENTENCE_END = r"(?<=[.!?;])\s+|[\n。！？；]"
# These parts of an error vary between occurrences.
_PATH_OR_NUMBER = r"\S*[/\\]\S*|\b\d+\b"
# Only the beginning and the end of a longer text are matched.
_MAX_TEXT_LENGTH = 20_000


def anchors_of(cues: Iterable[str]) -> set[str]:
    """Return the anchors under which a record with these cues is indexed."""
    return {anchor for cue in map(Cue.parse, cues) if (anchor := _anchor(cue))}


def is_anchor(anchor: str) -> bool:
    """Return whether an anchor was derived from a cue."""
    return anchor.startswith("cue:")


def is_for_writing(cue: Cue) -> bool:
    """Return whether a cue names a whole type of file, such as `*.go`, and so is about writing such files."""
    return cue.when is CueTrigger.FILE and _anchor(cue) == _key(CueTrigger.FILE, _ANY_FILE)


class CueContext:
    """An event to match cues against: a request, a tool call, an error, or some files being opened."""

    def __init__(self, *, request: str = "", call: str = "", error: str = "", files: Iterable[str] = ()) -> None:
        self._request, self._call, self._files = _truncate_middle(request), call, list(files)
        # People paste the errors that they want fixed.
        self._error = _truncate_middle(error or request)

    def anchors(self) -> set[str]:
        """Return every anchor under which a matching cue could be indexed."""
        return {
            *(_key(CueTrigger.REQUEST, word) for sentence in self._sentences for word in sentence),
            *(_key(CueTrigger.COMMAND, name) for names, _ in self._calls for name in names),
            *(_key(CueTrigger.ERROR, word) for word in _words(self._error)),
            *(_key(CueTrigger.FILE, part) for path in self._files for part in (_ANY_FILE, *path.split("/"))),
        }

    def fired(self, cues: Iterable[str]) -> list[Cue]:
        """Return those of a record's cues that match this context."""
        return [cue for cue in map(Cue.parse, cues) if self._fires(cue)]

    def _fires(self, cue: Cue) -> bool:
        match cue.when:
            case CueTrigger.REQUEST if self._sentences:
                return bool(wanted := _stems(cue.text)) and any(wanted <= sentence for sentence in self._sentences)
            case CueTrigger.COMMAND:
                program, *wanted_words = _command_words(cue.text)
                return any(program in names and words.issuperset(wanted_words) for names, words in self._calls)
            case CueTrigger.ERROR if self._error:
                whole, stable = _words(cue.text), _stable_words(cue.text)
                return _occurs_in(whole, self._error_words[0]) or (
                    len(stable) > 2 and _occurs_in(stable, self._error_words[1])
                )
            case CueTrigger.FILE:
                return any(_matches_path(cue.text, path) for path in self._files)
        return False

    @cached_property
    def _sentences(self) -> list[set[str]]:
        if not self._request:
            return []
        from hardwon.signals.search_terms import stems

        return [set(stems(sentence)) for sentence in re.split(_SENTENCE_END, self._request)]

    @cached_property
    def _calls(self) -> list[tuple[set[str], set[str]]]:
        """For each command, the names of its program and launchers, and the set of its words."""
        return [
            ({_name(call.tool), *map(_name, call.launcher)}, set(_parts(call.command.words)))
            for call in (invocations(self._call) if self._call else ())
        ]

    @cached_property
    def _error_words(self) -> tuple[str, str]:
        return f" {' '.join(_words(self._error))} ", f" {' '.join(_stable_words(self._error))} "


def call_of(step: "Step") -> str:
    """Return a step's command, or for a tool call its name followed by the words of its one-line arguments."""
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
            return _key(cue.when, _longest(_stable_words(cue.text) or _words(cue.text)))
        case CueTrigger.FILE:
            literal = [part for part in _pattern(cue.text).split("/") if part and _WILDCARDS.isdisjoint(part)]
            return _key(cue.when, literal[-1] if literal else _ANY_FILE)
    return ""


def _key(when: CueTrigger, word: str) -> str:
    return f"cue:{when}:{word}"


def _longest(words: Iterable[str]) -> str:
    """Return the longest word, which is likely to be the rarest."""
    return max(sorted(words), key=len, default="")


def _stems(text: str) -> set[str]:
    """Return the stems of a cue's words without the articles, which a request need not repeat."""
    from hardwon.signals.search_terms import stems

    return set(stems(text)) - {"a", "an", "the"}


def _command_words(text: str) -> list[str]:
    """Return the program of a command cue, followed by the required words. `<placeholders>` are left out."""
    program, *rest = (word.strip("'\"") for word in text.split())
    return [_name(program), *(part for part in _parts(rest) if not part.startswith(("<", "*", "...")))]


def _name(program: str) -> str:
    """Return a program's name in lower case, without its folder or MCP server prefix."""
    return re.split(r"[/\\]|__", program)[-1].lower().removesuffix(".exe")


def _parts(words: Iterable[str]) -> Iterator[str]:
    return (part for word in words for part in re.split(_ARGUMENT_SEPARATOR, word.lower()) if part)


def _words(text: str) -> list[str]:
    """Split text into lower-case words. Each non-ASCII letter is a word, since some scripts have no spaces."""
    return re.findall(r"[a-z\d_]+|[^\Wa-z\d_]", text.casefold()) if text else []


def _stable_words(text: str) -> list[str]:
    """Return the words of an error that stay the same between occurrences: all but paths and numbers."""
    return _words(" ".join(word for word in text.split() if not re.fullmatch(_PATH_OR_NUMBER, word.strip(":,.()"))))


def _occurs_in(words: Sequence[str], text: str) -> bool:
    return bool(words) and f" {' '.join(words)} " in text


def _pattern(text: str) -> str:
    return text.replace("\\", "/").removeprefix("./").removeprefix("**/").removesuffix("/**").strip("/")


def _matches_path(text: str, path: str) -> bool:
    """Return whether a file cue's pattern matches a path or one of its folders, at any depth in the project."""
    from fnmatch import fnmatchcase

    pattern = _pattern(text).replace("/**/", "/*")
    # Also compare literally, because a name such as `[id].tsx` is not meant as a pattern.
    return f"/{pattern}/" in f"/{path}/" or fnmatchcase(f"/{path}/", f"*/{pattern}/*")


def _truncate_middle(text: str) -> str:
    return (
        text if len(text) <= _MAX_TEXT_LENGTH else f"{text[: _MAX_TEXT_LENGTH // 2]}\n{text[-_MAX_TEXT_LENGTH // 2 :]}"
    )
