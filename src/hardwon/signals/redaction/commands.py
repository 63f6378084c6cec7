"""Redaction rules for credentials that are recognised by their position in a command, a URL or a header."""

import re

from hardwon.signals.redaction.rule import PatternMatch, Rule
from hardwon.signals.redaction.value_heuristics import ARGUMENT, BARE, QUOTE, QUOTED, is_literal, is_random

_SAME_COMMAND = r"(?:[^\n|;&]|\\\n)*?"
_COOKIE = r"""[\w.-]+=[^\s"'`\\;]+"""
_USER_AND_PASSWORD = rf"""(?:"[^\s:"]*:([^"\n]+)"|'[^\s:']*:([^'\n]+)'|[^\s:"']*:{ARGUMENT})"""
_AUTHORIZATION = r"""authorization[\\"'\]]* ?[:=][ \\"']*"""
_URL_PASSWORD = r"""([^\s"'`\\]+)"""

# Options that take a secret in these programs, and mean something else in others.
_SECRET_OPTIONS = {
    r"(?:docker|podman|helm registry|az|oc|cf) login|mongo(?:sh|dump|restore|import|export)?": "-p ?",
    r"7z[arz]?|(?:un)?rar": "-p",
    r"sqlcmd|bcp|osql|zip|unzip|mosquitto_[ps]ub": "-P ?",
    r"redis-cli": "-a ",
    r"ldap(?:search|add|modify|delete|whoami)": "-w ",
    r"openssl (?:enc|aes[\w-]*)": "-k ",
    r"smbclient|rpcclient": r"-U ?[\w.\\/-]+%",
    r"gh secret set": "(?:-b ?|--body[ =])",
    r"keyvault secret set|secretsmanager": "--(?:value|secret-string)[ =]",
}
_READS_SECRET = (
    r"(?:--(?:password|passphrase|token)-stdin|--with-token|\bsudo -S|\bchpasswd|\bsecret (?:set|put|create))\b"
)
_PRINTS = r"""\b(?:echo(?: -[ne]+)?|printf(?: ["']?%s(?:\\n)?["']?)?) +"""


def _is_argument(hit: PatternMatch) -> bool:
    """Return whether an option was given a value, rather than listed in a usage message or named in prose."""
    is_prose = re.fullmatch(r"-.*|\[.*|[A-Z_]+\]?|option|flag|argument|is|to|and|or|for|was", hit.value)
    # In image builders and cloud tools, `--secret` gives a secret's name or location, not its value.
    is_name_of_secret = hit.follows(r"--secret[ =][\"']?") and (
        re.match(r"(?:id|src|source|type|env)=", hit.value) or hit.follows(r"\b(?:docker|podman|gcloud)\b.*")
    )
    return not (is_prose or is_name_of_secret) and is_literal(hit)


def _is_url_password(hit: PatternMatch) -> bool:
    """Return whether a match is a password, unlike those in `//host:8080/a@b` and `//image:tag@sha256:...`."""
    is_address = re.match(r"\d*[/?#]|\$\{?\w+\}?/", hit.value) or hit.precedes(r"@sha\d+:")
    return not is_address and is_literal(hit)


RULES = (
    # A user name may contain an `@`, and a password that is not percent-encoded may contain anything.
    Rule("secret", r"""://[^\s/:"'\[]*:([^\s/"'`\\]+)@[\w\[$/]""", _is_url_password),
    Rule("secret", r"""://[^\s/:"'\[]*:([^\s"'`\\@]+)@[\w.-]+[:/]""", _is_url_password),
    Rule(
        "secret",
        rf"[\w.-]+:{_URL_PASSWORD}@(?:(?:tcp[46]?|unix|cloudsql)\(|/\w)",
        _is_url_password,
        prefilter=r"@\w*[(/]",
    ),
    Rule(
        "secret", r"""[\s="'][\w.-]+:([^\s/"'`\\]+)@[\w.-]+:\d{2,5}\b""", _is_url_password, prefilter=r"@[\w.-]+:\d\d"
    ),
    Rule("secret", rf"(?:\bsqlplus(?: -\w+)* |jdbc:oracle:\w+:)\w+/{_URL_PASSWORD}@", is_literal),
    Rule("secret", r"://([\w-]{20,})@", is_random),
    Rule("secret", r"(?i)[?&](?:sig|key|x-(?:amz|goog)-signature)=([\w%+/=-]{16,})", is_random),
    Rule("secret", rf"(?i){_AUTHORIZATION}(?:bearer|basic|token) +([\w.~+/=-]{{6,}})", is_literal),
    Rule("secret", rf"(?i)(?:bearer +|{_AUTHORIZATION})([\w.~+/=%-]+)", is_random),
    Rule("secret", rf"""(?i:\bcookie["']?: *|--cookie[ =])["']?({_COOKIE}(?:; ?{_COOKIE})*)""", is_literal),
    Rule("secret", r"(?:_session|SESSI(?:ON)?ID|\bsessionid)=([\w%.-]{24,})", is_random),
    Rule("secret", r"(?i:aws_secret_access_key|aws_session_token|_authToken)[ \t]+([\w+/=-]{20,})", is_random),
    Rule("secret", r"(?:PASSWORD|(?i:identified (?:with \w+ )?by|with password)) '([^'\n]+)'", is_literal),
    Rule("secret", r"\bmachine \S+\s+login \S+\s+password (\S+)", is_literal),
    Rule(
        "secret", r"(?m)(?:^|\s)[\w.*-]+:(?:543\d|6432):[\w*-]+:[\w*-]+:(\S+)$", is_literal, prefilter=":(?:543.|6432):"
    ),
    Rule("secret", rf"\b(?:requirepass|masterauth|vault login|htpasswd -\w*b\w* \S+ \S+) {ARGUMENT}", _is_argument),
    Rule("secret", rf"\B--(?:[a-z]+-)*(?:password|passphrase|secret|token|api-?key)[ =]{ARGUMENT}", _is_argument),
    Rule("secret", rf"\bcurl\b{_SAME_COMMAND}\s(?:-[a-zA-Z]*u ?|--user[ =]){_USER_AND_PASSWORD}", is_literal),
    Rule("secret", rf"\b(?:mysql(?:dump|admin)?|mariadb) (?:{_SAME_COMMAND}\s)??-p{ARGUMENT}", is_literal),
    Rule("secret", rf"\bsshpass\s-p ?{ARGUMENT}", is_literal),
    *(
        Rule(
            "secret",
            rf"\b(?:{program})\b{_SAME_COMMAND}\s{option}{ARGUMENT}",
            is_literal,
            prefilter=rf"\b(?:{program})\b",
        )
        for program, option in _SECRET_OPTIONS.items()
    ),
    Rule("secret", rf"\s-(?:(?:src|dest)?(?:store|key)pass|[Pp]assword) +{ARGUMENT}", _is_argument),
    Rule("secret", rf"-pass(?:in|out|word)?[ =]{QUOTE}pass:{BARE}", is_literal),
    Rule("secret", rf"ConvertTo-SecureString (?:-String )?{QUOTED}", is_literal),
    Rule("secret", rf"{_PRINTS}{ARGUMENT} *\|{_SAME_COMMAND}{_READS_SECRET}", is_literal, prefilter=_READS_SECRET),
    Rule("secret", rf"{_READS_SECRET}{_SAME_COMMAND}<<< *{ARGUMENT}", is_literal, prefilter=_READS_SECRET),
)
