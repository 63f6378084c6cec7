"""Select the lessons that each task of an arm may be given, and recall them during a trial."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from hardwon.core.advice.lessons import heading_and_body
from hardwon.core.errors import RefusedError
from hardwon.core.lesson import LESSON_KINDS, Domains, Pool, Recipe
from hardwon.core.model_spending import Usage, total
from hardwon.core.record import Kind, Record, Status
from hardwon.lab.experiment.config import TransferArm
from hardwon.lab.experiment.trial import Trial, TrialKey, shuffled
from hardwon.lab.experiment.workspace import TRIAL, Workspace
from hardwon.memory import Memory
from hardwon.signals.redaction import sanitise_and_redact
from hardwon.signals.text_cleaning import head_and_tail

EXTREME_SHARE = 0.3
"""The share of a domain's insights that counts as the most specific, or as the least."""
# Enough of a step to tell what it was about.
_STEP_LENGTH = 500


class PooledLesson(NamedTuple):
    """A lesson, with the task of the run that it came from. A published recipe writes each lesson from one run."""

    record: Record
    domain: str
    task: str
    task_text: str

    @property
    def words(self) -> str:
        """The lesson's text, without the heading that all lessons of its kind share."""
        return heading_and_body(self.record)[1]


def pool_name(model: str, recipe: Recipe) -> str:
    return f"pool-{recipe}-{model}"


def pools(workspace: Workspace) -> list[str]:
    """Return the names of the workspace's stores that hold a pool of lessons."""
    return [name for name in workspace.stores() if name.startswith("pool-")]


def lessons_in(workspace: Workspace, name: str) -> list[PooledLesson]:
    """Return the active lessons in a pool."""
    lessons = []
    with workspace.memory(name, None) as memory:
        for record in memory.records.list(kinds=LESSON_KINDS, statuses=[Status.ACTIVE], all_projects=True):
            [run_id] = [record.topic] if record.kind is Kind.TRAJECTORY else record.metadata["run_ids"]
            run = memory.runs.get(run_id).run
            lessons.append(PooledLesson(record, run.domain, run.instance, run.task))
    return lessons


def extremes(lessons: Sequence[PooledLesson], specificity: Mapping[str, float], end: str) -> list[PooledLesson]:
    """Return the most specific lessons if `end` is "top", and otherwise the least specific.

    They are chosen within each domain, so that both ends have the same mix of domains.
    """
    chosen = []
    for domain in sorted({lesson.domain for lesson in lessons}):
        in_domain = [lesson for lesson in lessons if lesson.domain == domain and lesson.record.id in specificity]
        in_domain.sort(key=lambda lesson: (specificity[lesson.record.id], lesson.task), reverse=end == "top")
        chosen += in_domain[: math.ceil(EXTREME_SHARE * len(in_domain))]
    return chosen


@dataclass(frozen=True)
class ArmPool:
    """All the lessons that an arm can use, with the name of their store."""

    workspace: Workspace
    arm: TransferArm
    store: str
    lessons: Sequence[PooledLesson]

    def for_task(self, key: TrialKey, text: str) -> frozenset[str]:
        """Return the ids of the lessons that one task may be given. Lessons from that task itself are excluded."""
        arm, seed = self.arm, self.workspace.config.seed
        others = shuffled({lesson.domain for lesson in self.lessons} - {key.domain}, (seed, key.domain))
        own_domain = [] if arm.drawn_from is Domains.OTHER else [key.domain]
        domains = own_domain if arm.drawn_from is Domains.SAME else [*own_domain, *others[: arm.source_domains]]
        eligible = [
            lesson for lesson in self.lessons if lesson.domain in domains and not _is_from_task(lesson, key, text)
        ]
        tasks = shuffled({(lesson.domain, lesson.task) for lesson in eligible}, seed)
        sampled = set(tasks[: math.ceil(arm.share * len(tasks))])
        return frozenset(lesson.record.id for lesson in eligible if (lesson.domain, lesson.task) in sampled)

    def check(self, key: TrialKey, text: str, given: Sequence[str]) -> None:
        """Raise RefusedError if a recalled lesson is unknown, from an excluded domain, or from the task itself.

        This applies the rules directly, without `for_task`, so that it also catches a bug there.
        """
        known = {lesson.record.id: lesson for lesson in self.lessons}
        for lesson in map(known.get, given):
            is_excluded = lesson and self.arm.drawn_from is Domains.OTHER and lesson.domain == key.domain
            if lesson is None or is_excluded or _is_from_task(lesson, key, text):
                raise RefusedError(f"A lesson from outside its pool reached {key.task} in the arm {key.arm}.")


@dataclass
class Adviser:
    """Recalls lessons for one trial, and records what it gave and spent. Without a pool it gives nothing."""

    key: TrialKey
    arm_pool: ArmPool | None = None
    _task: str = ""
    _given_ids: list[str] = field(default_factory=list)
    _texts: list[str] = field(default_factory=list)
    _memory: Memory | None = None
    _spent: Usage = field(default_factory=Usage)

    def at_start(self, task: str) -> str:
        """Return the briefing for the start of the task."""
        self._task = task
        return self._recall(task)

    def after(self, action: str, output: str) -> str:
        """Return lessons for the latest step that were not given yet, or "" unless the arm is step-wise."""
        if not (self.arm_pool and self.arm_pool.arm.stepwise):
            return ""
        # The step comes first, because an embedding reads only the beginning of a long text.
        step = "\n".join(head_and_tail(text, _STEP_LENGTH) for text in (output, action))
        return self._recall(f"The agent's latest step, its output first:\n{step}\n\nIts task:\n{self._task}")

    def annotate(self, trial: Trial) -> Trial:
        """Return the trial with its memory fields filled in: the cost, the pool's size and what was given."""
        pool = len(self.arm_pool.for_task(self.key, self._task)) if self.arm_pool else None
        return replace(
            trial, memory=self._spent, pool=pool, told=tuple(self._given_ids), briefing="\n\n".join(self._texts)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._memory:
            self._memory.close()

    def _recall(self, query: str) -> str:
        if not (arm_pool := self.arm_pool) or not (
            ids := arm_pool.for_task(self.key, self._task) - set(self._given_ids)
        ):
            return ""
        arm, workspace = arm_pool.arm, arm_pool.workspace
        workspace.remaining_budget()
        memory = self._memory = self._memory or workspace.memory(arm_pool.store, workspace.config.agent, self._project)
        pool, before = Pool(arm.drawn_from, self.key.domain, lessons=ids), self._total_spent(memory)
        briefing = memory.recall(query, kinds=arm.kinds, pool=pool, method=arm.method)
        self._spent = total([self._spent, self._total_spent(memory), Usage._make(-amount for amount in before)])
        arm_pool.check(self.key, self._task, given := [item.id for item in briefing.items])
        self._given_ids += given
        self._texts += [briefing.text] if briefing else []
        return briefing.text

    @property
    def _project(self) -> str:
        return TRIAL + self.key.id

    def _total_spent(self, memory: Memory) -> Usage:
        """Return what this trial has spent so far, according to the memory's ledger."""
        return total(entry.usage for entry in memory.lessons.spending() if entry.project == self._project)


def _is_from_task(lesson: PooledLesson, key: TrialKey, text: str) -> bool:
    """Return whether a lesson came from this task, by id or by text: two benchmarks may name one task differently."""
    has_same_text = lesson.task_text.split() == sanitise_and_redact(text).split()
    return has_same_text or (lesson.domain, lesson.task) == (key.domain, key.task)
