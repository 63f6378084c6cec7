import pytest

from tests.learn.error_recovery.cases import JEST, contents
from tests.runs import NO_PYTEST, PASSED, recovery, run, sh, write


def told(memory):
    return memory.recall("Add a discount", kinds="command").text


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        (
            "cd /srv/shop && uv run pytest -xq tests/test_a.py -k cart 2>&1 | tail",
            PASSED,
            "Test with `uv run pytest <test file>`",
        ),
        (
            "cd api && go test -race -run TestX ./cart",
            "ok  \tshop/cart\t0.1s",
            "Test with `cd api && go test -race <tests>`",
        ),
        (
            "mvn -B -pl core test",
            "Tests run: 4, Failures: 0, Errors: 0, Skipped: 0",
            "Test with `mvn -B -pl core test`",
        ),
        ("source .venv/bin/activate && pytest", PASSED, "Test with `source .venv/bin/activate && pytest`"),
        ("./dev all-checks", PASSED, "Test with `./dev all-checks`"),
        ("cargo build --release", "Finished", "Build with `cargo build --release`"),
        ("npx eslint src/a.js src/b.js", "", "Lint with `npx eslint <files>`"),
        ("black -q a.py", "", "Format with `black <files>`"),
    ],
)
def test_a_command_is_generalised_over_its_arguments(memory, command, output, expected):
    memory.learn(run(sh(command, output)))
    assert expected in told(memory)


def test_what_not_to_try_is_said(memory):
    memory.learn(recovery(), recovery())
    assert "Avoid `pytest`: it failed in 2 runs" in told(memory)


def test_a_runner_that_only_needed_an_install_is_not_avoided(memory):
    memory.learn(run(sh("pytest", NO_PYTEST, 127), sh("pip install pytest"), sh("pytest", PASSED)))
    assert "first needed `pip install pytest`" in told(memory)
    assert "Avoid" not in told(memory)


def test_each_toolchain_of_a_project_gets_its_way(memory):
    memory.learn(run(sh("cd web && npm test", "Tests: 2 passed, 2 total"), sh("pytest", PASSED)))
    assert "`cd web && npm test`" in told(memory)
    assert "`pytest`" in told(memory)


def test_flags_that_one_task_needed_are_left_out(memory):
    memory.learn(run(sh(command, PASSED)) for command in ("pytest --runslow", "pytest -p no:cacheprovider", "pytest"))
    assert "Test with `pytest` (worked in 3 of 3 runs)" in told(memory)


@pytest.mark.parametrize(
    "steps",
    [
        [sh("pytest", "===== no tests ran in 0.01s =====", 5)],
        [write("run_tests.py", "print(1)"), sh("python run_tests.py", PASSED)],
        [sh("mvn package -DskipTests", "BUILD SUCCESS")],
        [sh("pkill -f server && ./serve.py", "ready")],
        [sh("make --dry-run test", "pytest")],
    ],
)
def test_this_is_not_how_the_project_is_checked(memory, steps):
    memory.learn(run(*steps))
    assert told(memory) == ""


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("sh check-cart", PASSED, "Test with `sh check-cart`"),
        ("npm run check | tail", PASSED, "Test with `npm run check`"),
        ("sh check-cart", "No problems found", "Lint with `sh check-cart`"),
        ("sh check-cart && pytest", PASSED, "Lint with `sh check-cart`"),
    ],
)
def test_a_check_that_prints_test_totals_is_a_way_to_test(memory, command, output, expected):
    memory.learn(run(sh(command, output)))
    assert expected in told(memory)
    assert ("Lint with" in told(memory)) == expected.startswith("Lint")


def test_a_commands_failures_are_counted(memory):
    memory.learn(run(sh("make test", "Error: cannot reach database at db", 2)) for _ in range(9))
    memory.learn(run(sh("make test", PASSED)))
    assert "1 of 1 run" not in contents(memory, "command")


@pytest.mark.parametrize(
    "then, output",
    [
        ("make test", "make: Nothing to be done for 'test'."),
        ("./gradlew test", "> Task :test NO-SOURCE\nBUILD SUCCESSFUL in 1s"),
        ("npm test", "Tests:       12 skipped, 12 total"),
    ],
)
def test_zero_tests_prove_nothing(memory, then, output):
    memory.learn(run(sh(then, output)))
    assert not contents(memory, "command") and "succeeded" not in contents(memory, "trajectory")


@pytest.mark.parametrize("command", ["mvn clean verify", "./gradlew clean build", "make clean test"])
def test_a_clean_build_is_a_command(memory, command):
    memory.learn(run(sh(command, "Tests run: 12, Failures: 0, Errors: 0, Skipped: 0\nBUILD SUCCESS")) for _ in range(3))
    assert contents(memory, "command")


def test_a_command_drops_one_tasks_filter(memory):
    memory.learn(run(sh("npx jest --testPathPatterns=cart", JEST)))
    assert "cart" not in contents(memory, "command")


@pytest.mark.parametrize(("command", "is_told"), [("gofmt -w .", False), ("cargo fmt", False), ("make fmt", True)])
def test_a_language_s_own_formatter_is_kept_but_not_told(memory, command, is_told):
    memory.learn(run(sh(command)) for _ in range(3))
    assert [record.topic for record in memory.records.list(kinds="command")] == ["format"]
    assert (command in memory.recall("Round the totals").text) == is_told
