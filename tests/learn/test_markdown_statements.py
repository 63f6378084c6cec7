import pytest

from hardwon.learn.markdown_statements import statements

AGENTS = """\
# Shop

[![CI](https://example.com/ci.svg)](https://example.com/ci)

This file provides guidance to coding agents.

## Contents
- [Testing](#testing)
- [Style](#style)

## Rules
<!-- Keep this short. -->
- **Never** push to the main branch without a review.
- Prices are stored in cents,
  as integers.

## Testing
Run the unit tests with:

```bash
$ make test
12 passed
```

- Needs Docker running

## Don't
- Edit the generated client files by hand or with sed

<!-- hardwon:begin -->
- Our own promoted rule is no evidence.
<!-- hardwon:end -->
"""


def test_an_agents_file_gives_its_rules_and_nothing_else():
    assert statements(AGENTS) == [
        "Never push to the main branch without a review.",
        "Prices are stored in cents, as integers.",
        "Run the unit tests with: `make test`",
        "Testing: Needs Docker running",
        "Don't: Edit the generated client files by hand or with sed",
    ]
    assert statements("\ufeff" + AGENTS.replace("\n", "\r\n")) == statements(AGENTS)


def test_a_skill_gives_its_purpose_and_its_procedure_whole():
    skill = (
        "---\nname: release\ndescription: >\n  Cut a release.\n  Use when asked to ship.\nlicense: MIT\n---\n"
        "# Release\n\n## Instructions\n1. Bump the version.\n2. Tag it:\n   ```sh\n   git tag v1\n   ```\n"
    )
    assert statements(skill) == [
        "release: Cut a release. Use when asked to ship.",
        "release: 1. Bump the version. 2. Tag it: `git tag v1`",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("| Task | Command |\n|---|---|\n| Lint | `make lint` |", ["Task: Lint; Command: `make lint`"]),
        (
            "Before you commit:\n- run the linter\n- update the changelog",
            ["Before you commit: run the linter", "Before you commit: update the changelog"],
        ),
        ("Supported databases:\n- PostgreSQL\n- MySQL", ["Supported databases: PostgreSQL; MySQL"]),
        ("1. Never push to main.\n2. Always add a test.", ["Never push to main.", "Always add a test."]),
        ("## Build\n```sh\nmake all  # everything\n```", ["Build: `make all` (everything)"]),
        (
            "## 测试\n- 需要先启动 Docker\n\n## 规范\n提交前：\n- 运行 make lint",
            ["测试: 需要先启动 Docker", "提交前: 运行 make lint"],
        ),
        ("> [!NOTE]\n> The cache is shared by all branches.", ["The cache is shared by all branches."]),
        (
            "### Steps to reproduce\n1. Open the cart\n\n### Cause\nThe export job needs `TZ=UTC` to be set.",
            ["The export job needs `TZ=UTC` to be set."],
        ),
    ],
)
def test_a_line_is_given_what_it_needs_to_stand_alone(text, expected):
    assert statements(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Only\n## Headings",
        "For example:\n```python\n" + "x = 1\n" * 20 + "```",
        "It prints:\n```\nTraceback (most recent call last):\nKeyError: 1\n```",
        "2025-03-01 12:00:03 ERROR connection refused",
        "## Layout\n```\nsrc/\n├── api\n```",
        "<!-- hardwon:begin v1 -->\n- A block that lost its end is still ours.",
    ],
)
def test_what_states_nothing_gives_nothing(text):
    assert statements(text) == []
