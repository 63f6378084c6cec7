"""How records are found: by exact anchors, and by the words of their passages."""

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

# The hook only reads the index, and has no time to import what is written to it.
if TYPE_CHECKING:
    from hardwon.core.evidence import IndexKeys

# Notes are searched apart from tasks, or a project's many tasks would crowd out its few notes.
NOTES = "notes"
# What artifacts say is searched apart too: it is like a task in another way than a task is.
DESCRIPTIONS = "descriptions"
# What a model wrote is more abstract than a task, and has floors of its own.
LESSONS = "lessons"
TASKS = ""
PARTITIONS = (TASKS, NOTES, LESSONS, DESCRIPTIONS)


class PassageLink(NamedTuple):
    passage: int
    record: str
    weight: float
    asker: str
    """The end user whose question the passage is, and to whom alone it may be quoted; else empty."""


class IndexEntry(NamedTuple):
    """Enough of a record to tell whether it is worth reading."""

    id: str
    kind: str
    witnesses: int
    is_asked_for: bool
    """It is a note that a person asked to be remembered, or confirmed."""


class IndexedPassage(NamedTuple):
    id: int
    organization: str
    """Empty if it leads to global records."""
    space: str
    digest: str
    text: str


class RecordIndex(TransactionPart, ABC):
    """Each engine completes it with a search by words of its own."""

    def file(self, record: Record, keys: "IndexKeys") -> None:
        """Makes these, and the anchors of its cues, the only keys of a record."""
        self._require_lock(record.scope, record.scope_id)
        space = self._space(record.scope, record.scope_id)
        # Keys that were read back from the index hold those of the cues that the record had then.
        own = {key for key in keys.anchors if not (cue_matching.is_anchor(key) or (key == START and record.cues))}
        self._db.execute("DELETE FROM anchors WHERE record = ?", (record.id,))
        self._db.executemany(
            "INSERT INTO anchors VALUES (?, ?, ?)",
            [(space, as_key(anchor), record.id) for anchor in own | cue_matching.anchors_of(record.cues)],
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
            self._db.hold(GLOBAL_INDEX)
        links = {}
        # A question stays in its organization, however far its record is promoted.
        for question in keys.questions if organization else ():
            audience = space if question.is_shared else self._space(Scope.USER, question.asker)
            if not question.is_shared and (audience, digest(question.text)) not in linked:
                self._require_lock(Scope.USER, question.asker)
            links[self._passage(organization, audience, question.text)] = question.weight, question.asker
        for text, weight in keys.passages.items():
            if text.strip():
                links[self._passage(organization, space + _partition(record, text), text)] = weight, ""
        self._db.executemany(
            "INSERT INTO cues VALUES (?, ?, ?, ?)", [(passage, record.id, *link) for passage, link in links.items()]
        )
        for passage, its_organization, its_space, _, asker in before:
            if passage not in links:
                if asker and its_space != space:
                    self._require_lock(Scope.USER, asker)
                self._drop_if_unused(passage, its_organization)

    def reindex(self, passage: IndexedPassage) -> None:
        """Indexes a passage by today's terms. It keeps its vectors."""
        if not passage.organization:
            self._db.hold(GLOBAL_INDEX)
        self._drop(passage)
        self.add(passage)

    def keys_of(self, record: Record) -> "IndexKeys":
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
        rows = self._db.execute(
            "SELECT record FROM anchors WHERE space = ? AND anchor = ?", (self._space(scope, scope_id), as_key(anchor))
        )
        return [record for (record,) in rows]

    def search_notes(self, scope: Scope, scope_id: str, words: Sequence[str], limit: int) -> set[str]:
        """The ids of the notes of one scope that best match any of the words."""
        passages = self._holding([self._space(scope, scope_id) + NOTES], words, limit, limit) if words else {}
        return {link.record for link in self.links(passages)}

    def anchored(self, project: str, anchors: Iterable[str]) -> Counter[str]:
        """The ids of the records under any of the anchors, each with how many it is under."""
        rows = self._db.execute(
            f"SELECT record FROM anchors WHERE space IN {EACH} AND anchor IN {EACH}",
            (each(self._spaces(project)), each(map(as_key, anchors))),
        )
        return Counter(record for (record,) in rows)

    def entries(self, project: str, anchor: str, *, threshold: float, now: datetime) -> list[IndexEntry]:
        """The recallable records under an anchor: a person's first, then those of narrower scope, then the newer."""
        by_person = " OR ".join(f"""source LIKE '["{kind}"%'""" for kind in SourceKind if kind.is_a_person)
        ranks = " ".join(f"WHEN '{scope}' THEN {scope.rank}" for scope in Scope)
        cleared = (level for level in Sensitivity if level.rank <= self._caller.ceiling.rank)
        # A statement that was found in a log names its run.
        is_from_log = f"""source LIKE '["{SourceKind.USER_STATEMENT}",%"run %'"""
        rows = self._db.execute(
            f"SELECT id, kind, witnesses, topic = '' AND ({by_person}) AND NOT {is_from_log}"
            " FROM anchors JOIN records ON id = record"
            f" WHERE anchors.space IN {EACH} AND anchor = ? AND sensitivity IN {EACH}"
            " AND status = 'active' AND confidence >= ? AND (expires IS NULL OR expires > ?)"
            f" ORDER BY ({by_person}) DESC, CASE scope {ranks} END, updated DESC, id",
            (each(self._spaces(project)), as_key(anchor), each(cleared), threshold, to_text(now)),
        )
        return list(map(IndexEntry._make, rows))

    def search_words(
        self, project: str, words: Sequence[str], limit: int, partition: str = "", depth: int = 0
    ) -> dict[int, list[str]]:
        """The passages that best match any of the words, each with all its terms.

        With a `depth`, they are the first of those that this larger limit would give.
        """
        return self._holding(self._spaces(project, partition), words, limit, max(limit, depth))

    def links(self, passages: Iterable[int]) -> list[PassageLink]:
        rows = self._db.execute(f"SELECT * FROM cues WHERE passage IN {EACH}", (each(passages),))
        return [PassageLink(*row) for row in rows]

    def links_for(self, records: Iterable[str]) -> list[PassageLink]:
        """For records that the caller has been given."""
        rows = self._db.execute(f"SELECT * FROM cues WHERE record IN {EACH}", (each(records),))
        return [PassageLink(*row) for row in rows]

    def links_to(self, project: str, records: Iterable[str], partition: str) -> list[PassageLink]:
        rows = self._db.execute(
            f"SELECT cues.* FROM cues JOIN passages ON id = passage WHERE record IN {EACH} AND +space IN {EACH}",
            (each(records), each(self._spaces(project, partition))),
        )
        return [PassageLink(*row) for row in rows]

    def repetition(self, project: str) -> tuple[int, int]:
        """How many uses of artifacts there were, and how many of them were of one that another task used too."""
        uses, repeats = self._db.execute(
            "SELECT sum(witnesses), sum(witnesses) FILTER (WHERE witnesses > 1) FROM records"
            # By its scope too, so that SQLite reads only the index `records_listed`.
            " WHERE scope = 'project' AND scope_id = ? AND kind = 'artifact' AND space = ?",
            (project, self._space(Scope.PROJECT, project)),
        ).fetchone()
        return uses or 0, repeats or 0

    def texts(self, passages: Iterable[int]) -> dict[int, str]:
        rows = self._db.execute(f"SELECT id, text FROM passages WHERE id IN {EACH}", (each(passages),))
        return dict(map(tuple, rows))

    def _passage(self, organization: str, space: str, text: str) -> int:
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
            self._db.hold(GLOBAL_INDEX)
        dropped = self._db.execute(
            "DELETE FROM passages WHERE id = ?1 AND NOT EXISTS (SELECT * FROM cues WHERE passage = ?1) RETURNING *",
            (passage,),
        ).fetchone()
        if dropped:
            self._drop(IndexedPassage(*dropped))

    @abstractmethod
    def add(self, passage: IndexedPassage) -> None:
        """Makes a row of `passages` searchable by its words."""

    @abstractmethod
    def _drop(self, passage: IndexedPassage) -> None:
        """Removes its words, and its vectors too if it was deleted."""

    @abstractmethod
    def frequencies(self, words: Iterable[str]) -> tuple[int, dict[str, int]]:
        """How many passages there are, and how many hold each word, for the words that any holds."""

    @abstractmethod
    def terms(self, passages: Iterable[int]) -> dict[int, list[str]]: ...

    @abstractmethod
    def _holding(self, spaces: Sequence[str], words: Sequence[str], limit: int, depth: int) -> dict[int, list[str]]:
        """Best first; see `keyword_ranking`."""


def _partition(record: Record, passage: str) -> str:
    from hardwon.core.evidence import description

    if record.kind is Kind.ARTIFACT and passage.startswith(description(record.topic)):
        return DESCRIPTIONS
    return NOTES if record.kind is Kind.NOTE else LESSONS if record.kind in WRITTEN_KINDS else TASKS
