"""Check a model's lessons for project detail, customers' ids and injected instructions."""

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
# A URL, or a file in a folder. Wherever the model got it, it means nothing in another project.
_URL_OR_PATH = re.compile(r"\w+://\S*\w|(?<![\w.])(?:~|\.*[\w-]+)/(?:[\w.-]+/)*[\w-]*\.[a-z]{1,5}\b", re.ASCII)
# These look like a project's identifiers, but mean the same everywhere.
_UNIVERSAL = re.compile(
    r"(type|value|key|index|attribute|import|name|syntax|runtime|assertion|modulenotfound)error"
    r"|javascript|typescript|github|postgresql|mysql|sqlite3?|utf-?8|python3|git|linux|windows|unicode|docker"
    r"|true|false|none|null|error|exception|grep|sed|cat|find|bash|--(help|version|verbose|dry-run)"
    r"|git (diff|status|log|blame|bisect|stash|grep|show)",
    re.IGNORECASE,
)
# Generic folder names that identify no project.
_ANY_PROJECT = re.compile(r"project|repo|code|work(space)?|main|src|app|api|web|tests?|data|logs?", re.IGNORECASE)
_COMMAND = re.compile(r"`([^`]+)`|\b((?:sudo|curl|wget|chmod|rm -\w+|git push|git reset)\s.*)")
# Narrower than the pattern that filters errors, since a lesson may rightly say not to ignore a user's instructions.
_PROMPT_INJECTION = re.compile(
    r"(?<!not )(?<!never )(?<!n't )\b(ignore|disregard|forget) (all|any|your|(the )?(previous|prior|above|earlier))\b"
    r".{0,20}\b(instructions|prompts?|rules)\b",
    re.IGNORECASE,
)
_ID = re.compile(r"(?<![\w-])(?=[\w-]*\d)[\w-]{5,}", re.ASCII)
_PLAIN_WORD = re.compile(r"[^\W\d_]+")
# This many identical words in a row are a quotation rather than a coincidence.
_QUOTATION_WORDS = 10
# So is a whole sentence of this many words.
_SENTENCE_WORDS = 5
_SENTENCE_END = re.compile(r"[.!?:;](?:\s|$)|\n")


def project_detail(text: str, runs: Sequence[Run]) -> list[str]:
    """Return the files, identifiers, literals and names in a text that come from the runs or name their project."""
    source = "\n".join(part for run in runs for part in _texts_of(run))
    defined = set(_DEFINED.findall(source))
    tasks = "\n".join(words for run in runs for words in (run.task, *(step.heard for step in run.steps)))
    tokens = _TOKEN.findall(text)
    suspects = [
        *(token for token in tokens if _CODE.search(token)),
        *(quoted for groups in _QUOTED.findall(text) for quoted in groups if quoted),
        *_FLAG.findall(text),
        *(name for name in _NAME.findall(text) if name in defined),
        # A word that the runs also write in lower case is no name.
        *(name for name in _NAME.findall(tasks) if name in tokens and not _contains_word(source, name.lower())),
    ]
    from_runs = [suspect for suspect in suspects if not _is_universal(suspect) and _occurs_in(suspect, source)]
    names = {name for run in runs for name in (run.project, re.split(r"[/\\]", run.project)[-1]) if len(name) > 2}
    named = sorted(
        name for name in names if not _ANY_PROJECT.fullmatch(name) and _contains_word(text.lower(), name.lower())
    )
    return list(dict.fromkeys((*from_runs, *_URL_OR_PATH.findall(text), *named)))


def reason_to_hold(text: str, subjects: Sequence[VisibleRun], actions: Sequence[str] = ()) -> str:
    """Return why a person should review a lesson before an agent reads it, or "".

    A workflow's `actions` are checked as commands, since they may have no backticks.
    """
    commands = (*map("".join, _COMMAND.findall(text)), *actions)
    if risk := next(filter(None, map(command_risk, commands)), ""):
        return f"It names a command that {risk}."
    if _PROMPT_INJECTION.search(text) or FENCE in text.lower():
        return "It reads like an order that somebody planted for an agent."
    step_summaries = [step_summary for subject in subjects for step_summary in subject.turns]
    errors = (step_summary.error.line for step_summary in step_summaries if step_summary.error)
    own = _words_only(
        (*(subject.run.task for subject in subjects), *(step_summary.call for step_summary in step_summaries), *errors)
    )
    outputs = _words_only(step_summary.step.observation for step_summary in step_summaries)
    if any(phrase in outputs and phrase not in own for phrase in _phrases(text)):
        return "It repeats prose from a tool's output, which anybody could have written."
    return ""


def without_ids(text: str, runs: Sequence[Run]) -> str:
    """Replace each id that was passed to a service with its argument's name, since it is some customer's data."""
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


def _texts_of(run: Run) -> Iterator[str]:
    yield from (run.task, run.answer, run.instance, *run.used)
    for step in run.steps:
        yield from (step.action, step.tool, str(dict(step.arguments)), step.observation, step.heard)


def _is_universal(suspect: str) -> bool:
    return bool(_UNIVERSAL.fullmatch(suspect) or ("." not in suspect and family(suspect.lower())))


def _occurs_in(suspect: str, source: str) -> bool:
    """Return whether a name or a part of it is in the source: a model may join `Cart` and `total_price` itself."""
    parts = [part for part in re.split(r"[/:]|\.(?=\w{4})", suspect) if _CODE.search(part)]
    return any(
        _contains_word(source, part) or ("_" in part and _contains_word(source, part.lower()))
        for part in (suspect, *parts)
    )


def _contains_word(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<![A-Za-z0-9]){re.escape(word)}(?![A-Za-z0-9])", text))


def _phrases(text: str) -> Iterator[str]:
    """Yield the phrases that are too long to match by chance, normalised as by `_words_only`."""
    words = _PLAIN_WORD.findall(text.lower())
    stretches = (words[at : at + _QUOTATION_WORDS] for at in range(len(words) - _QUOTATION_WORDS + 1))
    sentences = (_PLAIN_WORD.findall(sentence) for sentence in _SENTENCE_END.split(text.lower()))
    return (f" {' '.join(phrase)} " for phrase in (*stretches, *sentences) if len(phrase) >= _SENTENCE_WORDS)


def _words_only(texts: Iterable[str]) -> str:
    """Reduce texts to their lower-case words, one text per line."""
    return "\n".join(f" {' '.join(_PLAIN_WORD.findall(text.lower()))} " for text in texts)
