"""How records are found: by exact anchors, and by the words of their passages."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hardwon.core.evidence import Cues, description
from hardwon.core.identity import digest
from hardwon.core.lesson import WRITTEN_KINDS
from hardwon.core.record import Kind, Record, Scope
from hardwon.signals.terms import terms
from hardwon.store.part import EACH, Part, each

# Notes are searched apart from tasks, or a project's many tasks would crowd out its few notes.
NOTES = "notes"
# What artifacts say is searched apart too: it is like a task in another way than a task is.
DESCRIPTIONS = "descriptions"
# What a model wrote is more abstract than a task, and has floors of its own.
LESSONS = "lessons"
TASKS = ""


class Cue(NamedTuple):
    passage: int
    record: str
    weight: float


class Index(Part):
    def file(self, record: Record, cues: Cues) -> None:
        """Makes these the only cues of a record."""
        space = self._space(record.scope, record.scope_id)
        self._db.execute("DELETE FROM anchors WHERE record = ?", (record.id,))
        self._db.executemany(
            "INSERT INTO anchors VALUES (?, ?, ?)", [(space, anchor, record.id) for anchor in cues.anchors]
        )
        before = self._db.execute("DELETE FROM cues WHERE record = ? RETURNING passage", (record.id,)).fetchall()
        texts = (text for text in cues.passages if text.strip())
        weights = {self._passage(space + _shelf(record, text), text): cues.passages[text] for text in texts}
        self._db.executemany(
            "INSERT INTO cues VALUES (?, ?, ?)",
            [(passage, record.id, weight) for passage, weight in weights.items()],
        )
        for (passage,) in before:
            if passage not in weights:
                self._drop_if_unused(passage)

    def cues_of(self, record: Record) -> Cues:
        anchors = self._db.execute("SELECT anchor FROM anchors WHERE record = ?", (record.id,))
        passages = self._db.execute(
            "SELECT text, weight FROM cues JOIN passages ON id = passage WHERE record = ?", (record.id,)
        )
        return Cues(anchors=frozenset(anchor for (anchor,) in anchors), passages=dict(map(tuple, passages)))

    def anchored_in(self, scope: Scope, scope_id: str, anchor: str) -> list[str]:
        rows = self._db.execute(
            "SELECT record FROM anchors WHERE space = ? AND anchor = ?", (self._space(scope, scope_id), anchor)
        )
        return [record for (record,) in rows]

    def notes_holding(self, scope: Scope, scope_id: str, words: Sequence[str], limit: int) -> set[str]:
        """The ids of the notes of one scope that best match any of the words."""
        passages = self._holding([self._space(scope, scope_id) + NOTES], words, limit) if words else {}
        return {cue.record for cue in self.cues(passages)}

    def anchored(self, project: str, anchors: Iterable[str]) -> Counter[str]:
        """The ids of the records under any of the anchors, each with how many it is under."""
        rows = self._db.execute(
            f"SELECT record FROM anchors WHERE space IN {EACH} AND anchor IN {EACH}",
            (each(self._spaces(project)), each(anchors)),
        )
        return Counter(record for (record,) in rows)

    def frequencies(self, words: Iterable[str]) -> tuple[int, dict[str, int]]:
        """How many passages there are, and how many hold each word, for the words that any holds."""
        total = self._db.execute("SELECT coalesce(max(id), 0) FROM passages").fetchone()[0]
        rows = self._db.execute(f"SELECT term, doc FROM term_counts WHERE term IN {EACH}", (each(words),))
        return total, dict(map(tuple, rows))

    def holding(self, project: str, words: Sequence[str], limit: int, shelf: str = "") -> dict[int, list[str]]:
        """The passages that best match any of the words, each with all its terms."""
        return self._holding(self._spaces(project, shelf), words, limit)

    def _holding(self, spaces: Sequence[str], words: Sequence[str], limit: int) -> dict[int, list[str]]:
        either = " OR ".join(f'"{word}"' for word in words)
        rows = self._db.execute(
            "SELECT rowid, terms FROM passage_terms WHERE passage_terms MATCH ?"
            " ORDER BY bm25(passage_terms, 0, 1) LIMIT ?",
            (f"space: ({' OR '.join(spaces)}) AND terms: ({either})", limit),
        )
        return {passage: text.split() for passage, text in rows}

    def cues(self, passages: Iterable[int]) -> list[Cue]:
        rows = self._db.execute(f"SELECT * FROM cues WHERE passage IN {EACH}", (each(passages),))
        return [Cue(*row) for row in rows]

    def cues_for(self, records: Iterable[str]) -> list[Cue]:
        """For records that the caller has been given."""
        rows = self._db.execute(f"SELECT * FROM cues WHERE record IN {EACH}", (each(records),))
        return [Cue(*row) for row in rows]

    def cues_to(self, project: str, records: Iterable[str], shelf: str) -> list[Cue]:
        rows = self._db.execute(
            f"SELECT cues.* FROM cues JOIN passages ON id = passage WHERE record IN {EACH} AND +space IN {EACH}",
            (each(records), each(self._spaces(project, shelf))),
        )
        return [Cue(*row) for row in rows]

    def repetition(self, project: str) -> tuple[int, int]:
        """How many uses of artifacts there were, and how many of them were of one that another task used too."""
        uses, repeats = self._db.execute(
            "SELECT total(witnesses), total(witnesses * (witnesses > 1)) FROM records WHERE space = ? AND kind = ?",
            (self._space(Scope.PROJECT, project), Kind.ARTIFACT),
        ).fetchone()
        return int(uses), int(repeats)

    def terms(self, passages: Iterable[int]) -> dict[int, list[str]]:
        rows = self._db.execute(f"SELECT rowid, terms FROM passage_terms WHERE rowid IN {EACH}", (each(passages),))
        return {passage: text.split() for passage, text in rows}

    def texts(self, passages: Iterable[int]) -> dict[int, str]:
        rows = self._db.execute(f"SELECT id, text FROM passages WHERE id IN {EACH}", (each(passages),))
        return dict(map(tuple, rows))

    def _passage(self, space: str, text: str) -> int:
        key = digest(text)
        row = self._db.execute("SELECT id FROM passages WHERE space = ? AND digest = ?", (space, key)).fetchone()
        if row is None:
            row = self._db.execute(
                "INSERT INTO passages (space, digest, text) VALUES (?, ?, ?) RETURNING id", (space, key, text)
            ).fetchone()
            self._db.execute(
                "INSERT INTO passage_terms (rowid, space, terms) VALUES (?, ?, ?)",
                (row["id"], space, " ".join(terms(text))),
            )
        return int(row["id"])

    def _drop_if_unused(self, passage: int) -> None:
        dropped = self._db.execute(
            "DELETE FROM passages WHERE id = ?1 AND NOT EXISTS (SELECT * FROM cues WHERE passage = ?1)"
            " RETURNING digest",
            (passage,),
        ).fetchone()
        if dropped:
            self._db.execute("DELETE FROM passage_terms WHERE rowid = ?", (passage,))
            self._db.execute(
                "DELETE FROM vectors WHERE digest = ?1 AND NOT EXISTS (SELECT * FROM passages WHERE digest = ?1)",
                (dropped["digest"],),
            )


def _shelf(record: Record, passage: str) -> str:
    if record.kind is Kind.ARTIFACT and passage.startswith(description(record.topic)):
        return DESCRIPTIONS
    return NOTES if record.kind is Kind.NOTE else LESSONS if record.kind in WRITTEN_KINDS else TASKS
