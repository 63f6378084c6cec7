"""What memory has done for the agents that asked it. Each conversation is one group in every interval."""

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
_MOST_MISSED = 10

_Logged = TypeVar("_Logged", Moment, MeasuredRun)


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    """What came of one record, counted in conversations."""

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
    """By agents, at any time."""


@dataclass(frozen=True, slots=True)
class Missed:
    project: str
    artifact: str
    tasks: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Stats:
    """Apart from `holdout`, the figures are of the conversations that were briefed."""

    project: str | None
    """None for all of them."""
    since: datetime | None
    conversations: int
    runs: int
    """Those of their runs that have been learned."""
    hit_rate: Estimate
    """The share of requests to which any record applied."""
    failure_hit_rate: Estimate
    """The share of failed steps to which a pitfall, a command or a note on the error did."""
    tokens: int
    tokens_per_conversation: Estimate
    search_rounds: Estimate
    """Per run."""
    evidence_recall: Estimate
    """Of the artifacts that served a run, the share that it was told of before it came to them."""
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
    """Those that were given or reported on: first the ones that failed most, then the ones given most."""


def stats(context: Context, *, period: str | timedelta | None, all_projects: bool) -> Stats:
    length = parse_duration(period) if isinstance(period, str) else period
    since = None if length is None else now() - length
    project = None if all_projects else context.project
    with context.read() as store:
        every_log = _by_conversation(store.conversations.moments(project, since=since))
        every_run = _by_conversation(store.run_measures.select(project))
        logs = {key: said for key, own in every_log.items() if (said := [one for one in own if not one.is_withheld])}
        runs = [(key, run) for key in logs for run in every_run.get(key, ())]
        given = [(key, told) for key, own in logs.items() for one in own for told in one.told if not told.is_repeat]
        records = _records(store, project, {told.record for _, told in given})
        revised = {record.id for record in records if _was_revised(store, record)}
        spent = [entry for entry in store.spending.entries(since and since.date()) if project in (None, entry.project)]
        return Stats(
            project=project,
            since=since,
            conversations=len(logs),
            runs=len(runs),
            hit_rate=_hit_rate(logs, Trigger.REQUEST, set(Kind)),
            failure_hit_rate=_hit_rate(logs, Trigger.FAILURE, {Kind.PITFALL, Kind.COMMAND, Kind.NOTE}),
            tokens=sum(moment.tokens for own in logs.values() for moment in own),
            tokens_per_conversation=mean((key, sum(moment.tokens for moment in own)) for key, own in logs.items()),
            search_rounds=mean((key, run.measure.searches) for key, run in runs),
            evidence_recall=share(
                (key, was_offered)
                for key, run in runs
                for was_offered in [True] * run.measure.offered + [False] * len(run.measure.missed)
            ),
            missed_artifacts=_missed(store, [run for _, run in runs]),
            stale_rate=share(
                (key, told.freshness is Freshness.CHANGED)
                for key, told in given
                if told.freshness is not Freshness.UNCHECKED
            ),
            revision_rate=share((at, at < len(revised)) for at in range(_number(store, project, records))),
            revision_rate_of_given=share((record, record in revised) for record in {told.record for _, told in given}),
            spending=_total(spent),
            spending_by_purpose={
                purpose: _total(entry for entry in spent if entry.purpose == purpose)
                for purpose in sorted({entry.purpose for entry in spent})
            },
            holdout=holdout_comparison.compare(every_log, every_run, context.policy.holdout),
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


def _records(store: Transaction, project: str | None, given: set[str]) -> list[Record]:
    """Those of which there is anything to tell, including any that came to the project from elsewhere."""
    own = [record for record in store.records.judged(project) if record.kind is not Kind.TRAJECTORY]
    return own + store.records.get(given - {record.id for record in own})


def _number(store: Transaction, project: str | None, records: Sequence[Record]) -> int:
    """How many records the project has, other than trajectories, with those of `records` that are not among them."""
    counts = [count for count in store.records.counts(project) if count.kind is not Kind.TRAJECTORY]
    counted = {(count.scope, count.scope_id, count.kind) for count in counts}
    others = [record for record in records if (record.scope, record.scope_id, record.kind) not in counted]
    return sum(count.number for count in counts) + len(others)


def _was_revised(store: Transaction, record: Record) -> bool:
    return bool(record.curated) and any(change.action in _REVISIONS for change in store.audit.of(record.id))


def _missed(store: Transaction, runs: Sequence[MeasuredRun]) -> list[Missed]:
    times = Counter(record for run in runs for record in run.measure.missed)
    missed = (Missed(record.scope_id, record.topic, times[record.id]) for record in store.records.get(times))
    return sorted(missed, key=lambda each: (-each.tasks, each.artifact))[:_MOST_MISSED]


def _total(entries: Iterable[model_spending.Spending]) -> dict[str, float]:
    return model_spending.total(entry.usage for entry in entries)._asdict()


def _standings(
    store: Transaction,
    records: Sequence[Record],
    given: set[tuple[Hashable, str]],
    runs: Sequence[tuple[Hashable, MeasuredRun]],
) -> list[Standing]:
    times = Counter(record for _, record in given)
    effects: dict[str, dict[Hashable, Effect]] = defaultdict(dict)
    for key, run in runs:
        for record, effect in run.measure.effects.items():
            if (key, record) in given:
                effects[record][key] = max(effect, effects[record].get(key, effect), key=lambda each: each.rank)
    standings = (_standing(store, record, times[record.id], effects[record.id]) for record in records)
    known = [each for each in standings if each.given or each.reported_helpful or each.reported_wrong]
    return sorted(known, key=lambda each: (-each.failed - each.reported_wrong, -each.given, each.id))


def _standing(store: Transaction, record: Record, given: int, effects: Mapping[Hashable, Effect]) -> Standing:
    followed = {key: effect for key, effect in effects.items() if effect.was_followed}
    ends = Counter(followed.values())
    reports = Counter(entry.helped for entry in store.feedback.on(record.id) if entry.source is SourceKind.TASK_SUMMARY)
    return Standing(
        id=record.id,
        kind=record.kind,
        status=record.status,
        confidence=record.confidence,
        content=record.content,
        given=given,
        followed=len(followed),
        worked=ends[Effect.WORKED],
        failed=ends[Effect.FAILED],
        worked_when_followed=share((key, effect is Effect.WORKED) for key, effect in followed.items()),
        reported_helpful=reports[True],
        reported_wrong=reports[False],
    )
