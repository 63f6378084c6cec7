"""The index for searching runs and records. Each run or record has one row, which is deleted with it.

A row holds the hashes of its passages' terms, in order, and a search scans all the rows that the caller may see. That
takes a fraction of the space and write time of an inverted index, and has no shared rows in which forgotten text could
leave a trace.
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
    """The index row of a run or a record."""

    id: str
    terms: bytes | None
    """Each passage's `Section` and term hashes, as little-endian 32-bit integers. None if not indexed yet."""
    conversation: str = ""
    kind: str = ""
    """The record's kind, or empty for a run."""
    is_own: bool = True
    """Whether the caller may read its private passages."""


class IndexedRun(NamedTuple):
    """The text of a run's passages, with the run's origin and time."""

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
            (run.id, _pack_terms(found), texts),
        )

    def put_record(self, record: Record) -> None:
        # A trajectory only repeats its run, which is indexed already.
        if record.kind is not Kind.TRAJECTORY:
            self._db.execute(
                "INSERT INTO record_terms VALUES (?, ?) ON CONFLICT (record) DO UPDATE SET terms = excluded.terms",
                (record.id, _pack_terms(record_passages(record))),
            )

    def runs(self, project: str) -> list[Indexed]:
        """Return the index rows of a project's runs that the caller may open, newest first."""
        caller = self._caller
        # A run is as sensitive as what is learned from it.
        if not caller.may_enter(project) or caller.ceiling.rank < Sensitivity.INTERNAL.rank:
            return []
        rows = self._db.execute(
            "SELECT id, terms, conversation, owner, coalesce(started, stored)"
            " FROM runs LEFT JOIN run_passages ON run = id WHERE organization = ? AND project = ?",
            (caller.organization, project),
        ).fetchall()
        # Sorted here, since sorting in SQL would copy the terms.
        rows.sort(key=lambda row: (row[4], row[0]), reverse=True)
        owners = {row[3] for row in rows}
        is_own = {owner: caller.speaks_for(owner) for owner in owners if caller.may_see_runs_of(owner)}
        return [
            Indexed(run, terms, conversation, "", is_own[owner])
            for run, terms, conversation, owner, _ in rows
            if owner in is_own
        ]

    def records(self, project: str, now: datetime) -> list[Indexed]:
        """Return the index rows of the active records that the caller sees from a project."""
        sensitivities = (level for level in Sensitivity if level.rank <= self._caller.ceiling.rank)
        rows = self._db.execute(
            "SELECT id, terms, kind FROM records LEFT JOIN record_terms ON record = id"
            f" WHERE space IN {EACH} AND sensitivity IN {EACH} AND kind != 'trajectory'"
            " AND status = 'active' AND (expires IS NULL OR expires > ?)",
            (each(self._spaces(project)), each(sensitivities), to_text(now)),
        )
        return [Indexed(record, terms, "", kind) for record, terms, kind in sorted(map(tuple, rows))]

    def read(self, run_id: str) -> IndexedRun:
        """Return the passages of a run from `runs`. This does not check again that the caller may see it."""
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
    """Split a record's content into passages."""
    return [Passage(Section.RECORD, text) for text in split(record.content)]


def _pack_terms(found: Iterable[Passage]) -> bytes:
    """Encode passages in the format of `Indexed.terms`."""
    numbers: list[int] = []
    for section, text, _ in found:
        numbers += (section, *term_hashes(text.removeprefix(USER).removeprefix(AGENT).replace(f"\n\n{AGENT}", " ")))
    return struct.pack(f"<{len(numbers)}I", *numbers)
