"""Redaction rules for credentials in code or markup that are not assignments: defaults, arguments and elements."""

import re

from hardwon.signals.redaction.rule import PatternMatch, Rule
from hardwon.signals.redaction.secret_names import SECRET_WORD, Secrecy, secrecy_of
from hardwon.signals.redaction.token_formats import LINE_BREAK
from hardwon.signals.redaction.value_heuristics import ARGUMENT, QUOTE, QUOTED, is_real_value

_NAME = rf"[\w:.-]*(?:{SECRET_WORD}|(?i:cookie))[\w.-]*"
_NEXT_FIELD = rf"{QUOTE},?{LINE_BREAK}{QUOTE}"
_ELEMENT_TEXT = r"\s*(?:<!\[CDATA\[([^\n]+?)\]\]>|([^<>\s](?:[^<>\n]*[^<>\s])?))\s*</"
_SETTER = (
    r"(?:\bENV|#define|\b(?i:setx(?: /m)?|setenv)|\bset(?: -[gxU]+)+"
    r"|\b(?:config|configure|env|secrets|variables?)[ :]set|\bgit config(?: --\w+)?)"
)
_STRING = rf"[bru]?{QUOTED}"
_TAKES_NAME_AND_VALUE = (
    r"(?i:\w*env\w*|get(?:Or\w+)?|fetch|config|define|set\w*|put|\w*property|\w*header|\w*variable|string\w*)"
)
_OR_ELSE = r"(?:\|\||\?\?|\?:|or|\{|\.(?:unwrap_or|orElse|getOrElse)\w*\((?:\|_?\| *)?)"

# Maps the pattern before a value to the pattern of the value. `§` stands for the secret's name.
_NAMED_VALUES = {
    r"<§(?: [^<>\n]*)?>": _ELEMENT_TEXT,
    r"<(?i:name|key)>§</": rf"\w+>\s*<(?i:value|string)>{_ELEMENT_TEXT}",
    rf"(?i:name|key){QUOTE} ?[:=] *{QUOTE}§": rf"{_NEXT_FIELD}(?i:(?:parameter)?value){QUOTE} ?[:=] *{ARGUMENT}",
    rf"{_SETTER} +{QUOTE}§": rf"{QUOTE} +{ARGUMENT}",
    r"§: [|>]": rf"[+-]?\n{LINE_BREAK}(\S+)",  # A block of YAML.
    r"""\(\s*["']§["'],""": rf"\s*{_STRING}",  # os.getenv("DB_PASSWORD", "...")
    r"""["']§["'](?:,| \{)""": rf"[^(){{}}]*?\bdefault(?:_?[vV]alue)?\s*[=:]\s*{_STRING}",  # An option's, Terraform's.
    r"(?i:env)\.§": rf"\s*{_OR_ELSE}\s*{_STRING}",  # process.env.API_KEY || "..."
    r"""[(\[]["']§["'][)\]]""": rf"\s*{_OR_ELSE}\s*{_STRING}",
    r"\$\{§[-=:]": r"[-=]?([^\s{}?+=-][^{}\n]*)\}",  # ${DB_PASSWORD:-...}
    r"\b(?:set|with)§\(": rf"{_STRING}\)",  # setPassword("...")
    r"\.(?P<name>password|secret|apiKey)\(": rf"{_STRING}\)",
}

_ANY_ARGUMENT = r"""(?:"[^"\n]*"|'[^'\n]*'|\{[^{}\n]*\}|[\w.$\[\]]+)\s*,\s*"""
# Calls that take a secret as a positional argument, mapped to the argument's index.
_CALLS = {
    r"Fernet|Stripe|hmac\.new|Keys\.hmacShaKeyFor": 0,
    r"(?i:\w*log_?in|sign_?in\w*|authenticate|\w*(?:basic|digest)_?auth\w*|\w*Credentials?|UserPassword)|auth ?= ?"
    r"|jwt\.(?:sign|verify|encode|decode)|createHmac": 1,
    r"getConnection|mysqli?(?:_connect)?|PDO|(?:pymysql|MySQLdb)\.connect|PlainAuth|create_(?:super)?user": 2,
}


def _is_named_secret(hit: PatternMatch) -> bool:
    secrecy = Secrecy.SURE if re.search(r"(?i)(?:authorization|cookie)$", hit.name) else secrecy_of(hit.name)
    is_reference = re.fullmatch(r"(?:[~.]*/|[A-Za-z]:|[!*&=-])[\w./\\-]*|[A-Z]+(?:_[A-Z]+)+", hit.value)
    is_code = hit.precedes(r"\(") or re.fullmatch(r"[a-z_]+[.\[][\w.\[\]]+", hit.value)
    # Only a call that reads or sets something takes a name and then its value.
    is_argument = hit.follows(r"""["'], *\w?["']""")
    is_other_text = is_argument and (" " in hit.value or not hit.follows(rf"{_TAKES_NAME_AND_VALUE}\([^()]*"))
    return (min(secrecy, Secrecy.LIKELY) if is_reference or is_code or is_other_text else secrecy).covers(hit.value)


def _is_secret_argument(hit: PatternMatch) -> bool:
    return " " not in hit.value and is_real_value(hit.value) and not re.match(r"(?i)pass(?:word)?$|/|http", hit.value)


RULES = (
    *(
        Rule(
            "secret",
            (lead + value).replace("§", f"(?P<name>{_NAME})"),
            _is_named_secret,
            prefilter=lead.replace("§", _NAME),
        )
        for lead, value in _NAMED_VALUES.items()
    ),
    *(
        Rule(
            "secret",
            rf"\b(?:{calls})\(\s*(?:{_ANY_ARGUMENT}){{{index}}}{_STRING}",
            _is_secret_argument,
            prefilter=rf"(?:{calls})\(".replace(r"\w*", ""),
        )
        for calls, index in _CALLS.items()
    ),
)
