"""Reflecting on a person's conversation with a coding agent: one call to the chat model, and keeping what holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple, Self

from hardwon.core import project_id
from hardwon.core.evidence import Finding
from hardwon.core.lesson import Recipe
from hardwon.core.record import Kind, Record, Sensitivity, Status
from hardwon.core.run import Outcome, Run
from hardwon.core.times import now
from hardwon.flows.advising.rules_files import loaded_texts
from hardwon.flows.context import Context
from hardwon.flows.learning import conversation_chunks, reflection_findings
from hardwon.flows.learning.derive import derive_again
from hardwon.flows.learning.evidence import Topic, without_forgotten
from hardwon.flows.models.artifact_descriptions import is_withheld, sendable_sensitivity
from hardwon.flows.models.distill_run import DistillationJob
from hardwon.learn.lessons.findings import DistillationMarker
from hardwon.learn.lessons.model_writer import LessonWriter
from hardwon.learn.reflection import artifacts_and_lessons, conversation_digest, reply_parsing
from hardwon.learn.reflection.conversation_digest import DigestExchange
from hardwon.learn.reflection.findings import ReflectionProgress
from hardwon.learn.reflection.note_acceptance import Acceptance
from hardwon.learn.reflection.prompt import PromptBuilder, ReflectionPrompt
from hardwon.learn.reflection.related_records import RelatedRecord
from hardwon.learn.reflection.reply_parsing import Reflection
from hardwon.policy.retirement import may_overrule
from hardwon.providers.chat import ChatModel, ChatRequest, retry_with_shorter_prompt
from hardwon.signals import tombstone_hashes
from hardwon.signals.redaction import sanitise_and_redact
from hardwon.signals.search_terms import terms
from hardwon.signals.statements import StatementRelation, relate
from hardwon.signals.token_count import count_tokens
from hardwon.store import Transaction

QUIET = timedelta(minutes=10)
"""After this long without a turn, a conversation that has not ended is taken to be over for now."""

# The logs of agents that people talk to. The other formats are those of benchmarks and of programs.
_CONVERSATION_FORMATS = frozenset({"claude-code", "codex", "gemini-cli", "opencode", "aider"})
_NO_TIME = datetime.min.replace(tzinfo=UTC)
# A capable model's usual reply: a note or two, and a few files.
_REPLY_TOKENS = 400
# The median of public histories, for a project that has none yet.
_USUAL_TOKENS = 6000
# An estimate for a long past is scaled up from so many conversations.
_SAMPLE = 30
# Notes that share fewer words are neither twins nor rivals.
_SHARED_WORDS = 2


class ReflectionEstimate(NamedTuple):
    conversations: int
    """Those that wait to be reflected on."""
    past_tokens: int
    median_tokens: int


@dataclass(frozen=True)
class PendingConversation:
    """A stored conversation, of which some runs have yet to be reflected on."""

    context: Context
    name: str
    project: str
    agent: str
    folder: str
    log: str
    unread: Mapping[str, ReflectionProgress]
    """By their ids, with how much of each has been."""
    sensitivity: Sensitivity
    last_activity: datetime

    @classmethod
    def open(cls, context: Context, name: str) -> Self | None:
        """None if nothing in it is new, or may be sent."""
        unread, levels, times, last = {}, [], [], None
        with context.read() as store:
            for stored in filter(None, map(store.runs.get, store.runs.sizes(name))):
                run, read = stored.run, ReflectionProgress.among(store.evidence.of_run(stored.run.id))
                times += [time.astimezone(UTC) for time in (run.started, run.ended) if time]
                is_own = stored.owner == context.caller.user
                if (
                    is_own
                    and read != ReflectionProgress.whole(run)
                    and (level := sendable_sensitivity(context, store, run))
                ):
                    unread[run.id], last = read or ReflectionProgress(), stored
                    levels.append(level)
        if last is None:
            return None
        level = max(levels, key=lambda level: level.rank)
        run, log = last.run, last.log or f"run {last.run.id}"
        return cls(context, name, run.project, run.format, run.cwd, log, unread, level, max(times, default=_NO_TIME))

    @property
    def quiet_at(self) -> datetime:
        """A log's clock may be wrong, and its conversation must not wait for ever."""
        return self.last_activity + QUIET if self.last_activity <= now() + QUIET else _NO_TIME

    def reflect(self, model: ChatModel) -> Iterator[list[Record]]:
        """Yields the records that each part changed. Raises ModelError, and keeps the parts that are done."""
        rest, prompter = self._exchanges(), self._prompter()
        while rest:
            part, question, reflection = retry_with_shorter_prompt(
                prompter.tokens, partial(self._ask, model, prompter, rest)
            )
            yield self._keep(model, part, question, reflection)
            rest = rest[len(part) :]

    def requests(self) -> list[ChatRequest]:
        """What `reflect` would ask, if no reply changed the records."""
        prompter = self._prompter()
        parts = filter(
            conversation_digest.may_teach, conversation_digest.parts(self._exchanges(), prompter.digest_room)
        )
        return [self._question(prompter, part).request for part in parts]

    def _ask(
        self, model: ChatModel, prompter: PromptBuilder, rest: Sequence[DigestExchange], tokens: int
    ) -> tuple[list[DigestExchange], ReflectionPrompt | None, Reflection]:
        """About as many of the exchanges as fit."""
        prompter = replace(prompter, tokens=tokens)
        part = next(conversation_digest.parts(rest, prompter.digest_room))
        if not conversation_digest.may_teach(part):
            return part, None, Reflection()
        question = self._question(prompter, part)
        return part, question, reply_parsing.ask(model, question.request)

    def _exchanges(self) -> list[DigestExchange]:
        with self.context.read() as store:
            found = list(conversation_chunks.of_conversations(store, [self.name], set(self.unread)))
        analyses = (analysis for chunk in found for analysis in chunk.analyses)
        return list(conversation_digest.exchanges(analyses, self.unread, partial(is_withheld, self.context)))

    def _prompter(self) -> PromptBuilder:
        settings = self.context.settings
        return PromptBuilder(settings.prompt_tokens, self._rules(), wants_lessons=not settings.names_lesson_kinds)

    def _rules(self) -> list[str]:
        """Of the checkout at hand if it may be the project's, or else of the conversation's own."""
        context, folder = self.context, Path(self.folder)
        if context.is_served:
            return []
        texts = (
            loaded_texts(context.checkout, self.agent) if context.project == self.project and context.files() else ()
        )
        if not any(texts) and folder.is_absolute() and folder.is_dir():
            texts = loaded_texts(project_id.checkout_root(folder) or folder, self.agent)
        return list(map(sanitise_and_redact, texts))

    def _question(self, prompter: PromptBuilder, part: Sequence[DigestExchange]) -> ReflectionPrompt:
        with self.context.read() as store:
            known = self._known(store)
        return prompter.question(part, [each.record for each in known], {e.record.id for e in known if e.is_newer})

    def _known(self, store: Transaction) -> list[RelatedRecord]:
        """The advice in force that may be sent to a model. Of what waits for review, only the notes."""
        ceiling = self.context.settings.for_project(self.project).ceiling
        records = store.records.select(self.project, [Kind.NOTE, Kind.PITFALL], [Status.ACTIVE, Status.PENDING])
        return [
            RelatedRecord(
                record, (), record.kind is Kind.NOTE and _last_said(store, record) > self.last_activity > _NO_TIME
            )
            for record in records
            if record.status is Status.ACTIVE or record.kind is Kind.NOTE
            if record.sensitivity.rank <= min(ceiling.rank, self.sensitivity.rank) and not record.has_expired(now())
        ]

    def _keep(
        self,
        model: ChatModel,
        part: Sequence[DigestExchange],
        question: ReflectionPrompt | None,
        reflection: Reflection,
    ) -> list[Record]:
        context, runs = self.context, {exchange.run.id: exchange.run for exchange in part}
        new: list[Finding] = []
        acceptance = question and self._acceptance(question, model.name)
        if question and acceptance:
            new += acceptance.findings(reflection)
        with context.write() as store:
            current = store.runs.each(runs)
            earlier = {run_id: store.evidence.of_run(run_id) for run_id in runs}
            # Meanwhile a run may have been forgotten, or another process may have reflected on it.
            if len(current) < len(runs):
                store.reply_cache.clear()
                return []
            if any(
                (ReflectionProgress.among(earlier[run_id]) or ReflectionProgress()) != self.unread[run_id]
                for run_id in runs
            ):
                return []
            after = []
            for run in current:
                own = [
                    *earlier[run.id],
                    *(each for each in new if each.run == run.id and reflection_findings.is_still_quoted(each, run)),
                ]
                own = (
                    artifacts_and_lessons.with_descriptions(own, run, reflection, acceptance.sources, model.name)
                    if acceptance
                    else own
                )
                after += ReflectionProgress.whole(runs[run.id]).put_in(
                    without_forgotten(store, self.project, own), run.id
                )
            store.evidence.replace(self.project, runs, after)
            changed = {Topic(self.project, each.kind, each.topic) for each in after if each not in earlier[each.run]}
            records = derive_again(context, store, (), changed)
        for written in artifacts_and_lessons.lessons(reflection, acceptance.sources, part) if acceptance else ():
            records += self._keep_lesson(model, written)
        return records

    def _acceptance(self, question: ReflectionPrompt, model: str) -> Acceptance:
        with self.context.read() as store:
            notes = [each for each in self._known(store) if each.record.kind is Kind.NOTE]
        notes.sort(key=lambda each: each.record.content)
        allowed = partial(may_overrule, self.context.caller)
        return Acceptance(question, notes, self._relation, allowed, model, self.sensitivity)

    def _relation(self, old: str, new: str) -> StatementRelation:
        if tombstone_hashes.of_statement(old) == tombstone_hashes.of_statement(new):
            return StatementRelation.SAME
        if len(set(terms(old)) & set(terms(new))) < _SHARED_WORDS:
            return StatementRelation.UNRELATED
        return relate(old, new, self.context.embedding.similarity(old, new))

    def _keep_lesson(self, model: ChatModel, written: artifacts_and_lessons.ReflectedLesson) -> list[Record]:
        """The model is asked for lessons only from work that went well, so a lesson is also its verdict."""
        context, run = self.context, written.subject.run
        with context.read() as store:
            outcome = DistillationMarker.among(store.evidence.of_run(run.id)).label(run, Recipe.DEFAULT)
        # Lessons that the user has set are written run by run instead.
        if context.settings.names_lesson_kinds or outcome is Outcome.FAILURE:
            return []
        author = LessonWriter(model, context.settings.prompt_tokens, Recipe.DEFAULT, written.subject)
        case = DistillationJob(context, author, [written.kind], outcome, self.sensitivity)
        case = case.judged(Outcome.SUCCESS) if outcome is Outcome.UNKNOWN else case
        return case.keep(written.kind, [written.lesson])


def is_conversation(run: Run) -> bool:
    """Whether a run is a turn of a person's conversation with a coding agent. A benchmark's is not."""
    return run.format in _CONVERSATION_FORMATS and bool(run.task) and not run.instance


def defer(context: Context, run_ids: Sequence[str] | None = None) -> None:
    """Leaves some runs, by default the project's conversations, for the worker to put to the model."""
    with context.write() as store:
        store.model_backlog.add([run.id for run in _latest_runs(context, store)] if run_ids is None else run_ids)


def waiting(context: Context) -> list[Run]:
    """The caller's runs that wait for the model, without their steps."""
    with context.read() as store:
        return [
            replace(stored.run, steps=()) for stored in map(store.runs.get, store.model_backlog.waiting()) if stored
        ]


def quiet_times(context: Context) -> list[datetime]:
    """When each of the project's waiting conversations that is still going on will be quiet."""
    names = {run.conversation for run in waiting(context) if run.project == context.project and is_conversation(run)}
    conversations = filter(None, (PendingConversation.open(context, name) for name in names))
    return [each.quiet_at for each in conversations if each.quiet_at > now()]


def estimate(context: Context) -> ReflectionEstimate:
    """What reflecting on the project's past would send and receive. Nothing is asked."""
    with context.read() as store:
        names = [run.conversation for run in _latest_runs(context, store)]
    due = [conversation for name in names if (conversation := PendingConversation.open(context, name))]
    sample = due[:: len(due) // _SAMPLE + 1]
    sizes = [sum(count_tokens(each.prompt) + _REPLY_TOKENS for each in one.requests()) for one in sample]
    usual = median(filter(None, sizes)) if any(sizes) else _USUAL_TOKENS
    return ReflectionEstimate(len(due), sum(sizes) * len(due) // (len(sample) or 1), int(usual))


def _latest_runs(context: Context, store: Transaction) -> list[Run]:
    """One for each of the caller's conversations in the project."""
    ids = store.runs.ids(project=context.project, owner=context.caller.user)
    runs = (stored.run for stored in map(store.runs.get, ids) if stored and is_conversation(stored.run))
    return list({run.conversation: replace(run, steps=()) for run in runs}.values())


def _last_said(store: Transaction, note: Record) -> datetime:
    """When a note got its present words, or was last said."""
    if note.topic:
        evidence = store.evidence.on(note.scope_id, note.kind, note.topic)
        times = [item.time for item in evidence if item.time and item.detail.get("quote")]
    else:
        times = [entry.time for entry in store.testimony.on(note.id) if entry.agrees]
    return max(times, default=_NO_TIME)
