"""Tell literal values from placeholders and dummies, and recognise random tokens."""

from hardwon.core.lazy_regex import regex
from hardwon.signals.redaction.rule import PatternMatch

# A random token is at least this long. Shorter "tokens" are a lexer's, or words of prose.
_MIN_TOKEN_LENGTH = 8

QUOTE = r"""(?:\\?["'])?"""
QUOTED = r"""(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\\"([^"\\\n]+)\\")"""
BARE = r"""([^\s"'`\\;&|<>(),]+)"""
"""An unquoted value. It ends where the shell would end a word, so that a redacted command still parses."""
ARGUMENT = f"(?:{QUOTED}|{BARE})"

# A generated password may contain any of these characters, so each form must match the whole value.
_PLACEHOLDER = regex(
    r"""(?x)
      \$(?:[A-Za-z_]\w*|\d|env:\w+)? | [\w./:-]*(?:(?:\$\{[^{}]+\}|\$[A-Z_][A-Z_0-9]+\b)[\w./:-]*)+  # $KEY, a-${KEY}
    | [\w ./:-]*(?:\$\([\w./<-]+(?:\ .*|\))? | [$\#]\{[\w.]*(?::.*|\})? | \$?\{\{.*) | `[^`]*`?  # $(cat key), {{ key }}
    | \{[\w.\[\]'"!:()]*\}? | <[\w .:/'|@-]+>? | \[(?i:redacted|filtered|hidden|masked)\]?  # {key}, <your key>
    | %(?:\(\w+\))?[sr]? | %\w+% | @\w+@ | __[A-Z_]+__  # %s, %KEY%
    | [\W_]* | (?:[a-z]+[_-])*[xX*]+ | [\w.-]*(?:\.\.\.|…) | (?i:your[\W_].*)  # ****, sk-..., your-key
    """
)
# Dummy values, as in `SECRET_KEY=test pytest`. They are not redacted, because advice needs them.
_DUMMY_WORD = (
    "test|testing|tests|dummy|fake|mock|stub|dev|development|local|ci|example|sample|placeholder|foo|bar|abc|unused"
)
_DUMMY_WORD += "|anything|whatever|not|redacted|disabled|insecure|unsafe"
_FILLER = rf"(?:{_DUMMY_WORD}|secret|key|token|password|pass|api|value|only|for|a|real|my|sk|django)"
_DUMMY = regex(rf"(?i)(?:{_FILLER}[ _.-]?)*?(?:{_DUMMY_WORD})(?:[ _.-]?{_FILLER})*(?:[_-]\d{{1,4}})?")
CODE_WORD = regex(
    r"(?i)none|null|nil|undefined|true|false|yes|no|on|off|required|optional|[01]"
    r"|str|string|bytes|int|bool|boolean|number|any|text|varchar"
)
_MIXED = regex(r"\d[A-Za-z]|[A-Za-z]\d{3}|(?:[a-z][A-Z]{2}.*){2}|\d{8}|[A-Za-z]\d$|\w[!@#$%^&*]+[\w-]")
# No placeholder is longer, and the patterns for them backtrack.
_MAX_PLACEHOLDER_LENGTH = 200


def is_real_value(value: str) -> bool:
    """Return whether a value is a real literal, rather than a variable, a placeholder or a dummy."""
    start = value[:_MAX_PLACEHOLDER_LENGTH]
    return not (_PLACEHOLDER.fullmatch(start) or _DUMMY.fullmatch(start))


def looks_random(value: str) -> bool:
    return len(value) >= _MIN_TOKEN_LENGTH and " " not in value and bool(_MIXED.search(value)) and is_real_value(value)


def is_literal(hit: PatternMatch) -> bool:
    return is_real_value(hit.value)


def is_random(hit: PatternMatch) -> bool:
    return looks_random(hit.value)
