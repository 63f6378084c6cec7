"""A run's id in logs that have no random ids and no times."""

import pytest

from tests.traces.logs import atif, calls, read, result, user, write

TASK = "Repair the build of the service"
COMMANDS = ["ls", "pytest", "make test"]


def messages(commands, task=TASK):
    pairs = (
        (calls("bash", {"command": each}, f"call_{n}"), result("ok", f"call_{n}")) for n, each in enumerate(commands)
    )
    return [user(task), *(message for pair in pairs for message in pair)]


def chat(commands, **fields):
    return {"messages": messages(commands), **fields}


def responses(commands):
    issued = [{"type": "function_call", "call_id": "a", "name": "bash", "arguments": {"command": c}} for c in commands]
    return {"input": [user(TASK), *issued]}


def mini(commands):
    replies = [{"role": "assistant", "content": f"```bash\n{command}\n```"} for command in commands]
    return {"trajectory_format": "mini-swe-agent-1", "messages": [user(TASK), *replies]}


def harbor(commands):
    issued = [{"function_name": "bash", "arguments": {"command": command}} for command in commands]
    return atif(*({"source": "agent", "tool_calls": [call]} for call in issued))


def swe_agent(commands):
    return {"history": [user(TASK)], "trajectory": [{"action": command, "observation": "ok"} for command in commands]}


def openhands(commands):
    events = [{"source": "agent", "action": "run", "args": {"command": command}} for command in commands]
    return {"history": [{"source": "user", "action": "message", "args": {"content": TASK}}, *events]}


def ungraded_tau_bench(commands):
    return {"task_id": 3, "trial": 0, "traj": messages(commands)}


each_format = pytest.mark.parametrize(
    "log", [messages, chat, responses, mini, harbor, swe_agent, openhands, ungraded_tau_bench]
)


@pytest.fixture
def ids(runs_of):
    return lambda *records: [run.id for run in runs_of(*records)]


@each_format
def test_a_grown_log_keeps_its_id(ids, log):
    assert ids(log(COMMANDS[:1])) == ids(log(COMMANDS[:2])) == ids(log(COMMANDS)) != [""]


@each_format
def test_a_try_that_opens_otherwise_is_another_run(ids, log):
    assert ids(log(["ls"])) != ids(log(["pwd"]))


@each_format
def test_tries_in_one_file_stay_apart_and_keep_their_ids(ids, log):
    early = ids(log(["ls", "make"]), log(["ls", "pytest"]))
    later = ids(log(["ls", "make"]), log(COMMANDS), log(["ls", "make"]))
    assert later[:2] == early
    assert len(set(later)) == 3


def test_a_calls_result_changes_no_id(ids):
    assert ids(messages(["ls"])[:-1]) == ids(messages(["ls"]))


@pytest.mark.parametrize("field", ["trial", "model", "instance_id", "session_id", "cwd"])
def test_what_a_log_says_of_a_try_tells_it_apart(ids, field):
    assert ids(chat(["ls"], **{field: "a"})) != ids(chat(["ls"], **{field: "b"}))


def test_a_longer_trial_is_not_the_shorter_one_grown(ids):
    assert len(set(ids(chat(["ls"], trial=0), chat(COMMANDS, trial=1)))) == 2


def test_graded_tries_that_open_alike_stay_apart_across_files(ids):
    assert ids(chat(["ls", "make"], reward=1)) != ids(chat(["ls", "pytest"], reward=1))


def test_a_later_request_belongs_to_its_own_conversation(ids):
    again = messages(["pytest"], "Now run all of the tests")
    assert ids(messages(["ls"]) + again)[1] != ids(messages(["pwd"]) + again)[1]


def test_a_request_log_is_known_by_its_first_response(ids):
    def request(commands, created):
        *sent, reply, _ = messages(commands)
        return {"request": {"messages": sent}, "response": {"created": created, "choices": [{"message": reply}]}}

    first = request(["ls"], 1_700_000_000)
    assert ids(first) == ids(first, request(COMMANDS, 1_700_000_009)) != ids(request(["ls"], 1_700_090_000))


def test_a_copy_has_the_same_id(tmp_path):
    one, two = read(write(tmp_path / "a.json", chat(COMMANDS)), write(tmp_path / "old/b.json", chat(COMMANDS)))
    assert one.id == two.id
