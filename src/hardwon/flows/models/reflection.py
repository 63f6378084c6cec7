"""Reflect on a person's conversation with a coding agent: ask the chat model, and store what passes the checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple, Self

from hardwon import clients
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
"""After this long without a turn, a conversation that has not ended is treated as finished for now."""

# The log formats of agents that people talk to. A client's format has its name. The others come from programs.
_CONVERSATION_FORMATS = frozenset({*clients.MODULES, "aider"})
_NO_TIME = datetime.min.replace(tzinfo=UTC)
# The typical length of a capable model's reply: a note or two, and a few files.
_REPLY_TOKENS = 400
# The median tokens per conversation in public histories, used for a project that has no conversations yet.
_DEFAULT_CONVERSATION_TOKENS = 6000
# An estimate for a long history is extrapolated from a sample of this many conversations.
_SAMPLE_SIZE = 30
# Notes that share fewer words than this can be neither duplicates nor contradictions.
_MIN_SHARED_WORDS = 2


class ReflectionEstimate(NamedTuple):
    """The expected cost of reflecting on a project's past conversations."""

    conversations: int
    """How many conversations have not been reflected on yet."""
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
    """For each run that is not fully reflected on, by its id: how far reflection has got."""
    sensitivity: Sensitivity
    last_activity: datetime

    @classmethod
    def open(cls, context: Context, name: str) -> Self | None:
        """Load a conversation, or return None if it has no new runs that may be sent to a model."""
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
        """When the conversation counts as quiet. A time far in the future means a wrong clock, and is ignored."""
        return self.last_activity + QUIET if self.last_activity <= now() + QUIET else _NO_TIME

    def reflect(self, model: ChatModel) -> Iterator[list[Record]]:
        """Reflect on the conversation part by part, and yield the records that each part changed.

        Raises ModelError. The parts that were finished before the error stay stored.
        """
        rest, builder = self._exchanges(), self._prompt_builder()
        while rest:
            part, prompt, reflection = retry_with_shorter_prompt(
                builder.tokens, partial(self._ask, model, builder, rest)
            )
            yield self._store_reflection(model, part, prompt, reflection)
            rest = rest[len(part) :]

    def requests(self) -> list[ChatRequest]:
        """Return the requests that `reflect` would send if no reply changed the records."""
        builder = self._prompt_builder()
        parts = filter(conversation_digest.may_teach, conversation_digest.parts(self._exchanges(), builder.digest_room))
        return [self._build_prompt(builder, part).request for part in parts]

    def _ask(
        self, model: ChatModel, builder: PromptBuilder, rest: Sequence[DigestExchange], tokens: int
    ) -> tuple[list[DigestExchange], ReflectionPrompt | None, Reflection]:
        """Ask the model about as many exchanges as fit in `tokens`. Return them, the prompt and the parsed reply."""
        builder = replace(builder, tokens=tokens)
        part = next(conversation_digest.parts(rest, builder.digest_room))
        if not conversation_digest.may_teach(part):
            return part, None, Reflection()
        prompt = self._build_prompt(builder, part)
        return part, prompt, reply_parsing.ask(model, prompt.request)

    def _exchanges(self) -> list[DigestExchange]:
        with self.context.read() as store:
            found = list(conversation_chunks.of_conversations(store, [self.name], set(self.unread)))
        analyses = (analysis for chunk in found for analysis in chunk.analyses)
        return list(conversation_digest.exchanges(analyses, self.unread, partial(is_withheld, self.context)))

    def _prompt_builder(self) -> PromptBuilder:
        settings = self.context.settings
        return PromptBuilder(settings.prompt_tokens, self._rules(), wants_lessons=not settings.names_lesson_kinds)

    def _rules(self) -> list[str]:
        """Return the agent's rules files, from the current checkout or else from the conversation's own folder."""
        context, folder = self.context, Path(self.folder)
        if context.is_served:
            return []
        texts = (
            loaded_texts(context.checkout, self.agent) if context.project == self.project and context.files() else ()
        )
        if not any(texts) and folder.is_absolute() and folder.is_dir():
            texts = loaded_texts(project_id.checkout_root(folder) or folder, self.agent)
        return list(map(sanitise_and_redact, texts))

    def _build_prompt(self, builder: PromptBuilder, part: Sequence[DigestExchange]) -> ReflectionPrompt:
        with self.context.read() as store:
            known = self._sendable_records(store)
        return builder.question(part, [each.record for each in known], {e.record.id for e in known if e.is_newer})

    def _sendable_records(self, store: Transaction) -> list[RelatedRecord]:
        """Return the active notes and pitfalls, and the pending notes, that may be sent to a model."""
        ceiling = self.context.settings.for_project(self.project).ceiling
        records = store.records.select(self.project, [Kind.NOTE, Kind.PITFALL], [Status.ACTIVE, Status.PENDING])
        return [
            RelatedRecord(
                record, (), record.kind is Kind.NOTE and _last_stated(store, record) > self.last_activity > _NO_TIME
            )
            for record in records
            if record.status is Status.ACTIVE or record.kind is Kind.NOTE
            if record.sensitivity.rank <= min(ceiling.rank, self.sensitivity.rank) and not record.has_expired(now())
        ]

    def _store_reflection(
        self,
        model: ChatModel,
        part: Sequence[DigestExchange],
        prompt: ReflectionPrompt | None,
        reflection: Reflection,
    ) -> list[Record]:
        """Store the accepted findings and lessons from one part's reply, and return the records that changed."""
        context, runs = self.context, {exchange.run.id: exchange.run for exchange in part}
        new: list[Finding] = []
        acceptance = prompt and self._acceptance(prompt, model.name)
        if prompt and acceptance:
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
                run_findings = [
                    *earlier[run.id],
                    *(each for each in new if each.run == run.id and reflection_findings.is_still_quoted(each, run)),
                ]
                run_findings = (
                    artifacts_and_lessons.with_descriptions(
                        run_findings, run, reflection, acceptance.sources, model.name
                    )
                    if acceptance
                    else run_findings
                )
                after += ReflectionProgress.whole(runs[run.id]).put_in(
                    without_forgotten(store, self.project, run_findings), run.id
                )
            store.evidence.replace(self.project, runs, after)
            changed = {Topic(self.project, each.kind, each.topic) for each in after if each not in earlier[each.run]}
            records = derive_again(context, store, (), changed)
        for written in artifacts_and_lessons.lessons(reflection, acceptance.sources, part) if acceptance else ():
            records += self._store_lesson(model, written)
        return records

    def _acceptance(self, prompt: ReflectionPrompt, model: str) -> Acceptance:
        with self.context.read() as store:
            notes = [each for each in self._sendable_records(store) if each.record.kind is Kind.NOTE]
        notes.sort(key=lambda each: each.record.content)
        allowed = partial(may_overrule, self.context.caller)
        return Acceptance(prompt, notes, self._relation, allowed, model, self.sensitivity)

    def _relation(self, old: str, new: str) -> StatementRelation:
        if tombstone_hashes.of_statement(old) == tombstone_hashes.of_statement(new):
            return StatementRelation.SAME
        if len(set(terms(old)) & set(terms(new))) < _MIN_SHARED_WORDS:
            return StatementRelation.UNRELATED
        return relate(old, new, self.context.embedding.similarity(old, new))

    def _store_lesson(self, model: ChatModel, written: artifacts_and_lessons.ReflectedLesson) -> list[Record]:
        """Store a lesson from a reflection, and return the records that changed.

        The model is asked for lessons only from work that went well, so a lesson also counts as a verdict of success.
        """
        context, run = self.context, written.subject.run
        with context.read() as store:
            outcome = DistillationMarker.among(store.evidence.of_run(run.id)).label(run, Recipe.DEFAULT)
        # If the user has set `lesson_kinds`, lessons are written in separate calls for each run instead.
        if context.settings.names_lesson_kinds or outcome is Outcome.FAILURE:
            return []
        writer = LessonWriter(model, context.settings.prompt_tokens, Recipe.DEFAULT, written.subject)
        job = DistillationJob(context, writer, [written.kind], outcome, self.sensitivity)
        job = job.with_verdict(Outcome.SUCCESS) if outcome is Outcome.UNKNOWN else job
        return job.store_lessons(written.kind, [written.lesson])


def is_conversation(run: Run) -> bool:
    """Return whether a run is a turn of a person's conversation with a coding agent, and not a benchmark task."""
    return run.format in _CONVERSATION_FORMATS and bool(run.task) and not run.instance


def defer(context: Context, run_ids: Sequence[str] | None = None) -> None:
    """Queue runs for the worker to send to the model. The default is the caller's conversations in the project."""
    with context.write() as store:
        store.model_backlog.add([run.id for run in _latest_runs(context, store)] if run_ids is None else run_ids)


def waiting(context: Context) -> list[Run]:
    """Return the caller's runs that are queued for the model, without their steps."""
    with context.read() as store:
        return [
            replace(stored.run, steps=()) for stored in map(store.runs.get, store.model_backlog.waiting()) if stored
        ]


def quiet_times(context: Context) -> list[datetime]:
    """Return the time at which each of the project's queued, ongoing conversations will count as quiet."""
    names = {run.conversation for run in waiting(context) if run.project == context.project and is_conversation(run)}
    conversations = filter(None, (PendingConversation.open(context, name) for name in names))
    return [each.quiet_at for each in conversations if each.quiet_at > now()]


def estimate(context: Context) -> ReflectionEstimate:
    """Estimate the tokens that reflecting on the project's past conversations would use, without calling the model."""
    with context.read() as store:
        names = [run.conversation for run in _latest_runs(context, store)]
    due = [conversation for name in names if (conversation := PendingConversation.open(context, name))]
    sample = due[:: len(due) // _SAMPLE_SIZE + 1]
    sizes = [sum(count_tokens(each.prompt) + _REPLY_TOKENS for each in one.requests()) for one in sample]
    usual = median(filter(None, sizes)) if any(sizes) else _DEFAULT_CONVERSATION_TOKENS
    return ReflectionEstimate(len(due), sum(sizes) * len(due) // (len(sample) or 1), int(usual))


def _latest_runs(context: Context, store: Transaction) -> list[Run]:
    """Return the latest run of each of the caller's conversations in the project, without its steps."""
    ids = store.runs.ids(project=context.project, owner=context.caller.user)
    runs = (stored.run for stored in map(store.runs.get, ids) if stored and is_conversation(stored.run))
    return list({run.conversation: replace(run, steps=()) for run in runs}.values())


def _last_stated(store: Transaction, note: Record) -> datetime:
    """Return the time at which a note got its current wording or was last stated."""
    if note.topic:
        evidence = store.evidence.on(note.scope_id, note.kind, note.topic)
        times = [item.time for item in evidence if item.time and item.detail.get("quote")]
    else:
        times = [entry.time for entry in store.testimony.on(note.id) if entry.agrees]
    return max(times, default=_NO_TIME)
