"""The pages that a step fetched, and the documents that a search tool returned."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit, urlunsplit

from hardwon.core.run import Step
from hardwon.signals.programs import Invocation
from hardwon.signals.tools import text_of

_URL = re.compile(r"https?://[^\s<>\"'`$\\{}]+", re.IGNORECASE)
_FETCHING_TOOL = re.compile(r"fetch|brows|navigate|visit|scrape|crawl|(read|open|get|load).?(url|page|web)", re.I)
_SEARCHING_TOOL = re.compile(r"search|retriev|lookup|query|find", re.IGNORECASE)
_OPENING_TOOL = re.compile(r"(get|read|open|fetch|load).?(doc|article|passage|page|chunk)|^fetch$", re.IGNORECASE)
_FETCHERS = {"curl", "wget", "http", "https", "xh", "lynx", "w3m"}
_SENDING = re.compile(r"-[dFT]|--(data|form|json|upload|post)|(-X|--request|--method)[ =]?(?!GET)\w")
# What the agent's own server answered is no document.
_LOCAL_HOST = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|::1|.*\.localhost")
# These tell who is reading, and not what.
_VISITOR_PARAMETER = re.compile(r"utm_|(fbclid|gclid|ref|\w*(token|key|signature|session\w*))=", re.IGNORECASE)
_ID_KEYS = ("doc_id", "document_id", "docid", "id", "_id", "url", "link", "uri", "source", "path")
_TEXT_KEYS = ("title", "text", "content", "page_content", "snippet", "passage", "body", "summary")
_NESTED_KEYS = ("metadata", "_source", "payload", "node", "document")
_JSON_START = re.compile(r"^(?:\w+: )?(?=[\[{])", re.MULTILINE)
_LISTED = re.compile(r"^\s*(?:[-*] |\d+\. )?\[(?P<id>[\w./:#-]*[A-Za-z][\w./:#-]*)\]:? +(?P<text>.+)", re.MULTILINE)
_MAX_ID_LENGTH = 300
_MAX_DEPTH = 4


class Document(NamedTuple):
    id: str
    text: str = ""


def url_id(url: str) -> str:
    """One spelling for a page, without credentials, tracking or fragment. "" for what is no lasting page."""
    try:
        parts = urlsplit(url.rstrip(".,;"))
        host, port = parts.hostname, parts.port
    except ValueError:
        return ""
    if not host or _LOCAL_HOST.fullmatch(host):
        return ""
    query = "&".join(pair for pair in parts.query.split("&") if not _VISITOR_PARAMETER.match(pair))
    address = host if port in (None, 80, 443) else f"{host}:{port}"
    return urlunsplit((parts.scheme, address, parts.path.rstrip("/"), query, ""))


def fetched(step: Step, call: Invocation | None) -> list[str]:
    """The ids of what a tool call, or one command of a shell step, opened."""
    if call:
        is_reading = call.tool in _FETCHERS and not any(map(_SENDING.match, call.options))
        text = " ".join(call.command.words) if is_reading else ""
    elif _OPENING_TOOL.search(step.tool) and (name := _id_in(step.arguments)):
        return [name]
    else:
        text = text_of(step, "url", "uri", "link", "prompt", "code") if _FETCHING_TOOL.search(step.tool) else ""
    return list(dict.fromkeys(filter(None, map(url_id, _URL.findall(text)))))


def returned(step: Step) -> list[Document]:
    """The results of a search tool, best first: JSON objects with an id, a JSON list of ids, or `[id] text` lines."""
    if not _SEARCHING_TOOL.search(step.tool):
        return []
    documents = [document for value in _json_in(step.observation) for document in _documents(value, _MAX_DEPTH)]
    documents = documents or [Document(*match.groups()) for match in _LISTED.finditer(step.observation)]
    return list({document.id: document for document in documents if document.id}.values())


def _json_in(text: str) -> Iterator[object]:
    end = 0
    for start in _JSON_START.finditer(text):
        if start.end() >= end:
            with suppress(ValueError, RecursionError):
                value, end = json.JSONDecoder().raw_decode(text, start.end())
                yield value


def _documents(value: object, depth: int) -> Iterator[Document]:
    if isinstance(value, list) and depth:
        for item in value:
            if isinstance(item, str) and re.fullmatch(r"[\w./:#%=?&-]+", item):
                yield Document(_id_in({"id": item}))
            else:
                yield from _documents(item, depth - 1)
    elif isinstance(value, dict) and depth:
        nested = [inner for key in _NESTED_KEYS if isinstance(inner := value.get(key), dict)]
        fields = {key: field for part in (*nested, value) for key, field in part.items()}
        text = "\n".join(part for key in _TEXT_KEYS if isinstance(part := fields.get(key), str))
        # An id with neither a title nor a text is a row of somebody's data, such as a customer.
        if (name := _id_in(fields)) and (text or _URL.match(name)):
            yield Document(name, text)
        else:
            for key in ("results", "hits", "documents", "matches", "items", "data", "ids"):
                yield from _documents(value.get(key), depth - 1)


def _id_in(fields: Mapping[str, object]) -> str:
    name = next((str(value) for key in _ID_KEYS if isinstance(value := fields.get(key), str | int)), "").strip()
    if len(name) > _MAX_ID_LENGTH or "\n" in name:
        return ""
    return url_id(name) if _URL.match(name) else name
