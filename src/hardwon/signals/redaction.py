"""Takes secrets and personal data out of text, and leaves the code and errors around them alone.

Nearly all text holds neither, so one pass of an RE2 set says which rules are worth running. RE2 never
backtracks, which makes it safe on any output, and so has no look-around: what a pattern cannot say about
a match's surroundings, its rule's `accept` does.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple

_Label = Literal["secret", "email", "phone", "card"]
_MARKER = re.compile(rb"\[redacted:[a-z]+\]")

# How much of its line a match is judged by, each way: room for a long variable name or a few options.
_CONTEXT_BYTES = 80
# A random token is at least this long. Shorter ones belong to lexers and to prose.
_TOKEN_LENGTH = 8
# The set's automaton grows as it reads. In RE2's default 8 MB it would keep starting over.
_AUTOMATON_BYTES = 64 << 20


def redact(text: str) -> str:
    """The text with each secret, e-mail address, phone and card number replaced by `[redacted:<what>]`."""
    data = _encode(text)
    # A marker can expose what was glued to the text it replaced, so look again until nothing is found.
    while spans := sorted(_spans(data), key=lambda span: (span.start, -span.end)):
        data = _replace(data, spans)
        text = data.decode("utf-8", "surrogatepass")
    return text


def redact_value(value: Any) -> Any:
    """A redacted copy of JSON-like data. Whatever lies under a key such as `password` goes whole."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, Mapping):
        return {redact_value(key): _redact_field(str(key), item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_value(item) for item in value]
    if isinstance(value, int) and (redacted := redact(str(value))) != str(value):
        return redacted
    return value


def has_secret(text: str) -> bool:
    """Whether the text holds a credential. Personal data is not one, nor is a secret already redacted."""
    return any(span.label == "secret" for span in _spans(_encode(text)))


def _redact_field(key: str, value: Any) -> Any:
    if value is None or value == "" or isinstance(value, bool):
        return value
    if re.search(rf"(?i)(?:{_SECRET_NAME}|authorization|cookies?|credentials?)$", key):
        return _marker("secret")
    if re.search(rf"(?i){_PHONE_NAME}$", key) and re.fullmatch(r"[\d ()+.-]{7,}", str(value)):
        return _marker("phone")
    return redact_value(value)


class _Hit(NamedTuple):
    """What a pattern matched, between the text on either side of it on its line."""

    before: str
    value: str
    after: str

    def follows(self, pattern: str) -> bool:
        return re.search(f"(?:{pattern})$", self.before, re.ASCII) is not None

    def precedes(self, pattern: str) -> bool:
        return re.match(pattern, self.after, re.ASCII) is not None


class _Rule(NamedTuple):
    label: _Label
    pattern: str
    """What it captures is redacted. Of several groups, only one may take part in a match."""
    accept: Callable[[_Hit], bool] = lambda hit: True


# Secrets that are known by their form

_KEY_FORMATS = {
    "Anthropic": r"sk-ant-[\w-]{20,}",
    "OpenAI, OpenRouter": r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}",
    "OpenAI's older keys, DeepSeek, LiteLLM": r"sk-[A-Za-z0-9]{20}[\w-]*",
    "Groq, xAI, Perplexity, Replicate": r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}",
    "Hugging Face": r"(?:hf|api_org)_[A-Za-z0-9]{30,}",
    "LangSmith": r"lsv2_(?:pt|sk)_\w{30,}",
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",
    "GitLab": r"gl(?:pat|ptt|dt|rt|cbt|oas|soat|agent)-[\w-]{20,}(?:\.[\w-]+)*",
    "Atlassian": r"ATATT3[\w=-]{30,}",
    "Google": r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{20,}|1//0[\w-]{30,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "Azure": r"[\w~.]{3}\dQ~[\w~.-]{31,}",
    "DigitalOcean": r"do[opr]_v1_[a-f0-9]{40,}",
    "Databricks": r"dapi[a-f0-9]{32,}",
    "Supabase": r"sbp_[a-f0-9]{40,}|sb_secret_[\w-]{20,}",
    "Vault": r"hv[sbr]\.[\w-]{24,}",
    "Slack": r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}",
    "Telegram": r"(?:bot)?\d{8,10}:AA[\w-]{30,}",
    "Linear, Notion": r"(?:lin_api|ntn)_[A-Za-z0-9]{36,}",
    "Stripe": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/=]{24,}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32,}",
    "SendGrid": r"SG\.[\w-]{16,}\.[\w-]{16,}",
    "Twilio": r"(?:SK|AC)[a-f0-9]{32}\b",
    "Sentry, Grafana": r"(?:sntry[su]|glsa|glc)_[\w+/=]{32,}",
    "npm": r"npm_[A-Za-z0-9]{36,}",
    "PyPI": r"pypi-Ag[\w-]{30,}",
    "RubyGems": r"rubygems_[a-f0-9]{48,}",
    "Docker Hub": r"dckr_(?:pat|oat)_[\w-]{20,}",
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    "JWT": r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}(?:\.[\w-]*)?",
}

# Logs hold text that was escaped or coloured, where `\n` or the `m` of a colour code touches the next word.
_START = r"(?:\\[nrt]|\x1b\[[\d;]*m|\b)"

# A key may be shown with line numbers, as a diff, or within a JSON string.
_KEY_BREAK = r"(?:[\s>+#:|-]|\\+[nr]|\d+(?:[\t:|]|→))*"
_KEY_LINE = r"[A-Za-z0-9+/=]{16,}"
_KEY_BEGIN = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_END = r"-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_HEADERS = rf"(?:{_KEY_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.-]*)*"
_KEY_TAIL = rf"(?:{_KEY_BREAK}[A-Za-z0-9+/=]+){{0,2}}{_KEY_BREAK}{_KEY_END}"


# Secrets that are known by their place

_SECRET_NAME = (
    r"pass(?:word|wd|phrase)|[_.-](?:pass|pwd)|secret|token|_auth|secret_key_base"
    r"|(?:api|access|secret|private|account|signing|encryption|master|license|subscription)[_-]?key"
)
_ASSIGNED = rf"""(?i:{_SECRET_NAME})(?:\\?["']\]?)?[ \t]*(?::[ ]?\w+ = |:=|=>|[=:])[ \t]*"""
_QUOTED = r"""(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\\"([^"\\\n]+)\\")"""
# It ends where the shell would end a word, so that a redacted command still parses.
_BARE = r"""([^\s"'`\\;&|<>(),]+)"""
_ARGUMENT = f"(?:{_QUOTED}|{_BARE})"
_SAME_COMMAND = r"(?:[^\n|;&]|\\\n)*?"

_COOKIE = r"""[\w.-]+=[^\s"'`\\;]+"""
_USER_AND_PASSWORD = rf"""(?:"[^\s:"]*:([^"\n]+)"|'[^\s:']*:([^'\n]+)'|[^\s:"']*:{_ARGUMENT})"""
_AUTHORIZATION = r"""authorization[\\"'\]]* ?[:=][ \\"']*"""

_PLACEHOLDER = re.compile(
    r"""(?ix)
      \$[a-z_]\w*$ | .*\$[{(] | \$$ | `           # $API_KEY, ${KEY}, $(cat key)
    | .*\{\{ | \{[\w.\[\]'"!:]*\}?$ | <.*>$       # {{ key }}, {key}, <your key>
    | %(?:\(\w+\))?[sr]?$ | %\w+%$                # %s, %(key)s, %KEY%
    | [\W_x]*$ | .*\.\.\.$ | your[\W_]            # ****, sk-..., your-key-here
    """
)
_CODE_WORD = re.compile(
    r"(?i)none|null|nil|undefined|true|false|yes|no|on|off|required|optional|[01]"
    r"|str|string|bytes|int|bool|boolean|number|any|text|varchar"
)


def _is_literal(hit: _Hit) -> bool:
    """Whether this is a value, rather than something that stands in for one."""
    return not _PLACEHOLDER.match(hit.value)


def _is_random(hit: _Hit) -> bool:
    value = hit.value
    mixed = re.search(r"\d[A-Za-z]|[A-Za-z]\d{3}|(?:[a-z][A-Z]{2}.*){2}|\d{8}|[A-Za-z]\d$", value)
    return len(value) >= _TOKEN_LENGTH and " " not in value and bool(mixed) and _is_literal(hit)


def _is_quoted_secret(hit: _Hit) -> bool:
    # In `input("Password: ") or ""`, what seems quoted lies between two strings.
    if hit.value[0] in " )," or _CODE_WORD.fullmatch(hit.value):
        return False
    # Parsers have tokens too, and `first_pass` is no password.
    if hit.follows(r"(?:(?i:(?<!access.)(?<!auth.)(?<!api.)token)|[_.-]pass)\W+"):
        return _is_random(hit)
    return _is_literal(hit)


def _is_bare_secret(hit: _Hit) -> bool:
    """Without quotes, a value in a settings file or a shell looks much like an expression in code."""
    value = hit.value
    is_expression = hit.precedes(r"\(") or re.match(r"[=:\[{*]|[\w.]+\[", value)
    is_path = re.match(r"[~.]+/|/(?:[a-z]{3,}|Users)/", value)
    if is_expression or is_path or _CODE_WORD.fullmatch(value) or not _is_literal(hit):
        return False
    if hit.follows(r"\b[A-Z][A-Z_0-9]*=") and not hit.precedes(r"[,)]"):  # An environment variable.
        return not re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+|PASSWORD|TOKEN", value)
    is_attribute = re.fullmatch(r"[A-Za-z_]+(?:\.[A-Za-z_]\w*)+[:}\]]*", value)
    is_variable = re.fullmatch(r"(?i)[a-z_]*(?:pass(?:word|wd)?|pwd?|secret|token|key)[a-z_]*\d?\W?", value)
    if is_attribute or is_variable:
        return False
    if _is_random(hit):
        return True
    if not hit.follows(r"(?i:password|passwd|passphrase|secret|key)\W+"):
        return False
    is_setting = hit.follows(r"\w=") and not hit.precedes(r"[,)]")
    is_yaml = hit.follows(r"^[\s+-]*[\w.-]+: +") and not hit.after.strip()
    return is_setting or is_yaml or bool(re.fullmatch(r"[A-Za-z]{4,}\d+!?", value))


def _is_argument(hit: _Hit) -> bool:
    """Whether an option was given a value, rather than listed in a usage message or named in prose."""
    is_prose = re.fullmatch(r"-.*|\[.*|[A-Z_]+\]?|option|flag|argument|is|to|and|or|for|was", hit.value)
    return not is_prose and _is_literal(hit)


# Personal data

# The ending is what tells an address from `x@self.weight`, `icon@2x.png` or `getty@tty1.service`.
_TOP_LEVEL_DOMAIN = re.compile(
    r"com|org|net|edu|gov|mil|int|info|biz|name|pro|dev|app|xyz|tech|cloud|online|site|email|mail|shop|store"
    r"|blog|club|live|life|team|top|vip|work|world|space|studio|agency|company|digital|systems|solutions"
    r"|network|software|health|group|media|asia|example|test|invalid|local|internal|corp"
    r"|(?!py|js|ts|rb|go|md|gz)[a-z]{2}"
)
_PHONE_NAME = r"(?:phone|mobile|\btel|手机号?|电话)(?:[ _-]?(?:number|no))?"
# Country code included. E.164 allows 15, which no country's subscribers reach and long integers do.
_PHONE_DIGITS = range(10, 14)
# Eleven digits that divide by a memory page are a size: 16 GiB is 17179869184 bytes.
_PAGE_BYTES = 4096
_CARD_ISSUER = re.compile(
    r"""(?x)
      4\d{15}                                                # Visa
    | (?:5[1-5]\d\d | 22[2-9]\d | 2[3-6]\d\d | 27[0-2]\d) \d{12}  # Mastercard
    | 3[47]\d{13}                                            # American Express
    | 3(?:0[0-5] | [68]\d)\d{11}                             # Diners Club
    | 35[2-8]\d{13}                                          # JCB
    | (?:6011 | 64[4-9]\d | 65\d\d)\d{12}                    # Discover
    | 62\d{14,17}                                            # UnionPay
    """
)


def _is_email(hit: _Hit) -> bool:
    user, _, domain = hit.value.partition("@")
    is_login = user == "git" or hit.follows(r"://(?:\S*:)?|\bssh +(?:-\w+ +(?:\S+ +)?)*") or hit.precedes(r":[\w~/]")
    is_code = hit.precedes(r"[(_]") or domain.startswith(("self.", "np."))
    is_decorator = hit.follows(r"\\") and len(user) == 1  # `\n@pytest.mark`, in escaped code.
    ending = domain.rpartition(".")[2].lower()
    return bool(_TOP_LEVEL_DOMAIN.fullmatch(ending)) and not (is_login or is_code or is_decorator)


def _stands_alone(hit: _Hit) -> bool:
    """Whether digits are a number of their own, not part of a float, a sum, a path or a longer id."""
    return not (
        hit.follows(r"(?<!\\)\w[.+-]?|[/*^#]|\s[*/+] |(?:^|[\s(\[=])[.-]")
        or hit.precedes(r"[\w/*^]|[.-]\w|\.[,\])]| [*/+] ")
    )


def _digits(hit: _Hit) -> str:
    return re.sub(r"\D", "", hit.value)


def _is_international_phone(hit: _Hit) -> bool:
    is_float_or_date = re.match(r"\+(?:\d+\.\d+(?: |$)|\d{4}-\d\d-\d\d)", hit.value)
    return len(_digits(hit)) in _PHONE_DIGITS and not is_float_or_date and _stands_alone(hit)


def _is_chinese_mobile(hit: _Hit) -> bool:
    return int(_digits(hit)) % _PAGE_BYTES != 0 and _stands_alone(hit)


def _is_card(hit: _Hit) -> bool:
    digits = _digits(hit)
    return bool(_CARD_ISSUER.fullmatch(digits)) and _passes_luhn(digits) and _stands_alone(hit)


def _passes_luhn(digits: str) -> bool:
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(number, 10)) for number in weighted) % 10 == 0


_RULES = (
    _Rule("secret", f"{_START}({'|'.join(_KEY_FORMATS.values())})"),
    # Output gets cut short, so a key may lack either end.
    _Rule("secret", f"({_KEY_BEGIN}{_KEY_HEADERS}(?:{_KEY_BREAK}{_KEY_LINE})+(?:{_KEY_TAIL})?)"),
    _Rule("secret", f"{_START}((?:{_KEY_LINE}{_KEY_BREAK})+{_KEY_TAIL})"),
    _Rule("secret", r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})"),
    _Rule("secret", r"""://[^\s/:@"'\[]*:([^\s/"'`\\]+)@[\w\[$]""", _is_literal),
    _Rule("secret", r"://([\w-]{20,})@", _is_random),
    _Rule("secret", r"(?i)[?&](?:sig|key|x-(?:amz|goog)-signature)=([\w%+/=-]{16,})", _is_random),
    _Rule("secret", rf"(?i){_AUTHORIZATION}(?:bearer|basic|token) +([\w.~+/=-]{{6,}})"),
    _Rule("secret", rf"(?i)(?:bearer +|{_AUTHORIZATION})([\w.~+/=-]+)", _is_random),
    _Rule("secret", rf"""(?i:\bcookie["']?: *|--cookie[ =])["']?({_COOKIE}(?:; ?{_COOKIE})*)""", _is_literal),
    _Rule("secret", r'"auth": ?"([A-Za-z0-9+/=]{16,})"', _is_random),
    _Rule("secret", f"{_ASSIGNED}[bru]?{_QUOTED}", _is_quoted_secret),
    _Rule("secret", f"{_ASSIGNED}{_BARE}", _is_bare_secret),
    _Rule("secret", r"(?i:aws_secret_access_key|aws_session_token|_authToken)[ \t]+([\w+/=-]{20,})", _is_random),
    _Rule("secret", r"(?:PASSWORD|(?i:identified by|with password)) '([^'\n]+)'", _is_literal),
    _Rule("secret", r"\bmachine \S+\s+login \S+\s+password (\S+)", _is_literal),
    _Rule(
        "secret",
        rf"\B--(?:[a-z]+-)*(?:password|passphrase|secret|token|api-?key)[ =]{_ARGUMENT}",
        _is_argument,
    ),
    _Rule("secret", rf"\bcurl\b{_SAME_COMMAND}\s(?:-[a-zA-Z]*u ?|--user[ =]){_USER_AND_PASSWORD}", _is_literal),
    _Rule("secret", rf"\b(?:mysql(?:dump|admin)?|mariadb) (?:{_SAME_COMMAND}\s)??-p{_ARGUMENT}", _is_literal),
    _Rule("secret", rf"\b(?:sshpass|(?:docker|podman) login\b{_SAME_COMMAND})\s-p ?{_ARGUMENT}", _is_literal),
    _Rule("secret", rf"\bredis-cli\b{_SAME_COMMAND}\s-a {_ARGUMENT}", _is_literal),
    _Rule("email", rf"{_START}(\w[\w.%+-]*@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{{2,}})\b", _is_email),
    _Rule(
        "phone",
        r"(\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d(?:[.-]?\d| \d\d){3,})",
        _is_international_phone,
    ),
    _Rule(
        "phone",
        r"((?:\b1[ -])?(?:\([2-9]\d\d\) ?|[2-9]\d\d-)\d{3}-\d{4}|[2-9]\d\d\.\d{3}\.\d{4})\b",
        _stands_alone,
    ),
    _Rule("phone", rf"{_START}(1[3-9]\d(?:\d{{8}}|[ -]\d{{4}}[ -]\d{{4}}))\b", _is_chinese_mobile),
    _Rule("phone", rf"""(?i:{_PHONE_NAME})["']? ?(?:[:=]|：|is)? ?["']?(\+?\d(?:[ -]?\d){{6,14}})\b"""),
    _Rule(
        "card",
        rf"{_START}([2-6]\d{{13,18}}|[2-6]\d{{3}}(?:(?:[ -]\d{{4}}){{3}}|[ -]\d{{6}}[ -]\d{{4,5}}))\b",
        _is_card,
    ),
)


# Matching


class _Span(NamedTuple):
    start: int
    end: int
    label: _Label


def _spans(data: bytes) -> Iterator[_Span]:
    for index in sorted(_rule_set().Match(data) or ()):
        rule = _RULES[index]
        for match in _compiled(rule.pattern).finditer(data):
            start, end = match.span(match.lastindex)
            if not _touches_marker(data, start, end) and rule.accept(_hit(data, start, end)):
                yield _Span(start, end, rule.label)


def _hit(data: bytes, start: int, end: int) -> _Hit:
    before = data[max(start - _CONTEXT_BYTES, 0) : start].rpartition(b"\n")[2]
    after = data[end : end + _CONTEXT_BYTES].partition(b"\n")[0]
    return _Hit(*(part.decode("utf-8", "replace") for part in (before, data[start:end], after)))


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


def _marker(label: _Label) -> str:
    return f"[redacted:{label}]"


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")  # JSON can carry half of a surrogate pair.


@cache
def _rule_set() -> Any:
    import re2

    rules = re2.Set.SearchSet(_options())
    for rule in _RULES:
        rules.Add(rule.pattern.encode())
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
