import pytest

from hardwon.signals.stuck_detection import detect_struggle, step_fingerprint

FAIL, EDIT, LOOK = ("pytest", "1 failed in 0.3s", True), ("edit", "", False), ("ls", "a.py", False)


@pytest.mark.parametrize(
    ("steps", "how"),
    [
        ([], None),
        ([FAIL, FAIL], None),
        ([FAIL, ("make", "no rule", True), ("tox", "not found", True)], "failing"),
        ([FAIL, EDIT, FAIL, EDIT, FAIL], "failing"),
        ([FAIL, FAIL, FAIL, ("pytest", "1 passed", False)], None),
        ([LOOK, EDIT, LOOK, EDIT, LOOK], "circling"),
        ([("make", f"done in 0.{number}s", False) for number in range(3)], "circling"),
        ([("pytest", f"{number} passed", False) for number in range(3)], None),
        ([LOOK, LOOK, *((f"cat {number}", "", False) for number in range(8)), LOOK], None),
    ],
)
def test_an_agent_is_stuck_when_it_keeps_failing_or_repeating(steps, how):
    assert detect_struggle([step_fingerprint(call, output, failed=failed) for call, output, failed in steps]) == how
