"""The index by which runs and records are searched: one row for each, which is deleted with it.

A row holds the hashes of its passages' terms, in order, and a search scans the rows within its reach. That takes a
fraction of the space and the writing time of an inverted index, and leaves no shared row in which a trace could stay.
"""

import json
import struct
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from hardwon.core.errors import StoreError
from hardwon.core.record import Kind, Record, Sensitivity
from hardwon.core.run import Run
from hardwon.signals.passage_splitting import AGENT, USER, Passage, Section, passages, split
from hardwon.signals.term_hashes import term_hashes
from hardwon.store.transaction_part import EACH, TransactionPart, each, to_json, to_text


class Indexed(NamedTuple):
    """A run or a record, as a search scans it."""

    id: str
    terms: bytes | None
    """Numbers of 32 bits, little-endian: each passage's `Section`, then its terms. None if it is not indexed yet."""
    conversation: str = ""
    kind: str = ""
    """Empty for a run."""
    is_own: bool = True
    """The caller may read its private passages."""


class IndexedRun(NamedTuple):
    passages: list[Passage]
    origin: str
    time: datetime


class SearchIndex(TransactionPart):
    def put_run(self, run: Run) -> None:
        import zstandard

        found = passages(run)
        texts = zstandard.ZstdCompressor(write_checksum=True).compress(to_json(found).encode())
        self._db.execute(
            "INSERT INTO run_passages VALUES (?, ?, ?)"
            " ON CONFLICT (run) DO UPDATE SET terms = excluded.terms, passages = excluded.passages",
            (run.id, _packed(found), texts),
        )

    def put_record(self, record: Record) -> None:
        # A trajectory only retells its run.
        if record.kind is not Kind.TRAJECTORY:
            self._db.execute(
                "INSERT INTO record_terms VALUES (?, ?) ON CONFLICT (record) DO UPDATE SET terms = excluded.terms",
                (record.id, _packed(record_passages(record))),
            )

    def runs(self, project: str) -> list[Indexed]:
        """Those of a project that the caller may open, the latest first."""
        caller = self._caller
        # A run is as sensitive as what is learned from it.
        if not caller.may_enter(project) or caller.ceiling.rank < Sensitivity.INTERNAL.rank:
            return []
        rows = self._db.execute(
            "SELECT id, terms, conversation, owner, coalesce(started, stored)"
            " FROM runs LEFT JOIN run_passages ON run = id WHERE organization = ? AND project = ?",
            (caller.organization, project),
        ).fetchall()
        # Not in SQL, which would copy the terms to sort them.
        rows.sort(key=lambda row: (row[4], row[0]), reverse=True)
        owners = {row[3] for row in rows}
        is_own = {owner: caller.speaks_for(owner) for owner in owners if caller.may_see_runs_of(owner)}
        return [
            Indexed(run, terms, conversation, "", is_own[owner])
            for run, terms, conversation, owner, _ in rows
            if owner in is_own
        ]

    def records(self, project: str, now: datetime) -> list[Indexed]:
        """The active records that the caller sees from a project."""
        cleared = (level for level in Sensitivity if level.rank <= self._caller.ceiling.rank)
        rows = self._db.execute(
            "SELECT id, terms, kind FROM records LEFT JOIN record_terms ON record = id"
            f" WHERE space IN {EACH} AND sensitivity IN {EACH} AND kind != 'trajectory'"
            " AND status = 'active' AND (expires IS NULL OR expires > ?)",
            (each(self._spaces(project)), each(cleared), to_text(now)),
        )
        return [Indexed(record, terms, "", kind) for record, terms, kind in sorted(map(tuple, rows))]

    def read(self, run_id: str) -> IndexedRun:
        """For a run that `runs` has given."""
        import zstandard

        [(texts, origin, time)] = self._db.execute(
            "SELECT passages, origin, coalesce(started, stored) FROM run_passages JOIN runs ON run = id WHERE run = ?",
            (run_id,),
        )
        try:
            found = json.loads(zstandard.decompress(texts))
        except zstandard.ZstdError as error:
            raise StoreError(f"The passages of the run {run_id} are damaged: {error}. Restore a backup.") from error
        return IndexedRun(
            [Passage(Section(section), text, step) for section, text, step in found],
            origin,
            datetime.fromisoformat(time),
        )


def record_passages(record: Record) -> list[Passage]:
    return [Passage(Section.RECORD, text) for text in split(record.content)]


def _packed(found: Iterable[Passage]) -> bytes:
    numbers: list[int] = []
    for section, text, _ in found:
        numbers += (section, *term_hashes(text.removeprefix(USER).removeprefix(AGENT).replace(f"\n\n{AGENT}", " ")))
    return struct.pack(f"<{len(numbers)}I", *numbers)
