"""The figures of docs/artifacts.md, on the sets that are quick enough for every run of the tests."""

import gzip
import json
import re
from collections import defaultdict
from dataclasses import replace

import pytest

from hardwon import Memory, Settings
from hardwon.flows.learning.inspect_logs import inspect
from hardwon.lab.retrieval_evaluation import evaluate
from hardwon.lab.retrieval_set import RetrievalSet
from hardwon.signals.source_and_test_files import is_test

# The mean of the three measures for plain votes of similar tasks, as the sets' BASELINES.md has it.
REFERENCE = {"tables-beaver": 0.819, "code-django": 0.710}


@pytest.mark.parametrize("name", REFERENCE)
def test_refine_is_level_with_the_reference_or_better(hardwon, shared, model, monkeypatch, name):
    monkeypatch.setenv("HARDWON_EMBEDDING_MODEL", model)
    result = hardwon("eval", "artifacts", shared / "eval" / name, "--json").json
    assert result["pairs"]["mean"] >= REFERENCE[name] - 0.02 > result["search"]["mean"]


def test_experience_does_no_harm_where_no_artifact_repeats(shared, model):
    tasks, used, kept = RetrievalSet.read(shared / "eval" / "docs-musique"), set(), []
    for task in (*tasks.test, *tasks.past):
        if used.isdisjoint(task.gold):
            used.update(task.gold)
            kept.append(task)
    past, test = ([task for task in kept if task.split == split] for split in ("past", "test"))
    result = evaluate(replace(tasks, past=past, test=test), model)
    assert result.pairs == result.single == result.search


def fixed_files(log):
    with gzip.open(log) as file:
        patch = json.load(file)["info"]["submission"]
    return {path for path in re.findall(r"^diff --git a/(\S+) .*\n(?!new file)", patch, re.M) if not is_test(path)}


def test_real_runs_lead_to_the_files_of_later_fixes(shared, model, home):
    projects = defaultdict(list)
    for log, run in inspect([shared / "traces/bulk/swebench-verified-mini-v1"], []):
        projects[run.project].append((int(run.instance.rsplit("-", 1)[1]), log, run))
    found = []
    for project, runs in projects.items():
        runs.sort()
        cut = int(0.6 * len(runs))
        with Memory.open(home, project=project, settings=Settings(embedding_model=model)) as memory:
            memory.learn(run for *_, run in runs[:cut])
            found += [
                any(hit.artifact in fixed_files(log) for hit in memory.refine(run.task, [], limit=5))
                for _, log, run in runs[cut:]
                if run.outcome == "success"
            ]
    print(f"{sum(found)} of {len(found)}")
    assert len(found) == 148
    assert sum(found) >= 66
