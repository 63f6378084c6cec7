"""Large stores, made by copying a learned store's rows in SQL. Learning a million records would take hours.

Every table that recall reads is copied. Each copy has ids of its own, and its vectors are the originals plus noise.
"""

import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
from workload import SOURCES

from hardwon.store import FILE_NAME

# A copy's vector is about as near its original as a reworded text's would be.
NOISE = 0.03
# For each table, what a copy has in place of a column. `:mark` and `:number` tell the copy.
PASSAGE = "{} + :number * (SELECT max(id) FROM original.passages)"
IDS = {
    "runs": {"arrival": "NULL", "id": ":mark || id", "witness": ":mark || witness"},
    "evidence": {"entry": "NULL", "run": ":mark || run"},
    "records": {"id": ":mark || id"},
    "anchors": {"record": ":mark || record"},
    "passages": {"id": PASSAGE.format("id"), "digest": ":mark || digest", "text": "text || ' ' || :mark"},
    "cues": {"passage": PASSAGE.format("passage"), "record": ":mark || record"},
    "passage_terms": {"passage": PASSAGE.format("passage")},
    "postings": {"passage": PASSAGE.format("passage")},
    "vectors": {"digest": ":mark || digest", "vector": "noisy(vector)"},
}
Changes = Mapping[str, Mapping[str, str]]


def within_project(original: Path, home: Path, checkout: Path, times: int) -> None:
    """Each copy has files and errors of its own, and shares its words with the others: no word stays rare."""
    columns = {"evidence": ["topic"], "records": ["topic", "content", "artifacts", "metadata"], "anchors": ["anchor"]}
    moved = f"replace(replace({{}}, '{SOURCES}/', '{SOURCES}-' || :mark || '/'), 'missing ', 'missing ' || :mark)"
    changes = {table: {column: moved.format(column) for column in own} for table, own in columns.items()}
    with closing(_copied(original, home, times, changes)) as db, db:
        db.execute("UPDATE term_counts SET passages = passages * ?", (times,))
        db.execute("UPDATE shelves SET passages = passages * ?", (times,))
        # However large it is, a project is tested in one way.
        db.execute("UPDATE records SET status = 'archived' WHERE kind = 'command' AND id LIKE 'copy%'")
    for number in range(1, times):
        shutil.copytree(checkout / SOURCES, checkout / f"{SOURCES}-{_mark(number)}", dirs_exist_ok=True)


def across_projects(original: Path, home: Path, projects: int) -> None:
    """All of one organization, and with the same words."""
    space, shelf = {"space": ":mark || space"}, "{} + :number * (SELECT max(id) FROM original.shelves)"
    changes = {
        **dict.fromkeys(("evidence", "anchors", "passages"), space),
        **{table: {"shelf": shelf.format("shelf")} for table in ("postings", "term_counts")},
        "runs": {"project": ":mark || project"},
        "records": {**space, "scope_id": ":mark || scope_id"},
        "shelves": {**space, "id": shelf.format("id")},
    }
    _copied(original, home, projects, changes).close()


def _copied(original: Path, home: Path, times: int, changes: Changes) -> sqlite3.Connection:
    shutil.copy(original / FILE_NAME, home)
    db = sqlite3.connect(home / FILE_NAME)
    db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000")
    db.execute("ATTACH ? AS original", (str(original / FILE_NAME),))
    noise = np.random.default_rng(0).normal(0, NOISE, 2**20).astype(np.float32)
    starts = iter(np.random.default_rng(1).integers(len(noise) // 2, size=2**22))

    def noisy(blob: bytes | None) -> bytes | None:
        if blob is None:
            return None
        vector = np.frombuffer(blob, np.float32) + noise[next(starts) :][: len(blob) // noise.itemsize]
        return (vector / np.sqrt(vector @ vector)).tobytes()

    db.create_function("noisy", 1, noisy)
    with db:
        for table in {**IDS, **changes}:
            own = {**IDS.get(table, {}), **changes.get(table, {})}
            columns = ", ".join(own.get(name, name) for _, name, *_ in db.execute(f"PRAGMA table_info({table})"))
            # Of the evidence, recall reads only that of trajectories.
            wanted = "WHERE kind = 'trajectory'" if table == "evidence" else ""
            db.executemany(
                f"INSERT INTO main.{table} SELECT {columns} FROM original.{table} {wanted}",
                [{"mark": _mark(number), "number": number} for number in range(1, times)],
            )
    db.execute("PRAGMA main.journal_mode = WAL")
    return db


def _mark(number: int) -> str:
    return f"copy{number:02}"
