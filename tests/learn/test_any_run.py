"""No mixture of steps makes learning fail."""

import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from hardwon import Run, Step, learn

RECORDED = [
    step
    for path in sorted((Path(__file__).parent / "toolchains" / "sessions").glob("*.json"))
    for step in json.loads(path.read_text())["steps"]
]
ODD = [
    "",
    "cd",
    "sudo",
    "python -m",
    "sed -i",
    "cat <<EOF",
    "> a",
    "x=1",
    "a | | b",
    "bash -c ''",
    "git mv",
    "psql -c",
    "cp a",
]
commands = st.sampled_from([step["action"] for step in RECORDED] + ODD)
outputs = st.sampled_from([step["observation"] for step in RECORDED] + ['{"error": [{}]}', "Error: x is not there"])
values = st.recursive(
    st.none() | st.integers(0, 9) | commands,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["path", "edits", "sql", "id"]), inner),
    max_leaves=4,
)
flags = {"observation": outputs, "error": st.booleans(), "undone": st.sampled_from([False] * 9 + [True])}
steps = st.builds(
    Step,
    action=st.lists(commands, min_size=1, max_size=2).map(" && ".join),
    exit_code=st.sampled_from([0, 1, 124, None]),
    **flags,
) | st.builds(
    Step,
    tool=st.sampled_from(["Edit", "apply_patch", "mcp__db__query", "book"]),
    arguments=st.dictionaries(st.sampled_from(["path", "edits", "sql", "input", "id"]), values),
    **flags,
)


@settings(max_examples=300)
@given(
    st.lists(steps | st.sampled_from([Step(**step) for step in RECORDED]), max_size=12),
    st.sampled_from(["", "/", "/tmp/scratch"]),
)
def test_every_finding_points_at_real_steps(steps, cwd):
    [analysis] = learn.analyse_threads([Run(task="Anything", steps=steps, cwd=cwd, id="run")])
    for finding in learn.extract(analysis):
        assert finding.topic
        assert all(1 <= place.step <= len(steps) for place in finding.places)
