"""Forgetting, curation, import and promotion where they meet each other."""

import re
import sqlite3
import subprocess
import sys

import pytest
import zstandard

from hardwon import Caller, Checkpoint, CiResult, Event, Memory
from tests.runs import NO_PYTEST, PASSED, claude_log, edit, recovery, run, sh


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    folder = tmp_path / "checkout"
    folder.mkdir()
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def session(tmp_path):
    """A Claude Code log in which the user says these things, each followed by a step."""

    def write(name, *said, day="2026-01-05"):
        turns = [turn for n, text in enumerate(said) for turn in (text, (f"{name}{n}", "ls", "a.py", 0))]
        text = claude_log(*turns, session=name).replace("2026-01-05", day)
        path = tmp_path / f"{name}.jsonl"
        path.write_text(re.sub(r'"uuid": "request-', f'"uuid": "{name}-', text))
        return path

    return write


def places(home, word):
    """The files and tables that hold a word, compressed or not."""
    found = {path.name for path in home.iterdir() if word.encode() in path.read_bytes()}
    db = sqlite3.connect(home / "hardwon.db")
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        for value in (value for row in db.execute(f"SELECT * FROM {table}") for value in row):
            if isinstance(value, bytes) and value.startswith(b"\x28\xb5\x2f\xfd"):
                value = zstandard.ZstdDecompressor().decompressobj().decompress(value)
            if word.encode() in (value if isinstance(value, bytes) else str(value).encode()):
                found.add(table)
    db.close()
    return found


def notes(memory, *statuses):
    return memory.records.list(kinds=["note"], statuses=statuses)


def the(memory, kind):
    return memory.records.list(kinds=[kind])[0]


def test_a_forgotten_note_is_not_stored_again_from_a_later_run(memory, home, session):
    said = "Always deploy through the zanzibar bastion"
    memory.learn(session("one", "Fix the cart", said))
    memory.forget(the(memory, "note").id, reason="private")
    memory.learn(session("two", "Fix the tax", said))
    assert not places(home, "zanzibar")


def test_a_forgotten_note_does_not_come_back_as_a_trajectory(memory):
    said = "Always deploy through the zanzibar bastion"
    memory.forget(memory.remember(said).id, reason="private")
    memory.learn(run(edit("deploy.py", "a", "b"), sh("pytest", PASSED), task=f"Fix deploy. {said}", outcome="success"))
    assert "zanzibar" not in memory.recall("Fix deploy through the bastion").text


def test_forgetting_a_note_erases_it_from_the_agent_s_echo(memory, home, tmp_path):
    path = tmp_path / "log.jsonl"
    echo = ("a", "git commit -m 'deploy through the zanzibar bastion'", "ok", 0)
    path.write_text(claude_log("From now on, always deploy through the zanzibar bastion", echo))
    memory.learn(path)
    memory.forget(the(memory, "note").id, reason="private")
    assert not places(home, "zanzibar")


def test_forgetting_a_note_erases_it_from_other_notes_of_the_same_words(memory, home):
    text = "The deploy host is zanzibar."
    first = memory.remember(text)
    memory.records.deprecate(first.id)
    second = memory.remember(text)
    memory.forget(second.id, reason="private")
    assert not places(home, "zanzibar")


def test_forgetting_a_note_erases_it_from_an_expired_checkpoint(memory, home, later):
    text = "The deploy host is zanzibar"
    note = memory.remember(text)
    memory.checkpoints.save(Checkpoint(task_id="t", constraints=(text,)))
    later(days=8)
    memory.forget(note.id, reason="private")
    assert not places(home, "zanzibar")


def test_forgetting_a_project_erases_its_expired_checkpoints(memory, home, later):
    memory.remember("CI runs on PostgreSQL.")
    memory.checkpoints.save(Checkpoint(task_id="t", plan=("Move to zanzibar",)))
    later(days=8)
    memory.forget(project="shop", reason="contract ended")
    assert not places(home, "zanzibar")


def test_forgetting_a_note_erases_it_from_the_reasons_in_its_history(memory, home):
    text = "The deploy host is zanzibar"
    note = memory.remember(text)
    memory.records.deprecate(note.id, f"'{text}' is no longer true")
    memory.forget(note.id, reason="private")
    assert not places(home, "zanzibar")


def test_forgetting_a_run_erases_a_note_that_was_approved_from_it(memory, home, session):
    memory.learn(session("one", "Fix the cart", "no, use the zanzibar mirror, not npm"))
    note = the(memory, "note")
    said_in = memory.records.show(note.id).testimony[0].run
    memory.records.approve(note.id)
    memory.forget(run=said_in, reason="private")
    assert not places(home, "zanzibar")


def test_forgetting_an_end_user_erases_what_they_said_even_if_it_was_approved(memory, home):
    note = memory.remember("Invoices go to the zanzibar office.", scope="organization", end_user="customer-1")
    memory.records.approve(note.id)
    memory.forget(user="customer-1", reason="GDPR")
    assert not places(home, "zanzibar")


def test_forgetting_one_end_user_does_not_silence_another(memory):
    said = "Always answer in French"
    memory.learn(run(task=said), end_user="customer-1")
    memory.forget(user="customer-1", reason="GDPR")
    assert memory.maybe_write(Event(text=said), end_user="customer-2").decision == "written"


def test_forgetting_one_end_user_does_not_garble_another_s_runs(memory, home):
    memory.learn(run(sh("ls"), task="I am vegetarian. Book a table for two"), end_user="customer-2")
    memory.remember("I am vegetarian.", end_user="customer-1")
    assert not memory.forget(user="customer-1", reason="GDPR").scrubbed


def test_two_end_users_who_say_the_same_each_get_a_note(memory):
    for user in ("customer-1", "customer-2"):
        memory.learn(run(task="Always answer in French"), end_user=user)
    assert "French" in memory.recall("Book a table", end_user="customer-2").text


def test_forgetting_a_project_does_not_silence_other_projects(memory, session):
    said = "Always run make lint before committing"
    memory.remember(said)
    memory.forget(project="shop", reason="project ended")
    with Memory.open(project="billing") as billing:
        billing.learn(session("two", "Fix the tax", said))
        assert [note.content for note in notes(billing)] == [said]


def test_forgetting_a_note_leaves_the_records_of_other_projects_alone(memory):
    with Memory.open(project="billing") as billing:
        billing.learn(recovery("make test"), recovery("make test"))
        before = [record.content for record in billing.records.list()]
        memory.forget(memory.remember("make test").id, reason="too short to be useful")
        assert [record.content for record in billing.records.list()] == before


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


def test_forgetting_the_run_that_superseded_a_note_gives_the_note_back(memory, session, later):
    old = memory.remember("Always use pnpm, not npm.")
    later(days=2)
    memory.learn(session("one", "Fix the cart", "Always use npm, not pnpm.", day="2099-01-01"))
    [new] = notes(memory, "active")
    memory.forget(run=memory.records.show(new.id).testimony[0].run, reason="somebody else's log")
    assert memory.records.show(old.id).record.status == "active"


def test_a_rejected_note_is_not_offered_again(memory, session):
    said = "no, use pnpm not npm"
    memory.learn(session("one", "Fix the cart", said))
    memory.records.reject(the(memory, "note").id)
    memory.learn(session("two", "Fix the tax", said))
    assert not memory.records.pending()


def test_a_deprecated_note_is_not_revived_by_an_older_log(memory, session):
    said = "Always run make lint before committing"
    memory.learn(session("one", "Fix the cart", said))
    memory.records.deprecate(the(memory, "note").id, "we dropped the linter")
    memory.learn(session("two", "Fix the tax", said, day="2025-11-01"))
    assert "make lint" not in memory.recall("Commit the change").text


def test_a_deprecated_note_is_not_revived_by_a_tool(memory):
    cause = "A change to OrderStatus also needs the state machine updated."
    first = memory.maybe_write(CiResult(build="1", cause=cause, is_confirmed=True))
    memory.records.deprecate(first.id, "wrong: that is not the cause")
    memory.maybe_write(CiResult(build="2", cause=cause, is_confirmed=True))
    assert not memory.recall("Add a value to OrderStatus")


def test_a_restored_document_note_can_be_contradicted_without_a_crash(memory, checkout):
    path = checkout / "RULES.md"
    path.write_text("- The database listens on port 5432.\n")
    memory.learn(documents=[path])
    note = the(memory, "note")
    path.write_text("- Money is stored in cents.\n")
    memory.learn(documents=[path])
    memory.records.restore(note.id)
    assert memory.remember("The database listens on port 5433.", source="agent").decision == "held"


def test_a_deprecated_rule_is_still_offered_for_removal_after_it_expires(memory, later):
    note = memory.remember("Deploys are frozen until the audit ends.", expires="30d")
    memory.promotion.apply(memory.promotion.plan([note.id]))
    memory.records.deprecate(note.id, "the audit ended early")
    later(days=31)
    memory.records.list()
    assert [revision.removed for revision in memory.promotion.plan()] == [(note.id,)]


def test_an_agent_s_held_claims_do_not_silence_a_proven_note(memory):
    memory.remember("The database listens on port 5432.", source="CI build 1")
    for number in range(4):
        memory.checkpoints.save(Checkpoint(task_id=f"t{number}", constraints=("The database listens on port 5433.",)))
        memory.checkpoints.finish(f"t{number}")
    assert memory.recall("Which port does the database listen on?")


def test_an_agent_s_guess_does_not_change_a_person_s_note(memory):
    memory.remember("CI runs on PostgreSQL, not H2.")
    memory.remember("CI runs on PostgreSQL, not H2.", source="agent", sensitivity="confidential")
    assert memory.recall("Which database does CI run on? PostgreSQL?")


def test_a_person_s_request_is_not_refused_for_an_ignored_path(hardwon, monkeypatch):
    monkeypatch.setenv("HARDWON_IGNORED_PATHS", "vendor/")
    hardwon("remember", "Never edit this by hand.", "--artifact", "vendor/lib.py")


def test_a_person_s_statement_raises_an_edited_confidence(memory):
    memory.remember("The cache is Redis.", source="tool")
    memory.records.edit(the(memory, "note").id, confidence=0.3)
    assert memory.remember("The cache is Redis.").record.confidence == 1


def test_a_note_that_has_already_expired_supersedes_nothing(memory, later):
    memory.remember("The database listens on port 5432.")
    memory.remember("The database listens on port 5433.", expires="2020-01-01")
    assert memory.recall("Which port does the database listen on?")


def test_an_edit_into_a_duplicate_is_recalled_once(memory):
    memory.remember("CI runs on PostgreSQL.")
    memory.records.edit(memory.remember("Money is in cents.").id, content="CI runs on PostgreSQL.")
    assert memory.recall("CI PostgreSQL").text.count("CI runs on") == 1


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
    pitfall = the(memory, "pitfall")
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


def test_the_narrower_scope_wins_even_if_only_the_wider_note_matches(memory):
    memory.records.approve(memory.remember("Always use npm to install packages.", scope="organization").id)
    memory.remember("Use pnpm to install packages.")
    assert "use npm" not in memory.recall("Add lodash").text


def test_a_note_is_recalled_where_the_file_says_the_opposite(memory, checkout):
    (checkout / "AGENTS.md").write_text("- Never use pnpm in the docs folder.\n- Do not squash commits.\n")
    memory.remember("Squash commits.")
    assert memory.recall("Should I squash commits?")


@pytest.mark.parametrize("task", ["Run the formatter", "更新文档"])
def test_one_common_verb_does_not_recall_a_note(memory, task):
    for text in ("CI runs on PostgreSQL, not H2.", "订单状态变更后必须更新状态机", "Money is stored in cents."):
        memory.remember(text)
    assert memory.recall(task).text == ""


@pytest.mark.parametrize(
    ("note", "task"),
    [
        ("支付回调需要验证签名", "修复支付的问题"),
        ("Deploys go through ArgoCD.", "How do I deploy?"),
        (
            "Invoices are generated as PDF by WeasyPrint.",
            "Add a new field to the invoice template and check the page layout",
        ),
    ],
)
def test_a_note_on_the_task_s_subject_is_recalled(memory, note, task):
    for text in (note, "CI runs on PostgreSQL, not H2.", "Money is stored in cents.", "数据库迁移使用 alembic 管理"):
        memory.remember(text)
    assert note in memory.recall(task).text


@pytest.mark.parametrize(
    "text", ["The db password is hunter2", "数据库密码是 Abc12345", "The admin password is Tr0ub4dor&3"]
)
def test_a_password_in_a_sentence_is_refused(memory, text):
    assert memory.remember(text).decision == "rejected"


@pytest.mark.parametrize(
    ("text", "number"), [("Customer SSN is 123-45-6789.", "6789"), ("客户身份证110101199003077777", "7777")]
)
def test_identity_numbers_are_redacted(memory, text, number):
    assert number not in memory.remember(text).record.content


def test_promotion_writes_to_a_claude_md_in_its_other_place(memory, checkout):
    (checkout / ".claude").mkdir()
    (checkout / ".claude/CLAUDE.md").write_text("# Shop\n")
    note = memory.remember("CI runs on PostgreSQL.")
    assert ".claude/CLAUDE.md" in [revision.name for revision in memory.promotion.plan([note.id])]


def test_promotion_does_not_write_one_project_s_rules_into_another_s_checkout(hardwon, checkout):
    subprocess.run(["git", "remote", "add", "origin", "https://github.com/acme/billing"], check=True)
    for build in (1, 2, 3):
        hardwon("remember", "CI runs on H2.", "--source", f"CI build {build}", "--project", "github.com/acme/shop")
    subprocess.run([sys.executable, "-m", "hardwon", "promote", "--project", "github.com/acme/shop", "--yes"])
    assert not (checkout / "AGENTS.md").exists()


def test_a_deprecated_rule_in_a_skill_is_offered_for_removal(hardwon):
    note = hardwon("remember", "CI runs on PostgreSQL.", "--json").json["id"]
    hardwon("promote", note, "--skill", "shop", "--yes")
    hardwon("deprecate", note)
    assert hardwon("promote", "--json").json["outdated"] == [note]


def test_forget_says_that_a_promoted_rule_still_holds_the_text(hardwon):
    note = hardwon("remember", "The deploy host is zanzibar.", "--json").json["id"]
    hardwon("promote", note, "--yes")
    done = hardwon("forget", note, "--reason", "private")
    assert "AGENTS.md" in done.stdout + done.stderr


def test_a_source_may_be_any_reference(hardwon):
    hardwon("remember", "Refunds need two approvals.", "--source", "PR #12")


def test_review_changes_nothing_if_one_of_its_decisions_is_refused(hardwon):
    held = hardwon("remember", "CI runs on PostgreSQL.", "--scope", "organization", "--json").json["id"]
    active = hardwon("remember", "Money is in cents.", "--json").json["id"]
    done = hardwon("review", "--approve", held, "--reject", active, status=1)
    assert held in done.stdout + done.stderr or hardwon("review", "--json").json["records"]


def test_an_approved_team_note_is_recalled_or_its_writer_is_warned(hardwon):
    done = hardwon("remember", "CI runs on PostgreSQL.", "--scope", "team", "--scope-id", "payments", "--json")
    approved = hardwon("review", "--approve", done.json["id"])
    assert hardwon("recall", "CI PostgreSQL", "--json").json["text"] or done.stderr or approved.stderr


def test_export_to_a_folder_shows_no_traceback(hardwon):
    hardwon("export", ".", status=1)


def test_six_capital_m_is_not_six_minutes(memory, later):
    memory.remember("CI runs on PostgreSQL.", expires="6M")
    later(hours=1)
    assert memory.recall("CI PostgreSQL")


def test_an_expiry_may_be_next_friday(hardwon):
    hardwon("remember", "Deploys are frozen.", "--expires", "next Friday")


def test_every_standing_instruction_is_given_or_counted(memory):
    for rule in (
        *("Never force-push to main.", "Always sign commits.", "Always write docstrings.", "Never skip tests."),
        *("Never use print for debugging.", "Always update the changelog.", "Always add type hints."),
        *("Never commit secrets.", "Always squash before merging.", "Never leave TODO comments."),
    ):
        assert memory.remember(rule).decision == "written"
    briefing = memory.recall("Ship the release")
    assert len(briefing.items) + briefing.omitted == 10


def test_an_end_user_s_run_is_not_told_to_another(memory):
    steps = edit("trips.py", "a", "b"), sh("pytest", PASSED)
    memory.learn(
        run(*steps, task="Book a flight to Oslo for a private reason", outcome="success"), end_user="customer-1"
    )
    assert "private" not in memory.recall("Book a flight to Oslo for my holiday", end_user="customer-2").text


def test_an_old_export_does_not_bring_back_a_forgotten_user_s_project_note(memory, home, tmp_path):
    memory.remember("The cache is Redis.", scope="project", end_user="zanzibar")
    memory.export(tmp_path / "backup.jsonl")
    memory.forget(user="zanzibar", reason="GDPR")
    memory.import_(tmp_path / "backup.jsonl")
    assert not memory.recall("Which cache? Redis?")


def test_the_same_log_learned_under_another_project_does_not_bring_forgotten_text_back(memory, home, session):
    log = session("one", "Fix the cart", "Always deploy through the zanzibar bastion")
    memory.learn(log)
    memory.forget(the(memory, "note").id, reason="private")
    with Memory.open(project="billing") as billing:
        billing.learn(log)
    assert not places(home, "zanzibar")


def test_an_edited_note_is_not_learned_again_in_its_old_words(memory, session):
    said = "Always deploy through the old bastion"
    memory.learn(session("one", "Fix the cart", said))
    memory.records.edit(the(memory, "note").id, content="Always deploy through the new bastion")
    memory.learn(session("two", "Fix the tax", said, day="2025-11-01"))
    assert "old bastion" not in memory.recall("Deploy").text
