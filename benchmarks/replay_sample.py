"""Draws a replay's verdicts at random, each with the steps that followed, for somebody to judge.

hardwon replay CORPUS --json > replay.json
python benchmarks/replay_sample.py replay.json CORPUS
"""

import difflib
import json
import random
import sys
from pathlib import Path

from hardwon import Step
from hardwon.flows.learning.inspect_logs import inspect
from hardwon.signals.text_cleaning import shorten

SIZE = 40
SEED = 1
STEPS_SHOWN = 6


def show(steps: list[Step], start: int) -> None:
    """A command of many lines, as one that writes a script, is shown by how it differs from the last such."""
    last = next((step.action for step in reversed(steps[: start + 1]) if step.action.count("\n") > 10), "")
    for number, step in enumerate(steps[start : start + STEPS_SHOWN], start + 1):
        action = shorten(step.action or f"{step.tool} {step.arguments}", 110)
        print(f"    {number}. {action} → {step.exit_code} {shorten(step.observation[-70:], 70)}")
        if number > start + 1 and step.action.count("\n") > 10:
            lines = difflib.ndiff(last.splitlines(), step.action.splitlines())
            changed = [shorten(line, 60) for line in lines if line[0] in "+-" and line[1:].strip()[:1] not in ("", "#")]
            print(f"        {shorten(' | '.join(changed), 500)}")
            last = step.action


def main(replay: str, corpus: str) -> None:
    verdicts = json.loads(Path(replay).read_text())["verdicts"]
    drawn = random.Random(SEED).sample(verdicts, min(SIZE, len(verdicts)))
    wanted = {verdict["run"] for verdict in drawn}
    runs = {run.instance: run for _, run in inspect([corpus], []) if run.instance in wanted}
    for number, verdict in enumerate(drawn, 1):
        print(f"{number}. {verdict['run']}: {verdict['sequel'].upper()}\n    {shorten(verdict['advice'], 170)}")
        show(list(runs[verdict["run"]].steps), verdict["step"] - 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
