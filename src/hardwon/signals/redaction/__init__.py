"""Takes secrets and personal data out of text, and leaves the code and errors around them alone.

Nearly all text holds neither, so one pass of an RE2 set says which rules are worth running. RE2 never
backtracks, which makes it safe on any output, and so has no look-around: what a pattern cannot say about
a match's surroundings, its rule's `accept` does.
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
# An option or a header, which the next item of a list is the value of.
_LEAD = r"(?i)(?:--|x-)[\w-]+|authorization|cookie|api-key"

# How much of its line a match is judged by, each way: room for a long variable name or a few options.
_CONTEXT_BYTES = 80
# How much of its line a value is looked for in. One that fills it goes on to the end of its word.
_VALUE_BYTES = 1024
_REST_OF_WORD = re.compile(rb"""[^\s"'\\]*""")
# The set's automaton grows as it reads. In RE2's default 8 MB it would keep starting over.
_AUTOMATON_BYTES = 64 << 20


def redact(text: str) -> str:
    """The text with each secret, e-mail address, phone and card number replaced by `[redacted:<what>]`.

    Invisible characters go too, since they can split a secret.
    """
    text = visible(text)
    data = _encode(text)
    # A marker can expose what was glued to the text it replaced, so look again until nothing is found.
    while spans := sorted(_spans(data), key=lambda span: (span.start, -span.end)):
        data = _replace(data, spans)
        text = data.decode("utf-8", "surrogatepass")
    return text


def sanitise_and_redact(text: str) -> str:
    """Printable, and then redacted: an escape code may stand in the middle of a secret."""
    return redact(printable(text))


def redact_value(value: Any) -> Any:
    """A redacted copy of JSON-like data. Whatever lies under a key such as `password` goes whole."""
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
    """Whether the text holds a credential. Personal data is not one, nor is a secret already redacted."""
    return any(span.label == "secret" for span in _spans(_encode(text)))


def redacted_parts(text: str) -> list[str]:
    """What `redact` would take out."""
    data = _encode(text)
    return sorted({_decode(data[span.start : span.end]) for span in _spans(data)})


def is_redacted(text: str) -> bool:
    """Whether something was taken out of the text."""
    return re.search(MARKER, text) is not None


# The same few keys are in every call of a tool, and in every record's metadata.
@lru_cache(maxsize=256, typed=True)
def _redact_key(key: Hashable) -> Any:
    return redact_value(key)


def _name_of(key: str, fields: Mapping[Any, Any]) -> str:
    """What a field is called. In `{"name": "X-Api-Key", "value": ...}`, its neighbour says so."""
    if key.lower() not in ("value", "values"):
        return key
    names = (name for label, name in fields.items() if str(label).lower() in ("name", "key", "header"))
    return next((name for name in names if isinstance(name, str)), key)


def _redact_items(items: Sequence[Any]) -> list[Any]:
    return [
        _marker("secret") if _is_led_in(item, lead) else redact_value(item)
        for lead, item in zip([None, *items], items, strict=False)
    ]


def _is_led_in(item: Any, lead: Any) -> bool:
    is_value = isinstance(item, str) and item[:1] not in ("", "-", "$") and not item.startswith("id=")
    return is_value and isinstance(lead, str) and bool(re.fullmatch(_LEAD, lead)) and _label_of(lead) == "secret"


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
    """What a field of this name holds."""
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
        yield from _located(rule, data) if rule.locate else _matched(rule, data)


def _matched(rule: Rule, data: bytes) -> Iterator[_Span]:
    pattern = _compiled(rule.pattern)
    name = pattern.groupindex.get(b"name")
    for match in pattern.finditer(data):
        start, end = match.span(match.lastindex)
        if not _touches_marker(data, start, end):
            hit = _hit(data, start, end, _CONTEXT_BYTES)
            if rule.accept(hit._replace(name=_decode(match[name])) if name else hit):
                yield _Span(start, end, rule.label)


def _located(rule: Rule, data: bytes) -> Iterator[_Span]:
    assert rule.locate
    end = 0
    for match in _compiled(rule.pattern).finditer(data):
        if match.start() < end or _touches_marker(data, match.start(), match.end()):
            continue
        hit = _hit(data, match.start(), match.end(), _VALUE_BYTES)
        if place := rule.locate(hit):
            start, end = (match.end() + len(hit.after[:at].encode("utf-8", "surrogateescape")) for at in place)
            if end == match.end() + _VALUE_BYTES and (rest := _REST_OF_WORD.match(data, end)):
                end = rest.end()
            yield _Span(start, end, rule.label)


def _hit(data: bytes, start: int, end: int, reach: int) -> PatternMatch:
    before = data[max(start - _CONTEXT_BYTES, 0) : start].rpartition(b"\n")[2]
    after = data[end : end + reach].partition(b"\n")[0]
    return PatternMatch(_decode(before), _decode(data[start:end]), _decode(after))


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")  # A slice may cut a character, and must keep its length.


def _touches_marker(data: bytes, start: int, end: int) -> bool:
    nearby = _MARKER.finditer(data, max(start - _CONTEXT_BYTES, 0), end + _CONTEXT_BYTES)
    return any(marker.start() < end and start < marker.end() for marker in nearby)


def _replace(data: bytes, spans: list[_Span]) -> bytes:
    """Spans come in order. Those that overlap become one marker, named for the first."""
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
        rules.Add((rule.cue or rule.pattern).encode())
    rules.Compile()
    return rules


@cache
def _compiled(pattern: str) -> Any:
    import re2

    return re2.compile(pattern.encode(), _options())


def _options() -> Any:
    import re2

    options = re2.Options()
    # One byte, one character: the automata are smaller, and no input is invalid.
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = _AUTOMATON_BYTES
    return options
