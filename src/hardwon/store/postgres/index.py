"""Full-text search over tsvectors. The terms are hardwon's own: PostgreSQL's parser and stemmer never see a text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product

from hardwon.signals.search_terms import terms
from hardwon.store import index, keyword_ranking
from hardwon.store.index import IndexedPassage
from hardwon.store.postgres.connection import PostgresConnection
from hardwon.store.transaction_part import EACH, each

# The term under which all passages are counted.
_ANY = ""
# A tsvector has room for a megabyte, which is never less than this. Later terms of a text do not lead to it.
_MOST_LEXEMES = 5000


class PostgresRecordIndex(index.RecordIndex):
    _db: PostgresConnection

    def add(self, passage: IndexedPassage) -> None:
        words = terms(passage.text)
        lexemes = [_lexeme(passage.space, word) for word in words[:_MOST_LEXEMES]]
        # A text that has a vector in another space keeps it, as when its record is promoted.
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
        self._db.uncounted.update(_tallies(passage, words))

    def _drop(self, passage: IndexedPassage) -> None:
        [(text,)] = self._db.execute("DELETE FROM passage_terms WHERE passage = ? RETURNING terms", (passage.id,))
        self._db.uncounted.subtract(_tallies(passage, text.split()))

    def frequencies(self, words: Iterable[str]) -> tuple[int, dict[str, int]]:
        frequency: Counter[str] = Counter()
        for count in self._counts([_whole(self._caller.organization), _whole("")], words):
            frequency[count.term] += count.passages
        return frequency.pop(_ANY, 0), dict(frequency)

    def terms(self, passages: Iterable[int]) -> dict[int, list[str]]:
        rows = self._db.execute(f"SELECT passage, terms FROM passage_terms WHERE passage IN {EACH}", (each(passages),))
        return {passage: text.split() for passage, text in rows}

    def _holding(self, spaces: Sequence[str], words: Sequence[str], limit: int, depth: int) -> dict[int, list[str]]:
        counts = self._counts(spaces, words)
        total = sum(count.passages for count in counts if count.term == _ANY)
        return keyword_ranking.best((count for count in counts if count.term != _ANY), total, limit, depth, self._read)

    def _read(self, words: Sequence[tuple[str, str, float]], limit: int) -> dict[int, list[str]]:
        # One look-up for each word, which reads no tsvector. `OFFSET 0` keeps the planner to that.
        rows = self._db.execute(
            "SELECT passage, terms FROM passage_terms WHERE passage = ANY(ARRAY("
            " SELECT passage FROM unnest(?::text[], ?::float8[]) AS word (lexeme, weight), LATERAL"
            " (SELECT passage, brevity FROM passage_terms WHERE lexemes @@ quote_literal(lexeme)::tsquery OFFSET 0)"
            " AS posting GROUP BY passage ORDER BY sum(weight * brevity) DESC, passage LIMIT ?))",
            ([_lexeme(space, word) for space, word, _ in words], [weight for *_, weight in words], limit),
        )
        return {passage: text.split() for passage, text in rows}

    def _counts(self, audiences: Sequence[str], words: Iterable[str]) -> list[keyword_ranking.TermCount]:
        """The stored counts with this transaction's own changes."""
        wanted = sorted({_ANY, *words})
        rows = self._db.execute(
            f"SELECT audience, term, passages FROM term_counts WHERE audience IN {EACH} AND term IN {EACH}",
            (each(audiences), each(wanted)),
        )
        counts = Counter({(audience, term): passages for audience, term, passages in rows})
        if self._db.uncounted:
            counts.update({key: self._db.uncounted[key] for key in product(audiences, wanted)})
        return [
            keyword_ranking.TermCount(passages, term, audience)
            for (audience, term), passages in counts.items()
            if passages
        ]


def _lexeme(space: str, term: str) -> str:
    return f"{space}:{term}"


def _whole(organization: str) -> str:
    """The audience under which all of its spaces are counted together."""
    return f"all of {organization}"


def _tallies(passage: IndexedPassage, words: Sequence[str]) -> list[tuple[str, str]]:
    return [(audience, term) for audience in (passage.space, _whole(passage.organization)) for term in (_ANY, *words)]
