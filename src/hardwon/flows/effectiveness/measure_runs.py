"""Measure the effect of a conversation's briefings, each time that its runs are learned."""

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
    """Store measurements for each run of a briefed thread, and report whether followed advice worked.

    Call this after the records have been updated from the thread.
    """
    first = analysis.runs[0]
    moments = store.conversations.moments(first.project, conversation=store.run_measures.conversation_of(first) or "")
    given = advice_in(store, analysis, [moment for moment in moments if not moment.is_withheld])
    behaviour = AgentBehaviour(analysis)
    for run in analysis.runs:
        earlier = store.run_measures.get(run)
        before = earlier.effects if earlier else {}
        run_advice = [advice for advice in given if advice.run is run]
        effects = {
            advice.record.id: behaviour.effect(advice)
            if _is_still_stored(advice)
            else before.get(advice.record.id, Effect.UNKNOWN)
            for advice in run_advice
        }
        store.run_measures.put(run, _measure_run(store, run, behaviour, given, effects))
        if _verdicts(run_advice, effects) != _verdicts(run_advice, before):
            _replace_feedback(store, run, run_advice, _verdicts(run_advice, effects))


def advice_in(store: Transaction, analysis: ThreadAnalysis, moments: Sequence[Moment]) -> list[GivenAdvice]:
    """Return the advice that was given in `moments`, aligned with the thread's runs and steps."""
    records = store.records.get({told.record for moment in moments for told in moment.told})
    return align_advice(analysis, moments, {record.id: record for record in records}, store.conversations.advice_told)


def _is_still_stored(given: GivenAdvice) -> bool:
    """Return whether the advice is still stored. Once forgotten, it cannot be compared with what the agent did."""
    return given.advice is not None if KINDS[given.record.kind].is_directive else bool(given.text)


def _measure_run(
    store: Transaction, run: Run, behaviour: AgentBehaviour, given: Sequence[GivenAdvice], effects: Mapping[str, Effect]
) -> RunMeasure:
    needed = behaviour.needed(run)
    unnamed = [name for name in needed if not any(behaviour.was_named_before_use(name, advice) for advice in given)]
    return RunMeasure(
        steps=len(run.steps),
        failures=len(behaviour.failures(run)),
        searches=behaviour.searches(run),
        tokens=run.tokens,
        offered=len(needed) - len(unnamed),
        missed=tuple(record.id for name in unnamed for record in store.records.on(run.project, Kind.ARTIFACT, name)),
        effects=effects,
    )


def _verdicts(given: Sequence[GivenAdvice], effects: Mapping[str, Effect]) -> dict[str, bool]:
    """Return whether each directive record worked, for those that the run followed with a clear result."""
    directive = (advice.record.id for advice in given if KINDS[advice.record.kind].is_directive)
    return {
        record: effects[record] is Effect.WORKED
        for record in directive
        if effects.get(record) in (Effect.WORKED, Effect.FAILED)
    }


def _replace_feedback(store: Transaction, run: Run, given: Sequence[GivenAdvice], verdicts: Mapping[str, bool]) -> None:
    """Replace a run's feedback on records with new verdicts."""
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
