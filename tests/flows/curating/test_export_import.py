"""What an export and an import do to records that were forgotten, deprecated or are already there."""

import subprocess
import sys

import pytest

from hardwon import Caller, Checkpoint, Memory
from tests.notes import first_record, notes, places
from tests.runs import NO_PYTEST, recovery

pytestmark = pytest.mark.usefixtures("checkout")


def test_a_round_trip_keeps_a_note_whose_twin_was_forgotten_in_another_project(memory, tmp_path):
    text = "CI runs on PostgreSQL, not H2."
    with Memory.open(project="billing") as billing:
        billing.remember(text)
    memory.forget(memory.remember(text).id, reason="wrong project")
    memory.export(tmp_path / "all.jsonl")
    with Memory.open(tmp_path / "new", project="billing") as new:
        new.import_(tmp_path / "all.jsonl")
        assert [note.content for note in notes(new)] == [text]


def test_an_import_for_review_erases_nothing(memory, tmp_path):
    text = "CI runs on PostgreSQL, not H2."
    memory.remember(text)
    with Memory.open(tmp_path / "colleague", project="billing") as colleague:
        colleague.forget(colleague.remember(text).id, reason="not true of billing")
        colleague.export(tmp_path / "theirs.jsonl")
    memory.import_(tmp_path / "theirs.jsonl", review=True)
    assert [note.content for note in notes(memory)] == [text]


def test_importing_an_own_backup_keeps_a_note_that_was_asked_for_again(memory, tmp_path):
    text = "CI runs on PostgreSQL, not H2."
    memory.forget(memory.remember(text).id, reason="slip")
    memory.export(tmp_path / "backup.jsonl")
    memory.remember(text)
    memory.import_(tmp_path / "backup.jsonl")
    assert [note.content for note in notes(memory)] == [text]


def test_an_old_export_does_not_bring_back_a_forgotten_user_s_checkpoint(memory, home, tmp_path):
    with Memory.open(project="shop", caller=Caller(user="customer-1", role="writer")) as first:
        first.checkpoints.save(Checkpoint(task_id="t", plan=("Fly to zanzibar",)))
    memory.export(tmp_path / "backup.jsonl")
    memory.forget(user="customer-1", reason="GDPR")
    memory.import_(tmp_path / "backup.jsonl")
    assert not places(home, "zanzibar")


def test_an_old_export_does_not_bring_back_a_forgotten_user_s_project_note(memory, home, tmp_path):
    memory.remember("The cache is Redis.", scope="project", end_user="zanzibar")
    memory.export(tmp_path / "backup.jsonl")
    memory.forget(user="zanzibar", reason="GDPR")
    memory.import_(tmp_path / "backup.jsonl")
    assert not memory.recall("Which cache? Redis?")


def test_an_import_settles_contradictions(memory, tmp_path):
    with Memory.open(tmp_path / "other", project="shop") as other:
        other.remember("The database listens on port 5432.")
        other.export(tmp_path / "a.jsonl")
    memory.remember("The database listens on port 5433.")
    memory.import_(tmp_path / "a.jsonl")
    assert len(memory.recall("Which port does the database listen on?").items) == 1


def test_an_import_merges_duplicates(memory, tmp_path):
    with Memory.open(tmp_path / "other", project="shop") as other:
        other.remember("CI runs on PostgreSQL.")
        other.export(tmp_path / "a.jsonl")
    memory.remember("CI runs on PostgreSQL.")
    memory.import_(tmp_path / "a.jsonl")
    assert len(notes(memory, "active")) == 1


def test_an_import_for_review_does_not_take_an_active_record_away(memory, tmp_path):
    memory.learn(recovery(), recovery())
    with Memory.open(tmp_path / "other", project="shop") as other:
        other.learn(recovery())
        other.export(tmp_path / "a.jsonl")
    memory.import_(tmp_path / "a.jsonl", review=True)
    assert memory.recall(error=NO_PYTEST)


def test_an_import_does_not_undo_a_deprecation(memory, tmp_path):
    memory.learn(recovery(), recovery())
    pitfall = first_record(memory, "pitfall")
    memory.records.deprecate(pitfall.id, "wrong")
    with Memory.open(tmp_path / "other", project="shop") as other:
        other.learn(recovery())
        other.export(tmp_path / "a.jsonl")
    memory.import_(tmp_path / "a.jsonl")
    assert memory.records.show(pitfall.id).record.status == "deprecated"


def test_an_import_that_overwrites_a_record_audits_before_and_after(memory, tmp_path):
    note = memory.remember("CI runs on PostgreSQL.")
    memory.export(tmp_path / "a.jsonl")
    line = lambda text: text.replace("PostgreSQL", "MySQL").replace('"updated":"20', '"updated":"21')  # noqa: E731
    (tmp_path / "a.jsonl").write_text(
        "".join(line(t) if '"line":"record"' in t else t for t in (tmp_path / "a.jsonl").open())
    )
    memory.import_(tmp_path / "a.jsonl")
    assert memory.records.show(note.id).history[-1].before


def test_export_does_not_overwrite_the_store(hardwon, home):
    hardwon("remember", "CI runs on PostgreSQL.")
    subprocess.run([sys.executable, "-m", "hardwon", "export", home / "hardwon.db"], capture_output=True)
    assert hardwon("list", "--json").json["records"]


def test_export_to_a_folder_shows_no_traceback(hardwon):
    hardwon("export", ".", status=1)
