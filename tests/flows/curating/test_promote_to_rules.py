import re

import pytest
import yaml

from hardwon import HardwonError, Memory
from tests.runs import NO_PYTEST, recovery


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Memory.open(project="shop") as memory:
        memory.learn(recovery() for _ in range(3))
        yield memory


def promote(memory, *ids, **options):
    revisions = memory.promotion.plan(ids, **options)
    memory.promotion.apply(revisions)
    return [revision.name for revision in revisions]


def test_only_what_independent_runs_confirm_is_a_candidate(memory):
    memory.learn(recovery(instance="one-task", id=str(number)) for number in range(5))
    memory.learn(recovery())
    assert not memory.promotion.candidates()
    memory.learn(recovery())
    assert [record.kind for record in memory.promotion.candidates()] == ["command", "pitfall"]


def test_a_plan_shows_the_diff_and_writes_nothing(shop, tmp_path):
    [revision] = shop.promotion.plan()
    assert "+- Test with `bin/test <test file>`. Avoid `pytest`." in revision.diff
    assert not list(tmp_path.iterdir())


def test_every_byte_outside_the_block_is_kept_and_more_evidence_changes_nothing(shop, tmp_path):
    file, own = tmp_path / "AGENTS.md", b"\xef\xbb\xbf# Caf\xe9\r\n\r\nNo final line end"
    file.write_bytes(own)
    promote(shop)
    file.write_bytes(file.read_bytes() + b"After  \n")
    once = file.read_bytes()
    shop.learn(recovery())
    assert promote(shop) == []

    promote(shop, shop.remember("Releases go out on Tuesdays.").id)
    block = rb"<!-- hardwon:begin.*<!-- hardwon:end -->"
    assert re.sub(block, b"", file.read_bytes(), flags=re.DOTALL) == re.sub(block, b"", once, flags=re.DOTALL)
    assert file.read_bytes().startswith(own)


@pytest.mark.parametrize(
    ("existing", "written"),
    [
        ({}, ["AGENTS.md"]),
        ({"CLAUDE.md": "Hello"}, ["CLAUDE.md"]),
        ({"CLAUDE.md": "Hello", "AGENTS.md": "Hello"}, ["CLAUDE.md", "AGENTS.md"]),
        ({"CLAUDE.md": "@AGENTS.md", "AGENTS.md": "Hello"}, ["AGENTS.md"]),
    ],
)
def test_rules_go_to_the_files_that_agents_load(shop, tmp_path, existing, written):
    for name, text in existing.items():
        (tmp_path / name).write_text(text)
    assert promote(shop) == written


def test_a_skill_is_valid_and_is_where_both_agents_look(shop, tmp_path):
    assert promote(shop, skill="shop-rules") == [f".{top}/skills/shop-rules/SKILL.md" for top in ("claude", "agents")]
    _, head, body = (tmp_path / ".agents/skills/shop-rules/SKILL.md").read_text().split("---\n")
    front = yaml.safe_load(head)
    assert front["name"] == "shop-rules"
    assert 0 < len(front["description"]) <= 1024
    assert "bin/test" in body
    with pytest.raises(HardwonError, match="no skill name"):
        shop.promotion.plan(skill="../Rules")


def test_a_rule_is_not_injected_where_the_loaded_file_holds_it(shop, tmp_path, monkeypatch):
    promote(shop)
    assert not shop.recall("Add a coupon", error=NO_PYTEST)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    with Memory.open(project="shop") as other_checkout:
        assert other_checkout.recall(error=NO_PYTEST)


@pytest.mark.parametrize("retire", ["deprecate", "forget"])
def test_an_outdated_rule_is_offered_for_removal_and_a_colleague_s_stays(shop, tmp_path, retire):
    promote(shop)
    file, theirs = tmp_path / "AGENTS.md", "- Ship on Tuesdays. <!-- hardwon:0123456789abcdef -->\n"
    file.write_text(file.read_text().replace("<!-- hardwon:end", theirs + "<!-- hardwon:end"))
    [pitfall] = shop.records.list(kinds="pitfall")
    (shop.forget if retire == "forget" else shop.records.deprecate)(pitfall.id, reason="Wrong")
    assert shop.promotion.plan()[0].removed == (pitfall.id,)
    promote(shop)
    assert "command not found" not in file.read_text()
    assert theirs in file.read_text()


def test_private_notes_and_broken_blocks_are_refused(shop, tmp_path):
    with pytest.raises(HardwonError, match="not for everybody"):
        promote(shop, shop.remember("I prefer short answers.").id)
    (tmp_path / "AGENTS.md").write_text("<!-- hardwon:begin -->\nMy own text\n")
    with pytest.raises(HardwonError, match="one block"):
        promote(shop)


@pytest.mark.parametrize(
    "change",
    [
        lambda records, note: records.edit(note, content="Ask Dana for the vault code.", sensitivity="confidential"),
        lambda records, note: records.archive(note),
        lambda records, note: records.edit(note, confidence=0.1),
        lambda records, note: records.edit(note, expires="2001-01-01"),
    ],
    ids=["confidential", "archived", "doubted", "expired"],
)
def test_a_rule_goes_once_its_record_could_not_become_one(shop, tmp_path, change):
    note = shop.remember("Releases go out on Tuesdays.").id
    promote(shop, note)
    change(shop.records, note)
    promote(shop)
    assert not re.search("Tuesdays|vault", (tmp_path / "AGENTS.md").read_text())


def test_a_file_that_agents_no_longer_load_loses_its_outdated_rules_too(shop, tmp_path):
    (tmp_path / "CLAUDE.md").write_text("# Shop\n")
    note = shop.remember("Releases go out on Tuesdays.").id
    promote(shop, note)
    (tmp_path / "AGENTS.md").write_text("# Shop\n")
    (tmp_path / "CLAUDE.md").write_text("@AGENTS.md\n" + (tmp_path / "CLAUDE.md").read_text())
    shop.records.deprecate(note)
    promote(shop)
    assert "Tuesdays" not in (tmp_path / "CLAUDE.md").read_text()


def test_the_standing_tells_what_is_ready_written_and_to_be_removed(shop):
    command, pitfall = shop.promotion.standing().ready
    promote(shop, command.id)
    standing = shop.promotion.standing()
    assert [[own.id for own in group] for group in (standing.ready, standing.written)] == [[pitfall.id], [command.id]]
    shop.records.archive(command.id)
    assert shop.promotion.standing().outdated == {command.id: "it is not active"}


@pytest.mark.parametrize(("link", "skill"), [("AGENTS.md", None), ("CLAUDE.md", None), (".claude", "lore")])
def test_a_link_out_of_the_checkout_is_not_followed(shop, tmp_path, tmp_path_factory, link, skill):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "profile").write_text("mine\n")
    (tmp_path / link).symlink_to(outside if skill else outside / "profile")
    with pytest.raises(HardwonError, match="outside the checkout"):
        promote(shop, skill=skill)
    assert [path.read_text() for path in outside.iterdir()] == ["mine\n"]


def test_a_procedure_s_skill_follows_an_edit_of_its_record(shop, tmp_path):
    note = shop.remember("To ship: 1. log in to the quokka host 2. run `make dist`").id
    promote(shop, note, skill="ship")
    assert promote(shop) == ["AGENTS.md"]

    shop.records.edit(note, content="To ship: 1. bump VERSION 2. run `make dist`")
    promote(shop)
    skills = [path.read_text() for path in tmp_path.glob(".*/skills/ship/SKILL.md")]
    assert ["1. bump VERSION" in skill and "quokka" not in skill for skill in skills] == [True, True]

    shop.records.edit(note, content="Shipping is automatic now.")
    promote(shop)
    assert list(tmp_path.glob(".*/skills/ship/SKILL.md")) == []
