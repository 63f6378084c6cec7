"""Keyword search on SQLite, with an inverted index for each partition.

FTS5 is not used because it reads every posting of a word in the whole store to weight it, so its time grows with other
projects' records. Here the counts are stored, and a search reads a bounded number of postings from its own partitions.
The schema calls a partition a shelf.
"""

from collections.abc import Iterable, Sequence

from hardwon.signals.search_terms import terms
from hardwon.store import index, keyword_ranking
from hardwon.store.index import IndexedPassage
from hardwon.store.sqlite.connection import SqliteConnection
from hardwon.store.transaction_part import EACH, each, to_json

# About the vocabulary of a large project. It takes some 10 MB.
_MAX_CACHED_WORDS = 100_000


class SqliteRecordIndex(index.RecordIndex):
    _db: SqliteConnection

    def add(self, passage: IndexedPassage) -> None:
        words = terms(passage.text)
        [(partition,)] = self._db.execute(
            "INSERT INTO shelves (organization, space, passages, version) VALUES (?, ?, 1, random())"
            " ON CONFLICT DO UPDATE SET passages = passages + 1, version = random() RETURNING id",
            (passage.organization, passage.space),
        )
        values = partition, passage.id, keyword_ranking.brevity(words), each(words)
        self._db.execute("INSERT INTO passage_terms VALUES (?, ?)", (passage.id, " ".join(words)))
        self._db.execute("INSERT INTO postings SELECT ?1, value, ?2, ?3 FROM json_each(?4)", values)
        self._db.execute(
            "INSERT INTO term_counts SELECT value, ?1, 1 FROM json_each(?4) WHERE true"
            " ON CONFLICT DO UPDATE SET passages = passages + 1",
            values,
        )

    def _drop(self, passage: IndexedPassage) -> None:
        [(partition,)] = self._db.execute(
            "UPDATE shelves SET passages = passages - 1, version = random() WHERE space = ? RETURNING id",
            (passage.space,),
        )
        [(text,)] = self._db.execute("DELETE FROM passage_terms WHERE passage = ? RETURNING terms", (passage.id,))
        condition, values = f"shelf = ? AND term IN {EACH}", (partition, each(text.split()))
        self._db.execute(f"DELETE FROM postings WHERE {condition} AND passage = ?", (*values, passage.id))
        self._db.execute(f"DELETE FROM term_counts WHERE {condition} AND passages = 1", values)
        self._db.execute(f"UPDATE term_counts SET passages = passages - 1 WHERE {condition}", values)
        self._db.execute("DELETE FROM shelves WHERE id = ? AND passages = 0", (partition,))
        self._db.execute(
            "DELETE FROM vectors WHERE digest = ?1 AND NOT EXISTS (SELECT * FROM passages WHERE digest = ?1)",
            (passage.digest,),
        )

    def frequencies(self, words: Iterable[str]) -> tuple[int, dict[str, int]]:
        partitions, organization = "FROM shelves WHERE organization IN (?, '')", self._caller.organization
        [(total, versions)] = self._db.execute(
            f"SELECT coalesce(sum(passages), 0), coalesce(group_concat(version), '') {partitions}", (organization,)
        )
        # A recall needs the counts of thousands of words, mostly the same as the last recall, so they are cached. Any
        # change to a count also changes its partition's version.
        cached_versions, counts = self._db.word_counts
        if cached_versions != versions or len(counts) > _MAX_CACHED_WORDS:
            counts = {}
            self._db.word_counts = versions, counts
        wanted = list(words)
        if unknown := [word for word in wanted if word not in counts]:
            rows = self._db.execute(
                f"SELECT term, sum(passages) FROM term_counts WHERE term IN {EACH}"
                f" AND +shelf IN (SELECT id {partitions}) GROUP BY term",
                (each(unknown), organization),
            )
            counts.update(dict.fromkeys(unknown, 0) | dict(map(tuple, rows)))
        return total, {word: counts[word] for word in wanted if counts[word]}

    def terms(self, passages: Iterable[int]) -> dict[int, list[str]]:
        rows = self._db.execute(f"SELECT * FROM passage_terms WHERE passage IN {EACH}", (each(passages),))
        return {passage: text.split() for passage, text in rows}

    def _search_spaces(
        self, spaces: Sequence[str], words: Sequence[str], limit: int, depth: int
    ) -> dict[int, list[str]]:
        rows = self._db.execute(f"SELECT id, passages FROM shelves WHERE space IN {EACH}", (each(spaces),))
        if not (sizes := dict(map(tuple, rows))):
            return {}
        counts = self._db.execute(
            f"SELECT passages, term, shelf FROM term_counts WHERE term IN {EACH} AND shelf IN {EACH}",
            (each(words), each(sizes)),
        )
        return keyword_ranking.best(
            map(keyword_ranking.TermCount._make, counts), sum(sizes.values()), limit, depth, self._read_postings
        )

    def _read_postings(self, words: Sequence[tuple[int, str, float]], limit: int) -> dict[int, list[str]]:
        rows = self._db.execute(
            "WITH word AS MATERIALIZED (SELECT json_extract(value, '$[0]') AS shelf,"
            " json_extract(value, '$[1]') AS term, json_extract(value, '$[2]') AS weight FROM json_each(?))"
            " SELECT passage FROM word CROSS JOIN postings USING (shelf, term)"
            " GROUP BY passage ORDER BY sum(weight * brevity) DESC, passage LIMIT ?",
            (to_json(words), limit),
        )
        return self.terms(passage for (passage,) in rows)
