"""Aggregate a replay's trials into a report. Every confidence interval treats the runs of one task as one cluster."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from hardwon.core.briefing_effect import Effect
from hardwon.core.confidence_intervals import Estimate, mean, share
from hardwon.core.record import Kind
from hardwon.lab.replay.replay_run import Failure, FollowUp, OfferedFix, ReplayTrial
from hardwon.traces import Skipped

CAVEAT = (
    "These are opportunities, not proven savings: the runs never saw this advice. "
    "A holdout in `hardwon stats` measures the real effect."
)
_CURVE_POINTS = 10
# A point of the curve that rests on fewer runs is only noise.
_RUNS_PER_POINT = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplaySegment:
    """The figures for a subset of the runs: one project, or one point of the learning curve."""

    name: str
    runs: int
    advised: Estimate
    matched: Estimate
    runs_with_a_changed_file: Estimate
    tokens: Estimate


@dataclass(frozen=True, slots=True, kw_only=True)
class RecurringError:
    """One error of one project, with counts over the failed steps that got a fix for it."""

    project: str
    error: str
    advice: str
    """The latest advice that was given."""
    advised: int
    checked: int
    """The number of advised steps after which the run got past the error."""
    matched: int


@dataclass(frozen=True, slots=True, kw_only=True)
class AdvisedFailure:
    """A failed step that got a fix."""

    run: str
    project: str
    step: int
    error: str
    advice: str
    found: str
    sequel: FollowUp


@dataclass(frozen=True, slots=True, kw_only=True)
class Shares:
    """The rates that a replay measures, each with its confidence interval."""

    advised: Estimate
    """The share of failed steps that got a fix."""
    matched: Estimate
    """Among the advised steps after which the run got past the error, the share where it did so as advised."""
    repeats_warned: Estimate
    """Among the failed steps that repeat an earlier run's error, the share that a briefing had warned of."""
    repeats_answered: Estimate
    """The share of those repeats that got a fix at the step."""
    repeats_covered: Estimate
    """The share of those repeats that got a warning, a fix, or both."""
    changed_files: Estimate
    """The share of changed files that the opening briefing named."""
    runs_with_a_changed_file: Estimate
    """Among the runs that changed files, the share whose opening briefing named at least one of them."""
    no_bearing: Estimate
    """The share of the records given that had no bearing on the run. Notes and lessons are not counted."""
    no_bearing_by_kind: dict[Kind, Estimate]


@dataclass(frozen=True, slots=True, kw_only=True)
class Replay:
    """The report of a replay."""

    runs: int
    runs_undated: int
    tasks: int
    steps: int
    failures: int
    failures_repeated: int
    repeated_slips: int
    """How many of the repeated failures are only assertion or syntax errors."""
    failures_advised: int
    advice_checked: int
    advice_matched: int
    steps_between: int
    tokens: int
    shares: Shares
    steps_between_per_recovery: Estimate
    tokens_per_run: Estimate
    curve: Sequence[ReplaySegment]
    projects: Sequence[ReplaySegment]
    mistakes: Sequence[RecurringError]
    verdicts: Sequence[AdvisedFailure]
    skipped: Sequence[Skipped]
    caveat: str = CAVEAT


def report(trials: Sequence[ReplayTrial], skipped: Sequence[Skipped]) -> Replay:
    """Aggregate the trials, which must be in the order of the replay."""
    failures = [failure for trial in trials for failure in trial.failures]
    answers = list(_offered_fixes(trials))
    follow_ups = Counter(answer.sequel for *_, answer in answers)
    between = [(trial.task, answer.steps_between) for trial, _, answer in answers if answer.steps_between is not None]
    overall = _segment("", trials)
    return Replay(
        runs=len(trials),
        runs_undated=sum(not trial.is_dated for trial in trials),
        tasks=len({trial.task for trial in trials}),
        steps=sum(trial.steps for trial in trials),
        failures=len(failures),
        failures_repeated=sum(failure.is_repeat for failure in failures),
        repeated_slips=sum(failure.is_repeat and failure.is_slip for failure in failures),
        failures_advised=len(answers),
        advice_checked=len(answers) - follow_ups[FollowUp.NOT_PAST],
        advice_matched=follow_ups[FollowUp.MATCHED],
        steps_between=sum(steps for _, steps in between),
        tokens=sum(trial.tokens for trial in trials),
        shares=_shares(trials, overall),
        steps_between_per_recovery=mean(between),
        tokens_per_run=overall.tokens,
        curve=_curve(trials),
        projects=_projects(trials),
        mistakes=_recurring_errors(trials),
        verdicts=[_advised_failure(*each) for each in answers],
        skipped=skipped,
    )


def _offered_fixes(trials: Sequence[ReplayTrial]) -> Iterator[tuple[ReplayTrial, Failure, OfferedFix]]:
    return ((trial, failure, failure.answer) for trial in trials for failure in trial.failures if failure.answer)


def _segment(name: str, trials: Sequence[ReplayTrial]) -> ReplaySegment:
    follow_ups = [(trial.task, answer.sequel) for trial, _, answer in _offered_fixes(trials)]
    return ReplaySegment(
        name=name,
        runs=len(trials),
        advised=share((trial.task, failure.answer is not None) for trial in trials for failure in trial.failures),
        matched=share(
            (task, follow_up is FollowUp.MATCHED)
            for task, follow_up in follow_ups
            if follow_up is not FollowUp.NOT_PAST
        ),
        runs_with_a_changed_file=share(
            (trial.task, any(trial.changed_files)) for trial in trials if trial.changed_files
        ),
        tokens=mean((trial.task, trial.tokens) for trial in trials),
    )


def _shares(trials: Sequence[ReplayTrial], overall: ReplaySegment) -> Shares:
    effects = [(trial.task, *given) for trial in trials for given in trial.effects if given[1] is not Effect.UNKNOWN]

    def of_repeats(predicate: Callable[[Failure], bool]) -> Estimate:
        return share((trial.task, predicate(each)) for trial in trials for each in trial.failures if each.is_repeat)

    def no_bearing(*kinds: Kind) -> Estimate:
        return share((task, effect is Effect.NO_BEARING) for task, kind, effect in effects if kind in kinds)

    return Shares(
        advised=overall.advised,
        matched=overall.matched,
        repeats_warned=of_repeats(lambda failure: failure.was_warned_of),
        repeats_answered=of_repeats(lambda failure: failure.answer is not None),
        repeats_covered=of_repeats(lambda failure: failure.was_warned_of or failure.answer is not None),
        changed_files=share((trial.task, was_named) for trial in trials for was_named in trial.changed_files),
        runs_with_a_changed_file=overall.runs_with_a_changed_file,
        no_bearing=no_bearing(*Kind),
        no_bearing_by_kind={kind: estimate for kind in Kind if (estimate := no_bearing(kind)).n},
    )


def _curve(trials: Sequence[ReplayTrial]) -> list[ReplaySegment]:
    """Return the learning curve: the trials split into consecutive segments of about equal size."""
    points = min(_CURVE_POINTS, max(len(trials) // _RUNS_PER_POINT, 2), len(trials))
    bounds = [(len(trials) * point // points, len(trials) * (point + 1) // points) for point in range(points)]
    return [_segment(f"{start + 1}–{end}" if end > start + 1 else str(end), trials[start:end]) for start, end in bounds]


def _projects(trials: Sequence[ReplayTrial]) -> list[ReplaySegment]:
    names = Counter(trial.project for trial in trials).most_common()
    return [_segment(name, [trial for trial in trials if trial.project == name]) for name, _ in names]


def _recurring_errors(trials: Sequence[ReplayTrial]) -> list[RecurringError]:
    """Group the advised failures by project and error, the most frequent first."""
    groups: dict[tuple[str, str], list[tuple[Failure, OfferedFix]]] = defaultdict(list)
    for trial, failure, answer in _offered_fixes(trials):
        groups[trial.project, failure.signature].append((failure, answer))
    return [
        RecurringError(
            project=project,
            error=Counter(failure.error for failure, _ in group).most_common(1)[0][0],
            advice=group[-1][1].advice,
            advised=len(group),
            checked=sum(answer.sequel is not FollowUp.NOT_PAST for _, answer in group),
            matched=sum(answer.sequel is FollowUp.MATCHED for _, answer in group),
        )
        for (project, _), group in sorted(groups.items(), key=lambda item: -len(item[1]))
    ]


def _advised_failure(trial: ReplayTrial, failure: Failure, answer: OfferedFix) -> AdvisedFailure:
    return AdvisedFailure(
        run=trial.name,
        project=trial.project,
        step=failure.step,
        error=failure.error,
        advice=answer.advice,
        found=answer.found,
        sequel=answer.sequel,
    )
