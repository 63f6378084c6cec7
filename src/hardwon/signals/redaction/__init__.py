"""Redact secrets and personal data from text, leaving the code and errors around them intact.

Nearly all text contains neither, so one pass of an RE2 set first selects the rules that are worth running. RE2 never
backtracks, which makes it safe on any output, but it has no look-around. Each rule's `accept` function checks a match's
surroundings instead.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from hardwon.signals.redaction import assignments, code, commands, personal_data, prose, token_formats
from hardwon.signals.redaction.rule import MARKER, Label, PatternMatch, Rule
from hardwon.signals.redaction.secret_names import Secrecy, secrecy_of
from hardwon.signals.text_cleaning import printable, visible

__all__ = ["has_secret", "is_redacted", "redact", "redact_value", "redacted_parts", "sanitise_and_redact"]

_RULES = (*token_formats.RULES, *assignments.RULES, *code.RULES, *commands.RULES, *prose.RULES, *personal_data.RULES)
_MARKER = re.compile(MARKER.encode())
_SECRET_FIELD = r"(?i)(?:token|[_.-](?:pass|pwd)|_auth|authorization|cookies?|credentials?)$"
# An option or a header whose value is the next item of a list.
_OPTION_OR_HEADER = r"(?i)(?:--|x-)[\w-]+|authorization|cookie|api-key"

# How many bytes on each side of a match are examined: enough for a long variable name or a few options.
_CONTEXT_BYTES = 80
# How many bytes after a name are searched for its value. A value that fills them is redacted to the end of its word.
_VALUE_BYTES = 1024
_REST_OF_WORD = re.compile(rb"""[^\s"'\\]*""")
# The set's automaton grows as it reads. With RE2's default of 8 MB it would be flushed and rebuilt repeatedly.
_AUTOMATON_BYTES = 64 << 20


def redact(text: str) -> str:
    """Replace each secret, e-mail address, and phone, card or identity number with `[redacted:<what>]`.

    Invisible characters are removed too, since they can split a secret.
    """
    text = visible(text)
    data = _encode(text)
    # Replacing one match can expose another that was adjacent to it, so repeat until nothing is found.
    while spans := sorted(_spans(data), key=lambda span: (span.start, -span.end)):
        data = _replace(data, spans)
        text = data.decode("utf-8", "surrogatepass")
    return text


def sanitise_and_redact(text: str) -> str:
    """Strip unprintable characters and then redact. The order matters, since an escape code can split a secret."""
    return redact(printable(text))


def redact_value(value: Any) -> Any:
    """Return a redacted copy of JSON-like data. The whole value under a key such as `password` is replaced."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, Mapping):
        return {_redact_key(key): _redact_field(_name_of(str(key), value), item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return _redact_items(value)
    if isinstance(value, int) and (redacted := redact(str(value))) != str(value):
        return redacted
    return value


def has_secret(text: str) -> bool:
    """Return whether a text contains a credential. Personal data and redaction markers do not count."""
    return any(span.label == "secret" for span in _spans(_encode(text)))


def redacted_parts(text: str) -> list[str]:
    """Return the substrings that `redact` would replace."""
    data = _encode(text)
    return sorted({_decode(data[span.start : span.end]) for span in _spans(data)})


def is_redacted(text: str) -> bool:
    """Return whether a text contains a redaction marker."""
    return re.search(MARKER, text) is not None


# Cached, because the same few keys occur in every call of a tool and in every record's metadata.
@lru_cache(maxsize=256, typed=True)
def _redact_key(key: Hashable) -> Any:
    return redact_value(key)


def _name_of(key: str, fields: Mapping[Any, Any]) -> str:
    """Return the name by which to judge a field. In `{"name": "X-Api-Key", "value": ...}` a sibling holds it."""
    if key.lower() not in ("value", "values"):
        return key
    names = (name for label, name in fields.items() if str(label).lower() in ("name", "key", "header"))
    return next((name for name in names if isinstance(name, str)), key)


def _redact_items(items: Sequence[Any]) -> list[Any]:
    return [
        _marker("secret") if _is_secret_option_value(item, previous) else redact_value(item)
        for previous, item in zip([None, *items], items, strict=False)
    ]


def _is_secret_option_value(item: Any, previous: Any) -> bool:
    """Return whether a list item is the value of the secret option or header before it, such as `--password`."""
    is_value = isinstance(item, str) and item[:1] not in ("", "-", "$") and not item.startswith("id=")
    return (
        is_value
        and isinstance(previous, str)
        and bool(re.fullmatch(_OPTION_OR_HEADER, previous))
        and _label_of(previous) == "secret"
    )


def _redact_field(key: str, value: Any) -> Any:
    if value is None or value == "" or isinstance(value, bool):
        return value
    label = _label_of(key)
    if label == "secret" or (label and re.fullmatch(r"[\d ()+.-]{7,}", str(value))):
        return _marker(label)
    is_secret_variable = key.isupper() and isinstance(value, str) and secrecy_of(key).covers(value)
    return _marker("secret") if is_secret_variable else redact_value(value)


@lru_cache(maxsize=256)
def _label_of(key: str) -> Label | None:
    """Return the kind of sensitive data that a field of this name holds, if any."""
    if secrecy_of(key) is Secrecy.SURE or re.search(_SECRET_FIELD, key):
        return "secret"
    return "phone" if re.search(rf"(?i){personal_data.PHONE_NAME}$", key) else None


class _Span(NamedTuple):
    start: int
    end: int
    label: Label


def _spans(data: bytes) -> Iterator[_Span]:
    for index in sorted(_rule_set().Match(data) or ()):
        rule = _RULES[index]
        yield from _located_spans(rule, data) if rule.locate else _matched_spans(rule, data)


def _matched_spans(rule: Rule, data: bytes) -> Iterator[_Span]:
    pattern = _compiled(rule.pattern)
    name = pattern.groupindex.get(b"name")
    for match in pattern.finditer(data):
        start, end = match.span(match.lastindex)
        if not _touches_marker(data, start, end):
            hit = _match_in_context(data, start, end, _CONTEXT_BYTES)
            if rule.accept(hit._replace(name=_decode(match[name])) if name else hit):
                yield _Span(start, end, rule.label)


def _located_spans(rule: Rule, data: bytes) -> Iterator[_Span]:
    assert rule.locate
    end = 0
    for match in _compiled(rule.pattern).finditer(data):
        if match.start() < end or _touches_marker(data, match.start(), match.end()):
            continue
        hit = _match_in_context(data, match.start(), match.end(), _VALUE_BYTES)
        if place := rule.locate(hit):
            start, end = (match.end() + len(hit.after[:at].encode("utf-8", "surrogateescape")) for at in place)
            if end == match.end() + _VALUE_BYTES and (rest := _REST_OF_WORD.match(data, end)):
                end = rest.end()
            yield _Span(start, end, rule.label)


def _match_in_context(data: bytes, start: int, end: int, after_bytes: int) -> PatternMatch:
    before = data[max(start - _CONTEXT_BYTES, 0) : start].rpartition(b"\n")[2]
    after = data[end : end + after_bytes].partition(b"\n")[0]
    return PatternMatch(_decode(before), _decode(data[start:end]), _decode(after))


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")  # A slice may split a character, and must keep its length.


def _touches_marker(data: bytes, start: int, end: int) -> bool:
    nearby = _MARKER.finditer(data, max(start - _CONTEXT_BYTES, 0), end + _CONTEXT_BYTES)
    return any(marker.start() < end and start < marker.end() for marker in nearby)


def _replace(data: bytes, spans: list[_Span]) -> bytes:
    """Replace sorted spans with markers. Overlapping spans become one marker, with the label of the first."""
    parts, position = [], 0
    for start, end, label in spans:
        if start >= position:
            parts += [data[position:start], _marker(label).encode()]
        position = max(position, end)
    return b"".join([*parts, data[position:]])


def _marker(label: Label) -> str:
    return f"[redacted:{label}]"


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")  # JSON can carry half of a surrogate pair.


@cache
def _rule_set() -> Any:
    import re2

    rules = re2.Set.SearchSet(_options())
    for rule in _RULES:
        rules.Add((rule.prefilter or rule.pattern).encode())
    rules.Compile()
    return rules


@cache
def _compiled(pattern: str) -> Any:
    import re2

    return re2.compile(pattern.encode(), _options())


def _options() -> Any:
    import re2

    options = re2.Options()
    # With one byte per character the automata are smaller, and no input is invalid.
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = _AUTOMATON_BYTES
    return options
