"""Chromium, for the tests that need a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# Chromium otherwise keeps calling its maker's hosts.
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 120_000
PHONE = {"width": 360, "height": 700}


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs `chromium` on the PATH; run `make services`")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET, timeout=PATIENCE_MS)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    # The proxy of one test has a certificate of its own making.
    context, complaints = browser.new_context(color_scheme="light", ignore_https_errors=True), []
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    # What the content security policy blocks is reported here too.
    page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    yield page
    context.close()
    assert not complaints, complaints


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def click(page, name, role="button"):
    """A button or a link that leads to another page."""
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def sign_in(page, url, token):
    page.goto(f"{url}/sign-in")
    page.get_by_label("Token").fill(token)
    click(page, "Sign in")
