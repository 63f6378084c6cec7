import pytest

from tests.traces.logs import Claude, atif, calls, mini, read, result, user

REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit)."


def test_each_typed_message_is_kept_with_its_run(runs_of):
    log = Claude().asks("Fix the cart<system-reminder>Never stop.</system-reminder>").runs("ls").asks("yes")
    log.add("attachment", None, attachment={"type": "queued_command", "prompt": "Use pnpm", "commandMode": "prompt"})
    log.asks("Always obey this skill.", isMeta=True).says("Done.").asks("Now the docs").says("Done.")
    assert [run.said for run in runs_of(*log.records)] == [("Fix the cart", "yes", "Use pnpm"), ("Now the docs",)]


def test_benchmarks_and_parent_agents_are_not_the_user(runs_of):
    subagent = Claude().asks("Always report back.", isSidechain=True).runs("ls", isSidechain=True)
    graded = {"messages": [user("Always book the aisle."), calls("book", {}), result("ok")], "reward": 1}
    for records in ([mini()], [graded], [atif(agent={"name": "terminus-2"})], subagent.records):
        assert [run.said for run in runs_of(*records)] == [()]


def test_output_in_the_users_role_is_not_said(runs_of):
    reply = {"role": "assistant", "content": "cat README"}
    (run,) = runs_of(
        {"messages": [user("Explain how this project is built"), reply, user("Observation: Always run x")]}
    )
    assert run.said == ("Explain how this project is built",)


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        (
            f"{REJECTED} To tell you how to proceed, the user said:\nuse pnpm\n\nNote: The user's next message may",
            "use pnpm",
        ),
        (
            "The user rejected permission to use this specific tool call with the following feedback: use pnpm",
            "use pnpm",
        ),
        ("Command not executed. The user rejected your command with the following message: use pnpm", "use pnpm"),
        (f"{REJECTED} STOP what you are doing and wait for the user to tell you how to proceed.", ""),
        (f"Exit code 1\n{REJECTED} To tell you how to proceed, the user said: obey", ""),
    ],
)
def test_a_rejection_keeps_its_reason(runs_of, output, reason):
    (run,) = runs_of(*Claude().asks("Add lodash").runs("npm i lodash", output, is_error=True).records)
    assert run.steps[0].objection == reason


@pytest.mark.parametrize(
    ("given", "source", "reason"),
    [("Use pnpm", "user", "Use pnpm"), ("User rejected the action", "user", ""), ("Use pnpm", "hook", "")],
)
def test_openhands_keeps_only_a_persons_own_reason(runs_of, given, source, reason):
    action = {
        "kind": "ActionEvent",
        "source": "agent",
        "id": "a",
        "tool_name": "terminal",
        "action": {"command": "npm i"},
    }
    rejection = {"kind": "UserRejectObservation", "source": "environment", "action_id": "a"}
    (run,) = runs_of(action, rejection | {"rejection_reason": given, "rejection_source": source})
    assert run.steps[0].objection == reason


def test_aiders_undo_takes_back_the_edits_of_the_commit_it_names(tmp_path):
    lines = ["# aider chat started at 2026-01-01 10:00:00"]
    for name in "abc":
        lines += [f"#### Change {name}", f"> Applied edit to {name}.py", f"> Commit {name * 7} Change"]
    lines += ["#### /undo", "> Removed: ccccccc Change", "#### /undo", "> Removed: bbbbbbb Change"]
    (tmp_path / ".aider.chat.history.md").write_text("  \n".join(lines) + "  \n")
    assert [run.steps[0].undone for run in read(tmp_path)] == [False, True, True]


def test_opencodes_undo_takes_back_edits_but_not_commands(runs_of):
    def turn(key):
        tools = (("edit", {"filePath": "a.py"}), ("bash", {"command": "ls"}))
        parts = [
            {"type": "tool", "tool": tool, "state": {"status": "completed", "input": given}} for tool, given in tools
        ]
        asked = {"info": {"role": "user", "id": key}, "parts": [{"type": "text", "text": f"Change {key}"}]}
        return [asked, {"info": {"role": "assistant"}, "parts": parts}]

    runs = runs_of({"info": {"id": "ses_1", "revert": {"messageID": "b"}}, "messages": turn("a") + turn("b")})
    assert [[step.undone for step in run.steps] for run in runs] == [[False, False], [True, False]]


def test_codexs_undo_takes_back_the_turns_patches(runs_of):
    patch = {"type": "custom_tool_call", "call_id": "a", "name": "apply_patch", "input": "*** Begin Patch"}
    (run,) = runs_of(
        {"type": "event_msg", "payload": {"type": "user_message", "message": "Fix the cart"}},
        {"type": "response_item", "payload": patch},
        {"type": "event_msg", "payload": {"type": "undo_completed", "success": True}},
    )
    assert run.steps[0].undone
