"""Which step of a run gets the credit for a recovery, and when none does."""

# Errors are quoted on one line, as tools print them.
# ruff: noqa: E501

import pytest

from tests.learn.error_recovery.cases import GRADLE, NO_SDK, NO_URL, STALE, answer, retried
from tests.runs import PASSED, call, edit, run, sh, traceback


@pytest.mark.parametrize(
    "command, error, code, between, then, output",
    [
        ("mvn -q test", "bash: mvn: command not found", 127, [], "./mvnw -q test", ""),
        (
            "docker ps",
            "Cannot connect to the Docker daemon at unix:///var/run/docker.sock.",
            1,
            ["colima start"],
            None,
            "ID",
        ),
        (
            "docker build -t shop .",
            "ERROR: failed to solve: mysql:5.7: no match for platform in manifest: not found",
            1,
            [],
            "docker build --platform linux/amd64 -t shop .",
            "done",
        ),
        (
            "./gradlew test 2>&1 | tail -20",
            "FAILURE: Build failed with an exception.\n\n* What went wrong:\nTask 'test' not found "
            "in root project 'shop'.\n\n* Try:\n> Run gradlew tasks.\n\nBUILD FAILED in 1s",
            0,
            [],
            "./gradlew :app:test",
            "BUILD SUCCESSFUL",
        ),
        (
            "./gradlew assembleDebug 2>&1 | tail -20",
            GRADLE.format(NO_SDK),
            0,
            ["export ANDROID_HOME=/opt/sdk"],
            None,
            "BUILD SUCCESSFUL",
        ),
        (
            "sed -i 's/a/b/' x.txt",
            'sed: 1: "x.txt": extra characters at the end of x command',
            1,
            [],
            "sed -i '' 's/a/b/' x.txt",
            "",
        ),
    ],
    ids=["quiet", "colima", "platform", "gradle-task", "gradle-piped", "sed"],
)
def test_a_clear_recovery_is_learned(memory, command, error, code, between, then, output):
    assert retried(memory, command, error, *between, then=then, output=output, code=code)


@pytest.mark.parametrize(
    "tool, error, old, new",
    [
        (
            "mcp__linear__create",
            "Error: teamId is required for this workspace",
            {"title": "x"},
            {"title": "x", "teamId": "S"},
        ),
        ("mcp__db__list", "Error: schema is required for this server", {"like": "x"}, {"like": "x", "schema": "s"}),
        ("get_order", "Error: order id must start with '#'", {"order_id": "W123"}, {"order_id": "#W123"}),
        (
            "create_order",
            "Error: field currency is required",
            {"body": {"amount": 1}},
            {"body": {"amount": 1, "currency": "EUR"}},
        ),
    ],
)
def test_a_mended_call_is_learned(memory, tool, error, old, new):
    assert answer(memory, error, call(tool, error, True, **old), call(tool, **new))


def test_powershell_advice_keeps_the_command(memory):
    assert "npm test" in retried(memory, "npm test", NO_URL, then='$env:API_URL="x"; npm test')


def test_a_command_is_not_cut_short(memory):
    start = (
        "docker run -d --name shop-db -e POSTGRES_USER=shop -e POSTGRES_DB=shop_test -e TZ=Europe/Amsterdam -e LANG=C -p "
        "5432:5432 -v shopdata:/var/lib/postgresql/data --health-cmd pg_isready --health-interval 5s postgres:16"
    )
    assert "…`" not in retried(memory, "npm test", STALE, start)


@pytest.mark.parametrize(
    "between",
    [
        "open -a Docker",
        "psql shop <<'EOF'\ncreate extension citext;\nEOF",
        "python -c \"import shutil; shutil.rmtree('data')\"",
    ],
)
def test_a_real_fix_is_not_flaky(memory, between):
    assert "flaky" not in retried(memory, "npm test", STALE, between)


@pytest.mark.parametrize(
    "then, output",
    [
        ("npm run build 2>&1 | head -3", "> shop@1.0.0 build\n> vite build\n"),
        ("npm run build > build.log 2>&1; echo finished", "finished"),
        ("npm run build &", ""),
    ],
)
def test_a_hidden_result_is_no_pass(memory, then, output):
    assert not retried(memory, "npm run build", "Error: tailwind config is invalid", then=then, output=output)


@pytest.mark.parametrize(
    "command, error, other",
    [
        ("pip install tensorflow", "ERROR: No matching distribution found for tensorflow", "pip install requests"),
        ("cd web && npm test", NO_URL, "cd api && npm test"),
        ("pnpm --filter web build", NO_URL, "pnpm --filter api build"),
        ("cargo build -p gpu", "error: could not find native static library `cuda`", "cargo build -p core"),
    ],
)
def test_other_work_is_no_fix(memory, command, error, other):
    assert not retried(memory, command, error, then=other)


@pytest.mark.parametrize("bystander", ["git fetch origin", "mkdir docs", "git config core.pager cat"])
def test_a_bystander_gets_no_credit(memory, bystander):
    assert bystander not in retried(memory, "npm test", "Error: worker process exited unexpectedly", bystander)


def test_a_look_at_the_schema_is_no_fix(memory):
    error = "Error: no such table: order_items"
    text = answer(
        memory,
        error,
        call("query", error, True, sql="select * from order_items"),
        call("query", "orders, line_items", sql="select name from sqlite_master"),
        call("query", "3 rows", sql="select * from line_items"),
    )
    assert "line_items" in text and "sqlite_master" not in text


def test_a_dry_run_is_no_fix(memory):
    error = "Error: amount exceeds the daily limit"
    assert not answer(memory, error, call("pay", error, True, amount=900), call("pay", amount=900, dry_run=True))


def test_the_tasks_own_test_is_no_pitfall(memory):
    error = (
        traceback("RuntimeError: currency table is empty", "tests/test_cart.py", "shop/cart.py") + "\n1 failed in 0.1s"
    )
    test = "pytest tests/test_cart.py"
    steps = sh(test, error, 1), edit("config/rates.yaml", "a: 1", "a: 1\nEUR: 2"), sh(test, PASSED)
    assert not answer(memory, error, *steps, task="Fix the failing test in tests/test_cart.py")


@pytest.mark.parametrize("between", [[sh("make db")], []], ids=["fix", "retry"])
def test_failed_tries_are_counted(memory, between):
    memory.learn(run(sh("npm test", STALE, 1), *between, sh("npm test", STALE, 1)) for _ in range(9))
    assert "1 of 1 run" not in retried(memory, "npm test", STALE, *between)
