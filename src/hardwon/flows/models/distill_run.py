"""Distilling one run: which lessons are due, and keeping those that a model wrote."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from hardwon import learn
from hardwon.core.evidence import Finding
from hardwon.core.hashing import digest
from hardwon.core.lesson import WRITTEN_KINDS, Recipe
from hardwon.core.record import Kind, Record, Scope, Sensitivity
from hardwon.core.run import Outcome, Run
from hardwon.flows.context import Context
from hardwon.flows.learning.derive import derive_again
from hardwon.flows.learning.evidence import Topic, without_forgotten
from hardwon.flows.models.artifact_descriptions import is_withheld, sendable_sensitivity
from hardwon.learn.artifact_descriptions import fingerprint
from hardwon.learn.lessons import findings
from hardwon.learn.lessons.findings import DistillationMarker
from hardwon.learn.lessons.model_writer import LessonWriter, WrittenLesson
from hardwon.learn.lessons.transcript import VisibleRun
from hardwon.learn.step_summary import summarise_steps
from hardwon.providers.chat import ChatModel
from hardwon.signals import lesson_matching, tombstone_hashes
from hardwon.signals.search_terms import terms
from hardwon.store import Transaction
from hardwon.store.index import LESSONS

# Each may cost two embeddings.
_NEIGHBOURS = 12


@dataclass(frozen=True)
class DistillationJob:
    """A run of which some lessons are due."""

    context: Context
    author: LessonWriter
    kinds: Sequence[Kind]
    outcome: Outcome
    """Unknown until a model has judged it."""
    sensitivity: Sensitivity

    @classmethod
    def open(cls, context: Context, model: ChatModel, run: Run, sensitivity: Sensitivity) -> Self | None:
        # An end user's request is not kept, and what was done for them is theirs alone.
        if not (run.task and (run.steps or (run.answer and run.outcome_source.is_grade))):
            return None
        with context.read() as store:
            recipe = store.model_backlog.recipe() or Recipe.DEFAULT
            receipt = DistillationMarker.among(store.evidence.of_run(run.id))
            rival, level = (None, sensitivity) if recipe.is_published else _rival(context, store, run, sensitivity)
            wanted = {Kind.INSIGHT} if recipe is Recipe.REASONINGBANK else context.settings.lesson_kinds
            kinds = list(_due(store, run, receipt, wanted, has_rival=rival is not None))
            lacks_label = recipe.is_published and Kind.TRAJECTORY in wanted and not receipt.opinion
            if not (kinds or lacks_label):
                return None
            conversations = {each.id: store.runs.conversation(each.conversation) for each in (run, rival) if each}
        subjects = (subject_of(context, *entry) for entry in conversations.items())
        author = LessonWriter(
            model, context.settings.prompt_tokens, recipe, next(subjects), next(subjects, None), kinds
        )
        return cls(context, author, kinds, receipt.label(run, recipe), level)

    def judged(self, opinion: Outcome) -> Self:
        run = self.author.subject.run
        with self.context.write() as store:
            if self._is_unchanged(store):
                own = store.evidence.of_run(run.id)
                receipt = replace(DistillationMarker.among(own), of=fingerprint(run), opinion=opinion, outcome=opinion)
                store.evidence.replace(run.project, [run.id], receipt.put_in(own, run.id))
        return replace(self, outcome=opinion)

    def keep(self, kind: Kind, written: Sequence[WrittenLesson]) -> list[Record]:
        """Puts the lessons in place of the run's others of that kind. Returns the records that this changed."""
        author, run = self.author, self.author.subject.run
        topics = {self._topic(kind, lesson): lesson for lesson in written}
        with self.context.write() as store:
            if not self._is_unchanged(store):
                return []
            forgotten = store.tombstones.among(map(tombstone_hashes.of_record, topics))
            new = [
                finding
                for topic, lesson in topics.items()
                if tombstone_hashes.of_record(topic) not in forgotten
                for finding in findings.of_lesson(author, kind, topic, lesson, self.outcome, self.sensitivity)
            ]
            new = without_forgotten(store, run.project, new)
            runs = [subject.run.id for subject in author.subjects]
            old = [finding for run_id in runs for finding in store.evidence.of_run(run_id)]
            gone = [finding for finding in old if finding.kind is kind and findings.is_lesson_of(finding, run.id)]
            rest = [*(finding for finding in old if finding not in gone), *new]
            receipt = self._receipt([finding for finding in old if finding.run == run.id], kind, topics)
            store.evidence.replace(run.project, runs, receipt.put_in(rest, run.id))
            return derive_again(
                self.context, store, (), {Topic(run.project, kind, each.topic) for each in (*gone, *new)}
            )

    def _receipt(self, own: Sequence[Finding], kind: Kind, topics: Collection[str]) -> DistillationMarker:
        receipt, rival = DistillationMarker.among(own), self.author.rival
        return replace(
            receipt,
            of=fingerprint(self.author.subject.run),
            outcome=self.outcome,
            asked={**receipt.asked, kind: rival.run.id if rival else ""},
            insights=sorted({*receipt.insights, *(topics if kind is Kind.INSIGHT else ())}),
        )

    def _is_unchanged(self, store: Transaction) -> bool:
        """A run may have grown, or been graded or forgotten, while the model was writing."""
        for run in (subject.run for subject in self.author.subjects):
            stored = store.runs.get(run.id)
            if not stored or (fingerprint(stored.run), stored.run.outcome) != (fingerprint(run), run.outcome):
                store.reply_cache.clear()
                return False
        return True

    def _topic(self, kind: Kind, lesson: WrittenLesson) -> str:
        """An insight joins one that says the same to the same audience."""
        run, caller = self.author.subject.run, self.context.caller
        if kind is not Kind.INSIGHT:
            return run.id
        audience = (Scope.USER, caller.user) if lesson.travels else (Scope.PROJECT, run.project)
        principle = lesson_matching.principle(lesson.words)
        if self.author.recipe.is_published:
            return digest(run.id, principle)
        with self.context.read() as store:
            passages = store.index.search_words(run.project, terms(principle) or ["_"], 4 * _NEIGHBOURS, LESSONS)
            order = list(passages)
            ids = [
                link.record for link in sorted(store.index.links(passages), key=lambda link: order.index(link.passage))
            ]
            near = [
                each for each in store.records.get(ids) if (each.kind, each.scope, each.scope_id) == (kind, *audience)
            ]
        for record in sorted(near, key=lambda record: ids.index(record.id))[:_NEIGHBOURS]:
            other = lesson_matching.principle(record.metadata)
            if lesson_matching.is_same_principle(principle, other, self.context.embedding.similarity(principle, other)):
                return record.topic
        return digest(caller.organization, *audience, tombstone_hashes.of_statement(principle))


def _due(
    store: Transaction, run: Run, receipt: DistillationMarker, wanted: Collection[Kind], *, has_rival: bool
) -> Iterator[Kind]:
    for kind in WRITTEN_KINDS:
        signs = (
            map(tombstone_hashes.of_record, receipt.insights)
            if kind is Kind.INSIGHT
            else [tombstone_hashes.of_topic(run.project, kind, run.id)]
        )
        is_done = kind in receipt.asked and (bool(receipt.asked[kind]) or not has_rival)
        if kind in wanted and not is_done and not store.tombstones.among(signs):
            yield kind


def _rival(context: Context, store: Transaction, run: Run, level: Sensitivity) -> tuple[Run | None, Sensitivity]:
    """A run that passed the task which this one failed, and how sensitive the two are together."""
    passed = store.model_backlog.tries(run, Outcome.SUCCESS) if run.outcome is Outcome.FAILURE else []
    for stored in filter(None, map(store.runs.get, passed)):
        if not stored.run.is_commit and (its_level := sendable_sensitivity(context, store, stored.run)):
            return stored.run, max(level, its_level, key=lambda level: level.rank)
    return None, level


def subject_of(context: Context, run_id: str, conversation: Sequence[Run]) -> VisibleRun:
    """Without the steps that touched a file that is withheld."""
    analysis, run = next(
        (analysis, run) for analysis in learn.analyse_threads(conversation) for run in analysis.runs if run.id == run_id
    )
    return VisibleRun(
        run, [turn for turn in summarise_steps(run, analysis) if not is_withheld(context, run, turn.paths)]
    )
