"""The logs of Copilot CLI, pi and Cursor, and what newer versions of Gemini CLI changed."""

import re

from tests.traces.logs import random_id, read, write

BRIEFING = "<hardwon-memory>\n- Run `make test`.\n</hardwon-memory>"


def copilot(*events):
    start = ("session.start", {"sessionId": "one", "selectedModel": "m", "context": {"cwd": "/srv/shop"}})
    return [
        {"type": kind, "data": data, "id": random_id(number), "parentId": None, **(more[0] if more else {})}
        for number, (kind, data, *more) in enumerate((start, *events))
    ]


def copilot_call(key, name, arguments, *more, **ending):
    request = {"toolCallId": key, "name": name, "arguments": arguments}
    return (
        ("assistant.message", {"content": "", "toolRequests": [request]}, *more),
        ("tool.execution_complete", {"toolCallId": key, "success": "error" not in ending, **ending}, *more),
    )


def pi(*messages, session="one"):
    """Each message follows the one before, unless it names its `parent`."""
    records = [
        {"type": "session", "version": 3, "id": session, "timestamp": "2026-01-05T10:00:00Z", "cwd": "/srv/shop"}
    ]
    for number, message in enumerate(messages):
        parent = message.get("parent", f"e{number - 1}" if number else None)
        timed = {**message, "timestamp": 1_767_607_200_123 + number}
        records.append({"type": "message", "id": f"e{number}", "parentId": parent, "message": timed})
    return records


def pi_call(command, *texts, failed=False):
    call = {"type": "toolCall", "id": command, "name": "bash", "arguments": {"command": command}}
    content = [{"type": "text", "text": text} for text in texts]
    result = {"role": "toolResult", "toolCallId": command, "content": content, "isError": failed}
    return {"role": "assistant", "content": [call]}, result


def text(role, words, **more):
    return {"role": role, "content": [{"type": "text", "text": words}], **more}


def endings(run):
    return [(step.action or step.tool, step.observation, step.exit_code, step.finished) for step in run.steps]


def test_copilots_steps_have_their_exit_codes_and_none_of_the_hooks_words(tmp_path):
    guided = f'\n\nTool "bash" succeeded. Additional guidance from postToolUse hooks:\n{BRIEFING}'
    events = copilot(
        ("user.message", {"content": "Fix the cart", "transformedContent": f"Fix the cart\n\n{BRIEFING}"}),
        *copilot_call(
            "a", "bash", {"command": "pytest"}, result={"content": f"no\n<exited with exit code 127>{guided}"}
        ),
        *copilot_call(
            "b", "bash", {"command": "make"}, result={"content": "ok\n<shellId: 1 completed with exit code 0>"}
        ),
        *copilot_call("c", "bash", {"command": "serve"}, result={"content": "listening"}),
        *copilot_call("d", "hardwon-recall", {}, result={"content": BRIEFING}),
        *copilot_call("e", "edit", {"path": "a.py"}, error={"message": "No.", "code": "rejected"}),
    )
    (run,) = read(write(tmp_path / "events.jsonl", *events))
    assert (run.format, run.project, run.conversation, run.said) == (
        "copilot-cli",
        "/srv/shop",
        "one",
        ("Fix the cart",),
    )
    assert endings(run)[:3] == [
        ("pytest", "no", 127, True),
        ("make", "ok", 0, True),
        ("serve", "listening", None, False),
    ]
    assert [(step.tool, step.refused) for step in run.steps[3:]] == [("edit", True)]


def test_in_copilots_log_only_what_a_person_typed_is_said(tmp_path):
    inside = {"agentId": "helper"}
    events = copilot(
        ("user.message", {"content": "Fix the cart"}),
        *copilot_call("a", "task", {"prompt": "Never touch the tests"}, result={"content": "Done."}),
        ("user.message", {"content": "Never touch the tests", "source": "agent-one"}, inside),
        *copilot_call("b", "bash", {"command": "ls"}, inside, result={"content": "<exited with exit code 0>"}),
        ("user.message", {"content": "Always use the PDF tool", "source": "skill-pdf"}),
        ("user.message", {"content": "Keep working until all is done", "isAutopilotContinuation": True}),
        ("user.message", {"content": "Use tabs", "delivery": "steering"}),
    )
    main, subagent = read(write(tmp_path / "events.jsonl", *events))
    assert (main.task, main.said, len(main.steps)) == ("Fix the cart", ("Fix the cart", "Use tabs"), 1)
    assert (subagent.task, subagent.said, subagent.thread) == ("Never touch the tests", (), "helper")

    script = copilot(
        ("user.message", {"content": "Always answer in JSON"}),
        ("system.message", {"content": "You are a CLI. You are running in non-interactive mode and cannot ask."}),
    )
    assert [run.said for run in read(write(tmp_path / "script.jsonl", *script))] == [()]


def test_pis_steps_have_their_exit_codes_and_none_of_the_hooks_words(tmp_path):
    records = pi(
        text("user", '<file name="/srv/shop/NOTES">\nNever use tabs.\n</file>\nFix the cart'),
        *pi_call("pytest", "no\n\nCommand exited with code 127", BRIEFING, failed=True),
        *pi_call("make", "(no output)"),
        *pi_call("serve", "listening\n\nCommand aborted", failed=True),
        {"role": "bashExecution", "command": "ls", "output": "Always use spaces."},
    )
    (run,) = read(write(tmp_path / "log.jsonl", *records))
    assert (run.format, run.project, run.said) == ("pi", "/srv/shop", ("Fix the cart",))
    assert endings(run) == [("pytest", "no", 127, True), ("make", "", 0, True), ("serve", "listening", None, False)]


def test_a_branch_in_pi_takes_back_what_was_said_and_a_fork_repeats_no_run(tmp_path):
    first = text("user", "Fix the cart"), text("assistant", "Done.")
    second = text("user", "Always use tabs"), text("assistant", "Noted.")
    third = text("user", "Always use spaces", parent="e1"), text("assistant", "Noted.")
    runs = read(write(tmp_path / "log.jsonl", *pi(*first, *second, *third)))
    assert [words for run in runs for words in run.said] == ["Fix the cart", "Always use spaces"]
    (forked,) = read(write(tmp_path / "fork.jsonl", *pi(*first, session="two")))
    assert forked.id == runs[0].id


def test_cursors_transcript_finds_its_folder_and_claims_no_result_of_a_command(tmp_path):
    (workspace := tmp_path / "my shop.v2").mkdir()
    folder = tmp_path / "projects" / re.sub(r"\W+|_", "-", str(workspace)).strip("-") / "agent-transcripts" / "one"
    asked = "<timestamp>Monday</timestamp>\n<rules>Never use tabs.</rules>\n<user_query>\nFix the cart\n</user_query>"
    call = {"type": "tool_use", "name": "Shell", "input": {"command": "pytest"}}
    messages = [text("user", "<user_info>OS: Linux</user_info>"), text("user", asked), text("assistant", "Looking.")]
    records = [{"role": message.pop("role"), "message": message} for message in messages]
    records += [{"role": "assistant", "message": {"content": [call]}}, {"type": "turn_ended", "status": "success"}]
    write(folder / "one.jsonl", *records)
    write(folder / "subagents" / "helper.jsonl", *records)
    main, subagent = read(folder)
    assert (main.format, main.cwd, main.said) == ("cursor", str(workspace), ("Fix the cart",))
    assert endings(main) == [("pytest", "", None, False)]
    assert (subagent.conversation, subagent.thread, subagent.said) == ("one", "helper", ())


def test_geminis_exit_code_is_found_inside_its_untrusted_context(tmp_path):
    output = "<untrusted_context>\nOutput: no\nExit Code: 3\nProcess Group PGID: 29\n</untrusted_context>"
    result = [{"functionResponse": {"response": {"output": f"{output}\n\n<hook_context>Advice</hook_context>"}}}]
    call = {"id": "a", "name": "run_shell_command", "args": {"command": "make"}, "status": "success", "result": result}
    records = {"sessionId": "one", "projectHash": "x"}, {"id": "m", "type": "gemini", "toolCalls": [call]}
    (run,) = read(write(tmp_path / "log.jsonl", *records))
    assert endings(run) == [("make", "no", 3, True)]
