import pytest

from tests.traces.logs import Claude


def tasks(runs):
    return [(run.task, len(run.steps)) for run in runs]


def test_each_request_is_a_run_of_one_conversation(runs_of):
    runs = runs_of(*Claude().asks("Fix the cart").runs("make").asks("Now add a test").runs("make").records)
    assert tasks(runs) == [("Fix the cart", 1), ("Now add a test", 1)]
    assert {(run.conversation, run.project) for run in runs} == {("one", "/srv/shop")}


@pytest.mark.parametrize("words", ["yes", "Go on.", "ok, continue please", "继续", "[Request interrupted by user]"])
def test_a_nudge_continues_the_run(runs_of, words):
    runs = runs_of(*Claude().asks("Fix the cart").runs("ls").asks(words).runs("make").records)
    assert tasks(runs) == [("Fix the cart", 2)]


def test_a_greeting_gives_way_to_the_task_and_keeps_its_id(runs_of):
    session = Claude().asks("Hi there!").says("Hello")
    (early,) = runs_of(*session.records)
    (run,) = runs_of(*session.asks("Fix the cart").runs("make").records)
    assert (run.task, run.id) == ("Fix the cart", early.id)


def test_injected_text_is_neither_task_nor_output(runs_of):
    briefing = "<hardwon-memory>\nUse make.\n</hardwon-memory>"
    session = Claude().asks("Summary so far", isCompactSummary=True)
    session.asks(f"<system-reminder>Be brief</system-reminder>Fix the cart\n{briefing}")
    session.add("attachment", None, attachment={"type": "hook_additional_context", "content": ["Use make."]})
    (run,) = runs_of(*session.runs("make", f"\x1b[31mred\x1b[0m\r\nend\n{briefing}").records)
    assert (run.task, run.steps[0].observation) == ("Fix the cart", "red\nend")
    assert "Use make" not in repr(run)


def test_a_slash_command_is_a_task_only_if_the_model_answers_it(runs_of):
    command = "<command-name>/{}</command-name>\n<command-args>{}</command-args>".format
    session = Claude().asks(command("model", "opus")).asks("<local-command-stdout>Set</local-command-stdout>")
    session.asks(command("fix", "the cart")).asks("The command's template", isMeta=True).runs("make")
    assert tasks(runs_of(*session.records)) == [("/fix the cart", 1)]


@pytest.mark.parametrize(
    ("output", "is_error", "exit_code", "refused", "finished"),
    [
        ("fine", False, 0, False, True),
        ("Exit code 2\nPermission denied", True, 2, False, True),
        ("Exit code 2", False, 0, False, True),
        ("This command requires approval", False, 0, False, True),
        ("This command requires approval", True, None, True, True),
        ("The user doesn't want to proceed with this tool use.", True, None, True, True),
        ("PreToolUse:Bash hook error: no pushing", True, None, True, True),
        ("Exit code 1\n<sandbox_violations>write</sandbox_violations>", True, 1, True, True),
        ("Command timed out after 2m 0.0s", True, None, False, True),
        ("Command running in background with ID: b1", False, None, False, False),
        ("[Request interrupted by user for tool use]", True, None, False, False),
    ],
)
def test_how_a_command_ended(runs_of, output, is_error, exit_code, refused, finished):
    (run,) = runs_of(*Claude().asks("Fix the cart").runs("make", output, is_error).records)
    (step,) = run.steps
    assert (step.exit_code, step.refused, step.finished) == (exit_code, refused, finished)


def test_long_output_keeps_its_head_and_tail(runs_of):
    (run,) = runs_of(*Claude().asks("Fix the cart").runs("make", f"first{'x' * 99_000}last").records)
    observation = run.steps[0].observation
    assert observation.startswith("first") and observation.endswith("last") and len(observation) < 16_100


def test_a_fork_replays_its_parent_under_the_same_ids(runs_of):
    records = Claude().asks("Fix the cart").runs("make").records
    (parent,), (fork,) = runs_of(*records), runs_of(*(record | {"sessionId": "fork"} for record in records))
    assert parent.id == fork.id != ""
    assert parent.steps[0].id == fork.steps[0].id != ""


def test_repeated_history_counts_once(runs_of):
    records = Claude().asks("Fix the cart").runs("make").records
    assert runs_of(*records, *records) == runs_of(*records)


def test_a_sidechain_is_a_run_of_its_own(runs_of):
    session = Claude().asks("Fix the cart").runs("ls")
    session.asks("Find the cart", isSidechain=True).runs("rg cart", isSidechain=True)
    session.asks("Sum up", isSidechain=True, agentId="acompact-1").runs("make")
    main, side = runs_of(*session.records)
    assert tasks([main, side]) == [("Fix the cart", 2), ("Find the cart", 1)]
    assert side.thread and not main.thread and side.conversation == main.conversation


def test_changing_folder_does_not_change_the_project(runs_of):
    session = Claude().asks("Fix the cart").runs("cd web")
    _, run = runs_of(*session.asks("Test it all", cwd="/srv/shop/web").runs("make", cwd="/srv/shop/web").records)
    assert (run.project, run.cwd, run.steps[0].cwd) == ("/srv/shop", "/srv/shop", "/srv/shop/web")


def test_a_split_reply_is_paid_for_once(runs_of):
    session = Claude().asks("Fix the cart")
    for written in (1, 9):
        usage = {"input_tokens": 10, "cache_read_input_tokens": 100, "output_tokens": written}
        session.add("assistant", {"id": "msg", "content": "On it", "usage": usage})
    assert runs_of(*session.records)[0].tokens == 119
