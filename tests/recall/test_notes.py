"""Which notes a task is given."""

import pytest

pytestmark = pytest.mark.usefixtures("checkout")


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


def test_every_standing_instruction_is_given_or_counted(memory):
    for rule in (
        *("Never force-push to main.", "Always sign commits.", "Always write docstrings.", "Never skip tests."),
        *("Never use print for debugging.", "Always update the changelog.", "Always add type hints."),
        *("Never commit secrets.", "Always squash before merging.", "Never leave TODO comments."),
    ):
        assert memory.remember(rule).decision == "written"
    briefing = memory.recall("Ship the release")
    assert len(briefing.items) + briefing.omitted == 10
