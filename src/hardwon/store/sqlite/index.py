"""Full-text search by FTS5."""

from collections.abc import Iterable, Sequence

from hardwon.signals.terms import terms
from hardwon.store import index
from hardwon.store.index import Passage
from hardwon.store.part import EACH, each


class Index(index.Index):
    def add(self, passage: Passage) -> None:
        self._db.execute(
            "INSERT INTO passage_terms (rowid, space, terms) VALUES (?, ?, ?)",
            (passage.id, passage.space, " ".join(terms(passage.text))),
        )

    def _drop(self, passage: Passage) -> None:
        self._db.execute("DELETE FROM passage_terms WHERE rowid = ?", (passage.id,))
        self._db.execute(
            "DELETE FROM vectors WHERE digest = ?1 AND NOT EXISTS (SELECT * FROM passages WHERE digest = ?1)",
            (passage.digest,),
        )

    def frequencies(self, words: Iterable[str]) -> tuple[int, dict[str, int]]:
        total = self._db.execute("SELECT coalesce(max(id), 0) FROM passages").fetchone()[0]
        rows = self._db.execute(f"SELECT term, doc FROM term_counts WHERE term IN {EACH}", (each(words),))
        return total, dict(map(tuple, rows))

    def terms(self, passages: Iterable[int]) -> dict[int, list[str]]:
        rows = self._db.execute(f"SELECT rowid, terms FROM passage_terms WHERE rowid IN {EACH}", (each(passages),))
        return {passage: text.split() for passage, text in rows}

    def _holding(self, spaces: Sequence[str], words: Sequence[str], limit: int) -> dict[int, list[str]]:
        either = " OR ".join(f'"{word}"' for word in words)
        rows = self._db.execute(
            "SELECT rowid, terms FROM passage_terms WHERE passage_terms MATCH ?"
            " ORDER BY bm25(passage_terms, 0, 1) LIMIT ?",
            (f"space: ({' OR '.join(spaces)}) AND terms: ({either})", limit),
        )
        return {passage: text.split() for passage, text in rows}
