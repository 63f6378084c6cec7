import json

import pytest

from hardwon import Checkpoint, HardwonError, Memory, Run, Settings
from tests.runs import NO_PYTEST, PASSED, claude_log, recovery, run, sh

CANARY = "zebrafrost"
RULE = f"Always run make {CANARY} before committing."


@pytest.fixture
def traces(memory, home, tmp_path):
    """Whether the canary is anywhere: in the files' bytes, or compressed inside a stored run."""

    def found():
        memory.export(tmp_path / "all.jsonl")
        return any(CANARY.encode() in file.read_bytes() for file in (*home.iterdir(), tmp_path / "all.jsonl"))

    return found


def test_a_forgotten_note_is_gone_from_the_bytes_with_its_earlier_wordings(memory, traces, model):
    with Memory.open(project="shop", settings=Settings(embedding_model=model)) as other:
        note = other.remember(f"The staging host is called {CANARY}.").record
        for number in range(40):
            other.remember(f"Service number{number} is deployed by job{number}.")
        other.records.edit(note.id, content=f"Staging moved to {CANARY} two.")
    assert traces()
    assert memory.forget(note.id, reason="Private").records == [note.id]
    assert not traces()
    [entry] = memory.records.audit(1)
    assert (entry.subject, entry.action, entry.reason) == (note.id, "forgotten", "Private")


def test_a_note_goes_from_its_runs_too_and_a_grown_log_does_not_bring_it_back(memory, traces, tmp_path):
    log, turns = tmp_path / "log.jsonl", (f"Fix the cart total. {RULE}", ("a", "sed -i s/a/b/ cart.py", "", 0))
    log.write_text(claude_log(*turns))
    memory.learn(log)
    memory.checkpoints.save(Checkpoint(task_id="t", constraints=(RULE,)))
    memory.forget(memory.records.list(kinds="note")[0].id, reason="Outdated")
    assert not traces()

    log.write_text(claude_log(*turns, ("b", "bin/test", PASSED, 0)))
    assert memory.learn(log).runs_updated == 1
    assert not traces()
    assert "cart.py" in memory.recall("Fix the cart total").text
    assert memory.remember(RULE, source="agent").decision == "rejected"
    assert memory.remember(RULE).decision == "written"


def test_a_forgotten_pitfall_is_not_learned_again(memory, traces):
    def steps():
        return run(
            sh("./serve.py", f"Error: the {CANARY} queue is absent", 1), sh("make setup"), sh("./serve.py", "up")
        )

    first = steps()
    memory.learn(first)
    memory.forget(memory.records.list(kinds="pitfall")[0].id, reason="Wrong")
    assert not traces()
    memory.learn(first)
    assert not traces()
    memory.learn(steps())
    assert not memory.records.list(kinds="pitfall")


def test_forgetting_a_run_withdraws_its_evidence_everywhere(memory, traces):
    doomed = recovery(f"bin/test --{CANARY}", task=f"Tidy up. {RULE}")
    memory.learn(doomed)
    [trajectory] = memory.records.list(kinds="trajectory")
    memory.learn(recovery(), recovery())
    erased = memory.forget(run=trajectory.topic, reason="Private")
    assert (len(erased.runs), len(erased.records)) == (1, 2)
    assert "worked in 2 of 2 runs" in memory.recall(error=NO_PYTEST).text
    assert memory.learn(doomed).written == {}
    assert not traces()


def test_a_note_that_others_said_too_outlives_one_run(memory):
    memory.learn(Run(task=RULE, conversation="one", id="one"), Run(task=RULE, conversation="two", id="two"))
    [note] = memory.records.list(kinds="note")
    memory.forget(run=memory.records.show(note.id).testimony[0].run, reason="Private")
    assert [note.witnesses for note in memory.records.list(kinds="note")] == [1]


def test_a_project_goes_whole_and_alone(memory, traces):
    memory.learn(recovery(task=f"Mend {CANARY}"), recovery(project="other"))
    memory.remember(f"The host is {CANARY}.")
    memory.remember("I prefer short answers.")
    preview = memory.forget(project="shop", reason="Closed", dry_run=True)
    assert traces()
    assert memory.forget(project="shop", reason="Closed") == preview
    assert not traces()
    assert {record.scope_id for record in memory.records.list(all_projects=True)} == {"other", "local"}
    assert memory.learn(recovery()).written["pitfall"] == 1


def test_an_end_user_goes_whole_and_alone(memory, traces):
    memory.remember(f"My cat is called {CANARY}.", end_user=f"user-{CANARY}")
    memory.learn(recovery(task=f"Book a seat for {CANARY}"), end_user=f"user-{CANARY}")
    memory.remember("My dog is called Rex.", end_user="another")
    memory.forget(user=f"user-{CANARY}", reason="They asked")
    assert not traces()
    assert [record.scope_id for record in memory.records.list(all_projects=True)] == ["another"]


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"record": ""},
        {"project": " "},
        {"user": ""},
        {"run": "%"},
        {"project": "shpo"},
        {"user": "nobody"},
        {"project": "shop", "user": "local"},
    ],
)
def test_an_empty_or_unknown_filter_is_refused(memory, filters):
    memory.learn(recovery())
    before = memory.records.list()
    with pytest.raises(HardwonError):
        memory.forget(**filters, reason="Tidying")
    assert memory.records.list() == before


class TestExportAndImport:
    @pytest.fixture
    def export(self, memory, tmp_path):
        self.doomed = recovery(task=f"Mend {CANARY}", instance="doomed")
        memory.learn(recovery(task="Always use tabs for indentation."), recovery(outcome="success"), self.doomed)
        memory.records.deprecate(memory.remember("Reports use Jasper.", confidence=0.7).id)
        memory.remember("Releases go out on Tuesdays.", scope="organization", expires="1y")
        memory.checkpoints.save(Checkpoint(task_id="t", plan=("Backfill",)))
        memory.export(tmp_path / "before.jsonl")
        memory.forget(run="doomed", reason="Private")
        memory.export(tmp_path / "export.jsonl")
        return tmp_path / "export.jsonl"

    @pytest.fixture
    def other(self, tmp_path):
        with Memory.open(tmp_path / "other", project="shop") as opened:
            yield opened

    def test_everything_comes_through(self, memory, export, other, tmp_path):
        other.import_(export)
        assert other.records.list(all_projects=True) == memory.records.list(all_projects=True)
        other.export(tmp_path / "again.jsonl")
        again = (tmp_path / "again.jsonl").read_text().splitlines()
        assert [line for line in again if '"imported"' not in line] == export.read_text().splitlines()
        assert other.recall("Indent it", error=NO_PYTEST).text == memory.recall("Indent it", error=NO_PYTEST).text
        assert other.learn(self.doomed).runs_new == 0
        assert other.import_(export).records == 0

    def test_an_older_export_does_not_undo_forgetting(self, memory, export, traces):
        memory.import_(export.with_name("before.jsonl"))
        assert not traces()
        assert "2 of 2" in memory.recall(error=NO_PYTEST).text

    def test_forgetting_reaches_a_store_that_imported_earlier(self, export, other):
        other.import_(export.with_name("before.jsonl"))
        assert other.import_(export).erased
        assert "2 of 2" in other.recall(error=NO_PYTEST).text

    def test_evidence_of_both_stores_adds_up(self, export, other):
        other.learn(recovery())
        other.import_(export)
        assert "3 of 3" in other.recall(error=NO_PYTEST).text

    def test_an_import_can_be_put_up_for_review(self, export, other):
        assert other.import_(export, review=True).held
        other.learn(recovery())
        assert not other.recall("Indent it", error=NO_PYTEST)

    def test_an_import_is_redacted(self, export, other):
        export.write_text(
            export.read_text().replace("Jasper", "someone@example.org").replace("bin/test", "me@example.org")
        )
        other.import_(export)
        other.export(export)
        assert "@example.org" not in export.read_text()

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
    def test_a_file_saved_on_windows_is_read(self, export, other, encoding):
        export.write_text(export.read_text() + "\n", encoding=encoding, newline="\r\n")
        assert other.import_(export).runs == 2

    @pytest.mark.parametrize(
        ("damage", "cause"),
        [
            (lambda lines: lines[:-2], "cut short"),
            (lambda lines: [*lines[:3], "{", *lines[3:]], "line 4"),
            (lambda lines: lines[1:], "header"),
            (lambda lines: [json.dumps(json.loads(lines[0]) | {"version": 99}), *lines[1:]], "newer"),
            (lambda lines: [line.replace('"confidence":0.7', '"confidence":7') for line in lines], "from 0 to 1"),
            (lambda lines: [line.replace('"deprecated"', '"gone"') for line in lines], "gone"),
        ],
    )
    def test_a_bad_file_imports_nothing(self, export, other, damage, cause):
        export.write_text("\n".join(damage(export.read_text().splitlines())))
        with pytest.raises(HardwonError, match=cause):
            other.import_(export)
        assert not other.records.list(all_projects=True)
        assert not other.runs.projects()


def test_a_forgotten_artifact_takes_its_pairs_along(memory, traces):
    memory.learn(run(sh(f"sed -i s/a/b/ {CANARY}.py cart.py")) for _ in range(2))
    assert memory.records.list(kinds="pair")
    [record] = [record for record in memory.records.list(kinds="artifact") if CANARY in record.topic]
    memory.forget(record.id, reason="Private")
    assert [record.topic for record in memory.records.list(kinds=["artifact", "pair"])] == ["cart.py"]
    assert not traces()


def test_a_forgotten_artifact_goes_from_the_runs_that_handed_it_in(memory, traces):
    used = {"salaries": f"Who earns what. {'Filler. ' * 400} The {CANARY} bonus.", "regions": "regions(id, name)"}
    memory.learn(Run(task="Pay by region", used=used, outcome="success"))
    [record] = [record for record in memory.records.list(kinds="artifact") if record.topic == "salaries"]
    memory.forget(record.id, reason="Private")
    assert not traces()
    assert [record.topic for record in memory.records.list(kinds="artifact")] == ["regions"]


def test_a_run_is_forgotten_by_the_id_that_its_caller_gave_it(memory, traces):
    memory.learn(Run(id="r1", task=f"Pay of {CANARY}", used={"salaries": "salaries(id, amount)"}))
    assert len(memory.forget(run="r1", reason="Private").runs) == 1
    assert not traces()


def test_an_edited_pitfall_loses_the_code_of_a_forgotten_run_and_keeps_the_rest(memory, traces):
    memory.learn(recovery(f"bin/test --{CANARY}", id="doomed"))
    [pitfall] = memory.records.list(kinds="pitfall")
    memory.records.edit(pitfall.id, content=f"Without pytest, run `bin/test --{CANARY}`.")
    memory.learn(recovery(), recovery())
    memory.forget(run="doomed", reason="Private")
    assert not traces()
    assert "bin/test" in memory.recall(error=NO_PYTEST).text


def test_a_wording_that_quotes_no_forgotten_run_stays(memory):
    memory.learn(recovery(id="doomed"), recovery(), recovery())
    [pitfall] = memory.records.list(kinds="pitfall")
    memory.records.edit(pitfall.id, content="Use `bin/test`, never pytest itself.")
    memory.forget(run="doomed", reason="Private")
    assert "never pytest itself" in memory.recall(error=NO_PYTEST).text


def test_forgetting_a_command_bars_that_command_and_no_other(memory):
    def commands():
        return " ".join(record.content for record in memory.records.list(kinds="command"))

    memory.learn(run(sh("pytest", PASSED)) for _ in range(2))
    memory.forget(memory.records.list(kinds="command")[0].id, reason="Outdated")
    memory.learn(run(sh("pytest", PASSED)) for _ in range(4))
    assert commands() == ""
    memory.learn(run(sh("make test", PASSED)) for _ in range(2))
    memory.rebuild()
    assert "make test" in commands()
    assert "pytest" not in commands()


def test_a_short_note_is_not_cut_out_of_other_words_or_sentences(memory):
    kept = ["It fails because pnpm is too old", "We cannot use pnpm on the build host"]
    memory.learn(Run(task=task, id=task) for task in (*kept, "Mend the cart. Use pnpm."))
    erased = memory.forget(memory.remember("Use pnpm").id, reason="Outdated")
    assert [memory.runs.get(task).run.task for task in kept] == kept
    assert memory.runs.get("Mend the cart. Use pnpm.").run.task == "Mend the cart. [forgotten]."
    assert memory.runs.get(kept[1]).run.id in " ".join(erased.stays)


@pytest.fixture
def _in_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("_in_checkout")
def test_a_preview_says_what_will_stay_and_where(memory, hardwon, tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text(claude_log(f"Fix the cart total. {RULE}", ("a", "sed -i s/a/b/ cart.py", "", 0)))
    memory.learn(log)
    [note] = memory.records.list(kinds="note")
    memory.promotion.apply(memory.promotion.plan([note.id]))
    twin = memory.remember(RULE, scope="user").id
    said = hardwon("forget", note.id, "--reason", "Private", "--dry-run").stdout
    assert [part for part in (twin, str(log), "promote --write", "Backups") if part not in said] == []
    assert memory.records.get([note.id])
