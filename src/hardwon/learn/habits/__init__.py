"""Habits: what a person keeps adding to requests, in any language, found by counting.

A chore that is simply ordered is no habit, since the agent is told of it whenever it is wanted. A habit is the rider:
an option of a chore (`options`), a further clause (`additions`) or the end of a clause (`tails`).
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from hardwon.core.advice.habits import HabitAdvice
from hardwon.core.evidence import Candidate, Evidence, Finding, IndexKeys
from hardwon.core.record import Kind, Type
from hardwon.learn.act import Act
from hardwon.learn.habits import additions, options, tails
from hardwon.learn.habits.actions import actions_of
from hardwon.learn.habits.history import Habit, History, witnesses
from hardwon.learn.habits.occasions import cues_of
from hardwon.learn.habits.quotation import quotation_of, text_of
from hardwon.learn.pasted_text import own_sentences
from hardwon.learn.remarks import Manner, remarks
from hardwon.learn.story import Story
from hardwon.signals.risk import call_risk, command_risk

TOPIC = "habits"
"""A habit shows only against all that a person asks, so a project's requests are the evidence on one topic."""

# A rider stands at either end of a request, in a short sentence.
_SENTENCES_AT_EACH_END, _LONGEST_SENTENCE = 3, 240
# Of each person, about half a year of daily work. It bounds the work of summing up.
_LATEST_REQUESTS = 3000


def extract(story: Story) -> Iterator[Finding]:
    acts: dict[str, list[Act]] = defaultdict(list)
    for act in story.timeline.acts:
        acts[act.run.id].append(act)
    for turn, run in enumerate(story.runs):
        # The run of an application's end user has no task, because what they ask is not for the project to see.
        for message in run.said if run.task else ():
            # A rule that was stated outright is a note already, and would be told twice.
            stated = [remark.text for remark in remarks(message) if remark.manner is Manner.INSTRUCTION]
            short = (own for own in own_sentences(message) if len(own) <= _LONGEST_SENTENCE)
            sentences = [own for own in short if not any(rule in own for rule in stated)]
            del sentences[_SENTENCES_AT_EACH_END:-_SENTENCES_AT_EACH_END]
            if sentences:
                detail = {"sentences": sentences, "actions": actions_of(acts[run.id]), "turn": turn}
                yield Finding(kind=Kind.NOTE, topic=TOPIC, run=run.id, detail=detail)


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    by_person: dict[str, list[Evidence]] = defaultdict(list)
    # Evidence comes oldest first. Where a log has no times, only the turn tells the order.
    for item in sorted(evidence, key=lambda item: (1,) if item.time else (0, item.witness, item.detail["turn"])):
        by_person[item.person].append(item)
    for person, requests in sorted(by_person.items()):
        history = History(requests[-_LATEST_REQUESTS:])
        told: list[Habit] = []
        for habit in chain(options.habits(history), additions.habits(history), tails.habits(history)):
            if not any(map(habit.repeats, told)) and (candidate := _candidate(person, history, habit)):
                told.append(habit)
                yield candidate


def _candidate(person: str, history: History, habit: Habit) -> Candidate | None:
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
