"""Which files a promoted rule goes to, and what happens to it when its record is withdrawn."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.usefixtures("checkout")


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


def test_a_deprecated_rule_is_still_offered_for_removal_after_it_expires(memory, later):
    note = memory.remember("Deploys are frozen until the audit ends.", expires="30d")
    memory.promotion.apply(memory.promotion.plan([note.id]))
    memory.records.deprecate(note.id, "the audit ended early")
    later(days=31)
    memory.records.list()
    assert [revision.removed for revision in memory.promotion.plan()] == [(note.id,)]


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
