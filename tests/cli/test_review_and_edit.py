import json
import os
import pty
import sys

import pytest

CAUSE = "A change to OrderStatus also needs the state machine's allowed transitions updated, and the order tests run."


@pytest.fixture(autouse=True)
def _in_a_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def typing():
    """A terminal on which the given lines have been typed."""
    keyboard, terminal = pty.openpty()

    def typed(*lines):
        os.write(keyboard, "".join(f"{line}\n" for line in lines).encode())
        return terminal

    yield typed
    os.close(keyboard)
    os.close(terminal)


def test_the_order_service_story(hardwon, tmp_path):
    first = hardwon("remember", CAUSE, "--source", "CI build 4312", "--confidence", 0.92, "--json").json
    record = hardwon("show", first["id"], "--json").json
    assert (record["type"], record["scope"], record["confidence"]) == ("procedural", "project", 0.92)
    assert record["source"] == {"kind": "tool_observation", "reference": "CI build 4312"}
    assert hardwon("remember", "Maybe it is the cache", "--source", "agent", "--json", status=1).json["id"] is None
    assert CAUSE in hardwon("recall", "Add a RETURNED value to OrderStatus").stdout
    assert not hardwon("recall", "Add a RETURNED value to OrderStatus", "--project", "billing").stdout

    for build in (4377, 4410):
        hardwon("remember", CAUSE, "--source", f"CI build {build}")
    assert first["id"][:10] in hardwon("promote").stdout
    assert f"+- {CAUSE}" in hardwon("promote", "--write", status=1, input="").stdout
    assert not (tmp_path / "AGENTS.md").exists()
    hardwon("promote", "--write", "--yes")
    assert CAUSE in (tmp_path / "AGENTS.md").read_text()
    assert "nothing to change" in hardwon("promote", "--write", "--yes").stdout


@pytest.mark.parametrize("has_model", [False, True])
def test_notes_are_found_in_their_own_language(hardwon, has_model, model, monkeypatch):
    monkeypatch.setenv("HARDWON_EMBEDDING_MODEL", model if has_model else "none")
    notes = {
        "CI runs on PostgreSQL, not H2.": "Which database does CI use?",
        "Invoices are rounded half to even.": "Change the rounding of invoice totals",
        "订单状态变更后需要同步更新状态机": "给订单增加一个新的状态",
        "支付回调必须校验签名": "修改支付回调的处理逻辑",
    }
    for note in notes:
        assert hardwon("remember", note, "--json").json["decision"] == "written"
    for note, query in notes.items():
        assert [item["content"] for item in hardwon("recall", query, "--json").json["items"]] == [note]
    assert not hardwon("recall", "Draw a cat on the landing page").stdout


def test_review_by_keyboard(hardwon, typing):
    for text in ("Releases go out on Tuesdays.", "Laptops are encrypted.", "Tickets live in the tracker."):
        hardwon("remember", text, "--scope", "organization")
    waiting = [record["id"] for record in hardwon("review", "--json").json["records"]]
    hardwon("review", stdin=typing("a", "e", "Disks are backed up.", "r"))
    records = [hardwon("show", record_id, "--json").json for record_id in waiting]
    assert [record["status"] for record in records] == ["active", "active", "deprecated"]
    assert records[1]["content"] == "Disks are backed up."


def test_a_record_is_edited_deprecated_restored_and_audited(hardwon, typing, monkeypatch):
    record_id = hardwon("remember", "Reports use Jasper.", "--json").json["id"]
    script = "import sys; open(sys.argv[1], 'w').write('Reports use Typst.')"
    monkeypatch.setenv("VISUAL", f'{sys.executable} -c "{script}"')
    assert "Reports use Typst." in hardwon("edit", record_id, stdin=typing()).stdout
    assert hardwon("edit", record_id, "--expires", "never", "--json").json["expires"] is None
    hardwon("deprecate", record_id, "--reason", "Moved on")
    assert not hardwon("recall", "Typst reports").stdout
    hardwon("restore", record_id)
    actions = [entry["action"] for entry in hardwon("audit", "--json").json["entries"]]
    assert actions == ["restored", "deprecated", "edited", "edited", "written"]


def test_a_bulk_delete_shows_its_count_first(hardwon, typing):
    hardwon("remember", "Reports use Jasper.", "--project", "shop")
    forget = "forget", "--project", "shop", "--reason", "Closed"
    assert "1 record and 0 runs" in hardwon(*forget, status=1, input="").stderr
    hardwon(*forget, status=1, stdin=typing("n"))
    assert len(hardwon(*forget, "--yes", "--json").json["records"]) == 1


def test_export_import_and_documents(hardwon, tmp_path, monkeypatch):
    (tmp_path / "SKILL.md").write_text("---\nname: x\n---\n- Migrations live in `db/migrate`.\n")
    assert hardwon("learn", "--doc", "SKILL.md", "--json").json["written"] == {"note": 1}
    assert hardwon("export", "all.jsonl", "--json").json["records"] == 1
    monkeypatch.setenv("HARDWON_HOME", str(tmp_path / "new"))
    assert hardwon("import", "all.jsonl", "--json").json["records"] == 1
    assert "from SKILL.md" in hardwon("recall", "Write a migration").stdout


def test_a_checkpoint_is_saved_resumed_and_finished(hardwon):
    hardwon("checkpoint", "save", "t1", input=json.dumps({"plan": ["Backfill"]}))
    assert "- Backfill" in hardwon("checkpoint", "resume", "t1").stdout
    hardwon("checkpoint", "finish", "t1")
    hardwon("checkpoint", "resume", "t1", status=1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["remember", "x", "--expires", "someday"],
        ["remember", "x", "--confidence", "2"],
        ["remember", "x", "--source", "rumour"],
        ["remember", "x", "--scope", "team"],
        ["forget", "--reason", "Tidying"],
        ["forget", "abcd"],
        ["checkpoint", "save", "t1"],
    ],
)
def test_wrong_usage_exits_2(hardwon, arguments):
    assert hardwon(*arguments, status=2, input="").stderr


def test_review_edit_and_restore_name_the_notes_that_they_retire(hardwon, memory, typing):
    def port(number, **more):
        return memory.remember(f"The API listens on port {number}.", **more).record

    first, other = port(8081), memory.remember("Use black here.").record
    port(9091, source="document"), port(7071, source="document")
    second, third = memory.records.pending()
    said = hardwon("review", "--project", "shop", stdin=typing("a", "e", "Do not use black here.", "n", "a")).stdout
    before, _, after = said.partition("2 of 2")
    assert f"Also held, and says otherwise: {third.content}" in before
    assert f"retired the note {first.id}" in before
    assert f"It would replace: {second.content}" in after
    assert f"In these words it would replace: {other.content}" in after
    assert f"retired the note {second.id}" in after
    assert f"retired the note {third.id}" in hardwon("restore", first.id).stdout
    assert f"retired the note {first.id}" in hardwon("edit", other.id, "--content", second.content, "--json").stderr


def test_review_prints_the_decisions_made_before_one_is_refused(hardwon):
    held = hardwon("remember", "CI runs on PostgreSQL.", "--scope", "organization", "--json").json["id"]
    active = hardwon("remember", "Money is in cents.", "--json").json["id"]
    done = hardwon("review", "--approve", held, "--reject", active, status=1)
    assert done.stdout == f"{held} is now active.\n"
    assert done.stderr == f"Error: The record {active} is active, not pending; deprecate it instead.\n"
    statuses = {record["id"]: record["status"] for record in hardwon("list", "--json").json["records"]}
    assert statuses == {held: "active", active: "active"}


def test_a_team_note_reaches_the_team_and_a_writer_outside_it_is_warned(hardwon, monkeypatch):
    done = hardwon("remember", "CI runs on PostgreSQL.", "--scope", "team", "--scope-id", "payments", "--json")
    assert "You are not in the team payments" in done.stderr
    hardwon("review", "--approve", done.json["id"])
    assert hardwon("recall", "CI PostgreSQL").stdout == ""
    monkeypatch.setenv("HARDWON_TEAMS", "payments")
    assert "CI runs on PostgreSQL." in hardwon("recall", "CI PostgreSQL").stdout
