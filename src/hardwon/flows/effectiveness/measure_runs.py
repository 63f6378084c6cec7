"""Noting what came of a conversation's briefings, each time that its runs are learned."""

from collections.abc import Mapping, Sequence

from hardwon.core.briefing_effect import Effect, RunMeasure
from hardwon.core.briefing_log import Moment
from hardwon.core.feedback import Feedback
from hardwon.core.kinds import KINDS
from hardwon.core.record import Kind, SourceKind
from hardwon.core.run import Run
from hardwon.learn.advice_outcomes import AgentBehaviour, GivenAdvice, align_advice
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.policy import feedback
from hardwon.store import Transaction


def was_briefed(store: Transaction, run: Run) -> bool:
    return store.run_measures.conversation_of(run) is not None


def measure(store: Transaction, analysis: ThreadAnalysis) -> None:
    """For a thread that was briefed, once the records are in line with it."""
    first = analysis.runs[0]
    moments = store.conversations.moments(first.project, conversation=store.run_measures.conversation_of(first) or "")
    given = advice_in(store, analysis, [moment for moment in moments if not moment.is_withheld])
    conduct = AgentBehaviour(analysis)
    for run in analysis.runs:
        earlier = store.run_measures.get(run)
        before = earlier.effects if earlier else {}
        own = [advice for advice in given if advice.run is run]
        effects = {
            advice.record.id: conduct.effect(advice)
            if _is_known(advice)
            else before.get(advice.record.id, Effect.UNKNOWN)
            for advice in own
        }
        store.run_measures.put(run, _measure(store, run, conduct, given, effects))
        if _verdicts(own, effects) != _verdicts(own, before):
            _report(store, run, own, _verdicts(own, effects))


def advice_in(store: Transaction, analysis: ThreadAnalysis, moments: Sequence[Moment]) -> list[GivenAdvice]:
    records = store.records.get({told.record for moment in moments for told in moment.told})
    return align_advice(analysis, moments, {record.id: record for record in records}, store.conversations.advice_told)


def _is_known(given: GivenAdvice) -> bool:
    """Once what was told is forgotten, it can no longer be compared with what was done."""
    return given.advice is not None if KINDS[given.record.kind].is_directive else bool(given.text)


def _measure(
    store: Transaction, run: Run, conduct: AgentBehaviour, given: Sequence[GivenAdvice], effects: Mapping[str, Effect]
) -> RunMeasure:
    needed = conduct.needed(run)
    unnamed = [name for name in needed if not any(conduct.is_news(name, advice) for advice in given)]
    return RunMeasure(
        steps=len(run.steps),
        failures=len(conduct.failures(run)),
        searches=conduct.searches(run),
        tokens=run.tokens,
        offered=len(needed) - len(unnamed),
        missed=tuple(record.id for name in unnamed for record in store.records.on(run.project, Kind.ARTIFACT, name)),
        effects=effects,
    )


def _verdicts(given: Sequence[GivenAdvice], effects: Mapping[str, Effect]) -> dict[str, bool]:
    directive = (advice.record.id for advice in given if KINDS[advice.record.kind].is_directive)
    return {
        record: effects[record] is Effect.WORKED
        for record in directive
        if effects.get(record) in (Effect.WORKED, Effect.FAILED)
    }


def _report(store: Transaction, run: Run, given: Sequence[GivenAdvice], verdicts: Mapping[str, bool]) -> None:
    stored = store.runs.get(run.id)
    assert stored is not None
    withdrawn = store.feedback.withdraw(runs=[run.id])
    times = {advice.record.id: advice.moment.time for advice in given}
    for record in store.records.get(verdicts):
        report = Feedback(
            record=record.id,
            witness=stored.witness,
            helped=verdicts[record.id],
            source=SourceKind.TOOL_OBSERVATION,
            user=stored.owner,
            run=run.id,
            time=times[record.id],
        )
        feedback.admit(store, record, report)
    feedback.reconsider(store, withdrawn, "A run that had followed it went on.")
