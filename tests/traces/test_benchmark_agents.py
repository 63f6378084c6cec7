"""mini-swe-agent, ATIF, SWE-agent and OpenHands."""

from tests.traces.logs import atif, mini, random_id, read, write


def test_minis_task_is_freed_from_any_template(runs_of):
    record = mini(task="Do this: Fix the cart\nYou are on Linux.")
    record["info"] = {
        "config": {
            "agent": {"instance_template": "Do this: {{ task }}\nYou are on {{system}}."},
            "model": {"model_kwargs": {"api_key": "SECRET"}},
        }
    }
    (run,) = runs_of(record)
    assert (run.task, run.project, run.outcome) == ("Fix the cart", "acme/shop", "unknown")
    assert "SECRET" not in repr(run)


def test_minis_timeout_is_an_error_without_a_code(runs_of):
    message = "The last command <command>make</command> timed out and has been killed.\n<output>\nso far</output>"
    (step,) = runs_of(mini(result=message))[0].steps
    assert (step.observation, step.error, step.exit_code) == (
        "so far\nThe command timed out and has been killed.",
        True,
        None,
    )


def test_minis_time_may_stand_on_the_message_itself(runs_of):
    log = mini()
    log["messages"] = [{**message, "timestamp": 1_760_000_000.5} for message in log["messages"]]
    assert runs_of(log)[0].started.timestamp() == 1_760_000_000.5


def test_a_reply_with_two_blocks_ran_nothing(runs_of):
    record = mini(result="Please always provide EXACTLY ONE action in triple backticks, found 2 actions.")
    record["messages"][1]["content"] *= 2
    assert runs_of(record)[0].steps == ()


def test_a_result_proves_that_a_command_ran_despite_a_second_malformed_fence(runs_of):
    record = mini()
    record["messages"][1]["content"] += "\nAnd then:\n```bash\nmake lint```"
    (step,) = runs_of(record)[0].steps
    assert (step.action, step.observation) == ("make test", "ok")


def test_a_containers_folder_is_no_project(runs_of):
    record = mini(instance="some-task") | {"info": {"config": {"environment": {"cwd": "/app"}}}}
    assert [(run.cwd, run.project) for run in runs_of(record)] == [("/app", "")]


def typed(*commands, screen):
    calls = [{"function_name": "bash_command", "arguments": {"keystrokes": f"{keys}\n"}} for keys in commands]
    results = [{"content": f"New Terminal Output:\n{screen}"}]
    return {"source": "agent", "tool_calls": calls, "observation": {"results": results}}


def test_one_terminal_screen_is_shared_among_its_commands(runs_of):
    first = typed("ls", "make", screen="root@box:/app# ls\nMakefile\nroot@box:/app# make\ncompiling\n")
    (run,) = runs_of(atif(first, typed("", screen="error: no\nroot@box:/app# ")))
    assert [(step.action, step.observation) for step in run.steps] == [
        ("ls", "Makefile"),
        ("make", "compiling\nerror: no"),
        ("", ""),
    ]


def test_a_result_may_be_a_later_step(runs_of):
    call = {"tool_call_id": "a", "function_name": "exec", "arguments": {"command": "make"}}
    later = {"source": "agent", "message": "no", "extra": {"tool_call_id": "a", "exec_exit_code": 2}}
    (run,) = runs_of(atif({"source": "agent", "tool_calls": [call]}, later))
    assert [(step.action, step.observation, step.exit_code) for step in run.steps] == [("make", "no", 2)]


def test_a_continuation_shares_its_conversation_and_repeats_nothing(runs_of):
    session = random_id(1)
    first = atif(typed("ls", screen=""), session_id=session, continued_trajectory_ref="next.json")
    copied = [step | {"is_copied_context": True} for step in first["steps"]]
    second = atif(session_id=f"{session}-cont-1", steps=[*copied, typed("make", screen="")])
    one, two = runs_of(first, second)
    assert [step.action for step in two.steps] == ["make"]
    assert (one.task, one.conversation) == (two.task, two.conversation) and one.id != two.id


def test_an_embedded_subagent_is_a_thread(runs_of):
    main, side = runs_of(atif(session_id=random_id(1), subagent_trajectories=[atif(trajectory_id="scout")]))
    assert (side.thread, side.conversation) == ("scout", main.conversation)


def test_swe_agents_editor_is_no_shell_command(tmp_path):
    edit = {"action": "str_replace_editor str_replace /r/a.py --old_str 'a b' --new_str c", "observation": ""}
    slow = {
        "action": "make",
        "observation": "The command 'make' was cancelled because it took more than 30 s",
    }
    history = [{"role": "user", "content": "<pr_description>\nFix the cart\n</pr_description>\nFollow these"}]
    (run,) = read(write(tmp_path / "acme__shop-7.traj", {"trajectory": [edit, slow], "history": history}))
    assert (run.task, run.project, run.steps[1].error) == ("Fix the cart", "acme/shop", True)
    assert run.steps[0].arguments == {
        "command": "str_replace",
        "path": "/r/a.py",
        "old_str": "a b",
        "new_str": "c",
    }


EVENTS = [
    {"kind": "MessageEvent", "id": "0", "source": "user", "llm_message": {"content": "Fix the cart"}},
    {
        "kind": "ActionEvent",
        "id": "1",
        "source": "agent",
        "tool_name": "terminal",
        "action": {"command": "make"},
    },
    {"kind": "ObservationEvent", "source": "environment", "action_id": "1", "observation": {"exit_code": -1}},
    {
        "kind": "ActionEvent",
        "id": "3",
        "source": "agent",
        "tool_name": "terminal",
        "action": {"command": "rm a"},
    },
    {"kind": "UserRejectObservation", "source": "environment", "action_id": "3", "rejection_reason": "No"},
    {"kind": "ActionEvent", "id": "5", "source": "agent", "tool_name": "nothing", "tool_call_id": "c"},
    {"kind": "AgentErrorEvent", "source": "agent", "tool_call_id": "c", "error": "No such tool"},
]


def test_an_openhands_evaluation_holds_its_grade(runs_of):
    (run,) = runs_of({"instance_id": "acme__shop-7", "history": EVENTS, "report": {"resolved": False}})
    assert (run.outcome, run.outcome_source) == ("failure", "harness")
    assert [(step.finished, step.refused, step.error) for step in run.steps] == [
        (False, False, False),
        (True, True, False),
        (True, False, True),
    ]


def test_an_event_folder_is_one_log_that_survives_a_damaged_event(tmp_path):
    files = [write(tmp_path / f"events/event-{n:05}-id.json", event) for n, event in enumerate(EVENTS)]
    write(tmp_path / "base_state.json", {"workspace": {"working_dir": "/srv/shop"}})
    assert read(tmp_path) == read(*files)
    files[-1].write_text("{")
    warnings = []
    (run,) = read(tmp_path, warnings=warnings)
    assert (run.project, len(run.steps), len(warnings)) == ("/srv/shop", 3, 1)
