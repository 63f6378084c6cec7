import pytest

from hardwon.server.pages.routes import routes
from tests.runs import recovery
from tests.server.pages.visitor import Document, Visitor
from tests.team import serving

GUARDED = [
    (method, route.path)
    for route in routes(None)
    if route.path not in ("/sign-in", "/static")
    for method in sorted(route.methods - {"HEAD"})
]


@pytest.mark.parametrize(("method", "path"), GUARDED)
def test_every_page_needs_a_session_even_on_loopback(server, method, path):
    response = Visitor(server.url).http.request(method, path.format(id="abcd"))
    assert response.status_code == 303
    assert response.headers["location"].startswith("/sign-in?")


@pytest.mark.parametrize("path", [path for method, path in GUARDED if method == "POST"])
def test_every_form_needs_the_proof_of_its_own_session(firm, path):
    note, ann = firm.memory.remember("Deploys go through staging.").record, firm.visitor()
    fields = ann.open(f"/records/{note.id}").hidden | {"action": "deprecate", "content": "Changed.", "reason": "Test"}
    for proof in ("", "é", firm.visitor().open("/").hidden["csrf"]):
        assert ann.http.post(path.format(id=note.id), data=fields | {"csrf": proof}).status_code == 403
    assert firm.now(note) == note
    assert ann.is_signed_in


@pytest.mark.parametrize(
    "headers",
    [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "http://127.0.0.1:1"}],
    ids=["cross-site", "same-site", "another-port"],
)
def test_another_site_cannot_sign_a_browser_in(firm, headers):
    visitor = Visitor(firm.team.url)
    assert visitor.http.post("/sign-in", data={"token": firm.token()}, headers=headers).status_code == 403
    assert not visitor.is_signed_in


def test_signing_in_leads_to_the_page_that_was_asked_for(firm):
    visitor = Visitor(firm.team.url)
    form = visitor.open_project("/records", q="two words")
    assert "not valid" in visitor.send(form, "/sign-in", token="hardwon_wrong").text
    page = visitor.send(form, "/sign-in", token=firm.token())
    assert (page.url.path, page.url.params["q"]) == ("/records", "two words")


@pytest.mark.parametrize("onward", ["//example.com", "/\\example.com", "/\t/example.com", "https://example.com", "x"])
def test_signing_in_never_leads_to_another_site(firm, onward):
    response = Visitor(firm.team.url).http.post("/sign-in", data={"token": firm.token(), "next": onward})
    assert response.headers["location"] == "/"


def test_a_server_takes_no_token_from_an_address(firm):
    visitor = Visitor(firm.team.url)
    visitor.open("/sign-in", token=firm.token())
    assert not visitor.is_signed_in


def test_the_cookie_is_hidden_from_scripts_and_is_no_token(firm):
    token, http = firm.token(), Visitor(firm.team.url).http
    cookie = http.post("/sign-in", data={"token": token}, headers={"X-Forwarded-Proto": "https"}).headers["set-cookie"]
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))
    session = cookie.partition(";")[0].partition("=")[2]
    assert http.get("/v1/whoami", headers={"Authorization": f"Bearer {session}"}).status_code == 401


def test_a_session_ends_with_its_token(firm):
    token = firm.token()
    visitor = Visitor(firm.team.url, token)
    assert visitor.is_signed_in
    firm.team.service.tokens.revoke(token)
    assert not visitor.is_signed_in


def test_a_session_ends_after_a_working_day(firm, later):
    visitor = firm.visitor()
    later(hours=11)
    assert visitor.is_signed_in
    later(hours=2)
    assert not visitor.is_signed_in


def test_a_copy_of_the_cookie_is_worthless_after_signing_out(firm):
    visitor, copy = firm.visitor(), Visitor(firm.team.url)
    copy.http.cookies.update(visitor.http.cookies)
    assert copy.is_signed_in
    visitor.send(visitor.open("/"), "/sign-out")
    assert not copy.is_signed_in


def test_on_postgresql_a_form_from_one_server_is_taken_by_another(tmp_path, database_url):
    with serving(tmp_path / "one", database_url) as one, serving(tmp_path / "two", database_url) as two:
        memory = one.memory("ann", "reviewer")
        memory.learn(recovery(), recovery())
        note = memory.remember("Deploys go through staging.").record
        visitor = Visitor(one.url)
        # As behind a load balancer, the browser knows both by one name.
        visitor.http.headers["Host"] = "localhost"
        signed_in = visitor.http.post("/sign-in", data={"token": one.token("ann", "reviewer")})
        visitor.http.headers["Cookie"] = signed_in.headers["set-cookie"].partition(";")[0]
        page = visitor.open(f"{one.url}/records/{note.id}")
        visitor.send(page, f"{two.url}/records/{note.id}/decide", action="deprecate")
        assert "staging" in visitor.open(f"{two.url}/records", q="STAGING", status="deprecated").text
        assert "pytest: command not found" in visitor.open(f"{two.url}/").text


def test_the_pages_answer_only_to_known_names(server):
    http = Visitor(server.url).http
    assert http.get("/sign-in", headers={"Host": "memory.example.com"}).status_code == 200
    assert http.get("/sign-in", headers={"Host": "other.example.com"}).status_code == 400


def test_a_page_may_load_nothing_but_the_servers_own_files(firm):
    visitor = firm.visitor()
    for address in ("/", "/sign-in", "/records/missing"):
        response = visitor.http.get(address)
        policy = dict(rule.split(" ", 1) for rule in response.headers["content-security-policy"].split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'"}
        assert response.headers["cache-control"] == "no-store"
    page = Document(response)
    files = [*page.values("link", "href"), *page.values("script", "src")]
    assert files
    assert all(file.startswith("/static/") and visitor.http.get(file).status_code == 200 for file in files)


def test_another_organization_finds_nothing_by_any_page(firm, other_firm):
    firm.memory.learn(recovery(), recovery(), recovery())
    firm.conflict()
    [pitfall] = firm.memory.records.list(kinds=["pitfall"])
    run = firm.memory.records.show(pitfall.id).evidence[0].run
    stranger = other_firm.visitor("eve", "admin", projects=None)
    for method, path in GUARDED:
        address = path.format(id=run if path.startswith("/runs") else pitfall.id) + "?project=acme/shop"
        if path != "/sign-out":
            fields = {"action": "deprecate", "reason": "Test"}
            page = stranger.open(address) if method == "GET" else stranger.send(stranger.open("/"), address, **fields)
            assert page.status == (404 if "{id}" in path else 200)
            assert not any(word in page.text for word in ("pytest", "bin/test", "H2, not"))
    assert firm.now(pitfall) == pitfall


def test_a_closed_project_and_a_confidential_record_stay_closed(firm):
    secret = firm.memory.remember("The merger closes in March.", sensitivity="confidential").record
    bob = firm.visitor("bob", "writer")
    assert bob.open("/records", project="acme/payroll").status == 403
    assert bob.open(f"/records/{secret.id}").status == 404
    assert "merger" not in bob.open("/records").text
    assert "merger" in firm.visitor().open("/records").text


@pytest.mark.parametrize(
    "address",
    [
        "/records?page=0",
        "/records?page=²",
        f"/records?page={'9' * 30}",
        "/records?kind=x",
        "/?since=x",
        "/?project=%00",
    ],
)
def test_a_wrong_address_is_explained(firm, address):
    page = firm.visitor().open(address)
    assert page.status == 400
    assert "Not understood" in page.text


@pytest.mark.parametrize(("address", "status"), [("/nowhere", 404), ("/static/none.css", 404), ("/sign-out", 405)])
def test_an_address_without_a_page_is_answered_by_a_page(firm, address, status):
    page = firm.visitor().open(address)
    assert (page.status, "Go to the overview" in page.text) == (status, True)


def test_a_client_with_a_wrong_path_is_still_answered_in_json(firm):
    assert Visitor(firm.team.url).http.get("/hardwon/v1/whoami").json()["error"] == "not_found"


def test_no_name_in_a_query_troubles_a_page(firm):
    firm.memory.learn(recovery())
    assert firm.visitor().open("/?self=2&segments=1&changes=3&query=4").status == 200
