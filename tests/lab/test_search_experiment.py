import re

import pytest

from hardwon.core.errors import UsageError
from hardwon.lab.experiment import run_experiment
from hardwon.lab.experiment.search_agent import answer_score, is_exact
from hardwon.lab.experiment.workspace import Workspace
from tests.lab.experiments import lab_model, prompts, write_config, write_rows

TEXTS = {
    "novel": "The novel Winter Harbour was written by Ada Quill.",
    "author": "Quill grew up in Tromsk, and never left.",
    "noise": "A harbour freezes in winter.",
    "river": "The river Osk is ninety miles long.",
}
QUESTIONS = {
    "2hop-a": ("past", "Where did the writer of the novel Winter Harbour grow up?"),
    "2hop-b": ("past", "In which town did the writer of the novel Winter Harbour grow up?"),
    "2hop-c": ("test", "Where did the writer of the novel Winter Harbour grow up as a child?"),
}
ARMS = [
    {"name": "single", "pairs": False},
    {"name": "pairs"},
    {"name": "no-verify", "verify": False},
    {"name": "other-type", "types": "other"},
    {"name": "stronger", "source": "b"},
    {"name": "labels", "source": "labels"},
]


def searching(prompt):
    """It needs a second search for the author, unless memory brings that passage."""
    numbers = {name: int(at) for at, name in re.findall(r"^(\d+)\. \[(\w+)\]", prompt, re.MULTILINE)}
    if "How long" in prompt.rpartition("Question:")[2]:
        return {"answer": "ninety miles", "used": [numbers["river"]], "is_enough": True}
    if "author" in numbers:
        return {"answer": "Tromsk", "used": [numbers[name] for name in ("novel", "author")], "is_enough": True}
    return {"answer": "no idea", "used": [], "is_enough": False, "search": "Quill Tromsk"}


@pytest.fixture
def run(tmp_path):
    tasks = [
        {"id": name, "split": split, "question": question, "gold": ["novel", "author"], "answers": ["Tromsk"]}
        for name, (split, question) in QUESTIONS.items()
    ]
    river = {"id": "1hop-a", "split": "past", "question": "How long is the Osk?", "gold": ["river"], "answers": ["90"]}
    again = tasks[-1] | {"id": "2hop-again", "split": "past"}
    write_rows(tmp_path / "set" / "tasks.jsonl", [*tasks, river, again])
    write_rows(tmp_path / "set" / "artifacts.jsonl", [{"id": name, "text": text} for name, text in TEXTS.items()])
    write_rows(tmp_path / "set" / "search.jsonl", [{"id": name, "results": ["novel", "noise"]} for name in QUESTIONS])

    def conducted(server, **keys):
        usual = {"family": "search", "folder": "set", "results": 2, "task_type": r"\dhop", "arms": ARMS}
        return run_experiment(write_config(tmp_path / "search.toml", server, **usual | keys), tmp_path / "out")

    return conducted


def test_every_arm_runs_and_building_is_counted_apart_from_use(run, tmp_path):
    with lab_model(searching) as server:
        report = run(server)
        asked = len(prompts(server))
        assert run(server).arms == report.arms
        assert len(prompts(server)) == asked
    assert not report.stopped
    rounds = {arm.name: arm.figures["steps"].value.value for arm in report.arms}
    assert rounds == {
        "no-memory": 2,
        "other-type": 2,
        "single": 1,
        "pairs": 1,
        "no-verify": 1,
        "stronger": 1,
        "labels": 1,
    }
    assert {arm.figures[name].value.value for arm in report.arms for name in ("answer_score", "evidence_recall")} == {1}
    assert report.arms[2].figures["tokens"].difference.value == -110

    with Workspace.open(tmp_path / "out") as workspace:
        notes = {arm["name"]: workspace.trials(arm["name"])[0].briefing for arm in ARMS}
        assert "2hop-again" not in [trial.key.task for trial in workspace.trials("_collected-a")]
    assert notes["other-type"] == ""
    assert notes["single"].count("\n- ") < notes["pairs"].count("\n- ") == notes["no-verify"].count("\n- ")
    assert "verify" in notes["pairs"]
    assert not re.search("verify|check", notes["no-verify"], re.IGNORECASE)
    assert all(prompts(server, note) for note in notes.values())

    calls = {name: own["calls"] for name, own in report.spending.items()}
    assert (calls["collecting"], calls["agents"]) == (10, 9)
    assert calls["building"] > 0 < calls["retrieval"]
    stronger = [request["messages"][0]["content"] for request in server.requests if request["model"] == "b"]
    assert stronger
    assert not [prompt for prompt in stronger if "as a child" in prompt]


def test_each_attempt_is_asked_for_and_none_comes_from_the_cache(run):
    with lab_model(searching) as server:
        run(server, steps=1, attempts=3, arms=[])
    assert len({request["seed"] for request in server.requests}) == 3


def test_a_model_that_is_held_to_the_schema_can_give_a_whole_answer(run):
    with lab_model(searching) as server:
        run(server, steps=2, arms=[])
    asked = [request["response_format"]["json_schema"]["schema"]["required"] for request in server.requests]
    assert asked == [["answer", "used", "is_enough", "search"], ["answer", "used"]]


def test_one_round_finds_half_the_evidence_without_memory(run):
    with lab_model(searching) as server:
        without, labels = run(server, steps=1, arms=ARMS[-1:]).arms
    assert [without.figures[name].value.value for name in ("evidence_recall", "answer_score")] == [0.5, 0]
    assert labels.fixed == [("2hop", "2hop-c")]


def test_a_reply_that_is_no_answer_is_wrong_but_a_refused_prompt_stops_the_work(run):
    with lab_model(lambda prompt: (400, {"error": "too long"})) as server:
        assert "too long" in run(server, arms=[]).stopped
    with lab_model(lambda prompt: "Hm.") as server:
        assert run(server, arms=[]).arms[0].figures["answer_score"].value.value == 0


@pytest.mark.parametrize(
    ("pattern", "cause"), [("", "needs `task_type`"), ("x", "finds nothing"), ("hop", "no past task")]
)
def test_another_type_needs_types(run, pattern, cause):
    with lab_model(searching) as server, pytest.raises(UsageError, match=cause):
        run(server, task_type=pattern)
    assert not prompts(server)


def test_answers_are_scored_by_their_words():
    assert is_exact("The Beatles.", ["Wings", "beatles"])
    assert not is_exact("Beatles band", ["beatles"])
    assert answer_score("Ada Quill of Tromsk", ["nobody", "Ada Quill"]) == pytest.approx(2 / 3)
    assert answer_score("", ["Ada"]) == 0
