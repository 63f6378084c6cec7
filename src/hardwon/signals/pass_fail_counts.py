"""How many tests passed and failed, read from a test runner's output."""

import re
from collections.abc import Callable
from typing import NamedTuple


class Tally(NamedTuple):
    passed: int = 0
    failed: int = 0
    """Tests that ran and did not hold."""
    errors: int = 0
    """Tests that raised, or could not even be loaded."""

    @property
    def is_empty(self) -> bool:
        return not (self.passed or self.failed or self.errors)

    @property
    def is_green(self) -> bool:
        return self.passed > 0 and not (self.failed or self.errors)

    @property
    def ran(self) -> bool:
        """Tests really ran. Errors alone do not show it: runners report a failed import as one."""
        return bool(self.passed or self.failed)


# No suite has more tests than this many digits count.
_DIGITS = 9


def _number(pattern: str, line: str) -> int:
    match = re.search(pattern, line, re.IGNORECASE)
    return int(next(filter(None, match.groups()))[:_DIGITS]) if match else 0


def _by_words(line: str) -> Tally:
    """From "3 passed, 1 failed" or "Failed: 1, Passed: 3"."""
    labelled = re.search(r"(passed|failed): +\d", line, re.IGNORECASE) and not re.search(r"\d (passed|failed)", line)

    def count(words: str) -> int:
        return _number(rf"\b(?:{words}): +(\d+)" if labelled else rf"(\d+) (?:tests? )?(?:{words})\b", line)

    return Tally(count("passed|passing|pass"), count("failed|failing|fail"), count("errors?|exceptions?"))


def _by_total(line: str) -> Tally:
    """From "Tests run: 4, Failures: 1", "4 examples, 1 failure" or "Ran 4 tests ... FAILED (failures=1)"."""
    total = _number(r"(?:ran|tests run:|tests:|executed|out of) (\d+)", line)
    total = total or _number(r"(\d+) (?:examples?|tests?|runs?)", line)
    failed = _number(r"(?<!expected )failures[=:] ?(\d+)|(\d+) (?:failures?|(?:tests )?failed)", line)
    errors = _number(r"errors[=:] ?(\d+)|(\d+) errors?", line)
    skipped = _number(r"skipped[=:] ?(\d+)|(\d+) (?:skip|pending)", line)
    return Tally(max(total - failed - errors - skipped, 0), failed, errors)


class _Summary(NamedTuple):
    pattern: str
    read: Callable[[str], Tally]
    cues: tuple[str, ...]
    """Every match holds one of these, in lower case. They are found many times faster, and most outputs have none."""


_SUMMARIES = [
    # unittest
    _Summary(r"^Ran \d+ tests? in .*(?:\n+(?:OK|FAILED|NO TESTS).*)?", _by_total, ("ran ",)),
    # pytest, cargo, jest, vitest, mocha, dotnet and the many runners that imitate them
    _Summary(
        r"^[= ]*+(?:(?i:tests?(?: result| finished| summary)?|results?|summary):? +(?:ok\. |FAILED\. )?)?"
        r"\d+ (?:tests? )?(?:passed|failed|passing|failing)\b.*"
        r"|^[= ]*+\d+ (?:warnings?|skipped|deselected|errors?)\b.* in [\d.]+ ?s.*"
        r"|^\s*(?:Passed|Failed)! +- .*",
        _by_words,
        ("passed", "failed", "passing", "failing", " warning", " skipped", " deselected", " error"),
    ),
    # Maven, Gradle, RSpec, minitest, ExUnit, PHPUnit, XCTest, CTest
    _Summary(
        r"Tests run: \d+, Failures: \d+.*(?<![a-zA-Z])$|^\d+ tests? completed.*|^OK \(\d+ tests?.*"
        r"|^(?:\d+ doctests?, )?\d+ (?:examples?|tests?|runs?), .*failures?.*|^Tests: \d+, Assertions.*"
        r"|Executed \d+ tests?, with.*|\d+ tests failed out of \d+",
        _by_total,
        ("failure", " completed", "ok (", ", assertions", "executed ", "failed out of"),
    ),
    # node --test and TAP
    _Summary(
        r"^[#ℹ] (?:pass|fail) +\d+$",
        lambda line: _by_words(" ".join(reversed(line.split()[1:]))),
        (" pass ", " fail "),
    ),
    # go test, which counts packages
    _Summary(r"^ok +\t?\S+\s+(?:\(cached\)|[\d.]+s)(?!.*no tests to run)", lambda _: Tally(passed=1), ("ok ",)),
    _Summary(r"^--- FAIL: ", lambda _: Tally(failed=1), ("--- fail",)),
    _Summary(r"^FAIL\s+\S+ \[(?:setup|build) failed\]", lambda _: Tally(errors=1), (" failed]",)),
    _Summary(
        r"(?i:\bno tests? (?:ran|found|to run|files|were (?:found|executed|run)|specified)|collected 0 items"
        r"|\btests are skipped|nothing to be done for .tests?\b|^Tests: +\d+ skipped, \d+ total"
        r"|:test NO-SOURCE(?![\s\S]*:test$))",
        lambda _: Tally(),
        ("no test", "collected 0", "are skipped", "nothing to be done", " skipped, ", "no-source"),
    ),
]
# Runners print their summary last, so a long output is read from its end.
_TAIL = 6000


def read_tally(output: str) -> Tally | None:
    """The totals of the test runs in an output, or None when it shows no test run."""
    tail = output[-_TAIL:]
    lowered = tail.lower()
    tallies = [
        summary.read(match[0])
        for summary in _SUMMARIES
        if any(cue in lowered for cue in summary.cues)
        for match in re.finditer(summary.pattern, tail, re.MULTILINE)
    ]
    return Tally(*map(sum, zip(*tallies, strict=True))) if tallies else None
