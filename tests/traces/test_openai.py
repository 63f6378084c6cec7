import pytest

from tests.traces.logs import calls, result, user

KEY = "call_q8Zr41LmXo02PbVt7"
TASK = user("Repair the build of the service")


@pytest.mark.parametrize(
    ("tool", "arguments", "action"),
    [
        ("bash", {"command": "make"}, "make"),
        ("run_terminal_cmd", {"command": "make"}, "make"),
        ("execute_command", {"cmd": ["rg", "a b"]}, "rg 'a b'"),
        ("mcp__box__shell", {"script": "make"}, "make"),
        ("bash", '{"command": "ma', ""),
        ("str_replace_editor", {"command": "view"}, ""),
        ("run", {"code": "print(1)"}, ""),
    ],
)
def test_shell_tools_are_known_by_name_and_arguments(runs_of, tool, arguments, action):
    (step,) = runs_of([TASK, calls(tool, arguments)])[0].steps
    assert (step.tool, step.action, bool(step.arguments), step.finished) == (tool, action, not action, False)


@pytest.mark.parametrize(
    "content",
    [
        '{"stdout": "", "stderr": "no", "returncode": 2}',
        {"output": "no", "exit_code": 2},
        "<returncode>2</returncode>\n<output>\nno\n</output>",
        "no\n[The command completed with exit code 2.]\n[Current working directory: /app]",
        "Command: make\nDirectory: (root)\nStdout: (empty)\nStderr: no\nError: (none)\nExit Code: 2\nSignal: (none)",
        [{"type": "text", "text": "Exit code 2\nno"}, {"type": "image_url", "image_url": {"url": "data:"}}],
    ],
)
def test_any_agents_wrapper_is_taken_off(runs_of, content):
    (step,) = runs_of([TASK, calls("bash", {"command": "make"}), result(content)])[0].steps
    assert (step.observation, step.exit_code) == ("no", 2)


def test_a_repeated_id_pairs_with_the_nearest_call_and_is_not_kept(runs_of):
    messages = [
        TASK,
        calls("find", {}, KEY),
        result("found", KEY),
        calls("book", {}, KEY),
        result("Error: full", KEY),
    ]
    steps = runs_of(messages)[0].steps
    assert [(step.observation, step.error, step.id) for step in steps] == [
        ("found", False, ""),
        ("Error: full", True, ""),
    ]


@pytest.mark.parametrize(("key", "kept"), [(KEY, KEY), ("call_1", ""), ("call_0000000000000000001", "")])
def test_only_a_random_id_is_kept(runs_of, key, kept):
    assert runs_of([TASK, calls("find", {}, key)])[0].steps[0].id == kept


def test_a_graded_dialogue_is_one_run(runs_of):
    reply = {"role": "assistant", "content": "Yes?"}
    traj = [user("Hi!"), reply, user("I need help."), reply, user("Move my flight to Monday"), reply]
    traj += [calls("move", {}, KEY), result("done", KEY), user("And add a bag to it, if you can")]
    (run,) = runs_of({"task_id": 12, "reward": 1.0, "info": {"task": "SECRET"}, "traj": traj})
    assert run.task == "I need help.\n\nMove my flight to Monday"
    assert (run.instance, run.outcome, run.outcome_source, run.steps[0].id) == (
        "task-12",
        "success",
        "harness",
        "",
    )


def test_a_request_log_gives_each_conversation_once(runs_of):
    def request(messages, reply):
        return {"request": {"messages": messages}, "response": {"choices": [{"message": reply}]}}

    first, second = calls("bash", {"command": "ls"}), calls("bash", {"command": "make"}, "call_2")
    runs = runs_of(
        request([TASK], first),
        request([user("Another task")], first),
        request([TASK, first, result("Makefile")], second),
    )
    assert [[step.action for step in run.steps] for run in runs] == [["ls", "make"], ["ls"]]


def test_responses_are_joined_by_the_id_they_build_on(runs_of):
    call = {"type": "function_call", "call_id": "a", "name": "shell", "arguments": '{"command": "make"}'}
    answer = {"type": "function_call_output", "call_id": "a", "output": "built"}
    done = {"type": "message", "role": "assistant", "content": "Done"}
    (run,) = runs_of(
        {"request": {"input": "Build it"}, "response": {"id": "r1", "output": [call]}},
        {"request": {"input": [answer], "previous_response_id": "r1"}, "response": {"output": [done]}},
    )
    assert (run.task, run.steps[0].observation, run.answer) == ("Build it", "built", "Done")


def test_bare_items_are_told_from_bare_messages(runs_of):
    call = {"type": "function_call", "call_id": "a", "name": "find", "arguments": "{}"}
    assert runs_of([TASK, call])[0].format == runs_of(TASK, call)[0].format == "openai-responses"
    assert [run.format for run in runs_of([TASK], [TASK])] == ["openai-chat"] * 2


def test_results_may_arrive_as_user_messages(runs_of):
    call = {"type": "tool_use", "id": "a", "name": "bash", "input": {"command": "make"}}
    answer = {"type": "tool_result", "tool_use_id": "a", "content": "no", "is_error": True}
    (run,) = runs_of([TASK, {"role": "assistant", "content": [call]}, user([answer])])
    assert (run.steps[0].observation, run.steps[0].error) == ("no", True)
