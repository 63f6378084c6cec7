"""Find the pages that a step fetched, and the documents that a search tool returned."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit, urlunsplit

from hardwon.core.lazy_regex import regex
from hardwon.core.run import Step
from hardwon.signals.command_classification import Invocation
from hardwon.signals.remote_code_detection import runs_download
from hardwon.signals.sql_parsing import is_sql
from hardwon.signals.tool_classification import ToolPurpose, purpose_of, text_of

_URL = regex(r"https?://[^\s<>\"'`$\\{}]+", re.IGNORECASE)
_FETCHING_TOOL = regex(r"fetch|brows|navigate|visit|scrape|crawl|(read|open|get|load).?(url|page|web)", re.I)
_SEARCHING_TOOL = regex(r"search|retriev|lookup|query|find", re.IGNORECASE)
_OPENING_TOOL = regex(r"(get|read|open|fetch|load).?(doc|article|passage|page|chunk)|^fetch$", re.IGNORECASE)
_FETCHERS = {"curl", "wget", "http", "https", "xh", "lynx", "w3m"}
_SENDING = regex(r"-[dFT]|--(data|form|json|upload|post)|(-X|--request|--method)[ =]?(?!GET)\w")
# A response from a server that the agent runs locally is not a document.
_LOCAL_HOST = regex(r"localhost|127\.[\d.]+|0\.0\.0\.0|::1|.*\.localhost")
# These query parameters identify the visitor, not the page.
_TRACKING_PARAMETER = regex(r"utm_|(fbclid|gclid|ref|\w*(token|key|signature|session\w*))=", re.IGNORECASE)
_ID_KEYS = ("doc_id", "document_id", "docid", "id", "_id", "url", "link", "uri", "source", "path")
_TEXT_KEYS = ("title", "text", "content", "page_content", "snippet", "passage", "body", "summary")
_SCORE_KEYS = ("score", "_score", "relevance", "relevance_score", "similarity", "distance", "rank")
_NESTED_KEYS = ("metadata", "_source", "payload", "node", "document")
_JSON_START = regex(r"^(?:\w+: )?(?=[\[{])", re.MULTILINE)
_LISTED = regex(r"^[ \t]*(?:[-*] |\d+\. )?\[(?P<id>(?>[\w./:#-]*[A-Za-z])[\w./:#-]*)\]:? +(?P<text>.+)", re.MULTILINE)
_ID = regex(r"[\w./:#%=?&-]+")
_ID_LINE = regex(rf"\s*(?:[-*] |\d+[.)] )?({_ID.pattern})(?:\s+\(?(?:score[:=] ?)?-?\d*\.\d+\)?)?\s*")
# Only these tools' lines are read as ids. Tools named "query" or "find" also print plain values one to a line.
_RETRIEVING_TOOL = regex(r"search|retriev", re.IGNORECASE)
_MAX_ID_LENGTH = 300
_MAX_DEPTH = 4


class FetchedDocument(NamedTuple):
    id: str
    text: str = ""


def url_id(url: str) -> str:
    """Return a page's canonical URL, without credentials, tracking or fragment, or "" if it is local or invalid."""
    try:
        parts = urlsplit(url.rstrip(".,;"))
        host, port = parts.hostname, parts.port
    except ValueError:
        return ""
    if not host or _LOCAL_HOST.fullmatch(host):
        return ""
    query = "&".join(pair for pair in parts.query.split("&") if not _TRACKING_PARAMETER.match(pair))
    address = host if port in (None, 80, 443) else f"{host}:{port}"
    return urlunsplit((parts.scheme, address, parts.path.rstrip("/"), query, ""))


def fetched(step: Step, call: Invocation | None) -> list[str]:
    """Return the ids of the documents that a tool call, or one command of a shell step, opened."""
    if call:
        is_reading = call.tool in _FETCHERS and not any(map(_SENDING.match, call.options))
        # A script that was downloaded and run is not a page to recommend to the next agent.
        text = " ".join(call.command.words) if is_reading and not runs_download(step.action) else ""
    elif _OPENING_TOOL.search(step.tool) and (name := _id_in(step.arguments)):
        return [name]
    else:
        text = text_of(step, "url", "uri", "link", "prompt", "code") if _FETCHING_TOOL.search(step.tool) else ""
    return list(dict.fromkeys(filter(None, map(url_id, _URL.findall(text)))))


def returned(step: Step) -> list[FetchedDocument]:
    """Parse a search tool's results, best first. They may be JSON, Python literals, or one to a line."""
    is_database = any(isinstance(value, str) and is_sql(value) for value in step.arguments.values())
    if not _SEARCHING_TOOL.search(step.tool) or is_database:
        return []
    documents = [document for value in _values_in(step.observation) for document in _documents(value, _MAX_DEPTH)]
    documents = documents or [FetchedDocument(*match.groups()) for match in _LISTED.finditer(step.observation)]
    if not documents and _RETRIEVING_TOOL.search(step.tool) and purpose_of(step) is ToolPurpose.SERVICE:
        documents = _ids_on_separate_lines(step.observation)
    return list({document.id: document for document in documents if document.id}.values())


def _ids_on_separate_lines(text: str) -> list[FetchedDocument]:
    lines = [line for line in text.splitlines() if line.strip() and not line.rstrip().endswith(":")]
    names = [match[1] for match in map(_ID_LINE.fullmatch, lines) if match]
    # A lone word or number is a message or a count, such as "None".
    is_message = len(names) == 1 and re.fullmatch(r"([A-Za-z]+|\d+)\.*", names[0])
    return [] if len(names) < len(lines) or is_message else [FetchedDocument(_id_in({"id": name})) for name in names]


def _values_in(text: str) -> Iterator[object]:
    end = 0
    for start in _JSON_START.finditer(text):
        if start.end() >= end:
            with suppress(ValueError, RecursionError):
                value, length = _first_value(text[start.end() :])
                end = start.end() + length
                yield value


def _first_value(text: str) -> tuple[object, int]:
    """Parse the JSON or Python value that begins a text, and return it with its length.

    A Python value is expected to fill either the first line or the whole text.
    """
    with suppress(ValueError):
        return json.JSONDecoder().raw_decode(text)
    for source in (text.partition("\n")[0], text):
        with suppress(SyntaxError, MemoryError), warnings.catch_warnings(action="ignore"):
            return _literal(ast.parse(source.strip(), mode="eval").body), len(source)
    raise ValueError("It is neither JSON nor Python.")


def _literal(node: ast.expr) -> object:
    """Convert a Python expression to plain data without running it. `Document(id='a')` becomes `{'id': 'a'}`."""
    match node:
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items):
            return [*map(_literal, items)]
        case ast.Dict(keys, values):
            return {str(key and _literal(key)): _literal(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(keywords=fields):
            return {field.arg: _literal(field.value) for field in fields}
    return None


def _documents(value: object, depth: int, *, is_row: bool = False) -> Iterator[FetchedDocument]:
    if isinstance(value, list) and depth:
        # A list of results may hold (id, score) or (id, text), of which only the first is an id.
        for item in value[:1] if is_row else value:
            if isinstance(item, str) and _ID.fullmatch(item):
                yield FetchedDocument(_id_in({"id": item}))
            else:
                yield from _documents(item, depth - 1, is_row=depth == _MAX_DEPTH and len(value) > 1)
    elif isinstance(value, dict) and depth:
        nested = [inner for key in _NESTED_KEYS if isinstance(inner := value.get(key), dict)]
        fields = {key: field for part in (*nested, value) for key, field in part.items()}
        text = "\n".join(part for key in _TEXT_KEYS if isinstance(part := fields.get(key), str))
        # An id with no title, text or score is probably a row of data, such as a customer, and not a document.
        if (name := _id_in(fields)) and (text or _URL.match(name) or fields.keys() & _SCORE_KEYS):
            yield FetchedDocument(name, text)
        else:
            # If there is a list of ids, the other lists only hold their texts.
            for key in ("ids",) if value.get("ids") else ("results", "hits", "documents", "matches", "items", "data"):
                yield from _documents(value.get(key), depth - 1)


def _id_in(fields: Mapping[str, object]) -> str:
    name = next((str(value) for key in _ID_KEYS if isinstance(value := fields.get(key), str | int)), "").strip()
    if len(name) > _MAX_ID_LENGTH or "\n" in name:
        return ""
    return url_id(name) if _URL.match(name) else name
