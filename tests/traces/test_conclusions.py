"""What the agent concluded is kept whole, so that it can be searched."""

import json

from hardwon.flows.learning.read_logs import LogReader
from hardwon.traces import Log

NOTICE = "<task-notification>\n<task-id>a1</task-id>\n<status>completed</status>\n</task-notification>"


def runs_of(tmp_path, *texts):
    """The texts are the user's and the agent's, by turns."""
    lines = []
    for number, text in enumerate(texts):
        role = ("user", "assistant")[number % 2]
        message = {"role": role, "content": [{"type": "text", "text": text}]}
        lines.append(json.dumps({"type": role, "uuid": f"u{number}", "sessionId": "s", "message": message}))
    (log := tmp_path / "log.jsonl").write_text("\n".join(lines), encoding="utf-8")
    return list(LogReader([]).runs(Log(log)))


def test_the_middle_of_a_long_answer_is_kept(tmp_path):
    answer = " ".join(f"Finding {number} is a sentence." for number in range(300))
    [run] = runs_of(tmp_path, "Review the index code", answer)
    assert run.answer == answer


def test_a_conclusion_outlasts_what_the_agent_says_to_a_later_notice(tmp_path):
    [run] = runs_of(tmp_path, "Why is the index corrupt?", "Two compactors ran.", NOTICE, "The build is done too.")
    assert run.answer == "Two compactors ran.\n\nThe build is done too."
