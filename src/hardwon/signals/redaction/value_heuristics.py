"""Judges a value: whether it is written out, stands in for another, or looks like a random token."""

from hardwon.core.lazy_regex import regex
from hardwon.signals.redaction.rule import PatternMatch

# A random token is at least this long. Shorter ones belong to lexers and to prose.
_TOKEN_LENGTH = 8

QUOTE = r"""(?:\\?["'])?"""
QUOTED = r"""(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\\"([^"\\\n]+)\\")"""
BARE = r"""([^\s"'`\\;&|<>(),]+)"""
"""It ends where the shell would end a word, so that a redacted command still parses."""
ARGUMENT = f"(?:{QUOTED}|{BARE})"

# A generated password may hold any of these signs, so each form is matched as a whole.
_PLACEHOLDER = regex(
    r"""(?x)
      \$(?:[A-Za-z_]\w*|\d|env:\w+)? | [\w./:-]*(?:(?:\$\{[^{}]+\}|\$[A-Z_][A-Z_0-9]+\b)[\w./:-]*)+  # $KEY, a-${KEY}
    | [\w ./:-]*(?:\$\([\w./<-]+(?:\ .*|\))? | [$\#]\{[\w.]*(?::.*|\})? | \$?\{\{.*) | `[^`]*`?  # $(cat key), {{ key }}
    | \{[\w.\[\]'"!:()]*\}? | <[\w .:/'|@-]+>? | \[(?i:redacted|filtered|hidden|masked)\]?  # {key}, <your key>
    | %(?:\(\w+\))?[sr]? | %\w+% | @\w+@ | __[A-Z_]+__  # %s, %KEY%
    | [\W_]* | (?:[a-z]+[_-])*[xX*]+ | [\w.-]*(?:\.\.\.|…) | (?i:your[\W_].*)  # ****, sk-..., your-key
    """
)
# People give such a value where any will do, as in `SECRET_KEY=test pytest`. Advice needs it to stay.
_STAND_IN = (
    "test|testing|tests|dummy|fake|mock|stub|dev|development|local|ci|example|sample|placeholder|foo|bar|abc|unused"
)
_STAND_IN += "|anything|whatever|not|redacted|disabled|insecure|unsafe"
_FILLER = rf"(?:{_STAND_IN}|secret|key|token|password|pass|api|value|only|for|a|real|my|sk|django)"
_DUMMY = regex(rf"(?i)(?:{_FILLER}[ _.-]?)*?(?:{_STAND_IN})(?:[ _.-]?{_FILLER})*(?:[_-]\d{{1,4}})?")
CODE_WORD = regex(
    r"(?i)none|null|nil|undefined|true|false|yes|no|on|off|required|optional|[01]"
    r"|str|string|bytes|int|bool|boolean|number|any|text|varchar"
)
_MIXED = regex(r"\d[A-Za-z]|[A-Za-z]\d{3}|(?:[a-z][A-Z]{2}.*){2}|\d{8}|[A-Za-z]\d$|\w[!@#$%^&*]+[\w-]")
# No stand-in is longer, and the patterns for them backtrack.
_LONGEST_STAND_IN = 200


def is_written_out(value: str) -> bool:
    """Whether this is a value of someone's own, rather than a variable, a blank or a dummy."""
    start = value[:_LONGEST_STAND_IN]
    return not (_PLACEHOLDER.fullmatch(start) or _DUMMY.fullmatch(start))


def looks_random(value: str) -> bool:
    return len(value) >= _TOKEN_LENGTH and " " not in value and bool(_MIXED.search(value)) and is_written_out(value)


def is_literal(hit: PatternMatch) -> bool:
    return is_written_out(hit.value)


def is_random(hit: PatternMatch) -> bool:
    return looks_random(hit.value)
