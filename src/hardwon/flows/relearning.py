"""Bringing records in line with the stored runs of some conversations."""

from collections.abc import Iterable

from hardwon import learn, policy
from hardwon.core.record import Record
from hardwon.core.run import Outcome, OutcomeSource
from hardwon.store import Transaction


def relearn(store: Transaction, conversations: Iterable[str]) -> list[Record]:
    """Returns the records that are new or changed.

    A conversation is read whole, since a later request may hold the fix for an earlier one's error.
    """
    topics = set()
    for conversation in conversations:
        for story in learn.stories(store.runs.conversation(conversation)):
            for run in story.runs:
                if not run.outcome_source.is_grade:
                    outcome = learn.tested_outcome(story, run)
                    source = OutcomeSource.NONE if outcome is Outcome.UNKNOWN else OutcomeSource.TESTS
                    store.runs.set_outcome(run, outcome, source)
            project = story.runs[0].project
            touched = store.evidence.replace(project, (run.id for run in story.runs), learn.extract(story))
            topics |= {(project, kind, topic) for kind, topic in touched}
    return [
        record
        for topic in sorted(topics)
        for record in policy.admit(store, *topic, learn.summarise(store.evidence.on(*topic)))
    ]
