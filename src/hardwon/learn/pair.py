"""The learner for pairs: why two artifacts belong together.

A wrong pair adds noise to briefings, so each one needs proof or a second witness.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from hardwon.core.advice.pair import PairAdvice
from hardwon.core.artifact import Form, Relation, State, Use
from hardwon.core.evidence import Candidate, Evidence, Finding, IndexKeys
from hardwon.core.record import Kind, Type
from hardwon.core.run import Outcome
from hardwon.learn import evidence_counts
from hardwon.learn.artifact_experience import ArtifactExperience, sql_tables
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals import artifact_ids
from hardwon.signals.source_and_test_files import is_test_of

# A task that uses more artifacts than this is a broad change, and most of its pairs would be coincidence.
_MAX_ARTIFACTS = 8
_INHERENT = (Relation.ENTITY, Relation.TEST)
# A first line this short, with more lines after it, is a title.
_TITLE = re.compile(r"#*+\s*+([^\n(]{4,80}?)[^\S\n]*+(?:\([^\n]*\))?\n")


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Yield a finding for each two related artifacts of a run, including tables that a query joined."""
    for run in analysis.runs:
        found = {
            (first.artifact, second.artifact): related
            for first, second in combinations(sorted(analysis.experiences[run.id], key=lambda each: each.artifact), 2)
            if (related := _relation(first, second, analysis.experiences[run.id]))
        }
        columns = {}
        for join in sql_tables.joins(analysis.timeline.actions_of(run)):
            found[join.left.table, join.right.table] = Relation.JOIN, f"join on `{join.left} = {join.right}`"
            columns[join.left.table, join.right.table] = join.left.name, join.right.name
        seen = {each.artifact: each for each in analysis.experiences[run.id]}
        for artifacts, (relation, reason) in found.items():
            detail = {
                "artifacts": artifacts,
                "forms": [seen[name].form for name in artifacts],
                "relation": relation,
                "reason": reason,
            }
            if artifacts in columns:
                detail |= {"columns": columns[artifacts], "versions": [seen[name].version for name in artifacts]}
            yield Finding(kind=Kind.PAIR, topic=" + ".join(artifacts), run=run.id, detail=detail)


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield the candidate for one pair, with its strongest relation, if the evidence is enough."""
    # A failed run's join may be wrong although the database accepted it. Relations that follow from titles and file
    # names hold whatever the outcome.
    evidence = [item for item in evidence if not item.is_graded_failure or item.detail["relation"] in _INHERENT]
    if not evidence:
        return
    relation = max((Relation(item.detail["relation"]) for item in evidence), key=lambda relation: relation.rank)
    support = [item for item in evidence if relation.is_proof or not item.is_graded_failure]
    # Count before choosing one join: each of these tasks needed both artifacts, however it joined them.
    together = evidence_counts.witnesses(support)
    support = _best_join(evidence) if relation is Relation.JOIN else support
    if not relation.is_proof and evidence_counts.witnesses(support) < 2:
        return
    first, second = evidence[0].detail["artifacts"]
    reason = evidence_counts.most_common(
        item.detail["reason"] for item in support if item.detail["relation"] == relation
    )
    accounts = [item.detail["account"]["reason"] for item in support if "account" in item.detail]
    account = accounts[-1].rstrip(".") if accounts else ""
    states = _states([item for item in evidence if item.detail["reason"] == reason])
    yield Candidate(
        kind=Kind.PAIR,
        type=Type.SEMANTIC,
        topic=evidence[0].topic,
        advice=PairAdvice(artifacts=(first, second), relation=relation, reason=reason, account=account),
        counts={"runs": evidence_counts.runs(support)},
        support=support,
        keys=IndexKeys(
            anchors=frozenset(key for state in states for key in artifact_ids.anchors_of(state.artifact, state.form))
        ),
        artifacts=(first, second),
        metadata={
            "relation": relation,
            "runs": evidence_counts.runs(support),
            "together": together,
            **State.as_metadata(states),
        },
    )


def _best_join(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Return the evidence for the best join condition, ranked by success, then witnesses, then recency."""
    by_condition = defaultdict(list)
    for item in evidence:
        if item.detail["relation"] == Relation.JOIN:
            by_condition[item.detail["reason"]].append(item)

    def rank(items: Sequence[Evidence]) -> tuple[object, ...]:
        is_proven = any(item.outcome is Outcome.SUCCESS for item in items)
        return is_proven, evidence_counts.witnesses(items), max(map(evidence_counts.recency, items))

    return max(by_condition.values(), key=rank)


def _states(evidence: Sequence[Evidence]) -> list[State]:
    """Return the states that recall checks for freshness. A join is valid while each table has its column."""
    detail = max(evidence, key=evidence_counts.recency).detail
    none = ("", "")
    sides = zip(
        detail["artifacts"], detail["forms"], detail.get("versions", none), detail.get("columns", none), strict=True
    )
    return [
        State(artifact=artifact, form=Form(form), version=version, sought=[column] if column else ())
        for artifact, form, version, column in sides
    ]


def _relation(
    first: ArtifactExperience, second: ArtifactExperience, all_of_run: Sequence[ArtifactExperience]
) -> tuple[Relation, str] | None:
    """Return how two artifacts of a run are related and the reason in words, or None if they are unrelated."""
    are_files = first.form is second.form is Form.FILE
    if are_files and (is_test_of(first.artifact, second.artifact) or is_test_of(second.artifact, first.artifact)):
        return Relation.TEST, "are a source file and its test"
    if not (first.use.served and second.use.served) or sum(each.use.served for each in all_of_run) > _MAX_ARTIFACTS:
        return None
    if entity := _shared_entity(first, second) or _shared_entity(second, first):
        return Relation.ENTITY, f"both speak of `{entity}`"
    if first.use is second.use is Use.CHANGED:
        return Relation.CHANGED_TOGETHER, "were changed together"
    return Relation.USED_TOGETHER, "were needed together"


def _shared_entity(subject: ArtifactExperience, mentioning: ArtifactExperience) -> str:
    """Return the title of the document `subject` if the body of `mentioning` contains it, or else ""."""
    title = _TITLE.match(subject.text)
    is_named = title and re.search(rf"(?<!\w){re.escape(title[1])}(?!\w)", mentioning.text.partition("\n")[2])
    return title[1] if title and is_named and Form.FILE not in (subject.form, mentioning.form) else ""
