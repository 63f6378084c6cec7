"""The kinds of record, and one table of how each is treated.

To add a kind: a member and an entry here, its advice in `core/advice`, and its learner in `learn`.
"""

from enum import auto
from typing import NamedTuple

from hardwon.core.enum_base import Choice


class Kind(Choice):
    """What a record is about. docs/concepts.md describes each kind."""

    PITFALL = auto()
    COMMAND = auto()
    ARTIFACT = auto()
    PAIR = auto()
    TRAJECTORY = auto()
    WORKFLOW = auto()
    SUMMARY = auto()
    INSIGHT = auto()
    NOTE = auto()


class Learner(NamedTuple):
    """The names of the module and the advice class that learn a kind.

    The step hook reads this table, so the code itself is imported only when it is used.
    """

    module: str
    """The module of `learn` with `extract` and `summarise`, and the module of `core.advice` with the class below."""
    advice: str
    prefix: str = ""
    """The prefix of this learner's topics, if the kind has several learners."""


class KindTraits(NamedTuple):
    """How learning, the gate and recall treat one kind of record."""

    learners: tuple[Learner, ...] = ()
    """A topic belongs to the first learner whose prefix it has."""
    days: int = 180
    """The default lifetime. The more concrete a record is, the sooner it goes out of date."""
    may_wait: bool = False
    """Whether its records depend only on their evidence, so that deriving them can be deferred, to any caller."""
    is_directive: bool = False
    """Whether it tells an agent to do something, and so can fail when followed."""
    is_rule: bool = False
    """Whether it can be promoted to a rules file."""
    has_states: bool = False
    """Whether its learner records its artifacts' states. Other kinds take them from the artifacts' evidence."""
    is_lesson: bool = False
    is_written: bool = False
    """Whether a model writes it."""
    is_on_request: bool = False
    """Whether it is recalled only when the caller names the kind, because it is long."""
    caution: str = ""
    """The warning that a briefing shows above records of this kind."""
    reason_for_task: str = "an earlier task was like this one"
    reason_for_failure: str = "the agent is stuck, and this lesson bears on what it is trying"
    """The two reasons tell a user why a record of this kind was recalled."""


_ARTIFACT_CAUTION = "Check that an artifact is relevant to your task, and verify its note against the current artifact."
_LESSON_CAUTION = (
    "A lesson comes from another task. Verify that it fits this one before you follow it, "
    "and prove your result with a real check."
)
_WRITTEN_LESSON = KindTraits(
    learners=(Learner("lessons", "LessonAdvice"),), days=365, is_lesson=True, is_written=True, caution=_LESSON_CAUTION
)

KINDS = {
    Kind.PITFALL: KindTraits(
        learners=(Learner("lint_rule", "LintRuleAdvice", prefix="lint:"), Learner("pitfall", "PitfallAdvice")),
        may_wait=True,
        is_directive=True,
        is_rule=True,
        reason_for_task="the request quotes this error, or tasks like it met the error",
        reason_for_failure="earlier runs met this error",
    ),
    Kind.COMMAND: KindTraits(
        learners=(Learner("worked_query", "WorkedQueryAdvice", prefix="query:"), Learner("command", "CommandAdvice")),
        may_wait=True,
        is_directive=True,
        is_rule=True,
        reason_for_failure="nobody got past this error, and this command is known to work",
    ),
    Kind.ARTIFACT: KindTraits(
        learners=(Learner("artifact", "ArtifactAdvice"),),
        may_wait=True,
        has_states=True,
        caution=_ARTIFACT_CAUTION,
        reason_for_task="tasks like this one needed the artifact",
    ),
    Kind.PAIR: KindTraits(
        learners=(Learner("pair", "PairAdvice"),),
        may_wait=True,
        has_states=True,
        caution=_ARTIFACT_CAUTION,
        reason_for_task="it is the partner of an artifact that the request needs",
    ),
    Kind.TRAJECTORY: KindTraits(
        learners=(Learner("trajectory", "TrajectoryAdvice"),),
        days=90,
        is_lesson=True,
        is_on_request=True,
        caution=_LESSON_CAUTION,
    ),
    Kind.WORKFLOW: _WRITTEN_LESSON,
    Kind.SUMMARY: _WRITTEN_LESSON,
    Kind.INSIGHT: _WRITTEN_LESSON._replace(days=730),
    # A note without a topic has no advice fields, only its text. It rests on testimony, which `learn.note` turns into
    # events for the gate.
    Kind.NOTE: KindTraits(
        learners=(
            Learner("reflection", "ReflectedAdvice", prefix="reflection:"),
            Learner("habits", "HabitAdvice", prefix="habits"),
            Learner("commit_reason", "CommitReasonAdvice", prefix="commit:"),
        ),
        days=365,
        is_rule=True,
        reason_for_task="the request names its file",
        reason_for_failure="it quotes this error",
    ),
}


def learner_of(kind: Kind, topic: str) -> Learner:
    return next(learner for learner in KINDS[kind].learners if topic.startswith(learner.prefix))


def has_learner(kind: Kind, topic: str) -> bool:
    """Return whether a learner derives this topic. None does for a stated note, which rests on testimony."""
    return any(topic.startswith(learner.prefix) for learner in KINDS[kind].learners)
