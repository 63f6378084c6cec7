"""The learner for artifacts: what files, tables and documents contributed to tasks, or lacked.

All the evidence on one artifact is summarised into one record.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import msgspec

from hardwon.core.advice.artifact import ArtifactAdvice
from hardwon.core.artifact import Form, Snippet, State, Use
from hardwon.core.evidence import Candidate, Evidence, Finding, Place, description
from hardwon.core.record import Kind, Type
from hardwon.learn import evidence_counts, request_index_keys
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals import artifact_ids, index_anchors
from hardwon.signals.file_access import tool_file_accesses
from hardwon.signals.paths import locate
from hardwon.signals.sql_parsing import names_in
from hardwon.signals.text_cleaning import shorten, title

# How much a match with an earlier task counts for an artifact, by how that task used it. A record reports uses in this
# order. A read counts for little, because agents read many files that turn out not to matter.
_WEIGHTS = {Use.CHANGED: 1.0, Use.USED: 1.0, Use.READ: 0.4, Use.LACKED: -0.4, Use.RETURNED: 0.1}
_FAILED_RUN_WEIGHT = 0.7
_MAX_PLACES = 5
# The embedding model reads about this much.
_TEXT_LENGTH = 1000
_MAX_NAMES = 80
# Enough for the branches that one works on at a time.
_MAX_STATES = 4
_MAX_MODEL_DESCRIPTIONS = 8
_LACK_LENGTH = 100


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Yield a finding for each artifact that a run consulted, and for each edit that was undone."""
    for run in analysis.runs:
        for experience in analysis.experiences[run.id]:
            detail = {
                "use": experience.use,
                "form": experience.form,
                "contribution": experience.contribution,
                "text": experience.text[:_TEXT_LENGTH].strip(),
                "names": list(dict.fromkeys(experience.names))[:_MAX_NAMES],
                "snippets": msgspec.to_builtins(list(experience.snippets)),
                "version": experience.version,
                "extent": experience.extent,
                "sought": list(experience.sought)[:_MAX_NAMES],
                "quotable": list(experience.quotable),
                "missing": list(experience.missing),
                "defined": sorted(names_in(experience.text)) if experience.is_definition else [],
                "model": run.model,
                **(request_index_keys.detail(run, run.request) if run.is_private else {}),
            }
            yield Finding(
                kind=Kind.ARTIFACT,
                topic=experience.artifact,
                run=run.id,
                places=tuple(dict.fromkeys(experience.places))[:_MAX_PLACES],
                detail={name: value for name, value in detail.items() if value},
            )
        for number, step in enumerate(run.steps, 1):
            for access in tool_file_accesses(step) if step.undone else ():
                path = locate(access.path, step.cwd or run.cwd, analysis.timeline.root)
                places = (Place(run.id, number),)
                yield Finding(kind=Kind.ARTIFACT, topic=path, run=run.id, places=places, detail={"use": Use.UNDONE})


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield the candidate for one artifact."""
    undone = [item for item in evidence if _use(item) is Use.UNDONE]
    evidence = _oldest_first([item for item in evidence if _use(item) is not Use.UNDONE])
    if not evidence:
        return
    artifact, revision = evidence[0].topic, _revision_reason(evidence)
    by_use = {use: items for use in _WEIGHTS if (items := [item for item in evidence if _use(item) is use])}
    support = next(iter(by_use.values()))
    dropped = _dropped_columns([item for item in evidence if item.detail["form"] == Form.TABLE])
    evidence = _without_outdated_lacks(evidence)
    lacks = [item for item in evidence if _use(item) is Use.LACKED and item not in support]
    form = max((Form(item.detail["form"]) for item in evidence), key=lambda form: form.rank)
    known = [replace(state, form=form) for state in (*states(support), *states(lacks))]
    counts = {use.value: evidence_counts.runs(items) for use, items in by_use.items()}
    lacked, lacked_for = _latest_lack(evidence)
    tasks = request_index_keys.keys((item, _weight(item)) for item in evidence)
    yield Candidate(
        kind=Kind.ARTIFACT,
        type=Type.SEMANTIC,
        topic=artifact,
        advice=ArtifactAdvice(
            artifact=artifact,
            use=next(iter(by_use)),
            contribution=known[0].contribution,
            lacked=lacked,
            lacked_for=lacked_for,
            is_undone=bool(undone),
        ),
        counts=counts | ({Use.UNDONE.value: evidence_counts.runs(undone)} if undone else {}),
        support=support,
        against=evidence_counts.witnesses(undone),
        keys=replace(
            tasks,
            anchors=frozenset({*artifact_ids.anchors_of(artifact, form), _name_anchor(artifact, form)}),
            passages={**tasks.passages, **dict.fromkeys(_descriptions(evidence), 1.0)},
        ),
        artifacts=(artifact,),
        metadata={
            **counts,
            **State.as_metadata(known),
            **({"revised": revision} if revision else {}),
            **({"quotable": quotable} if (quotable := support[-1].detail.get("quotable")) else {}),
            **({"dropped": dropped} if dropped else {}),
        },
    )


def states(evidence: Sequence[Evidence]) -> list[State]:
    """Return an artifact's distinct states when runs used it, newest first.

    Recall compares these with its current state to check freshness.
    """
    distinct: dict[object, State] = {}
    for item in reversed(_oldest_first([item for item in evidence if _use(item) is not Use.UNDONE])):
        state = State(
            artifact=item.topic,
            form=Form(item.detail["form"]),
            use=_use(item),
            version=item.detail.get("version", ""),
            snippets=_snippets(item),
            extent="" if _is_quoted_by_model(item) else item.detail.get("extent", ""),
            sought=item.detail.get("sought", ()) if _use(item) is Use.LACKED else (),
            contribution="" if _use(item) is Use.LACKED else _detail_value(item, "contribution"),
            run=item.run,
            time=item.time.isoformat() if item.time else "",
            model=item.detail.get("model", ""),
        )
        distinct.setdefault(state.version or frozenset((*state.sought, *(part.text for part in state.snippets))), state)
    return list(distinct.values())[:_MAX_STATES]


def states_behind(advice: str, evidence: Sequence[Evidence]) -> list[State]:
    """Return the states of an artifact on which advice of another kind depends.

    For a table, only the columns that the advice names are included.
    """
    found = states(evidence)
    if not any(state.form is Form.TABLE for state in found):
        # The fix may be to create the file, so a missing file counts as deleted only if git says so.
        return [replace(state, form=Form.UNKNOWN) for state in found]
    columns = sorted(names_in(advice) & {name for item in evidence for name in item.detail.get("names", ())})
    return [
        State(artifact=found[0].artifact, form=Form.TABLE, version=found[0].version * bool(columns), sought=columns)
    ]


def _is_quoted_by_model(item: Evidence) -> bool:
    return bool(item.detail.get("account", {}).get("snippets"))


def _snippets(item: Evidence) -> list[Snippet]:
    quoted = [Snippet(**snippet) for snippet in _detail_value(item, "snippets")]
    return [replace(snippet, is_fragment=True) for snippet in quoted] if _is_quoted_by_model(item) else quoted


def _without_outdated_lacks(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Drop the evidence that an artifact lacked something if a later run changed it or saw another version."""
    current: list[Evidence] = []
    is_changed, newest = False, None
    for item in reversed(evidence):
        version = item.detail.get("version")
        newest = newest or version
        is_changed |= _use(item) is Use.CHANGED or version not in (None, newest)
        if not (is_changed and _use(item) is Use.LACKED):
            current.append(item)
    return current[::-1]


def _oldest_first(evidence: Sequence[Evidence]) -> list[Evidence]:
    return sorted(evidence, key=evidence_counts.recency)


def _detail_value(item: Evidence, name: str) -> Any:
    """Return a field of the evidence's detail, preferring a chat model's value to the one that the rules found."""
    return item.detail.get("account", {}).get(name) or item.detail.get(name, "")


def _use(item: Evidence) -> Use:
    return Use(_detail_value(item, "use"))


def _latest_lack(evidence: Sequence[Evidence]) -> tuple[str, str]:
    """Return what the artifact last lacked or, if that is unknown, the task for which it was no help.

    Both are empty if it has helped a task since.
    """
    for item in reversed(evidence):
        if _use(item) is Use.LACKED:
            lacked = shorten(_detail_value(item, "contribution"), _LACK_LENGTH).rstrip(".")
            return lacked, "" if lacked else title(item.task)
        if _use(item).served:
            break
    return "", ""


def _weight(item: Evidence) -> float:
    return _WEIGHTS[_use(item)] * (_FAILED_RUN_WEIGHT if item.is_graded_failure else 1)


def _name_anchor(artifact: str, form: Form) -> str:
    return (
        index_anchors.table_name(artifact)
        if form is Form.TABLE
        else index_anchors.file_name(artifact_ids.normalise(artifact))
    )


def _dropped_columns(evidence: Sequence[Evidence]) -> list[str]:
    """Return the columns that queries once used, but that a later error or table definition shows to be gone."""
    has_column: dict[str, bool] = {}
    for item in evidence:
        if definition := item.detail.get("defined"):
            has_column = {name: name in definition for name in has_column}
        has_column |= {name: False for name in item.detail.get("missing", ()) if name in has_column}
        has_column |= dict.fromkeys(item.detail.get("names", ()), True)
    return sorted(name for name, is_there in has_column.items() if not is_there)


def _descriptions(evidence: Sequence[Evidence]) -> list[str]:
    """Return the passages to index: the artifact's text or names, and a model's descriptions of what it contributed."""
    text = next((item.detail["text"] for item in reversed(evidence) if "text" in item.detail), "")
    names = list(dict.fromkeys(name for item in evidence for name in item.detail.get("names", ())))[:_MAX_NAMES]
    accounts = [item.detail.get("account", {}).get("contribution") for item in evidence if _use(item) is not Use.LACKED]
    texts = (text or ", ".join(names), *list(filter(None, accounts))[-_MAX_MODEL_DESCRIPTIONS:])
    return [description(evidence[0].topic, text) for text in texts]


def _revision_reason(evidence: Sequence[Evidence]) -> str:
    """Return a sentence on why the record differs from its older evidence, or "" if it does not."""
    consulted = [item for item in evidence if _use(item).served or _use(item) is Use.LACKED]
    for old, new in reversed(list(pairwise(consulted))):
        versions = {old.detail.get("version"), new.detail.get("version")}
        if _use(old).served != _use(new).served:
            helped, failed = (new, old) if _use(new).served else (old, new)
            return f"It served run {helped.run}, and {'earlier' if failed is old else 'later'} failed run {failed.run}."
        if None not in versions and len(versions) > 1:
            return f"Run {new.run} saw another version than run {old.run} had."
    authors = [item.detail["account"]["by"] for item in evidence if "account" in item.detail]
    return f"The model {authors[-1]} went over it." if authors else ""
