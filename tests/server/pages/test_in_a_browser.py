"""`hardwon ui`, as a person uses it: the real command, in Chromium."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect

from hardwon.core.login import Login
from tests.runs import recovery
from tests.server.pages.browser import PATIENCE_MS, PHONE, click, press
from tests.server.pages.visitor import Visitor


@contextmanager
def ui(*options, **variables):
    command = [sys.executable, "-m", "hardwon", "ui", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as process:
        try:
            process.link = process.stdout.readline().strip()
            assert process.link, process.stderr.read()
            yield process
        finally:
            process.send_signal(signal.SIGTERM)


def test_a_person_searches_reviews_by_keyboard_edits_and_forgets(memory, page):
    memory.learn(recovery(), recovery())
    note = memory.remember("Deploys go through staging.").record
    for thing in ("black", "poetry", "docker"):
        memory.remember(f"Use {thing} in this project.")
        memory.remember(f"Do not use {thing} in this project.", source="document")
    first, second, third = memory.records.pending()

    def now(record):
        return memory.records.show(record.id).record

    with ui("--project", "shop", "--no-browser") as process:
        page.goto(process.link)
        expect(page.get_by_role("link", name="pytest: command not found")).to_be_visible()
        assert "token" not in page.url

        page.get_by_role("link", name="Review 3").click()
        page.wait_for_url("**/review*")
        press(page, "j")
        expect(page.locator(".sides")).to_contain_text(second.content)
        page.keyboard.press("w")
        page.keyboard.type("a reason, read as text")
        page.keyboard.press("Escape")
        press(page, "a")
        assert (now(first).status, now(second).status) == ("pending", "active")
        assert memory.records.show(second.id).history[-1].reason == "a reason, read as text"
        expect(page.locator(".sides")).to_contain_text(third.content)
        press(page, "k")
        press(page, "r")
        assert now(first).status == "deprecated"
        press(page, "e")
        page.get_by_label("Text").fill("Builds need no container.")
        press(page, "Control+Enter")
        expect(page.get_by_text("Nothing waits for review")).to_be_visible()
        assert (now(third).status, now(third).content) == ("active", "Builds need no container.")

        page.get_by_role("link", name="Records").click()
        page.get_by_role("searchbox").fill("STAGING")
        press(page, "Enter")
        expect(page.locator("tbody tr")).to_have_count(1)
        page.get_by_role("link", name=note.content).click()
        page.get_by_role("link", name="Edit").click()
        page.get_by_label("Text").fill("Deploys go through <b>canary</b>.")
        page.get_by_role("button", name="Save").click()
        expect(page.locator(".card.content")).to_have_text("Deploys go through <b>canary</b>.")
        assert now(note).content == "Deploys go through <b>canary</b>."

        page.get_by_role("link", name="Forget").click()
        page.get_by_label("Reason kept in the audit").fill("It was a trial.")
        page.get_by_role("button", name="Forget for good").click()
        expect(page.get_by_role("status")).to_have_text("Forgotten for good.")
        assert not memory.records.get([note.id])

        page.wait_for_load_state()
        page.get_by_role("button", name="light and dark").click()
        page.set_viewport_size(PHONE)
        for section in ("", "records", "runs", "promotion", "map", "briefing"):
            page.goto(urlsplit(page.url)._replace(path=f"/{section}").geturl())
            expect(page.locator("html")).to_have_css("color-scheme", "dark")
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        expect(page.get_by_role("link", name="Briefing")).to_be_in_viewport(ratio=1)


def test_an_edited_pitfall_is_promoted_in_its_new_words_and_removed_once_archived(
    memory, page, hardwon, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    memory.learn(recovery() for _ in range(3))
    [pitfall], rules, words = memory.records.list(kinds=["pitfall"]), tmp_path / "AGENTS.md", "Only bin/test works."
    with ui("--project", "shop", "--no-browser") as process:
        page.goto(process.link)
        click(page, "pytest: command not found", "link")
        click(page, "Edit", "link")
        page.get_by_label("Text").fill(words)
        click(page, "Save")
        click(page, "Promotion", "link")
        expect(page.locator("#ready")).to_contain_text(words)

        hardwon("promote", "--project", "shop", "--write", "--yes")
        assert words in rules.read_text()
        page.reload()
        expect(page.locator("#written")).to_contain_text(words)
        expect(page.locator("#ready")).to_contain_text("No record is ready")

        click(page, pitfall.id[:10], "link")
        click(page, "Archive")
        expect(page.get_by_role("status")).to_contain_text("agents read its rule until that is removed")
        expect(page.get_by_text("Its rule is still in the repository")).to_be_visible()
        click(page, "Promotion", "link")
        expect(page.locator("#outdated")).to_contain_text(words)

        hardwon("promote", "--project", "shop", "--write", "--yes")
        assert words not in rules.read_text()
        page.reload()
        expect(page.locator("main")).not_to_contain_text(words)


def test_only_the_link_lets_one_in_and_the_teams_pages_are_named(home, tmp_path):
    home.mkdir()
    Login(str(home), "https://memory.example.com", "hardwon_unused").save()
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}.new" && mv "{opened}.new" "{opened}"\n')
    browser.chmod(0o700)
    with ui(BROWSER=str(browser)) as process:
        assert "https://memory.example.com/" in process.stderr.readline()
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not opened.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        url, ticket = process.link.partition("/sign-in")[0], opened.read_text().strip()

        def admits(link):
            visitor = Visitor(url)
            visitor.open(link)
            return visitor.is_signed_in

        assert url.startswith("http://127.0.0.1:")
        assert [admits(link) for link in ("/", "/sign-in?token=wrong", process.link, process.link)] == [0, 0, 1, 1]
        assert [admits(ticket), admits(ticket)] == [True, False]
        assert Visitor(url).http.get(process.link, headers={"Host": "other.example.com"}).status_code == 400
