"""A fix is recalled for the same error in other words, and not for another that looks like it."""

# Errors are quoted on one line, as tools print them.
# ruff: noqa: E501

import pytest

from tests.learn.error_recovery.cases import GRADLE, NO_SDK, NO_URL, answer, retried
from tests.runs import call


@pytest.mark.parametrize(
    "error, ask",
    [("bash: python: command not found", "zsh: command not found: python"), ("/bin/sh: 1: python: not found", None)],
)
def test_a_missing_python_is_answered(memory, error, ask):
    assert "python3" in retried(memory, "python gen.py", error, then="python3 gen.py", output="ok", code=127, ask=ask)


@pytest.mark.parametrize(
    "error, again",
    [
        (
            r"Error: ENOENT: no such file or directory, open 'C:\Users\Build Agent\shop\.env.test'",
            r"Error: ENOENT: no such file or directory, open 'C:\Users\dev\shop\.env.test'",
        ),
        (
            r"C:\Program Files\dotnet\sdk\8.0.100\x.targets(266,5): error NETSDK1004: Assets file 'C:\a\project.assets.json' not found.",
            "/usr/share/dotnet/sdk/9.0.100/x.targets(266,5): error NETSDK1004: Assets file '/a/project.assets.json' not found.",
        ),
        (GRADLE.format(NO_SDK), NO_SDK),
        (NO_URL, f"web:test: {NO_URL}"),
        (
            "cart/cart.go:5:2: missing go.sum entry for module providing package github.com/google/uuid (imported by example.com/shop/cart)",
            "pay/pay.go:7:2: missing go.sum entry for module providing package github.com/google/uuid (imported by example.com/shop/pay)",
        ),
    ],
    ids=["space", "dotnet", "gradle", "turbo", "go"],
)
def test_the_same_error_is_answered(memory, error, again):
    assert "make setup" in retried(memory, "npm test", error, "make setup", ask=again)


@pytest.mark.parametrize("ask", ["bash: make: command not found", "/bin/bash: line 1: psql: command not found"])
def test_a_missing_python_is_no_other_missing_program(memory, ask):
    error = "bash: python: command not found"
    assert not retried(memory, "python gen.py", error, then="python3 gen.py", output="ok", code=127, ask=ask)


@pytest.mark.parametrize(
    "error, fix, other",
    [
        (
            "Error: Cannot find module '@babel/core'",
            "npm install -D @babel/core",
            "Error: Cannot find module '@angular/core'",
        ),
        (
            "Error: Cannot find module '/srv/shop/packages/core/dist/index.js'",
            "npm run build -w core",
            "Error: Cannot find module '/srv/shop/node_modules/left-pad/index.js'",
        ),
        (
            GRADLE.format(NO_SDK),
            "export ANDROID_HOME=/opt/sdk",
            GRADLE.format("Could not resolve all files for configuration ':app:x'."),
        ),
        (
            "curl: (22) The requested URL returned error: 415",
            "make schema",
            "curl: (22) The requested URL returned error: 404",
        ),
    ],
    ids=["scope", "index", "gradle", "status"],
)
def test_a_near_miss_recalls_nothing(memory, error, fix, other):
    assert not retried(memory, "npm test", error, fix, ask=other)


def test_another_timeout_recalls_nothing(memory):
    other = "Error: query execution timed out on warehouse ANALYTICS"
    assert not retried(
        memory, "npm test", "Command timed out after 2m", code=124, then="npm test -- --watchAll=false", ask=other
    )


def test_another_mcp_argument_error_recalls_nothing(memory):
    error = (
        'MCP error -32602: Invalid arguments for tool create_issue: [\n {{\n "path": ["{}"],\n "message": "{}"\n }}\n]'
    )
    tool = "mcp__github__create_issue"
    steps = call(tool, error.format("owner", "Required"), True, title="x"), call(tool, title="x", owner="acme")
    assert not answer(memory, error.format("labels", "Expected array"), *steps)
