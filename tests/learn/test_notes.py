from dataclasses import asdict

import pytest

from hardwon.core.evidence import Evidence
from hardwon.core.record import Source, SourceKind
from hardwon.core.run import Run, Step
from hardwon.learn import analyse_threads, note
from tests.traces.logs import read


def events(*conversations):
    by_topic = {}
    for number, runs in enumerate(conversations):
        known = {"task": "", "outcome": "unknown", "outcome_source": "none", "environment": "", "time": None}
        for finding in (finding for analysis in analyse_threads(runs) for finding in note.extract(analysis)):
            by_topic.setdefault(finding.topic, []).append(
                Evidence(**asdict(finding), **known, owner="me", witness=f"w{number}")
            )
    return [event for evidence in by_topic.values() for event in note.events(evidence)]


def talk(*messages, steps=()):
    return [Run(id=f"r{n}", task=text, said=[text], format="some", steps=steps) for n, text in enumerate(messages)]


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("always run make lint before committing", None),
        ("以后都用中文总结", None),
        ("From now on, write commit messages in English.", None),
        ("Never push to main.", None),
        ("Don't ever edit files under vendor/", None),
        ("I prefer small commits.", None),
        ("I want you to always write tests first", None),
        ("We never mock the database in integration tests.", None),
        ("Whenever you change the schema, regenerate the client.", None),
        ("Before committing, always run `make lint`.", None),
        ("每次提交前都要跑 make lint", None),
        ("Use tabs, not spaces, in this project", None),
        ("In this repo, avoid barrel files", None),
        ("这个项目统一用 ruff", None),
        ("Fix the cart. Also, always run make lint before committing.", "always run make lint before committing."),
        ("Fix the cart and always run make lint before committing", "always run make lint before committing"),
        ("修复登录问题，以后都用中文总结", "以后都用中文总结"),
        ("Remember that the staging database is on port 5433.", "the staging database is on port 5433."),
        ("记住：测试环境的端口是 5433", "测试环境的端口是 5433"),
        ("A rule from now on:\n- keep functions under 40 lines", "keep functions under 40 lines"),
        ("It fails:\n```\nAlways use --force\n```\nAnd never use sudo.", "never use sudo."),
        ("Fix the login bug. One more thing: never commit the .env file.", "never commit the .env file."),
        (
            "Thanks! Going forward, please run the tests before you say you're done.",
            "Going forward, please run the tests before you say you're done.",
        ),
    ],
)
def test_a_standing_instruction_needs_no_review(message, kept):
    (event,) = events(talk(message))
    assert (event.text, event.hold) == (kept or message, "")
    assert (event.source, event.run, event.witness) == (Source(SourceKind.USER_STATEMENT, "run r0"), "r0", "w0")


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("No, we use pnpm here", "we use pnpm here"),
        ("No. Use uv, not pip.", "Use uv, not pip."),
        ("That's wrong, migrations live in db/migrations.", "migrations live in db/migrations."),
        ("Don't use npm, we use pnpm.", "Don't use npm, we use pnpm."),
        ("no, run the tests with make check", "run the tests with make check"),
        ("Actually, the default branch is develop.", "the default branch is develop."),
        ("I already told you, the API runs on port 8081", "the API runs on port 8081"),
        ("Why did you use npm? We use pnpm here.", "We use pnpm here."),
        ("不对，我们用 pnpm", "我们用 pnpm"),
        ("别再用 npm 了，用 pnpm", "别再用 npm 了，用 pnpm"),
        ("stop adding comments everywhere", "stop adding comments everywhere"),
        ("Use httpx rather than requests", "Use httpx rather than requests"),
        ("Actually the tests are run with tox", "the tests are run with tox"),
        ("I told you already: the API is v2, not v1", "the API is v2, not v1"),
        ("I told you not to edit the lockfile", "I told you not to edit the lockfile"),
    ],
)
def test_a_correction_waits_for_review(message, kept):
    (event,) = events(talk("Add lodash", message))
    assert event.text == kept
    assert event.hold


@pytest.mark.parametrize(
    "message",
    [
        "Fix the parser. Don't touch the tests for this.",
        "get_user never returns None, but the caller checks for it",
        "The build always fails on Windows",
        "Always fails with a timeout when I upload",
        "Write a parser. Never return None. Always sort the keys.",
        "From now on the function should return a list.",
        "Never mind, run the tests",
        "No, make the button blue",
        "No, the other file",
        "No, it still fails on port 8080",
        "Remember to update the changelog",
        "I prefer the second option",
        "Should we always run make lint before committing?",
        "Maybe we should always use pnpm",
        "Run the tests before you commit this",
        'The README says "always run make lint first". Is that so?',
        "> Always run make lint before committing\n\nWhere does that come from?",
        "```\nAlways run make lint before committing\n```",
        "Here is the review:\n\nAlways use parameterised queries.\nNever commit secrets.",
        "Address this feedback: always use parameterised queries.",
        "Fix it\n\n## Summary\nAlways use the staging key.",
        "restart\n\n---\nname: deploy\n---\nAlways run the smoke test.",
        "Why?\nnpm ERR! code 1\nAlways run npm ci first.",
        "<review>Never use eval.</review> see above",
        "Look into it.\n\n" + "The reporter goes on at length. " * 60 + "\n\nAlways use the beta channel.",
        "点击以后窗口应该始终显示在最上面",
        "这个以后再说",
        "登录以后都会跳到首页",
        "评审意见如下：\n以后都要写单元测试",
        "We always get a 500 when we run the import",
        "Refactor cart.py, never change the public API",
        "Add a lint rule: never use var",
        "never in the release builds, unless the diff is really small",
        "run the tests",
        "commit and push",
        "Stop sending reminders to closed accounts",
        "stop using that",
        "Actually the total is 12, not 10",
        "Actually run it with the debugger",
        "I told you to make the header sticky",
        "Find where we load lodash in this project",
        "Use the new logo in this project",
        "别再让用户重复登录",
        "这个项目特别大",
        "i prefer",
        "That's the rule going forward.",
        "This will error in future versions of numpy.",
        "From now on.",
        "To hide this warning in future sessions, run:\nshop config quiet",
    ],
)
def test_the_rest_gives_nothing_however_often_it_is_said(message):
    assert events(talk("Start", message), talk(message)) == []


def test_a_fact_counts_once_it_has_to_be_repeated():
    first, second = "The staging database is on port 5433. Migrate it.", "Seed it. the staging DB is on port 5433"
    assert events(talk(first)) == events(talk(first), talk(first)) == []
    assert [(event.witness, bool(event.hold)) for event in events(talk(first), talk(second))] == [("w0", 1), ("w1", 1)]
    assert [event.run for event in events(talk(first, second))] == ["r0", "r1"]


@pytest.mark.parametrize(
    ("reason", "kept"),
    [
        ("No, use pnpm", ["use pnpm"]),
        ("That wipes the shared cache.", ["That wipes the shared cache. (about `npm ci`)"]),
        ("Don't push without asking me.", ["Don't push without asking me."]),
        ("not yet", []),
        ("Try again.", []),
        ("wait let's discuss", []),
        ("show me the diff first", []),
        ("no", []),
        ("why do you need that?", []),
    ],
)
def test_a_rejection_is_kept_if_its_reason_says_something(reason, kept):
    found = events(talk("Add lodash", steps=[Step(action="npm ci", refused=True, objection=reason)]))
    assert [event.text for event in found] == kept
    assert all(event.hold for event in found)


def test_what_follows_an_undone_edit_is_a_correction():
    runs = talk("Add a column", "Migrations live in db/migrations", steps=[Step(tool="edit", undone=True)])
    assert [event.text for event in events(runs)] == ["Migrations live in db/migrations"]


def test_a_callers_task_counts_as_said_but_a_logs_does_not():
    task = "Never push to main"
    assert len(events([Run(task=task)])) == 1
    assert events([Run(task=task, format="some")], [Run(task=task, instance="shop-7")]) == []


def test_the_real_samples_give_no_junk(shared):
    assert events(*([run] for run in read(shared / "traces" / "samples" / "aider"))) == []
