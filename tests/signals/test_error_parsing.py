import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardwon import Step
from hardwon.signals.command_classification import invocations
from hardwon.signals.error_parsing import find_errors
from hardwon.signals.error_signature import signature
from hardwon.signals.pass_fail_counts import Tally, read_tally
from hardwon.signals.step_result import judge_step


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("bash: line 1: pytest: command not found", "/opt/env/bin/python3.9: No module named pytest"),
        ("zsh: command not found: jest", "'jest' is not recognized as an internal or external command"),
        ("cmd/a/main.go:43:12: pattern ui: no matching files found", "b.go:7:1: pattern ui: no matching files found"),
        ("Error: listen EADDRINUSE: address already in use :::3000", "listen EADDRINUSE: address already in use :::80"),
        ("error: package `x v1.2.3` requires rustc 1.74", "error: package `x v2.0.0-rc1` requires rustc 1.80.1"),
        ("Error: cannot lock /var/run/a/b.pid (held by 4411)", "Error: cannot lock C:\\run\\c.pid (held by 9)"),
        ("No such file or directory: '/home/a/app/conf.yml'", "No such file or directory: '/srv/conf.yml'"),
    ],
)
def test_a_signature_ignores_paths_numbers_and_versions(first, second):
    assert signature(first) == signature(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("No module named 'psycopg2'", "No module named 'psycopg'"),
        ("KeyError: 'cart'", "IndexError: 'cart'"),
        ("No such file or directory: 'a/conf.yml'", "No such file or directory: 'a/data.csv'"),
        ('ERROR:  column "total" does not exist', 'ERROR:  column "tax" does not exist'),
    ],
)
def test_a_signature_keeps_what_an_error_is_about(first, second):
    assert signature(first) != signature(second)


def test_the_cause_is_chosen_over_the_summary():
    output = "npm error code 1\nsrc/a.c:3:10: fatal error: zlib.h: No such file or directory\nmake: *** [all] Error 1"
    assert find_errors(output)[0].line == "zlib.h: No such file or directory"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("=== 1 failed, 3 passed, 2 errors in 0.2s ===", Tally(3, 1, 2)),
        ("Ran 5 tests in 0.1s\n\nFAILED (failures=1, skipped=1, expected failures=2)", Tally(3, 1)),
        ("test result: ok. 4 passed; 0 failed; 1 ignored\ntest result: ok. 0 passed; 0 failed", Tally(4)),
        ("Test Suites: 1 failed, 1 total\nTests:       1 failed, 2 passed, 3 total", Tally(2, 1)),
        ("[INFO] Tests run: 4, Failures: 1, Errors: 0, Skipped: 0", Tally(3, 1)),
        ("7 examples, 0 failures", Tally(7)),
        ("# pass 3\n# fail 1", Tally(3, 1)),
        ("Passed!  - Failed:     0, Passed:    12, Skipped:     0", Tally(12)),
        ("ok  \tshop/cart\t0.002s [no tests to run]", Tally()),
        ("Compiled 3 files", None),
    ],
)
def test_test_runners_are_counted(output, expected):
    assert read_tally(output) == expected


_SHELL = st.lists(st.sampled_from([*"|&;<>()'\"\n$`\\", "&&", "<<EOF", "EOF", "cd", "python", "-m", "sudo", "x", "-"]))


@given(_SHELL.map(" ".join) | st.text(), st.text(), st.none() | st.integers(0, 2))
def test_any_command_and_output_get_a_verdict(command, output, code):
    step = Step(action=command, observation=output, exit_code=code)
    assert all(error.signature for error in judge_step(step, invocations(command)).errors)
