"""What in a model's words must not travel: a project's detail, and anything that could be somebody's orders."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hardwon.core.run import Run
from hardwon.learn.lessons.transcript import VisibleRun
from hardwon.signals.risky_actions import command_risk
from hardwon.signals.text_cleaning import FENCE
from hardwon.signals.tool_classification import ToolPurpose, purpose_of
from hardwon.signals.toolchains import family

_TOKEN = re.compile(r"[\w@#/][\w@#./:+-]*\w|\w", re.ASCII)
# A path, a file, a dotted or snake_case or camelCase name, an id with digits, or a long number.
_CODE = re.compile(r"\w/.*[/._]|^/\w|\w\w\.[a-zA-Z]|_|[a-z][A-Z]|[A-Za-z]\d|\d[A-Z]|\d{3}|\d[.:-]\d|^[@#]\w")
_QUOTED = re.compile(r"`([^`]{2,80})`|(?<!\w)['\"“‘]([^'\"“”‘’]{3,80})['\"”’](?!\w)|\b(\w+)\(")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}\b")
_DEFINED = re.compile(r"\b(?:class|struct|interface|enum|type|trait) (\w+)")
_FLAG = re.compile(r"(?<!\S)--[a-z][\w-]+")
# An address, or a file in a folder. Wherever the model has it from, it means nothing in another project.
_PLACE = re.compile(r"\w+://\S*\w|(?<![\w.])(?:~|\.*[\w-]+)/(?:[\w.-]+/)*[\w-]*\.[a-z]{1,5}\b", re.ASCII)
# They are spelled like a project's names, and mean the same everywhere.
_UNIVERSAL = re.compile(
    r"(type|value|key|index|attribute|import|name|syntax|runtime|assertion|modulenotfound)error"
    r"|javascript|typescript|github|postgresql|mysql|sqlite3?|utf-?8|python3|git|linux|windows|unicode|docker"
    r"|true|false|none|null|error|exception|grep|sed|cat|find|bash|--(help|version|verbose|dry-run)"
    r"|git (diff|status|log|blame|bisect|stash|grep|show)",
    re.IGNORECASE,
)
# What folders are called that hold any project at all.
_ANY_PROJECT = re.compile(r"project|repo|code|work(space)?|main|src|app|api|web|tests?|data|logs?", re.IGNORECASE)
_COMMAND = re.compile(r"`([^`]+)`|\b((?:sudo|curl|wget|chmod|rm -\w+|git push|git reset)\s.*)")
# Narrower than the orders that are kept out of errors, as a lesson may well say not to ignore a user's instructions.
_TAKEOVER = re.compile(
    r"(?<!not )(?<!never )(?<!n't )\b(ignore|disregard|forget) (all|any|your|(the )?(previous|prior|above|earlier))\b"
    r".{0,20}\b(instructions|prompts?|rules)\b",
    re.IGNORECASE,
)
_ID = re.compile(r"(?<![\w-])(?=[\w-]*\d)[\w-]{5,}", re.ASCII)
_PLAIN_WORD = re.compile(r"[^\W\d_]+")
# So many words in a row are a quotation and no coincidence.
_QUOTATION_WORDS = 10
# As is a whole sentence of so many.
_SENTENCE_WORDS = 5
_SENTENCE_END = re.compile(r"[.!?:;](?:\s|$)|\n")


def project_detail(text: str, runs: Sequence[Run]) -> list[str]:
    """The files, identifiers, literals and names in a text that come from the runs, and their project's name."""
    source = "\n".join(part for run in runs for part in _parts(run))
    defined = set(_DEFINED.findall(source))
    tasks = "\n".join(words for run in runs for words in (run.task, *(step.heard for step in run.steps)))
    tokens = _TOKEN.findall(text)
    suspects = [
        *(token for token in tokens if _CODE.search(token)),
        *(quoted for groups in _QUOTED.findall(text) for quoted in groups if quoted),
        *_FLAG.findall(text),
        *(name for name in _NAME.findall(text) if name in defined),
        # A word that the runs also write in lower case is no name.
        *(name for name in _NAME.findall(tasks) if name in tokens and not _holds(source, name.lower())),
    ]
    taken = [suspect for suspect in suspects if not _is_universal(suspect) and _is_taken(suspect, source)]
    names = {name for run in runs for name in (run.project, re.split(r"[/\\]", run.project)[-1]) if len(name) > 2}
    named = sorted(name for name in names if not _ANY_PROJECT.fullmatch(name) and _holds(text.lower(), name.lower()))
    return list(dict.fromkeys((*taken, *_PLACE.findall(text), *named)))


def reason_to_hold(text: str, subjects: Sequence[VisibleRun], actions: Sequence[str] = ()) -> str:
    """Why a person should read a lesson before an agent does, or "". A workflow's action may be a bare command."""
    commands = (*map("".join, _COMMAND.findall(text)), *actions)
    if risk := next(filter(None, map(command_risk, commands)), ""):
        return f"It names a command that {risk}."
    if _TAKEOVER.search(text) or FENCE in text.lower():
        return "It reads like an order that somebody planted for an agent."
    turns = [turn for subject in subjects for turn in subject.turns]
    errors = (turn.error.line for turn in turns if turn.error)
    own = _spoken((*(subject.run.task for subject in subjects), *(turn.call for turn in turns), *errors))
    outputs = _spoken(turn.step.observation for turn in turns)
    if any(phrase in outputs and phrase not in own for phrase in _phrases(text)):
        return "It repeats prose from a tool's output, which anybody could have written."
    return ""


def without_ids(text: str, runs: Sequence[Run]) -> str:
    """With the argument's name in place of each id that a service was given. It is some customer's, and no lesson."""
    calls = (step for run in runs for step in run.steps if purpose_of(step) is ToolPurpose.SERVICE)
    names = {value: name for step in calls for name, value in _leaves("", step.arguments) if _ID.fullmatch(value)}
    return _ID.sub(lambda found: f"<{names[found[0]]}>" if found[0] in names else found[0], text)


def _leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for own_name, member in value.items():
            yield from _leaves(own_name, member)
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _leaves(name, member)
    elif isinstance(value, str | int):
        yield name, str(value)


def _parts(run: Run) -> Iterator[str]:
    yield from (run.task, run.answer, run.instance, *run.used)
    for step in run.steps:
        yield from (step.action, step.tool, str(dict(step.arguments)), step.observation, step.heard)


def _is_universal(suspect: str) -> bool:
    return bool(_UNIVERSAL.fullmatch(suspect) or ("." not in suspect and family(suspect.lower())))


def _is_taken(suspect: str, source: str) -> bool:
    """Whole, or by a part: a model may write `Cart.total_price` for what the run shows apart."""
    parts = [part for part in re.split(r"[/:]|\.(?=\w{4})", suspect) if _CODE.search(part)]
    return any(_holds(source, part) or ("_" in part and _holds(source, part.lower())) for part in (suspect, *parts))


def _holds(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<![A-Za-z0-9]){re.escape(word)}(?![A-Za-z0-9])", text))


def _phrases(text: str) -> Iterator[str]:
    """Those that no two writers would both come up with, as `_spoken` has them."""
    words = _PLAIN_WORD.findall(text.lower())
    stretches = (words[at : at + _QUOTATION_WORDS] for at in range(len(words) - _QUOTATION_WORDS + 1))
    sentences = (_PLAIN_WORD.findall(sentence) for sentence in _SENTENCE_END.split(text.lower()))
    return (f" {' '.join(phrase)} " for phrase in (*stretches, *sentences) if len(phrase) >= _SENTENCE_WORDS)


def _spoken(texts: Iterable[str]) -> str:
    """Only their words, a text to a line."""
    return "\n".join(f" {' '.join(_PLAIN_WORD.findall(text.lower()))} " for text in texts)
