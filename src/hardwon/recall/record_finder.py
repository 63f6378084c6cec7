"""`Finder`, through which recall loads and filters records, and `Match`, a record that was found."""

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
from hardwon.recall.mistake_cost import conversations_affected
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

# A warning costs about a twelfth as much as the mistake, so each occurrence justifies warning this many conversations.
_WARNINGS_PER_MISTAKE = 12


class QueryEmbedding(NamedTuple):
    """The vector of a query's text, with the name of the model that made it."""

    model: str
    vector: "Vector"


@dataclass(frozen=True, slots=True)
class Match:
    """A record that applies to a query."""

    record: Record
    score: float
    """The match's priority in a briefing; see `priorities`."""
    note: str = ""
    """Why the record was found, if its content does not say."""
    freshness: Freshness = Freshness.UNCHECKED
    snippets: Sequence[Snippet] = ()
    cue: Cue | None = None
    """The cue that fired, if the record was found by one."""
    changed: Sequence[str] = ()
    """The record's artifacts that are no longer as it describes them."""


@dataclass(frozen=True)
class Finder:
    """The look-ups for one query. It caches their results, and returns only records that the caller may be given."""

    store: Transaction
    query: Query
    settings: Settings
    present: CurrentArtifacts
    machine: str | None = None
    """The machine that the agent works on. With None, facts about every machine are given."""
    passed_over: set[str] = field(default_factory=set, init=False, repr=False)
    """The ids of records that apply, but were not loaded because they could not have fitted the budget."""
    fired: set[Cue] = field(default_factory=set, init=False, repr=False)
    """The cues that fired, even if their records are not given."""
    _record_cache: dict[str, Record | None] = field(default_factory=dict, init=False, repr=False)
    _vector_match_cache: dict[tuple[str, bytes], dict[int, float]] = field(default_factory=dict, init=False, repr=False)
    _term_weight_cache: dict[str, TermWeights] = field(default_factory=dict, init=False, repr=False)

    def records(self, wanted: Iterable[str], *, is_cued: bool = False) -> list[Record]:
        """Load the records with these ids that the caller may be given for this query, most witnesses first.

        A record whose cues a person has set is returned only with `is_cued`, which says that one of them fired.
        """
        wanted, kinds = set(wanted), self.query.kinds or {kind for kind in Kind if not KINDS[kind].is_on_request}
        uncached = wanted - self._record_cache.keys()
        self._record_cache.update(dict.fromkeys(uncached))
        for record in self._recallable(uncached - self._from_others_questions(uncached), kinds) if uncached else ():
            current = (
                None
                if self._is_ignored(record) or self._is_for_someone_else(record)
                else self._with_current_ids(record)
            )
            if current and not self._is_ignored(current):
                self._record_cache[record.id] = self._restrict_to_allowed(current)
        found = (
            record
            for record in map(self._record_cache.get, wanted)
            if record and (is_cued or "cues" not in record.curated)
        )
        return sorted(found, key=lambda record: (-record.witnesses, -record.confidence, record.id))

    def anchored(self, keys: Iterable[str]) -> list[Record]:
        """Return the records that are indexed under any of these anchors."""
        wanted = list(keys)
        return self.records(self.store.index.anchored(self.query.project, wanted)) if wanted else []

    def at_start(self) -> list[IndexEntry]:
        """Return the index entries of the records for the start of any task.

        There may be thousands, so none is loaded.
        """
        return [entry for entry in self._start_entries if not self.query.kinds or entry.kind in self.query.kinds]

    def commands(self) -> list[Record]:
        """Return the project's command records, such as how to run its tests."""
        return self.records((entry.id for entry in self.at_start() if entry.kind == Kind.COMMAND), is_cued=True)

    @cached_property
    def cue_context(self) -> CueContext:
        """The parts of the query that cues are matched against."""
        query = self.query
        return CueContext(
            request="" if query.is_midway else query.task,
            call=query.ran or query.command or query.tool,
            error=query.error,
            files=map(self.present.plain, (*query.opened, *query.artifacts)),
        )

    def term_weights(self, text: str) -> TermWeights:
        if text not in self._term_weight_cache:
            self._term_weight_cache[text] = TermWeights.of(self.store, terms(text))
        return self._term_weight_cache[text]

    def keyword_matches(self, words: Sequence[str], limit: int, partition: str, depth: int = 0) -> dict[int, list[str]]:
        """Return the passages that best match any of the words, best first, each with all its terms."""
        return self.store.index.search_words(self.query.project, words, limit, partition, depth) if words else {}

    def vector_matches(self, query_embedding: QueryEmbedding | None, limit: int, partition: str) -> dict[int, float]:
        """Return the passages that are nearest to an embedding, nearest first, each with its cosine."""
        if query_embedding is None:
            return {}
        key = partition, query_embedding.vector.tobytes()
        if len(self._vector_match_cache.get(key, ())) < limit:
            vectors = self.store.vectors
            self._vector_match_cache[key] = vectors.similarities(
                self.query.project, query_embedding.model, query_embedding.vector, limit, partition
            )
        return dict(islice(self._vector_match_cache[key].items(), limit))

    def about(self, artifacts: Iterable[str]) -> list[Record]:
        """Return the records about some artifacts, including those that were learned under another name."""
        names = {name for artifact in artifacts for name in (artifact, *self.present.other_names(artifact))}
        return self.anchored(map(index_anchors.artifact, names))

    def key(self, record: Record, artifact: str = "") -> str:
        """Return a key that is the same for every spelling of one of a record's artifacts, by default its first."""
        artifact = artifact or record.artifacts[0]
        return artifact_ids.key(self.present.plain(artifact), form_in(record.metadata, artifact))

    def merged_by_artifact(self, records: Sequence[Record]) -> dict[str, Record]:
        """Map record ids to records. All the artifact records of one renamed artifact map to one merged record."""
        artifact_records = [record for record in records if record.kind is Kind.ARTIFACT]
        parts: dict[str, dict[str, Record]] = defaultdict(dict)
        for record in (
            *artifact_records,
            *(self.about(record.artifacts[0] for record in artifact_records) if artifact_records else ()),
        ):
            if record.kind is Kind.ARTIFACT:
                parts[self.key(record)][record.id] = record
        merged = {record.id: record for record in records}
        for key in dict.fromkeys(map(self.key, artifact_records)):
            merged |= dict.fromkeys(parts[key], merge_renamed(list(parts[key].values())))
        return merged

    def results(self) -> dict[str, str]:
        """Return the query's artifacts that still exist and are allowed, as a map from current id to given id."""
        given, allowed = self.query.artifacts, self.query.allowed or (lambda artifact: True)
        ids = self.store.index.anchored(self.query.project, map(index_anchors.artifact, map(self.present.plain, given)))
        records = self._recallable(ids, {Kind.ARTIFACT})
        forms = {self.present.plain(record.topic): form_in(record.metadata, record.topic) for record in records}
        distinct: dict[str, tuple[str, str]] = {}
        for artifact in filter(allowed, given):
            name = self.present.name(artifact, forms.get(self.present.plain(artifact), Form.UNKNOWN))
            if name is not None and (name == artifact or allowed(name)):
                distinct.setdefault(self.present.plain(name), (name, artifact))
        return dict(distinct.values())

    def links(self, passages: Iterable[int]) -> list[PassageLink]:
        """Return the links from some passages to records. Other end users' questions count only if they are shared."""
        askers = ("", self.store.caller.user)
        return [
            link for link in self.store.index.links(passages) if self.settings.share_questions or link.asker in askers
        ]

    def may_quote(self, asker: str) -> bool:
        """Return whether the caller may see an end user's questions or, if `asker` is "", the project's tasks.

        A task may name an artifact that is hidden from this user, so tasks are not quoted if the query restricts
        artifacts.
        """
        return asker == self.store.caller.user if asker else self.query.allowed is None

    def similar_task(self, link: PassageLink, task: str) -> str:
        """Return a note that quotes the title of a similar task, or "" if the caller may not see it."""
        return f"Similar task: “{title(task)}”" if task and self.may_quote(link.asker) else ""

    def checked(self, match: Match) -> Match:
        """Return the match with its freshness, after comparing its record with the artifacts' current content."""
        if not match.record.artifacts:
            return match
        match = replace(match, **self.present.check(match.record)._asdict())
        outdated = [table for table in self._tables_missing_columns(match.record) if table not in match.changed]
        return replace(match, freshness=Freshness.CHANGED, changed=(*match.changed, *outdated)) if outdated else match

    def is_loaded(self, record: Record) -> bool:
        """Return whether the agent already has a record's advice from its rules files."""
        return bool(self.query.loaded) and all(already_known.in_rules(text, record) for text in self.query.loaded)

    def has_lapsed(self, record: Record) -> bool:
        """Return whether a pitfall last occurred too long ago to be worth a warning. A new occurrence renews it."""
        if "last_paid" not in record.metadata or "cues" in record.curated:
            return False
        since = sum(time.timestamp() > record.metadata["last_paid"] for time in self._latest_conversations)
        return since > _WARNINGS_PER_MISTAKE * conversations_affected(record)

    @cached_property
    def _latest_conversations(self) -> list[datetime]:
        return self.store.runs.latest_conversations(self.query.project)

    @cached_property
    def _start_entries(self) -> list[IndexEntry]:
        return self.store.index.entries(
            self.query.project, index_anchors.START, threshold=self.settings.threshold, now=now()
        )

    @cached_property
    def _given_spellings(self) -> Spellings:
        return Spellings(self.query.artifacts, self.present.plain)

    def _recallable(self, wanted: Iterable[str], kinds: Collection[Kind]) -> list[Record]:
        project, threshold = self.query.project, self.settings.threshold
        return self.store.records.recallable(project, wanted, threshold=threshold, now=now(), kinds=kinds)

    def _tables_missing_columns(self, record: Record) -> Iterator[str]:
        """Yield the tables in which a later run did not find a column that the record relies on.

        Tables whose current text the caller supplied are skipped, since they are checked directly.
        """
        for state in State.read(record.metadata) if record.kind is not Kind.ARTIFACT else ():
            if state.form is Form.TABLE and state.sought and not self.present.is_supplied(state.artifact, state.form):
                notes = (note for note in self.about([state.artifact]) if note.artifacts == (state.artifact,))
                if any({*state.sought} & {*note.metadata.get("dropped", ())} for note in notes):
                    yield state.artifact

    def _from_others_questions(self, records: Collection[str]) -> set[str]:
        """Return the ids of the records that come only from other end users' questions, unless questions are shared."""
        if self.settings.share_questions:
            return set()
        index, askers = self.store.index, ("", self.store.caller.user)
        visible = {link.record for link in index.links_to(self.query.project, records, TASKS) if link.asker in askers}
        return {link.record for link in index.links_for(records) if link.asker} - visible

    def _with_current_ids(self, record: Record) -> Record | None:
        """Return the record with its artifacts' current ids and the caller's table names, or None if they are gone."""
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

    def _is_for_someone_else(self, record: Record) -> bool:
        """Return whether a record is a fact about another machine, or a habit of another person."""
        user, machine = self.store.caller.user, record.metadata.get("machine")
        return record.metadata.get("person", user) != user or bool(machine and self.machine not in (None, machine))

    def _restrict_to_allowed(self, record: Record) -> Record | None:
        """Apply `query.allowed`: return None if the record may be about an artifact that the user cannot read.

        Otherwise return the record without its quotation of the task for which an artifact was lacking.
        """
        if (allowed := self.query.allowed) is None:
            return record
        if KINDS[record.kind].is_lesson and record.kind is not Kind.INSIGHT:
            return None  # It describes a whole run, and lists no artifacts that could be checked.
        for artifact in record.artifacts:
            form = form_in(record.metadata, artifact)
            given = self._given_spellings.of(artifact, form)
            # SQL does not show how the caller spells a table's id, so check the caller's spelling.
            if not all(map(allowed, given if given and form is Form.TABLE else (artifact, *given))):
                return None
        return rerender(record, lacked_for="")
