"""The learner for habits: what a user keeps adding to requests, found by counting in any language.

A chore that is simply requested is no habit, since the user asks for it whenever it is wanted. A habit is the addition
to a request, called its rider: an option of a chore (`command_options`), a further clause (`added_clauses`) or the end
of a clause (`common_suffixes`).
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from hardwon.core.advice.habits import HabitAdvice
from hardwon.core.evidence import Candidate, Evidence, Finding, IndexKeys
from hardwon.core.record import Kind, Type
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.habits import added_clauses, command_options, common_suffixes
from hardwon.learn.habits.agent_actions import actions_of
from hardwon.learn.habits.representative_quote import quotation_of, text_of
from hardwon.learn.habits.request_history import Habit, RequestHistory, witnesses
from hardwon.learn.habits.trigger_cues import cues_of
from hardwon.learn.pasted_text import own_sentences
from hardwon.learn.stated_rules import Emphasis, stated_rules_in
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals.risky_actions import call_risk, command_risk

TOPIC = "habits"
"""The one topic for all of a project's requests, since a habit only shows when they are compared."""

# A rider appears in a short sentence near the start or end of a request.
_SENTENCES_AT_EACH_END, _MAX_SENTENCE_LENGTH = 3, 240
# About half a year of one user's daily work. It bounds the cost of `summarise`.
_LATEST_REQUESTS = 3000


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Yield a finding for each user message, with its short sentences and what the agent did in that run."""
    actions: dict[str, list[AgentAction]] = defaultdict(list)
    for action in analysis.timeline.actions:
        actions[action.run.id].append(action)
    for turn, run in enumerate(analysis.runs):
        # An end user's run has no task, because the project must not see their requests.
        for message in run.said if run.task else ():
            # An explicitly stated rule is already a note, and would otherwise be given twice.
            stated = [remark.text for remark in stated_rules_in(message) if remark.manner is Emphasis.INSTRUCTION]
            short = (sentence for sentence in own_sentences(message) if len(sentence) <= _MAX_SENTENCE_LENGTH)
            sentences = [sentence for sentence in short if not any(rule in sentence for rule in stated)]
            del sentences[_SENTENCES_AT_EACH_END:-_SENTENCES_AT_EACH_END]
            if sentences:
                detail = {"sentences": sentences, "actions": actions_of(actions[run.id]), "turn": turn}
                yield Finding(kind=Kind.NOTE, topic=TOPIC, run=run.id, detail=detail)


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield a candidate for each distinct habit of each user."""
    by_person: dict[str, list[Evidence]] = defaultdict(list)
    # Evidence arrives oldest first. If a log has no times, only the turn number gives the order.
    for item in sorted(evidence, key=lambda item: (1,) if item.time else (0, item.witness, item.detail["turn"])):
        by_person[item.person].append(item)
    for person, requests in sorted(by_person.items()):
        history = RequestHistory(requests[-_LATEST_REQUESTS:])
        accepted: list[Habit] = []
        for habit in chain(
            command_options.habits(history), added_clauses.habits(history), common_suffixes.habits(history)
        ):
            if not any(map(habit.repeats, accepted)) and (candidate := _candidate(person, history, habit)):
                accepted.append(habit)
                yield candidate


def _candidate(person: str, history: RequestHistory, habit: Habit) -> Candidate | None:
    cues = cues_of(history, habit)
    quotation = quotation_of(habit, cues) if cues else None
    if quotation is None:
        return None
    risk = habit.risk or command_risk(quotation.rider) or call_risk([quotation.rider])
    return Candidate(
        kind=Kind.NOTE,
        type=Type.USER_PREFERENCE,
        topic=TOPIC,
        variant=f"{person}\n{habit.name}",
        advice=HabitAdvice(
            quotation=quotation.text,
            rider=quotation.rider,
            order=quotation.order,
            option=habit.name if habit.action else "",
        ),
        counts={"conversations": witnesses(habit.requests)},
        cues=cues,
        support=[request.evidence for request in sorted(habit.requests, key=lambda request: request.number)],
        keys=IndexKeys(passages={quotation.text: 1.0}),
        hold=f"An agent would do this unasked, and it {risk}." if risk else "",
        # Forgetting the habit erases its wordings from the runs.
        metadata={"person": person, "wordings": sorted({text_of(phrase) for phrase in habit.phrases})},
    )
