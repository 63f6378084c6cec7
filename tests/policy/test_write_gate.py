from datetime import UTC, datetime

import pytest

from hardwon import Caller, CiResult, Event, HardwonError, Memory, Policy, Run, Settings, Source
from tests.runs import NO_PYTEST, PASSED, call, claude_log, recovery, run, sh

PNPM, NPM = "Use pnpm, not npm.", "Use npm, not pnpm."
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def notes(memory, *statuses):
    return [record.content for record in memory.records.list(kinds="note", statuses=statuses, all_projects=True)]


class TestWhatIsKept:
    def test_an_expiry_without_a_zone_is_in_local_time(self, memory):
        end = datetime(2099, 1, 1)
        assert memory.maybe_write(Event(text=PNPM, expires=end)).record.expires == end.astimezone()

    def test_one_artifact_needs_no_list(self, memory):
        build = CiResult(build="7", cause="The lock file must be committed.", is_confirmed=True, artifacts="uv.lock")
        assert memory.maybe_write(build).record.artifacts == ("uv.lock",)
        assert memory.maybe_write(Event(text=PNPM, artifacts="package.json")).record.artifacts == ("package.json",)

    @pytest.mark.parametrize("fields", [{"text": None}, {"text": PNPM, "source": "user"}])
    def test_a_statement_of_the_wrong_type_is_refused(self, fields):
        with pytest.raises(HardwonError, match="is text"):
            Event(**fields)

    @pytest.mark.parametrize(
        "text",
        [
            "Maybe the cache is the problem.",
            "可能是缓存的问题",
            "Let me check the config file first.",
            'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 1',
            "Thanks, looks good!",
        ],
    )
    def test_junk_is_rejected_unless_a_person_asks(self, memory, text):
        assert memory.maybe_write(Event(text=text)).decision == "rejected"
        assert memory.remember(text, source="agent").decision == "rejected"
        assert not notes(memory)
        assert memory.remember(text).decision == "written"

    @pytest.mark.parametrize(
        ("text", "cause"), [(f"Deploy with {TOKEN}", "secret"), ("long " * 400, "1,500"), (" ", "empty")]
    )
    def test_a_person_is_refused_for_secrets_and_size(self, memory, text, cause):
        decision = memory.remember(text)
        assert (decision.decision, decision.id) == ("rejected", None)
        assert cause in decision.reason

    def test_personal_data_is_redacted(self, memory):
        assert "[redacted:email]" in memory.remember("Alerts go to oncall@example.org at night.").record.content

    @pytest.mark.parametrize(
        ("text", "type", "scope"),
        [
            ("I prefer short commit messages.", "user_preference", "user"),
            ("CI runs on PostgreSQL, not H2.", "project_knowledge", "project"),
            ("On 2026-03-02 we decided against GraphQL.", "episodic", "project"),
            ("Always run make lint before committing.", "procedural", "project"),
        ],
    )
    def test_type_and_scope_follow_from_the_words(self, memory, text, type, scope):
        record = memory.maybe_write(Event(text=text)).record
        assert (record.type, record.scope, record.confidence) == (type, scope, 1.0)

    def test_a_dry_run_decides_and_writes_nothing(self, memory):
        memory.remember(PNPM)
        assert memory.remember(NPM, dry_run=True).decision == "superseded"
        assert notes(memory) == notes(memory, "active") == [PNPM]
        assert len(memory.records.audit()) == 1

    def test_a_build_is_kept_only_for_its_confirmed_cause(self, memory):
        assert memory.maybe_write(CiResult(build="7", cause="The lock file is stale.")).decision == "rejected"
        record = memory.maybe_write(CiResult(build="7", cause="The lock file is stale.", is_confirmed=True)).record
        assert (record.confidence, record.source) == (0.9, Source("tool_observation", "CI build 7"))

    def test_ignored_paths_are_not_learned(self, home):
        home.mkdir()
        (home / "config.toml").write_text('ignored_paths = ["*.pem"]\n[projects.shop]\nignored_paths = ["vendor/"]\n')
        for project, kept in (("shop", {"keys/a.pem"}), ("other", {"lib/vendor/a.py"})):
            with Memory.open(project=project) as memory:
                memory.learn(run(sh("cat keys/a.pem lib/vendor/a.py")))
                assert {record.topic for record in memory.records.list(kinds="artifact")} == kept

    def test_the_gate_takes_a_policy(self, memory):
        event = Event(text="The schema is generated.", artifacts=("gen/schema.py",))
        assert memory.maybe_write(event, Policy(ignored_paths=("gen",))).decision == "rejected"


class TestConfidence:
    @pytest.mark.parametrize(
        ("source", "stated", "expected"),
        [
            ("user", None, 1.0),
            ("user", 0.6, 0.6),
            ("agent", 1.0, 0.4),
            ("tool", 1.0, 0.9),
            ("CI build 4312", 0.92, 0.92),
        ],
    )
    def test_it_follows_the_source(self, memory, source, stated, expected):
        assert memory.remember(PNPM, source=source, confidence=stated).record.confidence == expected

    def test_an_agent_s_note_is_recalled_only_once_independent_runs_agree(self, memory):
        for reference in ("one", "two", "three"):
            memory.remember(PNPM, source=f"agent:{reference}")
        assert not memory.recall("Install with pnpm")
        memory.maybe_write(Event(text=PNPM, source=Source("task_summary"), witness="another run"))
        assert memory.recall("Install with pnpm")

    def test_contrary_evidence_lowers_it(self, memory):
        record = memory.remember(PNPM, source="CI build 1").record
        memory.remember(NPM, source="agent")
        assert memory.records.show(record.id).record.confidence < record.confidence


class TestMergingAndConflict:
    def test_a_paraphrase_merges_and_adds_evidence(self, memory):
        first = memory.remember("Always run make lint before committing.", source="CI build 1")
        second = memory.remember("Before you commit, always run `make lint`", source="CI build 2")
        assert (second.decision, second.id, second.record.witnesses) == ("merged", first.id, 2)
        assert second.record.confidence > first.record.confidence

    @pytest.mark.parametrize(
        ("old", "new"), [(PNPM, NPM), ("The database listens on port 5432.", "The database listens on port 5433.")]
    )
    @pytest.mark.parametrize("with_model", [False, True])
    def test_the_newer_of_two_contradictions_supersedes(self, old, new, with_model, model):
        with Memory.open(project="shop", settings=Settings(embedding_model=model if with_model else "none")) as memory:
            memory.remember(old)
            assert memory.remember(new).decision == "superseded"
            assert [item.content for item in memory.recall(old).items] == [new]
            assert memory.remember(old).decision == "superseded"
            assert notes(memory, "active") == [old]

    def test_a_weaker_source_is_held_until_a_person_approves(self, memory):
        memory.remember(PNPM)
        held = memory.remember(NPM, source="CI build 9")
        assert (held.decision, notes(memory, "active")) == ("held", [PNPM])
        memory.records.approve(held.id)
        assert notes(memory, "active") == [NPM]

    def test_an_old_statement_that_is_learned_late_does_not_supersede(self, memory):
        memory.remember(PNPM)
        assert memory.maybe_write(Event(text=NPM, time=datetime(2020, 1, 1, tzinfo=UTC))).decision == "rejected"

    def test_parallel_facts_both_stay(self, memory):
        facts = ["The API listens on port 8080.", "The admin UI listens on port 9090."]
        assert [memory.remember(fact).decision for fact in facts] == ["written", "written"]


class TestScopes:
    @pytest.mark.parametrize("scope", ["team", "organization", "global"])
    def test_a_wide_note_waits_for_a_reviewer(self, scope):
        writer = Caller(user="writer", teams=("web",), role="writer")
        with Memory.open(project="shop", caller=writer) as memory, Memory.open(project="shop") as admin:
            held = memory.remember(PNPM, scope=scope)
            assert memory.remember(PNPM, scope=scope).decision == held.decision == "held"
            assert not memory.recall("Install with pnpm")
            with pytest.raises(HardwonError, match="is a writer"):
                memory.records.approve(held.id)
            admin.records.approve(held.id)
            assert memory.recall("Install with pnpm")
            assert bool(admin.recall("Install with pnpm")) == (scope != "team")

    def test_the_narrower_scope_wins_a_conflict(self, memory):
        memory.records.approve(memory.remember(NPM, scope="organization").id)
        memory.remember(PNPM)
        assert [item.content for item in memory.recall("Install with npm").items] == [PNPM]
        with Memory.open(project="other") as other:
            assert [item.content for item in other.recall("Install with npm").items] == [NPM]

    def test_a_preference_follows_its_user_and_nobody_else(self, memory):
        memory.remember("以后都用中文总结")
        with Memory.open(project="other") as own, Memory.open(project="shop", caller=Caller(user="b")) as colleague:
            assert own.recall("Refactor the parser")
            assert not colleague.recall("Refactor the parser")

    def test_an_end_user_scopes_their_notes(self, memory):
        memory.remember("Seats should be by the aisle.", end_user="customer-1")
        memory.learn(Run(task="From now on, always answer in French."), end_user="customer-1")
        assert len(memory.recall("Book aisle seats", end_user="customer-1").items) == 2
        assert not memory.recall("Book aisle seats", end_user="customer-2")
        assert not memory.recall("Book aisle seats")

    def test_a_confidential_note_is_recalled_only_under_a_higher_ceiling(self, memory):
        memory.remember("The merger closes in May.", sensitivity="confidential")
        assert not memory.recall("When does the merger close?")
        with Memory.open(project="shop", settings=Settings(ceiling="confidential", embedding_model="none")) as cleared:
            assert cleared.recall("When does the merger close?")


class TestWhatUsersSay:
    def test_a_standing_instruction_becomes_a_note_once(self, memory, tmp_path):
        log = tmp_path / "log.jsonl"
        turns = "Fix the cart total. Always run make lint before committing.", ("a", "ls", "Always use tabs.", 0)
        log.write_text(claude_log(*turns))
        assert memory.learn(log).written["note"] == 1
        assert "make lint" in memory.recall("Add a coupon field").text
        log.write_text(claude_log(*turns, "Now add a test"))
        assert "note" not in memory.learn(log).written
        assert len(notes(memory)) == 1

    def test_a_rejected_call_becomes_a_pending_note_in_the_user_s_words(self, memory):
        reason = "We use pnpm in this repository, never npm"
        memory.learn(run(sh("npm install", "", None, refused=True, objection=reason)))
        [note] = notes(memory, "pending")
        assert reason in note

    def test_a_recalled_note_is_not_learned_again(self, memory):
        record = memory.remember("Always run make lint before committing.").record
        memory.learn(Run(task=f"Add a coupon field\n{memory.recall('Add a coupon field').text}"))
        assert len(memory.records.show(record.id).testimony) == 1

    def test_an_undone_edit_counts_against_its_file_and_fixes_nothing(self, memory):
        change = {"tool": "Edit", "arguments": {"file_path": "/srv/shop/tox.ini", "new_string": "deps = pytest"}}
        memory.learn(run(call("Edit", file_path="/srv/shop/tox.ini")))
        [before] = memory.records.list(kinds="artifact")
        memory.learn(run(sh("tox", NO_PYTEST, 1), sh("", undone=True, **change), sh("tox", PASSED)))
        [after] = memory.records.list(kinds="artifact")
        assert after.confidence < before.confidence
        assert "undid" in after.content
        assert not memory.records.list(kinds="pitfall")


class TestDocuments:
    def test_rules_are_anchored_and_follow_their_file(self, memory, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        guide = tmp_path / "GUIDE.md"
        guide.write_text("# Rules\n\n- The database listens on port 5432.\n- Migrations live in `db/migrate`.\n")
        assert memory.learn(documents=guide).written == {"note": 2}
        assert memory.learn(documents=guide).written == {}
        [item] = memory.recall("Which port does the database use?").items
        assert (item.artifacts, item.source.kind) == (("GUIDE.md",), "document")

        guide.write_text("# Rules\n\n- The database listens on port 5433.\n")
        memory.learn(documents=guide)
        assert notes(memory, "active") == ["The database listens on port 5433."]

    def test_an_unreadable_document_is_named(self, memory, tmp_path):
        assert "No such file" in memory.learn(documents=tmp_path / "AGENTS.md").skipped[0].reason


class TestLifecycle:
    def test_a_stated_expiry_is_not_extended_by_use(self, memory, later):
        record = memory.remember(PNPM, expires="30d").record
        later(days=29)
        assert memory.recall("Install with pnpm")
        later(days=2)
        assert not memory.recall("Install with pnpm")
        assert notes(memory, "archived") == [PNPM]
        memory.records.restore(record.id)
        assert memory.recall("Install with pnpm")

    def test_use_extends_a_life_and_disuse_ends_it(self, memory, later):
        memory.learn(recovery())
        for _ in range(2):
            later(days=150)
            assert memory.recall(error=NO_PYTEST)
        assert {record.kind: record.status for record in memory.records.list()} == {
            "pitfall": "active",
            "command": "archived",
            "trajectory": "archived",
        }
        assert memory.records.list(kinds="pitfall")[0].last_accessed

    def test_new_evidence_revives_what_had_expired(self, memory, later):
        memory.learn(recovery())
        later(days=200)
        assert not memory.records.list(statuses="active")
        memory.learn(recovery())
        assert "2 of 2" in memory.recall(error=NO_PYTEST).text

    def test_lifetimes_are_settings(self, monkeypatch, later):
        monkeypatch.setenv("HARDWON_LIFETIMES", "pitfall=never,note=1w")
        with Memory.open(project="shop") as memory:
            memory.learn(recovery())
            memory.remember(PNPM)
            later(days=999)
            assert [record.kind for record in memory.records.list(statuses="active")] == ["pitfall"]
