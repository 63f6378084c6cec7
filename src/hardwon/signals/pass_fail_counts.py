"""Parse the numbers of passed and failed tests from a test runner's output."""

import re
from collections.abc import Callable
from typing import NamedTuple


class Tally(NamedTuple):
    """The totals of one or more test runs."""

    passed: int = 0
    failed: int = 0
    """Tests that ran and failed."""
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
        """Whether any test really ran. Errors do not count, since runners report a failed import as an error."""
        return bool(self.passed or self.failed)


# Counts are cut to this many digits. No real suite has more tests.
_MAX_DIGITS = 9


def _number(pattern: str, line: str) -> int:
    match = re.search(pattern, line, re.IGNORECASE)
    return int(next(filter(None, match.groups()))[:_MAX_DIGITS]) if match else 0


def _parse_outcomes(line: str) -> Tally:
    """Parse a summary that lists each outcome: "3 passed, 1 failed" or "Failed: 1, Passed: 3"."""
    labelled = re.search(r"(passed|failed): +\d", line, re.IGNORECASE) and not re.search(r"\d (passed|failed)", line)

    def count(words: str) -> int:
        return _number(rf"\b(?:{words}): +(\d+)" if labelled else rf"(\d+) (?:tests? )?(?:{words})\b", line)

    return Tally(count("passed|passing|pass"), count("failed|failing|fail"), count("errors?|exceptions?"))


def _parse_total(line: str) -> Tally:
    """Parse a summary that gives a total and the failures.

    For example "Tests run: 4, Failures: 1", "4 examples, 1 failure" or "Ran 4 tests ... FAILED (failures=1)".
    """
    total = _number(r"(?:ran|tests run:|tests:|executed|out of) (\d+)", line)
    total = total or _number(r"(\d+) (?:examples?|tests?|runs?)", line)
    failed = _number(r"(?<!expected )failures[=:] ?(\d+)|(\d+) (?:failures?|(?:tests )?failed)", line)
    errors = _number(r"errors[=:] ?(\d+)|(\d+) errors?", line)
    skipped = _number(r"skipped[=:] ?(\d+)|(\d+) (?:skip|pending)", line)
    return Tally(max(total - failed - errors - skipped, 0), failed, errors)


class _Summary(NamedTuple):
    """One format of summary line, and the function that parses it."""

    pattern: str
    read: Callable[[str], Tally]
    markers: tuple[str, ...]
    """Lower-case strings, one of which is in every match. Checking them first is much faster than the pattern."""


_SUMMARIES = [
    # unittest
    _Summary(r"^Ran \d+ tests? in .*(?:\n+(?:OK|FAILED|NO TESTS).*)?", _parse_total, ("ran ",)),
    # pytest, cargo, jest, vitest, mocha, dotnet and the many runners that imitate them
    _Summary(
        r"^[= ]*+(?:(?i:tests?(?: result| finished| summary)?|results?|summary):? +(?:ok\. |FAILED\. )?)?"
        r"\d+ (?:tests? )?(?:passed|failed|passing|failing)\b.*"
        r"|^[= ]*+\d+ (?:warnings?|skipped|deselected|errors?)\b.* in [\d.]+ ?s.*"
        r"|^\s*(?:Passed|Failed)! +- .*",
        _parse_outcomes,
        ("passed", "failed", "passing", "failing", " warning", " skipped", " deselected", " error"),
    ),
    # Maven, Gradle, RSpec, minitest, ExUnit, PHPUnit, XCTest, CTest
    _Summary(
        r"Tests run: \d+, Failures: \d+.*(?<![a-zA-Z])$|^\d+ tests? completed.*|^OK \(\d+ tests?.*"
        r"|^(?:\d+ doctests?, )?\d+ (?:examples?|tests?|runs?), .*failures?.*|^Tests: \d+, Assertions.*"
        r"|Executed \d+ tests?, with.*|\d+ tests failed out of \d+",
        _parse_total,
        ("failure", " completed", "ok (", ", assertions", "executed ", "failed out of"),
    ),
    # node --test and TAP
    _Summary(
        r"^[#ℹ] (?:pass|fail) +\d+$",
        lambda line: _parse_outcomes(" ".join(reversed(line.split()[1:]))),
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
_TAIL_LENGTH = 6000


def read_tally(output: str) -> Tally | None:
    """Return the totals of the test runs in an output, or None if it shows no test run."""
    tail = output[-_TAIL_LENGTH:]
    lowered = tail.lower()
    tallies = [
        summary.read(match[0])
        for summary in _SUMMARIES
        if any(marker in lowered for marker in summary.markers)
        for match in re.finditer(summary.pattern, tail, re.MULTILINE)
    ]
    return Tally(*map(sum, zip(*tallies, strict=True))) if tallies else None
