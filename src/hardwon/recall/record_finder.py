"""The one path by which recall gets at records."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from hardwon.core.artifact import Form, Snippet, State, form_in
from hardwon.core.briefing import Freshness, Query
from hardwon.core.cue import Cue
from hardwon.core.kinds import KINDS
from hardwon.core.record import Kind, Record
from hardwon.core.settings import Settings
from hardwon.core.times import now
from hardwon.recall import already_known
from hardwon.recall.artifact_id_spellings import Spellings
from hardwon.recall.freshness import CurrentArtifacts, renamed
from hardwon.recall.mistake_cost import conversations_paid
from hardwon.recall.renamed_artifacts import merge_renamed
from hardwon.recall.rerender_advice import rerender
from hardwon.recall.term_weights import TermWeights
from hardwon.signals import artifact_ids, index_anchors
from hardwon.signals.cue_matching import CueContext
from hardwon.signals.search_terms import terms
from hardwon.signals.text_cleaning import title
from hardwon.store import Transaction
from hardwon.store.index import TASKS, IndexEntry, PassageLink

if TYPE_CHECKING:
    from hardwon.recall.table_ids import TableIds
    from hardwon.store.vectors import Vector

# A warning costs about a twelfth of what the mistake does, so each bite pays for warning that many conversations.
_WARNINGS_PER_BITE = 12


class QueryEmbedding(NamedTuple):
    """A text as an embedding model's vector."""

    model: str
    vector: "Vector"


@dataclass(frozen=True, slots=True)
class Match:
    record: Record
    score: float
    """Its place in a briefing; see `priorities`."""
    note: str = ""
    """Why it came up, where its content does not say."""
    freshness: Freshness = Freshness.UNCHECKED
    snippets: Sequence[Snippet] = ()
    cue: Cue | None = None
    """The cue on which it came up, if it did on one."""
    changed: Sequence[str] = ()
    """Those of its artifacts that are no longer as it describes them."""


@dataclass(frozen=True)
class Finder:
    store: Transaction
    query: Query
    settings: Settings
    present: CurrentArtifacts
    machine: str | None = None
    """The one that the agent works on. None lets the facts of every machine through."""
    passed_over: set[str] = field(default_factory=set, init=False, repr=False)
    """The ids of records that apply, and were not read because they could not have fitted the budget."""
    fired: set[Cue] = field(default_factory=set, init=False, repr=False)
    """The cues that matched, also where their records are not given."""
    _read: dict[str, Record | None] = field(default_factory=dict, init=False, repr=False)
    _nearest: dict[tuple[str, bytes], dict[int, float]] = field(default_factory=dict, init=False, repr=False)
    _worded: dict[str, TermWeights] = field(default_factory=dict, init=False, repr=False)

    def records(self, wanted: Iterable[str], *, is_cued: bool = False) -> list[Record]:
        """Those that this caller may be given for this query, the best attested first.

        A record whose cues a person has set is given only where one of them fired, as `is_cued` says.
        """
        wanted, kinds = set(wanted), self.query.kinds or {kind for kind in Kind if not KINDS[kind].is_on_request}
        unread = wanted - self._read.keys()
        self._read.update(dict.fromkeys(unread))
        for record in self._recallable(unread - self._kept_apart(unread), kinds) if unread else ():
            current = None if self._is_ignored(record) or self._is_another_s(record) else self._followed(record)
            if current and not self._is_ignored(current):
                self._read[record.id] = self._as_allowed(current)
        found = (own for own in map(self._read.get, wanted) if own and (is_cued or "cues" not in own.curated))
        return sorted(found, key=lambda record: (-record.witnesses, -record.confidence, record.id))

    def anchored(self, keys: Iterable[str]) -> list[Record]:
        wanted = list(keys)
        return self.records(self.store.index.anchored(self.query.project, wanted)) if wanted else []

    def at_start(self) -> list[IndexEntry]:
        """What is filed for the start of any task. There may be thousands, so they are not read yet."""
        return [entry for entry in self._opening if not self.query.kinds or entry.kind in self.query.kinds]

    def commands(self) -> list[Record]:
        return self.records((entry.id for entry in self.at_start() if entry.kind == Kind.COMMAND), is_cued=True)

    @cached_property
    def cue_context(self) -> CueContext:
        """The query, as cues see it."""
        query = self.query
        return CueContext(
            request="" if query.is_midway else query.task,
            call=query.ran or query.command or query.tool,
            error=query.error,
            files=map(self.present.plain, (*query.opened, *query.artifacts)),
        )

    def term_weights(self, text: str) -> TermWeights:
        if text not in self._worded:
            self._worded[text] = TermWeights.of(self.store, terms(text))
        return self._worded[text]

    def keyword_matches(self, words: Sequence[str], limit: int, partition: str, depth: int = 0) -> dict[int, list[str]]:
        """The passages that best match any of the words, best first, each with all its terms."""
        return self.store.index.search_words(self.query.project, words, limit, partition, depth) if words else {}

    def vector_matches(self, query_embedding: QueryEmbedding | None, limit: int, partition: str) -> dict[int, float]:
        """The passages that are nearest in meaning, nearest first, each with its cosine."""
        if query_embedding is None:
            return {}
        key = partition, query_embedding.vector.tobytes()
        if len(self._nearest.get(key, ())) < limit:
            vectors = self.store.vectors
            self._nearest[key] = vectors.similarities(
                self.query.project, query_embedding.model, query_embedding.vector, limit, partition
            )
        return dict(islice(self._nearest[key].items(), limit))

    def about(self, artifacts: Iterable[str]) -> list[Record]:
        """The records on some artifacts, also those that were learned under another name."""
        names = {name for artifact in artifacts for name in (artifact, *self.present.other_names(artifact))}
        return self.anchored(map(index_anchors.artifact, names))

    def key(self, record: Record, artifact: str = "") -> str:
        """The same for every spelling of one of a record's artifacts, by default its first."""
        artifact = artifact or record.artifacts[0]
        return artifact_ids.key(self.present.plain(artifact), form_in(record.metadata, artifact))

    def merged_by_artifact(self, records: Sequence[Record]) -> dict[str, Record]:
        """Each record by its id. All those on one artifact, whatever they call it, give the same merged one."""
        own = [record for record in records if record.kind is Kind.ARTIFACT]
        parts: dict[str, dict[str, Record]] = defaultdict(dict)
        for record in (*own, *(self.about(record.artifacts[0] for record in own) if own else ())):
            if record.kind is Kind.ARTIFACT:
                parts[self.key(record)][record.id] = record
        wholes = {record.id: record for record in records}
        for key in dict.fromkeys(map(self.key, own)):
            wholes |= dict.fromkeys(parts[key], merge_renamed(list(parts[key].values())))
        return wholes

    def results(self) -> dict[str, str]:
        """The query's artifacts that are still there and allowed: each one's present id, and the id as given."""
        given, allowed = self.query.artifacts, self.query.allowed or (lambda artifact: True)
        filed = self.store.index.anchored(
            self.query.project, map(index_anchors.artifact, map(self.present.plain, given))
        )
        own = self._recallable(filed, {Kind.ARTIFACT})
        forms = {self.present.plain(record.topic): form_in(record.metadata, record.topic) for record in own}
        distinct: dict[str, tuple[str, str]] = {}
        for artifact in filter(allowed, given):
            name = self.present.name(artifact, forms.get(self.present.plain(artifact), Form.UNKNOWN))
            if name is not None and (name == artifact or allowed(name)):
                distinct.setdefault(self.present.plain(name), (name, artifact))
        return dict(distinct.values())

    def links(self, passages: Iterable[int]) -> list[PassageLink]:
        """To the records that some passages lead to for this caller."""
        askers = ("", self.store.caller.user)
        return [
            link for link in self.store.index.links(passages) if self.settings.share_questions or link.asker in askers
        ]

    def may_quote(self, asker: str) -> bool:
        """Whether the caller may be shown the words of an end user, or with "" those of the project's own tasks.

        A task may name what this user must not know of, so only their own are quoted where some things are closed.
        """
        return asker == self.store.caller.user if asker else self.query.allowed is None

    def similar_task(self, link: PassageLink, task: str) -> str:
        return f"Similar task: “{title(task)}”" if task and self.may_quote(link.asker) else ""

    def checked(self, match: Match) -> Match:
        """With what the present content of its artifacts says of it."""
        if not match.record.artifacts:
            return match
        match = replace(match, **self.present.check(match.record)._asdict())
        outdated = [table for table in self._without_their_columns(match.record) if table not in match.changed]
        return replace(match, freshness=Freshness.CHANGED, changed=(*match.changed, *outdated)) if outdated else match

    def is_loaded(self, record: Record) -> bool:
        """The agent has it already, from its rules files."""
        return bool(self.query.loaded) and all(already_known.in_rules(text, record) for text in self.query.loaded)

    def has_lapsed(self, record: Record) -> bool:
        """Whether a pitfall has not bitten for so long that it is no longer worth a warning. Its error renews it."""
        if "last_paid" not in record.metadata or "cues" in record.curated:
            return False
        since = sum(time.timestamp() > record.metadata["last_paid"] for time in self._latest_conversations)
        return since > _WARNINGS_PER_BITE * conversations_paid(record)

    @cached_property
    def _latest_conversations(self) -> list[datetime]:
        return self.store.runs.latest_conversations(self.query.project)

    @cached_property
    def _opening(self) -> list[IndexEntry]:
        return self.store.index.entries(
            self.query.project, index_anchors.START, threshold=self.settings.threshold, now=now()
        )

    @cached_property
    def _given(self) -> Spellings:
        return Spellings(self.query.artifacts, self.present.plain)

    def _recallable(self, wanted: Iterable[str], kinds: Collection[Kind]) -> list[Record]:
        project, threshold = self.query.project, self.settings.threshold
        return self.store.records.recallable(project, wanted, threshold=threshold, now=now(), kinds=kinds)

    def _without_their_columns(self, record: Record) -> Iterator[str]:
        """The tables that a later run found to lack a column on which a record rests, unless their text is at hand."""
        for state in State.read(record.metadata) if record.kind is not Kind.ARTIFACT else ():
            if state.form is Form.TABLE and state.sought and not self.present.is_supplied(state.artifact, state.form):
                notes = (own for own in self.about([state.artifact]) if own.artifacts == (state.artifact,))
                if any({*state.sought} & {*own.metadata.get("dropped", ())} for own in notes):
                    yield state.artifact

    def _kept_apart(self, records: Collection[str]) -> set[str]:
        """Unless questions are shared: the records that only other end users' questions have led to."""
        if self.settings.share_questions:
            return set()
        index, askers = self.store.index, ("", self.store.caller.user)
        own = {link.record for link in index.links_to(self.query.project, records, TASKS) if link.asker in askers}
        return {link.record for link in index.links_for(records) if link.asker} - own

    def _followed(self, record: Record) -> Record | None:
        """The record under the ids that its artifacts have now, and for this caller."""
        for artifact in record.artifacts:
            if "." not in artifact and form_in(record.metadata, artifact) is Form.TABLE:
                record = renamed(record, artifact, self._table_ids.qualified(artifact))
        return self.present.follow(record)

    @cached_property
    def _table_ids(self) -> "TableIds":
        from hardwon.recall.table_ids import TableIds

        return TableIds(self.store, self.query.project, self.query.artifacts)

    def _is_ignored(self, record: Record) -> bool:
        # The path may have become ignored after it was learned.
        return bool(record.artifacts) and all(map(self.settings.ignores, record.artifacts))

    def _is_another_s(self, record: Record) -> bool:
        """It is a fact of another machine, or the habit of another person."""
        user, machine = self.store.caller.user, record.metadata.get("machine")
        return record.metadata.get("person", user) != user or bool(machine and self.machine not in (None, machine))

    def _as_allowed(self, record: Record) -> Record | None:
        if (allowed := self.query.allowed) is None:
            return record
        if KINDS[record.kind].is_lesson and record.kind is not Kind.INSIGHT:
            return None  # It retells a run, and lists no artifacts to ask about.
        for artifact in record.artifacts:
            form = form_in(record.metadata, artifact)
            given = self._given.of(artifact, form)
            # SQL does not tell how a table's id is spelled, so the caller's spelling is the one to ask about.
            if not all(map(allowed, given if given and form is Form.TABLE else (artifact, *given))):
                return None
        return rerender(record, lacked_for="")
