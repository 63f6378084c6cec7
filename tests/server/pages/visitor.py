"""Somebody at the pages, without a browser: they read HTML and send its forms."""

from html.parser import HTMLParser

import httpx2

from tests.team import PROJECT


class Document(HTMLParser):
    """A page as a browser would parse it."""

    def __init__(self, response: httpx2.Response) -> None:
        super().__init__()
        self.status, self.url = response.status_code, response.url
        self.elements, self.text = [], ""
        self.feed(response.text)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self.text += " " if tag in ("td", "th", "dd") else ""

    def handle_data(self, data):
        self.text += data

    def values(self, tag, attribute):
        return [own[attribute] for name, own in self.elements if name == tag and attribute in own]

    @property
    def links(self):
        return self.values("a", "href")

    @property
    def actions(self):
        return self.values("button", "value")

    @property
    def hidden(self):
        return {own["name"]: own["value"] for _, own in self.elements if own.get("type") == "hidden"}


class Visitor:
    def __init__(self, url: str, token: str = "") -> None:
        self.http = httpx2.Client(
            base_url=url, headers={"Connection": "close"}, timeout=120, verify=False, trust_env=False
        )
        if token:
            assert self.http.post("/sign-in", data={"token": token}).status_code == 303

    def open(self, address: str, **query) -> Document:
        return Document(self.http.get(address, params=query or None, follow_redirects=True))

    def open_project(self, address: str, **query) -> Document:
        return self.open(address, project=PROJECT, **query)

    def send(self, page: Document, address: str, **fields) -> Document:
        """With the hidden fields of the page."""
        return Document(self.http.post(address, data=page.hidden | fields, follow_redirects=True))

    def decide(self, record, action: str, **fields) -> Document:
        page = self.open(f"/records/{record.id}")
        return self.send(page, f"/records/{record.id}/decide", action=action, **fields)

    @property
    def is_signed_in(self) -> bool:
        return self.open("/records").url.path == "/records"
