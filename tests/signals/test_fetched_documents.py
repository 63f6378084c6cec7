import json

import pytest

from hardwon.signals.command_classification import invocations
from hardwon.signals.fetched_documents import fetched, returned
from tests.runs import call, sh

PAGE = "https://docs.example.org/guide?page=2"


def opened(step):
    return [name for part in invocations(step.action) or [None] for name in fetched(step, part)]


@pytest.mark.parametrize(
    "step",
    [
        call("WebFetch", url=f"{PAGE}#install", prompt="How?"),
        call("web_fetch", prompt=f"Summarise {PAGE}."),
        call("mcp__browser__browser_navigate", url="https://me:pw@DOCS.example.org:443/guide/?page=2&utm_source=x"),
        sh(f"curl -sL '{PAGE}&token=abc' | head"),
        sh(f"wget -qO- '{PAGE}'"),
    ],
)
def test_a_page_has_one_id(step):
    assert opened(step) == [PAGE]


@pytest.mark.parametrize(
    "step",
    [
        sh(f"curl -X POST '{PAGE}'"),
        sh(f"curl -d name=x '{PAGE}'"),
        sh("curl http://localhost:8000/health"),
        sh("curl 'http://[broken'"),
        sh(f"echo '{PAGE}'"),
        call("send_message", url=PAGE),
    ],
)
def test_other_uses_of_an_address_fetch_nothing(step):
    assert opened(step) == []


def test_a_document_may_be_opened_by_its_id():
    assert opened(call("get_document", doc_id="wiki/7")) == ["wiki/7"]


@pytest.mark.parametrize(
    "output",
    [
        json.dumps([{"id": "d1", "text": "One"}, {"id": "d2", "title": "Two"}], indent=2),
        json.dumps({"results": [{"doc_id": "d1", "content": "One"}, {"doc_id": "d2", "snippet": "Two"}]}),
        json.dumps({"hits": {"hits": [{"_id": name, "_source": {"body": "Text"}} for name in ("d1", "d2")]}}),
        json.dumps([{"page_content": "Text", "metadata": {"source": name}} for name in ("d1", "d2")]),
        '{"id": "d1", "text": "One"}\n{"id": "d2", "text": "Two"}',
        '["d1", "d2"]',
        '[{"id": "d1", "score": 0.9}, {"id": "d2", "score": 0.4}]',
        "['d1', 'd2']",
        "[('d1', 0.9), ('d2', 0.4)]",
        "[('d1', 'One'), ('d2', 'Two')]",
        "{'ids': [['d1', 'd2']], 'documents': [['One', 'Two']], 'data': None}",
        "{'results': [{'id': 'd1', 'text': 'One'},\n             {'id': 'd2', 'text': 'Two'}]}",
        "[Document(metadata={'source': 'd1'}, page_content='One'), Document(id='d2', page_content='Two')]",
        "d1\nd2\n",
        "Results:\n1. d1 (0.9)\n2. d2 (0.4)",
        "Found 2:\n1. [d1] One\n2. [d2] Two",
    ],
)
def test_a_search_tool_s_ids_are_read_in_order(output):
    assert [document.id for document in returned(call("search_docs", output))] == ["d1", "d2"]


def test_a_web_search_returns_pages():
    output = f'Web search results for query: "guide"\n\nLinks: [{{"title":"Guide","url":"{PAGE}"}}]\n\nMore prose'
    assert returned(call("WebSearch", output)) == [(PAGE, "Guide")]


def test_rows_of_data_are_no_documents():
    assert not returned(call("search_customers", '[{"id": "c17", "name": "A customer"}]'))
    assert not returned(call("sql_db_query", "[('Oslo', 2.0), ('Rome', 1.0)]", query="SELECT city, n FROM shops"))
    assert not returned(call("find_cities", "Oslo\nRome"))
    assert not any(returned(call("search_docs", text)) for text in ("None", "No results found.", "[oops", "0"))
    assert not returned(call("create_ticket", '{"id": "t1", "title": "Broken"}'))
