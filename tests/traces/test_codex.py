import json

import pytest

PARENT, FORK = "01900000-1000-7abc-9def-0123456789ab", "01900000-3000-7abc-9def-0123456789ab"
EARLY_TURN, LATE_TURN = "01900000-2000-7abc-9def-0123456789ab", "01900000-4000-7abc-9def-0123456789ab"


def line(line_type, **payload):
    return {"timestamp": "2026-01-01T10:00:00Z", "type": line_type, "payload": payload}


def header(session=PARENT, **fields):
    git = {"repository_url": "git@github.com:acme/shop.git"}
    return line("session_meta", id=session, cwd="/srv/shop", git=git, **fields)


def asks(text, turn=EARLY_TURN):
    return [
        line("event_msg", type="task_started", turn_id=turn),
        line("response_item", type="message", role="user", content="<unheard_of>context</unheard_of>"),
        line("response_item", type="message", role="user", content=text),
        line("event_msg", type="user_message", message=text),
    ]


def call(key, name, **arguments):
    return line("response_item", type="function_call", call_id=key, name=name, arguments=json.dumps(arguments))


def script(key, source):
    return line("response_item", type="custom_tool_call", call_id=key, name="exec", input=source)


def output(key, text):
    return line("response_item", type="function_call_output", call_id=key, output=text)


def completed(key, command, text, code, status="completed"):
    item = {"type": "CommandExecution", "id": key, "command": ["/bin/bash", "-lc", command], "status": status}
    item |= {"aggregated_output": text, "exit_code": code, "cwd": "file:///srv/shop"}
    return line("event_msg", type="item_completed", item=item)


def chunk(state, text):
    return f"Chunk ID: 1\nWall time: 1.0 seconds\nProcess {state}\nOriginal token count: 1\nOutput:\n{text}"


@pytest.fixture
def steps_of(runs_of):
    def read(*records):
        (run,) = runs_of(header(), *asks("Fix the cart"), *records)
        assert (run.task, run.project) == ("Fix the cart", "acme/shop")
        return run.steps

    return read


def gist(step):
    return step.action, step.observation, step.exit_code


@pytest.mark.parametrize(
    ("issued", "shown"),
    [
        (
            call("c", "shell", command=["bash", "-lc", "make"]),
            '{"output": "no", "metadata": {"exit_code": 2}}',
        ),
        (call("c", "shell", command=["make"]), "Exit code: 2\nWall time: 0 seconds\nOutput:\nno"),
        (call("c", "shell_command", command="make"), "Exit code: 2\nWall time: 0 seconds\nOutput:\nno"),
        (call("c", "exec_command", cmd="make"), chunk("exited with code 2", "no")),
        (
            script("c", "text(await tools.exec_command({cmd: 'make'}))"),
            'Script completed\nWall time 0.1 seconds\nOutput:\n\n{"exit_code": 2, "output": "no"}',
        ),
    ],
)
def test_the_shell_of_every_age_reads_alike(steps_of, issued, shown):
    assert [gist(step) for step in steps_of(issued, output("c", shown))] == [("make", "no", 2)]


def test_a_slow_command_gets_the_end_that_a_poll_brings(steps_of):
    command, poll = steps_of(
        call("a", "exec_command", cmd="make"),
        output("a", chunk("running with session ID 7", "building\n")),
        call("b", "write_stdin", session_id=7, chars=""),
        output("b", chunk("exited with code 2", "failed\n")),
    )
    assert gist(command) == ("make", "building\nfailed", 2)
    assert command.finished and poll.exit_code is None


@pytest.mark.parametrize(("code", "finished"), [(2, True), (-1, False)])
def test_a_command_that_nobody_polled_ends_by_its_event(steps_of, code, finished):
    (step,) = steps_of(
        call("a", "exec_command", cmd="make"),
        output("a", chunk("running with session ID 7", "")),
        completed("a", "make", "late", code),
    )
    assert (step.observation, step.finished) == ("late", finished)


def test_a_script_shows_what_really_ran(steps_of):
    (step,) = steps_of(
        script("a", "for (const cmd of list) await tools.exec_command({cmd})"),
        completed("exec-1", "ls", "Makefile\n", 0),
        completed("exec-2", "make", "no rule\n", 2),
        output("a", "Script completed\nWall time 0.1 seconds\nOutput:\n"),
    )
    assert gist(step) == ("ls\nmake", "Makefile\nno rule", 2)


def test_a_patch_is_a_patch_however_it_is_sent(steps_of):
    patch = "*** Begin Patch\n*** Add File: a.txt\n+it's (here)\n*** End Patch"
    steps = steps_of(
        call("a", "shell", command=["apply_patch", patch]),
        script("b", f"const patch = {json.dumps(patch)};\nawait tools.apply_patch(patch)"),
        line("response_item", type="custom_tool_call", call_id="c", name="apply_patch", input=patch),
    )
    assert [(step.tool, step.arguments) for step in steps] == [("apply_patch", {"input": patch})] * 3


@pytest.mark.parametrize(
    "end", [output("a", "exec command rejected by user"), completed("a", "make", "", None, "declined")]
)
def test_a_declined_command_is_refused(steps_of, end):
    assert steps_of(call("a", "exec_command", cmd="make"), end)[0].refused


def test_a_web_search_needs_no_output(steps_of):
    (step,) = steps_of(line("response_item", type="web_search_call", action={"query": "cart"}))
    assert (step.tool, step.finished) == ("web_search", True)


def test_compacted_history_and_hook_context_are_not_read(steps_of):
    issued = call("a", "exec_command", cmd="make")
    hook = line("response_item", type="message", role="developer", content="Use make.")
    assert len(steps_of(issued, hook, line("compacted", replacement_history=[issued["payload"]]))) == 1


def test_a_fork_shares_its_parents_run_and_conversation(runs_of):
    history = [header(), *asks("Fix the cart"), call("a", "exec_command", cmd="make")]
    (parent,) = runs_of(*history)
    replayed, own = runs_of(header(FORK, forked_from_id=PARENT), *history, *asks("Add a page", LATE_TURN))
    assert replayed.id == parent.id != own.id
    assert own.conversation == parent.conversation


def test_what_a_subagent_inherits_is_not_its_run(runs_of):
    opening = header(FORK, forked_from_id=PARENT, source={"subagent": {}})
    history = [header(), *asks("Fix the cart"), call("a", "exec_command", cmd="make")]
    (run,) = runs_of(opening, *history, *asks("Count the files", LATE_TURN))
    assert (run.task, run.steps, run.thread) == ("Count the files", (), FORK)
