import json
import re
from html.parser import HTMLParser
from itertools import count

import pytest

from hardwon import Settings
from hardwon.lab.replay import replay
from hardwon.lab.replay.html_report import page
from tests.runs import NO_PYTEST, PASSED, claude_log

KEYWORDS = Settings(embedding_model="none")
FAILS = ("pytest tests/test_cart.py", NO_PYTEST, 127)
OWN_RUNNER = ("bin/test tests/test_cart.py", PASSED, 0)
INSTALLS = ("pip install pytest", "Successfully installed pytest", 0), ("pytest tests/test_cart.py", PASSED, 0)
_NUMBERS = count()


@pytest.fixture
def logs(tmp_path):
    """Writes a conversation. Each request is (day, text, steps)."""
    (folder := tmp_path / "logs").mkdir()

    def write(name, *requests, cwd="/srv/shop"):
        text = ""
        for day, request, steps in requests:
            turns = ((f"{next(_NUMBERS)}", *step) for step in steps)
            text += claude_log(request, *turns, session=name, cwd=cwd).replace("2026-01-05", f"2026-01-{day:02}")
        (folder / f"{name}.jsonl").write_text(text)

    write.folder = folder
    write.replay = lambda settings=KEYWORDS, **options: replay([folder], settings, **options)
    return write


def counts(result):
    return result.failures, result.failures_advised, result.advice_checked, result.advice_matched


@pytest.fixture
def taught(logs):
    logs("teacher", (1, "Round the prices", [FAILS, OWN_RUNNER]))
    return logs


@pytest.mark.parametrize(
    ("then", "checked", "matched"),
    [
        ([OWN_RUNNER], 1, 1),
        ([("./bin/test -v tests/test_tax.py", PASSED, 0)], 1, 1),
        (INSTALLS, 1, 0),
        ([("python -m unittest tests.test_cart", "Ran 3 tests in 0.1s\n\nOK", 0)], 1, 0),
        ([("cat bin/test", "#!/bin/sh", 0), ("bin/test --help", "usage", 2), *INSTALLS], 1, 0),
        ([], 0, 0),
    ],
)
def test_only_the_advised_way_is_a_match(taught, then, checked, matched):
    taught("pupil", (2, "Add a coupon", [FAILS, *then]))
    result = taught.replay()
    assert (result.failures_advised, result.advice_checked, result.advice_matched) == (1, checked, matched)


def test_a_fix_that_the_agent_already_has_answers_each_repeat_and_is_paid_for_once(taught):
    taught("pupil", (2, "Add a coupon", [FAILS, ("ls bin", "test", 0), OWN_RUNNER]))
    once = taught.replay()
    taught("pupil", (2, "Add a coupon", [FAILS, FAILS, ("ls bin", "test", 0), OWN_RUNNER]))
    twice = taught.replay()
    assert counts(twice) == (3, 2, 2, 2)
    assert twice.tokens == once.tokens > 0
    assert (once.steps_between, twice.steps_between, twice.steps_between_per_recovery.n) == (1, 2, 1)
    assert (twice.failures_repeated, twice.shares.repeats_warned.value) == (2, 1)


@pytest.mark.parametrize(
    ("error", "advised", "taken", "matched"),
    [
        ("ModuleNotFoundError: No module named 'yaml'", "pyyaml", "-q PyYAML==6.0", 1),
        ("ModuleNotFoundError: No module named 'yaml'", "pyyaml", "-r requirements.txt", 0),
        ("AttributeError: module 'numpy' has no attribute 'float'", "'numpy<1.24'", "numpy==1.23.5", 1),
        ("AttributeError: module 'numpy' has no attribute 'float'", "'numpy<1.24'", "--upgrade numpy", 0),
    ],
)
def test_a_package_s_version_counts_unless_the_package_was_missing(logs, error, advised, taken, matched):
    for day, packages in enumerate((advised, taken), 1):
        steps = [("./serve.py", error, 1), (f"pip install {packages}", "Done", 0), ("./serve.py", "ready", 0)]
        logs(f"day-{day}", (day, f"Serve the shop on day {day}", steps))
    assert counts(logs.replay()) == (2, 1, 1, matched)


def test_every_step_of_a_long_search_for_the_fix_is_counted(taught):
    taught("pupil", (2, "Add a coupon", [FAILS, *[("ls bin; ls tests", "test", 0)] * 14, OWN_RUNNER]))
    assert taught.replay().steps_between == 14


def test_advice_that_does_not_fit_the_budget_was_not_given(taught):
    taught("pupil", (2, "Add a coupon", [FAILS, OWN_RUNNER]))
    assert counts(taught.replay(Settings(embedding_model="none", budget=10))) == (2, 0, 0, 0)


def test_runs_go_by_time_and_not_by_name(logs):
    logs("a", (9, "Round the prices", [FAILS, OWN_RUNNER]))
    logs("b", (2, "Add a coupon", [FAILS]))
    assert counts(logs.replay()) == (2, 0, 0, 0)


def test_a_later_request_of_an_earlier_conversation_teaches_nothing(logs):
    logs("long", (1, "Round the prices", [FAILS]), (3, "Now run the tests somehow", [OWN_RUNNER]))
    logs("between", (2, "Add a coupon", [FAILS]))
    logs("after", (4, "Add a gift card", [FAILS]))
    assert [verdict.run for verdict in logs.replay().verdicts] == ["Add a gift card"]


def test_one_try_of_a_task_never_teaches_another(taught):
    taught("other", (2, "Add a coupon", [FAILS]))
    taught("retry", (3, "Round the  prices", [FAILS]))
    taught("last", (4, "Add a gift card", [FAILS]))
    result = taught.replay()
    assert [verdict.run for verdict in result.verdicts] == ["Add a coupon", "Add a gift card"]
    assert (result.runs, result.tasks) == (4, 3)


def test_what_a_person_said_in_one_try_is_not_told_to_the_next(logs):
    request = "Round the prices. Never use floats for money in this project."
    logs("first", (1, request, [("ls", "a.py", 0)]))
    logs("other", (2, "Add a coupon to the money total", [("ls", "a.py", 0)]))
    told_to_the_other = logs.replay().tokens
    logs("retry", (3, request, [("ls", "a.py", 0)]))
    assert logs.replay().tokens == told_to_the_other > 0


def test_a_conversation_does_not_teach_itself(logs):
    logs("long", (1, "Round the prices", [FAILS, OWN_RUNNER]), (3, "Add a coupon", [FAILS]))
    logs("between", (2, "Write the changelog", [("ls", "a.py", 0)]))
    assert counts(logs.replay()) == (2, 0, 0, 0)


def test_a_copied_log_counts_once(taught):
    (taught.folder / "copy.jsonl").write_text((taught.folder / "teacher.jsonl").read_text())
    result = taught.replay()
    assert (result.runs, *counts(result)) == (1, 1, 0, 0, 0)


def test_projects_are_apart_unless_they_are_said_to_be_one(taught):
    taught("pupil", (2, "Add a coupon", [FAILS]), cwd="/srv/blog")
    assert taught.replay().failures_advised == 0
    assert taught.replay(project="shop").failures_advised == 1


def test_todays_checkout_is_not_consulted(logs, tmp_path, monkeypatch):
    (shop := tmp_path / "shop").mkdir()
    monkeypatch.chdir(shop)
    mend = ("sed -i 's/floor/round/' shop/prices.py", "", 0)
    logs("teacher", (1, "Round the prices of the cart", [FAILS, OWN_RUNNER, mend]), cwd=str(shop))
    logs("pupil", (2, "Round the prices of the cart down", [mend]), cwd=str(shop))
    before = logs.replay()
    (shop / "AGENTS.md").write_text("Test with `bin/test <test file>`. Avoid `pytest`.\n")
    assert logs.replay().tokens == before.tokens
    assert (before.shares.changed_files.value, before.shares.changed_files.n) == (0.5, 2)
    assert {kind: own.value for kind, own in before.shares.no_bearing_by_kind.items()} == {"command": 1, "artifact": 0}


class _Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.names, self.attributes = set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.names.add(tag)
        self.attributes.update(name for name, _ in attrs)


def test_the_page_loads_nothing_and_quotes_logs_as_text(taught):
    taught("pupil", (2, "Add <img src=x> and <script>go()</script>", [FAILS, OWN_RUNNER]))
    text = page(taught.replay())
    tags = _Tags(text)
    assert {"svg", "polyline"} <= tags.names
    assert not {"script", "img", "link"} & tags.names
    assert not {"src", "href"} & tags.attributes
    assert "&lt;img src=x&gt;" in text
    assert "opportunities, not proven savings" in text


def test_the_command_touches_no_store_and_asks_no_model(taught, hardwon, home, tmp_path, monkeypatch):
    monkeypatch.setenv("HARDWON_LLM_COMMAND", f"touch {tmp_path / 'asked'}")
    monkeypatch.setenv("HARDWON_HOLDOUT", "0.99")
    taught("pupil", (2, "Add a coupon", [FAILS, OWN_RUNNER]))
    (broken := tmp_path / "broken.jsonl").write_text("{")
    done = hardwon("replay", taught.folder, broken, "--json", "--html", tmp_path / "page.html", status=1)
    fixed = ("runs", "failures", "failures_advised", "advice_checked", "advice_matched")
    assert [done.json[name] for name in fixed] == [2, 2, 1, 1, 1]
    assert [entry["path"] for entry in done.json["skipped"]] == [str(broken)]
    assert "1 of 1" in (tmp_path / "page.html").read_text()
    assert not home.exists()
    assert not (tmp_path / "asked").exists()
    assert re.search(r"way advised +100% +21% to 100% +1 ", hardwon("replay", taught.folder).stdout)


def test_an_empty_folder_and_a_wrong_page_path(logs, hardwon, tmp_path):
    done = hardwon("replay", logs.folder, "--json", "--html", tmp_path / "page.html")
    assert json.loads(done.stdout)["runs"] == 0
    assert "Cannot write" in hardwon("replay", logs.folder, "--html", tmp_path / "no" / "page.html", status=1).stderr


def test_the_page_never_takes_the_place_of_a_log(taught, hardwon):
    log = taught.folder / "teacher.jsonl"
    before = log.read_text()
    assert "would overwrite" in hardwon("replay", "--html", log, taught.folder, status=2).stderr
    assert log.read_text() == before


def test_tries_of_a_benchmarks_tasks(shared):
    result = replay([shared / "traces/bulk/taubench-airline"], KEYWORDS)
    assert (result.runs, result.tasks, result.runs_undated) == (200, 50, 200)
    assert 0 < result.advice_matched < result.advice_checked < result.failures_advised < result.failures
