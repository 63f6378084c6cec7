"""A team's pages in Chromium: what only a browser's keys, history, cookies and layout can show."""

import http.client
import ssl
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from hardwon import Run
from tests.runs import NO_PYTEST, recovery, run, sh, traceback
from tests.server.pages.browser import PHONE, click, press, sign_in
from tests.server.pages.visitor import Visitor
from tests.team import PROJECT


@pytest.fixture
def ann(firm, page):
    sign_in(page, firm.team.url, firm.token("ann", "reviewer"))
    return page


@pytest.fixture
def proxy(server, tmp_path):
    """The address of a proxy that ends TLS, set up as the manual says."""

    class Forwarder(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as behind:
                behind.request(self.command, self.path, body, {**self.headers, "X-Forwarded-Proto": "https"})
                answer = behind.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = forward

    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as front:
        front.socket = tls.wrap_socket(front.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=front.serve_forever).start()
        yield f"https://127.0.0.1:{front.server_port}"
        front.shutdown()


def test_a_session_works_behind_a_proxy_that_ends_tls(firm, proxy, page):
    _, held = firm.conflict()
    sign_in(page, proxy, firm.token("ann", "reviewer"))
    [cookie] = page.context.cookies()
    assert cookie["name"].startswith("__Host-")
    assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
    click(page, "Review", "link")
    press(page, "a")
    expect(page.get_by_role("status")).to_contain_text("Approved")
    assert (page.url.startswith(proxy), firm.now(held).status) == (True, "active")
    page.locator(".account summary").click()
    click(page, "Sign out")
    expect(page.get_by_role("heading")).to_have_text("Sign in")
    page.wait_for_load_state("networkidle")
    assert not page.context.cookies()


def test_a_second_sign_in_ends_the_first_and_the_older_tab_still_signs_out(firm, ann):
    def is_valid(cookie):
        copy = Visitor(firm.team.url)
        copy.http.cookies.set(cookie["name"], cookie["value"])
        return copy.is_signed_in

    [first] = ann.context.cookies()
    sign_in(ann.context.new_page(), firm.team.url, firm.token("bob", "reader"))
    [second] = ann.context.cookies()
    assert (is_valid(first), is_valid(second)) == (False, True)
    ann.locator(".account summary").click()
    click(ann, "Sign out")
    expect(ann.get_by_role("heading")).to_have_text("Sign in")
    assert not is_valid(second)


def test_a_double_press_decides_one_record_and_says_so_once(firm, ann):
    firm.conflict()
    firm.conflict("Use black in this project.", "Do not use black in this project.")
    click(ann, "Overview", "link")
    click(ann, "Review", "link")
    ann.clock.set_fixed_time(1_800_000_000)
    with ann.expect_navigation():
        ann.evaluate("[1, 2].forEach(() => document.querySelector('[data-key=a]').click())")
    expect(ann.get_by_role("status")).to_contain_text("Approved")
    assert len(firm.memory.records.pending()) == 1

    firm.conflict("Use poetry in this project.", "Do not use poetry in this project.")
    press(ann, "r")
    ann.keyboard.press("r")  # By now the next record is on the screen.
    press(ann, "o")
    assert len(firm.memory.records.pending()) == 1


def test_an_edited_pitfall_is_forgotten_in_both_its_wordings(firm, ann):
    error = "ModuleNotFoundError: No module named 'zanzibar'"
    runs = [run(sh("./serve.py", error, 1), sh("pip install zanzibar"), sh("./serve.py", "ready")) for _ in range(2)]
    firm.memory.learn(runs)
    ann.reload()
    click(ann, error, "link")
    click(ann, "Edit", "link")
    ann.get_by_label("Text").fill("Use the quokka wrapper.")
    click(ann, "Save")
    click(ann, "Forget", "link")
    expect(ann.locator("main")).to_contain_text("Use the quokka wrapper.")
    ann.get_by_label("Reason").fill("It names a client.")
    click(ann, "Forget for good")
    firm.memory.learn(runs)
    assert not firm.memory.records.list(kinds=["pitfall"])
    for word in ("quokka", "zanzibar"):
        ann.goto(f"{firm.team.url}/search?project={PROJECT}&q={word}")
        expect(ann.get_by_text("No passage matches")).to_be_visible()


def test_a_long_traceback_that_is_pasted_finds_its_pitfall(firm, ann):
    firm.memory.learn(recovery(), recovery())
    click(ann, "Records", "link")
    ann.context.grant_permissions(["clipboard-read", "clipboard-write"])
    pasted = traceback(NO_PYTEST, *(f"module_{number}.py" for number in range(2000)))
    ann.evaluate("text => navigator.clipboard.writeText(text)", pasted)
    ann.get_by_role("searchbox").press("ControlOrMeta+v")
    press(ann, "Enter")
    expect(ann.locator("tbody tr")).to_contain_text(["bin/test"])


@pytest.mark.parametrize("noise", [0, 10], ids=["short", "too-long-for-an-address"])
def test_on_a_phone_the_briefing_is_in_sight_and_back_returns_to_its_page(firm, ann, noise):
    firm.memory.learn(recovery(), recovery())
    ann.set_viewport_size(PHONE)
    click(ann, "Briefing", "link")
    ann.get_by_label("Error").fill(("compiling " * 100 + "\n") * noise + NO_PYTEST)
    click(ann, "Show the briefing")
    expect(ann.locator(".told figcaption")).to_be_in_viewport()
    click(ann, "pytest: command not found", "link")
    ann.go_back()
    expect(ann.locator("main")).to_contain_text("Show the briefing" if noise else "The records behind it")


def test_on_a_phone_the_map_is_a_list_that_fits(firm, ann):
    firm.memory.learn(Run(task="Fix the cart", used={"src/shop/cart.py": "cart", "README.md": "shop"}))
    ann.set_viewport_size(PHONE)
    click(ann, "Map", "link")
    expect(ann.locator(".treemap")).to_be_hidden()
    click(ann, "src/shop/", "link")
    expect(ann.locator(".contents").get_by_role("link", name="cart.py")).to_be_in_viewport(ratio=1)
