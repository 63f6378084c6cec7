"""The index by which recall finds records: by exact anchors, and by the words of their passages."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from hardwon.core.hashing import digest
from hardwon.core.lesson import WRITTEN_KINDS
from hardwon.core.record import Kind, Record, Scope, Sensitivity, SourceKind
from hardwon.signals import cue_matching
from hardwon.signals.index_anchors import START
from hardwon.store.connection import GLOBAL_INDEX
from hardwon.store.transaction_part import EACH, TransactionPart, as_key, each, to_text

# Imported lazily: the hook only reads the index, must start quickly, and does not need the types used for writing.
if TYPE_CHECKING:
    from hardwon.core.evidence import IndexKeys

# Each space is split into partitions, which are searched separately. Notes have their own, so that a project's many
# tasks do not crowd out its few notes.
NOTES = "notes"
# A query's similarity to an artifact's description is not comparable with its similarity to a task.
DESCRIPTIONS = "descriptions"
# Lessons that a model wrote are more abstract than tasks, and have their own similarity thresholds.
LESSONS = "lessons"
TASKS = ""
PARTITIONS = (TASKS, NOTES, LESSONS, DESCRIPTIONS)


class PassageLink(NamedTuple):
    """A link from a passage to a record that it leads to. It is one row of the table `cues`."""

    passage: int
    record: str
    weight: float
    asker: str
    """The end user who asked, if the passage is a question; otherwise empty. It may be quoted only to that user."""


class IndexEntry(NamedTuple):
    """The few fields of a record that are needed to decide whether to load it."""

    id: str
    kind: str
    witnesses: int
    is_asked_for: bool
    """Whether the record is a note that a person asked to remember, or confirmed."""


class IndexedPassage(NamedTuple):
    """A text by which records are found. It is one row of the table `passages`."""

    id: int
    organization: str
    """Empty for a passage of global records."""
    space: str
    digest: str
    text: str


class RecordIndex(TransactionPart, ABC):
    """The anchors and passages of records. Each engine's subclass implements the keyword search."""

    def file(self, record: Record, keys: "IndexKeys") -> None:
        """Index a record under `keys` and the anchors of its cues, replacing its previous keys."""
        self._require_lock(record.scope, record.scope_id)
        space = self._space(record.scope, record.scope_id)
        # Keys from `keys_of` include the anchors of the record's former cues, so those are dropped and derived again.
        other_anchors = {
            key for key in keys.anchors if not (cue_matching.is_anchor(key) or (key == START and record.cues))
        }
        self._db.execute("DELETE FROM anchors WHERE record = ?", (record.id,))
        self._db.executemany(
            "INSERT INTO anchors VALUES (?, ?, ?)",
            [(space, as_key(anchor), record.id) for anchor in other_anchors | cue_matching.anchors_of(record.cues)],
        )
        before = self._db.execute(
            "SELECT passage, organization, space, digest, asker FROM cues JOIN passages ON id = passage"
            " WHERE record = ?",
            (record.id,),
        ).fetchall()
        if before:
            self._db.execute("DELETE FROM cues WHERE record = ?", (record.id,))
        linked = {(row["space"], row["digest"]) for row in before}
        organization = "" if record.scope is Scope.GLOBAL else self._caller.organization
        if not organization:
            self._db.acquire_lock(GLOBAL_INDEX)
        links = {}
        # Questions are not indexed for a global record, since they must not leave their organization.
        for question in keys.questions if organization else ():
            question_space = space if question.is_shared else self._space(Scope.USER, question.asker)
            if not question.is_shared and (question_space, digest(question.text)) not in linked:
                self._require_lock(Scope.USER, question.asker)
            passage = self._get_or_create_passage(organization, question_space, question.text)
            links[passage] = question.weight, question.asker
        for text, weight in keys.passages.items():
            if text.strip():
                links[self._get_or_create_passage(organization, space + _partition(record, text), text)] = weight, ""
        self._db.executemany(
            "INSERT INTO cues VALUES (?, ?, ?, ?)", [(passage, record.id, *link) for passage, link in links.items()]
        )
        for passage, old_organization, old_space, _, asker in before:
            if passage not in links:
                if asker and old_space != space:
                    self._require_lock(Scope.USER, asker)
                self._drop_if_unused(passage, old_organization)

    def reindex(self, passage: IndexedPassage) -> None:
        """Index a passage again with the current rules for terms. Its vectors are kept."""
        if not passage.organization:
            self._db.acquire_lock(GLOBAL_INDEX)
        self._drop(passage)
        self.add(passage)

    def keys_of(self, record: Record) -> "IndexKeys":
        """Return the keys under which a record is indexed."""
        from hardwon.core.evidence import EndUserQuestion, IndexKeys

        anchors = self._db.execute("SELECT anchor FROM anchors WHERE record = ?", (record.id,))
        passages = self._db.execute(
            "SELECT text, weight, asker, space FROM cues JOIN passages ON id = passage WHERE record = ?", (record.id,)
        ).fetchall()
        return IndexKeys(
            anchors=frozenset(anchor for (anchor,) in anchors),
            passages={text: weight for text, weight, asker, _ in passages if not asker},
            questions=tuple(
                EndUserQuestion(text, weight, asker, is_shared=space != self._space(Scope.USER, asker))
                for text, weight, asker, space in passages
                if asker
            ),
        )

    def anchored_in(self, scope: Scope, scope_id: str, anchor: str) -> list[str]:
        """Return the ids of the records of one scope that are indexed under an anchor."""
        rows = self._db.execute(
            "SELECT record FROM anchors WHERE space = ? AND anchor = ?", (self._space(scope, scope_id), as_key(anchor))
        )
        return [record for (record,) in rows]

    def search_notes(self, scope: Scope, scope_id: str, words: Sequence[str], limit: int) -> set[str]:
        """Return the ids of the notes of one scope that best match any of the words."""
        passages = self._search_spaces([self._space(scope, scope_id) + NOTES], words, limit, limit) if words else {}
        return {link.record for link in self.links(passages)}

    def anchored(self, project: str, anchors: Iterable[str]) -> Counter[str]:
        """Return the ids of the records indexed under any of the anchors, each with its number of matches."""
        rows = self._db.execute(
            f"SELECT record FROM anchors WHERE space IN {EACH} AND anchor IN {EACH}",
            (each(self._spaces(project)), each(map(as_key, anchors))),
        )
        return Counter(record for (record,) in rows)

    def entries(self, project: str, anchor: str, *, threshold: float, now: datetime) -> list[IndexEntry]:
        """Return the recallable records under an anchor.

        Those that come from a person are first. Ties go to the narrower scope, and then to the newer record.
        """
        by_person = " OR ".join(f"""source LIKE '["{kind}"%'""" for kind in SourceKind if kind.is_a_person)
        ranks = " ".join(f"WHEN '{scope}' THEN {scope.rank}" for scope in Scope)
        sensitivities = (level for level in Sensitivity if level.rank <= self._caller.ceiling.rank)
        # The source of a statement that was found in a log names its run.
        is_from_log = f"""source LIKE '["{SourceKind.USER_STATEMENT}",%"run %'"""
        rows = self._db.execute(
            f"SELECT id, kind, witnesses, topic = '' AND ({by_person}) AND NOT {is_from_log}"
            " FROM anchors JOIN records ON id = record"
            f" WHERE anchors.space IN {EACH} AND anchor = ? AND sensitivity IN {EACH}"
            " AND status = 'active' AND confidence >= ? AND (expires IS NULL OR expires > ?)"
            f" ORDER BY ({by_person}) DESC, CASE scope {ranks} END, updated DESC, id",
            (each(self._spaces(project)), as_key(anchor), each(sensitivities), threshold, to_text(now)),
        )
        return list(map(IndexEntry._make, rows))

    def search_words(
        self, project: str, words: Sequence[str], limit: int, partition: str = "", depth: int = 0
    ) -> dict[int, list[str]]:
        """Return the passages that best match any of the words, each with all its terms.

        With `depth`, search as thoroughly as for that many results, but return only the best `limit`.
        """
        return self._search_spaces(self._spaces(project, partition), words, limit, max(limit, depth))

    def links(self, passages: Iterable[int]) -> list[PassageLink]:
        """Return the links from these passages to records."""
        rows = self._db.execute(f"SELECT * FROM cues WHERE passage IN {EACH}", (each(passages),))
        return [PassageLink(*row) for row in rows]

    def links_for(self, records: Iterable[str]) -> list[PassageLink]:
        """Return all the links to these records. This does not check that the caller may see them."""
        rows = self._db.execute(f"SELECT * FROM cues WHERE record IN {EACH}", (each(records),))
        return [PassageLink(*row) for row in rows]

    def links_to(self, project: str, records: Iterable[str], partition: str) -> list[PassageLink]:
        """Return the links to these records from the passages of one partition, as seen from a project."""
        rows = self._db.execute(
            f"SELECT cues.* FROM cues JOIN passages ON id = passage WHERE record IN {EACH} AND +space IN {EACH}",
            (each(records), each(self._spaces(project, partition))),
        )
        return [PassageLink(*row) for row in rows]

    def repetition(self, project: str) -> tuple[int, int]:
        """Return how often a project's artifacts were used, and how many of those uses were of one that was reused.

        An artifact counts as reused if it has more than one witness.
        """
        uses, repeats = self._db.execute(
            "SELECT sum(witnesses), sum(witnesses) FILTER (WHERE witnesses > 1) FROM records"
            # The redundant condition on the scope lets SQLite answer from the index `records_listed` alone.
            " WHERE scope = 'project' AND scope_id = ? AND kind = 'artifact' AND space = ?",
            (project, self._space(Scope.PROJECT, project)),
        ).fetchone()
        return uses or 0, repeats or 0

    def texts(self, passages: Iterable[int]) -> dict[int, str]:
        """Return the text of each passage, by id."""
        rows = self._db.execute(f"SELECT id, text FROM passages WHERE id IN {EACH}", (each(passages),))
        return dict(map(tuple, rows))

    def _get_or_create_passage(self, organization: str, space: str, text: str) -> int:
        key = digest(text)
        row = self._db.execute("SELECT id FROM passages WHERE space = ? AND digest = ?", (space, key)).fetchone()
        if row is None:
            row = self._db.execute(
                "INSERT INTO passages (organization, space, digest, text) VALUES (?, ?, ?, ?) RETURNING id",
                (organization, space, key, text),
            ).fetchone()
            self.add(IndexedPassage(row["id"], organization, space, key, text))
        return int(row["id"])

    def _drop_if_unused(self, passage: int, organization: str) -> None:
        if not organization:
            self._db.acquire_lock(GLOBAL_INDEX)
        dropped = self._db.execute(
            "DELETE FROM passages WHERE id = ?1 AND NOT EXISTS (SELECT * FROM cues WHERE passage = ?1) RETURNING *",
            (passage,),
        ).fetchone()
        if dropped:
            self._drop(IndexedPassage(*dropped))

    @abstractmethod
    def add(self, passage: IndexedPassage) -> None:
        """Add a row of `passages` to the keyword index."""

    @abstractmethod
    def _drop(self, passage: IndexedPassage) -> None:
        """Remove a passage from the keyword index. If its row was deleted, remove its vectors too."""

    @abstractmethod
    def frequencies(self, words: Iterable[str]) -> tuple[int, dict[str, int]]:
        """Return the total number of passages, and how many contain each word. Words in no passage are left out."""

    @abstractmethod
    def terms(self, passages: Iterable[int]) -> dict[int, list[str]]:
        """Return the terms of each passage, by id."""

    @abstractmethod
    def _search_spaces(
        self, spaces: Sequence[str], words: Sequence[str], limit: int, depth: int
    ) -> dict[int, list[str]]:
        """Return the passages of `spaces` that best match the words, best first. See `keyword_ranking.best`."""


def _partition(record: Record, passage: str) -> str:
    from hardwon.core.evidence import description

    if record.kind is Kind.ARTIFACT and passage.startswith(description(record.topic)):
        return DESCRIPTIONS
    return NOTES if record.kind is Kind.NOTE else LESSONS if record.kind in WRITTEN_KINDS else TASKS
