"""Distil one run: decide which lessons it needs, and store those that a model writes."""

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

# How many existing insights a new one is compared with. Each comparison may need two embeddings.
_MAX_COMPARED_INSIGHTS = 12


@dataclass(frozen=True)
class DistillationJob:
    """A run that still needs some kinds of lesson."""

    context: Context
    writer: LessonWriter
    kinds: Sequence[Kind]
    outcome: Outcome
    """The run's outcome. If nothing graded the run, it is unknown until a model has judged it."""
    sensitivity: Sensitivity

    @classmethod
    def open(cls, context: Context, model: ChatModel, run: Run, sensitivity: Sensitivity) -> Self | None:
        """Return the job for a run, or None if it needs no lessons."""
        # This also skips an end user's run, which is stored without its task and must stay private.
        if not (run.task and (run.steps or (run.answer and run.outcome_source.is_grade))):
            return None
        with context.read() as store:
            recipe = store.model_backlog.recipe() or Recipe.DEFAULT
            marker = DistillationMarker.among(store.evidence.of_run(run.id))
            rival, level = (
                (None, sensitivity) if recipe.is_published else _contrasting_run(context, store, run, sensitivity)
            )
            wanted = {Kind.INSIGHT} if recipe is Recipe.REASONINGBANK else context.settings.lesson_kinds
            kinds = list(_kinds_due(store, run, marker, wanted, has_rival=rival is not None))
            lacks_label = recipe.is_published and Kind.TRAJECTORY in wanted and not marker.opinion
            if not (kinds or lacks_label):
                return None
            conversations = {each.id: store.runs.conversation(each.conversation) for each in (run, rival) if each}
        subjects = (subject_of(context, *entry) for entry in conversations.items())
        writer = LessonWriter(
            model, context.settings.prompt_tokens, recipe, next(subjects), next(subjects, None), kinds
        )
        return cls(context, writer, kinds, marker.label(run, recipe), level)

    def with_verdict(self, opinion: Outcome) -> Self:
        """Store the model's verdict on the run, and return the job with that as its outcome."""
        run = self.writer.subject.run
        with self.context.write() as store:
            if self._is_unchanged(store):
                run_findings = store.evidence.of_run(run.id)
                marker = replace(
                    DistillationMarker.among(run_findings), of=fingerprint(run), opinion=opinion, outcome=opinion
                )
                store.evidence.replace(run.project, [run.id], marker.put_in(run_findings, run.id))
        return replace(self, outcome=opinion)

    def store_lessons(self, kind: Kind, written: Sequence[WrittenLesson]) -> list[Record]:
        """Replace the run's lessons of one kind, and return the records that changed."""
        writer, run = self.writer, self.writer.subject.run
        topics = {self._topic(kind, lesson): lesson for lesson in written}
        with self.context.write() as store:
            if not self._is_unchanged(store):
                return []
            forgotten = store.tombstones.among(map(tombstone_hashes.of_record, topics))
            new = [
                finding
                for topic, lesson in topics.items()
                if tombstone_hashes.of_record(topic) not in forgotten
                for finding in findings.of_lesson(writer, kind, topic, lesson, self.outcome, self.sensitivity)
            ]
            new = without_forgotten(store, run.project, new)
            runs = [subject.run.id for subject in writer.subjects]
            old = [finding for run_id in runs for finding in store.evidence.of_run(run_id)]
            gone = [finding for finding in old if finding.kind is kind and findings.is_lesson_of(finding, run.id)]
            rest = [*(finding for finding in old if finding not in gone), *new]
            marker = self._updated_marker([finding for finding in old if finding.run == run.id], kind, topics)
            store.evidence.replace(run.project, runs, marker.put_in(rest, run.id))
            return derive_again(
                self.context, store, (), {Topic(run.project, kind, each.topic) for each in (*gone, *new)}
            )

    def _updated_marker(
        self, run_findings: Sequence[Finding], kind: Kind, topics: Collection[str]
    ) -> DistillationMarker:
        """Return the run's marker, updated to show that this kind of lesson has been written."""
        marker, rival = DistillationMarker.among(run_findings), self.writer.rival
        return replace(
            marker,
            of=fingerprint(self.writer.subject.run),
            outcome=self.outcome,
            asked={**marker.asked, kind: rival.run.id if rival else ""},
            insights=sorted({*marker.insights, *(topics if kind is Kind.INSIGHT else ())}),
        )

    def _is_unchanged(self, store: Transaction) -> bool:
        """Return whether the runs are unchanged. One may have grown or been graded or forgotten meanwhile.

        If one has changed, this also clears the reply cache, which may quote it.
        """
        for run in (subject.run for subject in self.writer.subjects):
            stored = store.runs.get(run.id)
            if not stored or (fingerprint(stored.run), stored.run.outcome) != (fingerprint(run), run.outcome):
                store.reply_cache.clear()
                return False
        return True

    def _topic(self, kind: Kind, lesson: WrittenLesson) -> str:
        """Return a lesson's topic. An insight takes that of an existing one with the same meaning and scope."""
        run, caller = self.writer.subject.run, self.context.caller
        if kind is not Kind.INSIGHT:
            return run.id
        audience = (Scope.USER, caller.user) if lesson.travels else (Scope.PROJECT, run.project)
        principle = lesson_matching.principle(lesson.words)
        if self.writer.recipe.is_published:
            return digest(run.id, principle)
        with self.context.read() as store:
            passages = store.index.search_words(
                run.project, terms(principle) or ["_"], 4 * _MAX_COMPARED_INSIGHTS, LESSONS
            )
            order = list(passages)
            ids = [
                link.record for link in sorted(store.index.links(passages), key=lambda link: order.index(link.passage))
            ]
            near = [
                each for each in store.records.get(ids) if (each.kind, each.scope, each.scope_id) == (kind, *audience)
            ]
        for record in sorted(near, key=lambda record: ids.index(record.id))[:_MAX_COMPARED_INSIGHTS]:
            other = lesson_matching.principle(record.metadata)
            if lesson_matching.is_same_principle(principle, other, self.context.embedding.similarity(principle, other)):
                return record.topic
        return digest(caller.organization, *audience, tombstone_hashes.of_statement(principle))


def _kinds_due(
    store: Transaction, run: Run, marker: DistillationMarker, wanted: Collection[Kind], *, has_rival: bool
) -> Iterator[Kind]:
    """Yield the wanted kinds of lesson that a run still needs, except those that were forgotten."""
    for kind in WRITTEN_KINDS:
        tombstones = (
            map(tombstone_hashes.of_record, marker.insights)
            if kind is Kind.INSIGHT
            else [tombstone_hashes.of_topic(run.project, kind, run.id)]
        )
        is_done = kind in marker.asked and (bool(marker.asked[kind]) or not has_rival)
        if kind in wanted and not is_done and not store.tombstones.among(tombstones):
            yield kind


def _contrasting_run(
    context: Context, store: Transaction, run: Run, level: Sensitivity
) -> tuple[Run | None, Sensitivity]:
    """Return a run that solved the task which this one failed, if any, and the higher sensitivity of the two."""
    passed = store.model_backlog.tries(run, Outcome.SUCCESS) if run.outcome is Outcome.FAILURE else []
    for stored in filter(None, map(store.runs.get, passed)):
        if not stored.run.is_commit and (its_level := sendable_sensitivity(context, store, stored.run)):
            return stored.run, max(level, its_level, key=lambda level: level.rank)
    return None, level


def subject_of(context: Context, run_id: str, conversation: Sequence[Run]) -> VisibleRun:
    """Return a run as a model may see it, without the steps that touched a withheld file."""
    analysis, run = next(
        (analysis, run) for analysis in learn.analyse_threads(conversation) for run in analysis.runs if run.id == run_id
    )
    return VisibleRun(
        run, [turn for turn in summarise_steps(run, analysis) if not is_withheld(context, run, turn.paths)]
    )
