"""Compute statistics on how memory has helped agents. Confidence intervals treat each conversation as one group."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

from hardwon.core import model_spending
from hardwon.core.briefing import Freshness
from hardwon.core.briefing_effect import Effect
from hardwon.core.briefing_log import Moment, Trigger
from hardwon.core.confidence_intervals import Estimate, mean, share
from hardwon.core.record import Kind, Record, SourceKind, Status
from hardwon.core.times import now, parse_duration
from hardwon.flows.context import Context
from hardwon.flows.effectiveness import holdout_comparison
from hardwon.store import Transaction
from hardwon.store.run_measures import MeasuredRun

_REVISIONS = {"edited", "rejected", "deprecated"}
_MAX_MISSED = 10

_Logged = TypeVar("_Logged", Moment, MeasuredRun)


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    """How often one record was given and followed, and with what result, counted in conversations."""

    id: str
    kind: Kind
    status: Status
    confidence: float
    content: str
    given: int
    followed: int
    worked: int
    failed: int
    worked_when_followed: Estimate
    reported_helpful: int
    reported_wrong: int
    """`reported_helpful` and `reported_wrong` count agents' reports from any time, not only the chosen period."""


@dataclass(frozen=True, slots=True)
class Missed:
    """An artifact that tasks needed but were not told about in time."""

    project: str
    artifact: str
    tasks: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Stats:
    """Statistics on briefings and their effects. Apart from `holdout`, they leave out withheld conversations."""

    project: str | None
    """The project, or None for all projects."""
    since: datetime | None
    conversations: int
    runs: int
    """How many runs of those conversations have been learned."""
    hit_rate: Estimate
    """The share of requests to which any record applied."""
    failure_hit_rate: Estimate
    """The share of failed steps to which a pitfall, a command or a note applied."""
    tokens: int
    tokens_per_conversation: Estimate
    search_rounds: Estimate
    """The mean number of searches per run."""
    evidence_recall: Estimate
    """The share of the artifacts that runs needed which a briefing named before the agent reached them."""
    missed_artifacts: Sequence[Missed]
    stale_rate: Estimate
    """Of the records that were checked against their artifacts when given, the share that had changed."""
    revision_rate: Estimate
    """The share of the records, other than trajectories, that a person has edited, rejected or deprecated."""
    revision_rate_of_given: Estimate
    spending: Mapping[str, float]
    """The calls to models, their tokens and their cost."""
    spending_by_purpose: Mapping[str, Mapping[str, float]]
    holdout: holdout_comparison.Holdout
    records: Sequence[Standing]
    """The records that were given or reported on, sorted by most failures and then by most often given."""


def stats(context: Context, *, period: str | timedelta | None, all_projects: bool) -> Stats:
    """Return the statistics for the latest `period`, or for all time if that is None."""
    length = parse_duration(period) if isinstance(period, str) else period
    since = None if length is None else now() - length
    project = None if all_projects else context.project
    with context.read() as store:
        all_logs = _by_conversation(store.conversations.moments(project, since=since))
        all_runs = _by_conversation(store.run_measures.select(project))
        logs = {
            key: briefed
            for key, log in all_logs.items()
            if (briefed := [moment for moment in log if not moment.is_withheld])
        }
        runs = [(key, run) for key in logs for run in all_runs.get(key, ())]
        given = [
            (key, told) for key, log in logs.items() for moment in log for told in moment.told if not told.is_repeat
        ]
        records = _records_to_report(store, project, {told.record for _, told in given})
        revised = {record.id for record in records if _was_revised(store, record)}
        spent = [entry for entry in store.spending.entries(since and since.date()) if project in (None, entry.project)]
        return Stats(
            project=project,
            since=since,
            conversations=len(logs),
            runs=len(runs),
            hit_rate=_hit_rate(logs, Trigger.REQUEST, set(Kind)),
            failure_hit_rate=_hit_rate(logs, Trigger.FAILURE, {Kind.PITFALL, Kind.COMMAND, Kind.NOTE}),
            tokens=sum(moment.tokens for log in logs.values() for moment in log),
            tokens_per_conversation=mean((key, sum(moment.tokens for moment in log)) for key, log in logs.items()),
            search_rounds=mean((key, run.measure.searches) for key, run in runs),
            evidence_recall=share(
                (key, was_offered)
                for key, run in runs
                for was_offered in [True] * run.measure.offered + [False] * len(run.measure.missed)
            ),
            missed_artifacts=_most_missed(store, [run for _, run in runs]),
            stale_rate=share(
                (key, told.freshness is Freshness.CHANGED)
                for key, told in given
                if told.freshness is not Freshness.UNCHECKED
            ),
            revision_rate=share((at, at < len(revised)) for at in range(_count_records(store, project, records))),
            revision_rate_of_given=share((record, record in revised) for record in {told.record for _, told in given}),
            spending=_total(spent),
            spending_by_purpose={
                purpose: _total(entry for entry in spent if entry.purpose == purpose)
                for purpose in sorted({entry.purpose for entry in spent})
            },
            holdout=holdout_comparison.compare(all_logs, all_runs, context.policy.holdout),
            records=_standings(store, records, {(key, told.record) for key, told in given}, runs),
        )


def _by_conversation(entries: Iterable[_Logged]) -> dict[Hashable, list[_Logged]]:
    grouped: dict[Hashable, list[_Logged]] = defaultdict(list)
    for entry in entries:
        grouped[entry.user, entry.project, entry.conversation].append(entry)
    return dict(grouped)


def _hit_rate(logs: Mapping[Hashable, Sequence[Moment]], trigger: Trigger, kinds: set[Kind]) -> Estimate:
    return share(
        (key, any(told.kind in kinds for told in moment.told))
        for key, moments in logs.items()
        for moment in moments
        if moment.trigger is trigger
    )


def _records_to_report(store: Transaction, project: str | None, given: set[str]) -> list[Record]:
    """Return the project's curated or reported records other than trajectories, plus those in `given`."""
    judged = [record for record in store.records.judged(project) if record.kind is not Kind.TRAJECTORY]
    return judged + store.records.get(given - {record.id for record in judged})


def _count_records(store: Transaction, project: str | None, records: Sequence[Record]) -> int:
    """Count the project's records other than trajectories, plus any of `records` that this leaves out."""
    counts = [count for count in store.records.counts(project) if count.kind is not Kind.TRAJECTORY]
    counted = {(count.scope, count.scope_id, count.kind) for count in counts}
    others = [record for record in records if (record.scope, record.scope_id, record.kind) not in counted]
    return sum(count.number for count in counts) + len(others)


def _was_revised(store: Transaction, record: Record) -> bool:
    return bool(record.curated) and any(change.action in _REVISIONS for change in store.audit.of(record.id))


def _most_missed(store: Transaction, runs: Sequence[MeasuredRun]) -> list[Missed]:
    occurrences = Counter(record for run in runs for record in run.measure.missed)
    missed = (
        Missed(record.scope_id, record.topic, occurrences[record.id]) for record in store.records.get(occurrences)
    )
    return sorted(missed, key=lambda each: (-each.tasks, each.artifact))[:_MAX_MISSED]


def _total(entries: Iterable[model_spending.Spending]) -> dict[str, float]:
    return model_spending.total(entry.usage for entry in entries)._asdict()


def _standings(
    store: Transaction,
    records: Sequence[Record],
    given: set[tuple[Hashable, str]],
    runs: Sequence[tuple[Hashable, MeasuredRun]],
) -> list[Standing]:
    occurrences = Counter(record for _, record in given)
    effects: dict[str, dict[Hashable, Effect]] = defaultdict(dict)
    for key, run in runs:
        for record, effect in run.measure.effects.items():
            if (key, record) in given:
                effects[record][key] = max(effect, effects[record].get(key, effect), key=lambda each: each.rank)
    standings = (_standing(store, record, occurrences[record.id], effects[record.id]) for record in records)
    known = [each for each in standings if each.given or each.reported_helpful or each.reported_wrong]
    return sorted(known, key=lambda each: (-each.failed - each.reported_wrong, -each.given, each.id))


def _standing(store: Transaction, record: Record, given: int, effects: Mapping[Hashable, Effect]) -> Standing:
    followed = {key: effect for key, effect in effects.items() if effect.was_followed}
    results = Counter(followed.values())
    reports = Counter(entry.helped for entry in store.feedback.on(record.id) if entry.source is SourceKind.TASK_SUMMARY)
    return Standing(
        id=record.id,
        kind=record.kind,
        status=record.status,
        confidence=record.confidence,
        content=record.content,
        given=given,
        followed=len(followed),
        worked=results[Effect.WORKED],
        failed=results[Effect.FAILED],
        worked_when_followed=share((key, effect is Effect.WORKED) for key, effect in followed.items()),
        reported_helpful=reports[True],
        reported_wrong=reports[False],
    )
