"""What counts as a project's detail, as the same principle, and as a toolchain."""

from dataclasses import replace

import pytest

from hardwon.learn.lessons.project_detail_filter import project_detail
from hardwon.signals.lesson_matching import is_same_principle, toolchains_in
from tests.runs import call, run, sh

RUN = run(
    sh("python -m pytest tests/test_cart.py", "TypeError in CartLine.total_price, line 412"),
    sh("git diff && ./shop --reprice --help", "class Basket:"),
    replace(call("get_booking", "{}", id="Z7GOZK"), heard="I would rather go to Houston"),
    task='Booking for Olivia to Newark fails with "seat is taken" on 2024-05-17',
    project="github.com/acme/wingtip",
)


@pytest.mark.parametrize(
    "detail",
    [
        "tests/test_cart.py",
        "test_cart.py",
        "CartLine",
        "total_price",
        "get_booking",
        "Z7GOZK",
        "Olivia",
        "2024-05-17",
        "Wingtip",
        '"seat is taken"',
        "412",
        "TOTAL_PRICE",
        "the Basket class",
        "--reprice",
        "src/unseen/gateway.py",
        "https://wiki.example.com/carts",
        "Houston",
    ],
)
def test_detail_from_the_run_is_found(detail):
    assert project_detail(f"Always check {detail} first.", [RUN])


@pytest.mark.parametrize(
    "words",
    [
        "`pytest`",
        "a TypeError",
        "Python and/or SQL",
        "the booking, e.g. its seat",
        "some_other_name",
        "`git diff`",
        "--help",
    ],
)
def test_general_words_are_no_detail(words):
    assert not project_detail(f"Always check {words} first.", [RUN])


def test_a_folder_that_any_project_could_have_is_no_detail():
    assert not project_detail("Read the code first.", [replace(RUN, project="/home/me/code")])


@pytest.mark.parametrize(
    "other",
    [
        "Never run tests before editing. It saves time.",
        "Run tests after editing. It saves time.",
        "Run tests before editing. It does not save time.",
    ],
)
def test_an_opposite_is_never_the_same_principle(other):
    assert not is_same_principle("Run tests before editing. It saves time.", other, cosine=0.99)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Fix main.go", {"go"}),
        ("Port it to Go and TypeScript", {"go", "node"}),
        ("Go to the node that is black, e.g. on example.com", set()),
        ("cargo test fails", {"rust"}),
    ],
)
def test_a_task_names_its_toolchain(text, names):
    assert toolchains_in(text) == names
