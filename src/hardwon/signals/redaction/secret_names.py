"""Judge from the name of a variable, a setting or a field how likely its value is to be a secret."""

import re
from enum import IntEnum
from functools import lru_cache

from hardwon.core.lazy_regex import regex
from hardwon.signals.redaction.value_heuristics import CODE_WORD, is_real_value, looks_random

SECRET_WORD = r"(?i:pass|pw|secret|token|key|auth|cred|salt)"
"""Every name that suggests a secret contains one of these."""

_PURPOSE = "api|access|secret|private|account|signing|encryption|master|licen[cs]e|subscription|app|auth|jwt|hmac"
_SURE = rf"pass_?(?:word|wd|phrase|code)|(?:{_PURPOSE})_?key|secret|(?:access|auth|api|refresh)_?token"
_LIKELY = r"token|\b(?:(?:db|pg|sql|smtp|ftp|ssh|admin|root)?pass|pwd?|pswd|auth|creds?|credentials?|salt)"
# Suffixes that only say which secret is meant, as in `DB_PASSWORD_PROD`.
_QUALIFIER = (
    r"prod|production|stag(?:e|ing)|dev|development|test|qa|uat|live|local|old|new|current|previous|primary|secondary"
    r"|backup|replica|admin|root|ro|rw|v?\d+|value|base|b64|base64|hex|plain|raw|confirm(?:ation)?"
)
# Suffixes which show that the value only describes a secret, as in `PASSWORD_FILE`.
_METADATA_SUFFIX = regex(
    r"\b(?:file(?:name)?|path|dir|url|uri|endpoint|host|port|user(?:name)?|name|id|arn|ref|env|var|command|cmd|helper"
    r"|source|store|provider|backend|manager|class|type|kind|format|method|mode|scheme|algorithm|alg|hash(?:ers?)?|sha\d*"
    r"|fingerprint|pattern|regexp?|field|label|prompt|message|msg|error|text|header|prefix|suffix|policy|validators?"
    r"|len(?:gth)?|min|max|size|count|limit|usage|budget|rounds|ttl|timeout|lifetime|age|expir\w+|days|hours|minutes"
    r"|seconds|at|required|enabled|disabled|reset|scopes?|issuer|audience|version|region|stdin|sock|domain)\b"
)
_NON_SECRET_PREFIX = regex(
    r"\b(?:public|pub|publishable|cache|sort|primary|foreign|partition|idempotency|gpg|page|next|host)\b"
)
_WORD = regex(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+")
# A generated key of 96 bits. Keys of maps and of caches are mostly shorter, or made of words.
_MIN_KEY_LENGTH = 16


class Secrecy(IntEnum):
    """How strongly a name suggests that its value is a secret."""

    NONE = 0
    POSSIBLE = 1
    """A name like `key`: only a long, random value is a secret."""
    LIKELY = 2
    """A name like `token`, which lexers use too: a random value is a secret."""
    SURE = 3
    """A name like `password`: any value is a secret."""

    def covers(self, value: str) -> bool:
        """Return whether a value under such a name is a secret."""
        if self is Secrecy.SURE:
            return is_real_value(value) and not CODE_WORD.fullmatch(value)
        if self is Secrecy.POSSIBLE and (len(value) < _MIN_KEY_LENGTH or _is_made_of_words(value)):
            return False
        return self is not Secrecy.NONE and looks_random(value)


@lru_cache(maxsize=4096)
def secrecy_of(name: str) -> Secrecy:
    words = " ".join(_WORD.findall(name.replace("1password", ""))).lower()
    # In an upper-case environment variable, these words do not mean a lexer's token or a `first_pass`.
    likely = Secrecy.SURE if name.isupper() and re.search(r"TOKEN|[A-Z]_?PASS|_PW", name) else Secrecy.LIKELY
    for secrecy, keyword in ((Secrecy.SURE, _SURE), (likely, _LIKELY), (Secrecy.POSSIBLE, "key")):
        found = re.fullmatch(rf"(.*)(?:{keyword.replace('_', ' ')})\d*\b(.*)", words)
        if not found or _METADATA_SUFFIX.search(found[2]):
            continue
        if secrecy is not Secrecy.SURE and _NON_SECRET_PREFIX.search(found[1]):
            return Secrecy.NONE
        is_exact = re.fullmatch(rf"(?: (?:{_QUALIFIER}))*", found[2]) or (name.isupper() and "PASS" in name)
        return secrecy if is_exact else min(secrecy, Secrecy.LIKELY if name.isupper() else Secrecy.POSSIBLE)
    return Secrecy.NONE


def _is_made_of_words(value: str) -> bool:
    """Return whether a value is mostly words and not random, like `build-cache-linux-3f2a9c`, a path or a date."""
    parts = re.split(r"[-_./:]", value)
    words = [part for part in parts if re.fullmatch(r"(?:[A-Z]?[a-z]{3,})+\d{0,2}|[A-Z]{3,}", part)]
    return len(words) > 1 or 3 * sum(map(len, words)) > len(value) or re.match(r"\d{4}-\d\d-\d\d", value) is not None
