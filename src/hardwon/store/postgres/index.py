"""Keyword search on PostgreSQL, over tsvectors.

The terms come from hardwon's own tokenizer and stemmer; PostgreSQL's are not used.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product

from hardwon.signals.search_terms import terms
from hardwon.store import index, keyword_ranking
from hardwon.store.index import IndexedPassage
from hardwon.store.postgres.connection import PostgresConnection
from hardwon.store.transaction_part import EACH, each

# A pseudo-term that every passage has, so that its count is the total number of passages.
_ANY = ""
# This many lexemes always fit a tsvector's limit of one megabyte. Later terms of a passage are not searchable.
_MAX_LEXEMES = 5000


class PostgresRecordIndex(index.RecordIndex):
    _db: PostgresConnection

    def add(self, passage: IndexedPassage) -> None:
        words = terms(passage.text)
        lexemes = [_lexeme(passage.space, word) for word in words[:_MAX_LEXEMES]]
        # If the same text has a vector in another space, as when its record is promoted, copy that vector.
        self._db.execute(
            "WITH known AS (INSERT INTO vectors"
            " SELECT DISTINCT ON (model) :id::bigint, model, :organization, :space, width, vector"
            " FROM passages JOIN vectors ON passage = id"
            " WHERE digest = :digest AND +passages.organization IN (:caller, '') ON CONFLICT DO NOTHING)"
            " INSERT INTO passage_terms VALUES (:id, :brevity, :terms, array_to_tsvector(:lexemes))",
            {
                **passage._asdict(),
                "caller": self._caller.organization,
                "brevity": keyword_ranking.brevity(words),
                "terms": " ".join(words),
                "lexemes": lexemes,
            },
        )
        self._db.pending_counts.update(_count_keys(passage, words))

    def _drop(self, passage: IndexedPassage) -> None:
        [(text,)] = self._db.execute("DELETE FROM passage_terms WHERE passage = ? RETURNING terms", (passage.id,))
        self._db.pending_counts.subtract(_count_keys(passage, text.split()))

    def frequencies(self, words: Iterable[str]) -> tuple[int, dict[str, int]]:
        frequency: Counter[str] = Counter()
        for count in self._counts(
            [_organization_audience(self._caller.organization), _organization_audience("")], words
        ):
            frequency[count.term] += count.passages
        return frequency.pop(_ANY, 0), dict(frequency)

    def terms(self, passages: Iterable[int]) -> dict[int, list[str]]:
        rows = self._db.execute(f"SELECT passage, terms FROM passage_terms WHERE passage IN {EACH}", (each(passages),))
        return {passage: text.split() for passage, text in rows}

    def _search_spaces(
        self, spaces: Sequence[str], words: Sequence[str], limit: int, depth: int
    ) -> dict[int, list[str]]:
        counts = self._counts(spaces, words)
        total = sum(count.passages for count in counts if count.term == _ANY)
        return keyword_ranking.best(
            (count for count in counts if count.term != _ANY), total, limit, depth, self._read_postings
        )

    def _read_postings(self, words: Sequence[tuple[str, str, float]], limit: int) -> dict[int, list[str]]:
        # Look each word up in the GIN index, which reads no tsvector. `OFFSET 0` stops the planner from rewriting that.
        rows = self._db.execute(
            "SELECT passage, terms FROM passage_terms WHERE passage = ANY(ARRAY("
            " SELECT passage FROM unnest(?::text[], ?::float8[]) AS word (lexeme, weight), LATERAL"
            " (SELECT passage, brevity FROM passage_terms WHERE lexemes @@ quote_literal(lexeme)::tsquery OFFSET 0)"
            " AS posting GROUP BY passage ORDER BY sum(weight * brevity) DESC, passage LIMIT ?))",
            ([_lexeme(space, word) for space, word, _ in words], [weight for *_, weight in words], limit),
        )
        return {passage: text.split() for passage, text in rows}

    def _counts(self, audiences: Sequence[str], words: Iterable[str]) -> list[keyword_ranking.TermCount]:
        """Return the stored term counts, adjusted by this transaction's pending changes."""
        wanted = sorted({_ANY, *words})
        rows = self._db.execute(
            f"SELECT audience, term, passages FROM term_counts WHERE audience IN {EACH} AND term IN {EACH}",
            (each(audiences), each(wanted)),
        )
        counts = Counter({(audience, term): passages for audience, term, passages in rows})
        if self._db.pending_counts:
            counts.update({key: self._db.pending_counts[key] for key in product(audiences, wanted)})
        return [
            keyword_ranking.TermCount(passages, term, audience)
            for (audience, term), passages in counts.items()
            if passages
        ]


def _lexeme(space: str, term: str) -> str:
    return f"{space}:{term}"


def _organization_audience(organization: str) -> str:
    """Return the `audience` in `term_counts` that counts all of an organization's spaces together."""
    return f"all of {organization}"


def _count_keys(passage: IndexedPassage, words: Sequence[str]) -> list[tuple[str, str]]:
    """Return the keys of the rows of `term_counts` that count this passage."""
    return [
        (audience, term)
        for audience in (passage.space, _organization_audience(passage.organization))
        for term in (_ANY, *words)
    ]
