"""Redaction rules for credentials in natural-language sentences."""

import re

from hardwon.core.lazy_regex import regex
from hardwon.signals.redaction.rule import PatternMatch, Rule
from hardwon.signals.redaction.value_heuristics import QUOTED, is_literal, is_random

# Patterns match bytes, so a Chinese character cannot be in a character class, and needs a group to be optional.
_PASSWORD_WORD = r"(?:(?i:pass(?:word|wd|phrase|code)|\bpwd?\b)|\bPIN|密码|口令)"
_TOKEN_WORD = (
    r"(?:(?i:token|secret|credentials?|(?:api|access|secret|private|license|signing)[ _-]?key)|密钥|秘钥|令牌)"
)
# For these languages, a value is redacted only if it can be nothing but a password.
_FOREIGN_PASSWORD = (
    r"(?:(?i:passwort|kennwort|mot de passe|contraseña|\bsenha|wachtwoord|hasło)|(?:П|п)ароль|パスワード|비밀번호)"
)
_FOREIGN_IS = r"(?:(?: [^\s:]+){0,3}? (?:ist|lautet|est|es|é|is|to|—|-) +|(?: [^\s:]+){0,3}? ?: +|(?:は|는|：) *| +)"
_AS_PASSWORD = r" (?:as|for|is) (?:the|my|our|your|its|a) (?:\w+ )?(?i:pass(?:word|phrase))\b"
_OF_WHAT = r"(?: (?:for|of|to|on|in)(?: [\w@./-]+){1,4}?)?"
_IS = (
    rf"(?:{_OF_WHAT}(?: (?:is|was|will be|should be)(?: now| still| just)?"
    r"|(?: is| was| has been)? (?:set|changed) to):? +"
    r"|'s | ?(?:就是|是|为|(?:改|设|设置|重置)(?:为|成))(?:：|:)? *| ?： *)"
)
_FOR_WHAT = r"(?: (?:for|of|to|on|in)(?: [\w@./'-]+){1,5}| \([\w @./-]+\))(?: ?[:=]| [=-]>| -| is) +"
_LOGIN = r"\b(?i:cred(?:ential)?s|log ?in|sign in)(?:(?: (?:for|to|on)(?: [\w./-]+){1,3})?(?::| are| is)| with| as) +"
_CHANGE = r"\b(?i:(?:re)?set|changed?|updated?|rotated?) (?:\w+ ){0,3}"
# Printable ASCII, without the punctuation that ends the sentence.
_WORD = r"([!#-&*-;=?-\[^_a-z~]*[!#-&*+/-9=@-Z^_a-z~])"
_PROSE_VALUE = rf"(?:{QUOTED}|`([^`\s]+)`|(?:“|「|\*\*)([!-~]+?)(?:”|」|\*\*)|{_WORD})"
# A password that is explicitly labelled may contain any character, so it runs to the next space.
_LABELLED_VALUE = rf"""(?:{QUOTED}|`([^`\s]+)`|([!-~]*[!#-&(-+/-9<-\[\]^_a-~]))"""
_CLAUSE_END = r"[`*]*\s*(?:$|[.,;)，。；])"
_PROMPT_OR_ERROR = r"(?i:\[sudo\]|\b(?:enter|error|invalid|wrong|bad|missing|fail\w*)\b).*"
_SHORTEST_PASSWORD = 4
# Words that describe a secret, which can contain digits too.
_DESCRIPTION = regex(
    r"""(?x)
      [A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+ | [~.]*/[\w./@-]* | \w+://.* | [a-z_.-]+(?:/[a-z_.-]+)+  # where it is kept
    | [A-Za-z_]*(?:\.[A-Za-z_]+\d?)+ | [\w.]+\([\w.,"'=\ ]*\) | -[\w=-]*  # a file, code, an option
    | (?i: (?:sha|md|aes|rsa|[hre]s|ed|utf|base|argon|pbkdf|oauth|uuid|ipv|x|v|k)-?v?\d+(?:id|s)?(?:[-_.]\w+)*\$?
         | 1password | (?:new|old)_password\d?
         | \d+(?:[-~+]\d*)?-?(?:bits?|bytes?|char(?:acter)?s?|digits?|days?|hours?|min(?:ute)?s?)(?:-\w+)*
         | \d{1,3}[-~+]\d{0,3} | \d{4}-\d\d-\d\d.* )
    """
)
_DEFAULT_PASSWORD = regex(r"(?i)admin|root|postgres|guest|changeme|changeit|letmein|qwerty|swordfish|password")
_STATE = regex(
    r"(?i)[a-z]+(?:ed|ing|ble|al|ive|ly|ent|ory|less)|(?:in|un)?(?:valid|correct|secure|safe|set|known)|wrong|right|empty"
    r"|blank|weak|strong|short|long|fine|good|okay|same|secret|private|public|random|unique|hidden|gone|lost|stale"
    r"|here|there|below|above|elsewhere|none|null|bcrypt|scrypt|vault|plaintext"
)


def _is_stated_token(hit: PatternMatch) -> bool:
    return is_random(hit) and not (_DESCRIPTION.fullmatch(hit.value) or hit.precedes(r"\("))


def _may_be_password(hit: PatternMatch) -> bool:
    word = hit.value.rstrip("!")
    is_description = _DESCRIPTION.fullmatch(word) or _STATE.fullmatch(word) or hit.precedes(r"\(")
    return len(word) >= _SHORTEST_PASSWORD and not is_description and is_literal(hit)


def _looks_like_password(hit: PatternMatch) -> bool:
    """Return whether a word can only be a password, even if the sentence does not say that it is one."""
    is_mixed = re.search(r"[A-Za-z](?:\d|[@#$%^&*!~]\w)|\d[A-Za-z]", hit.value) and " " not in hit.value
    is_field = re.fullmatch(r"password\d", hit.value) and hit.follows("password ")
    is_number = hit.value.isdigit() and hit.precedes(_CLAUSE_END)
    return bool(is_mixed or is_number) and not is_field and _may_be_password(hit)


def _is_stated_password(hit: PatternMatch) -> bool:
    """Return whether the word after "the password is" is the password, rather than a description of it."""
    if _looks_like_password(hit):
        return True
    word = hit.value.rstrip("!")
    # There is no dictionary to check against, so a plain word counts only if someone is clearly sharing a login.
    is_shared_login = hit.follows(r"(?i:\b(?:my|our|user ?name|log ?in as|sign in as)\b|密码|口令).*")
    is_plain = word.isalpha() and hit.precedes(_CLAUSE_END) and (is_shared_login or _DEFAULT_PASSWORD.fullmatch(word))
    return bool(is_plain or word.isdigit() or hit.follows(r"[\"'“「]")) and _may_be_password(hit)


def _is_labelled_password(hit: PatternMatch) -> bool:
    """Return whether the word after a label such as "password for staging:" is the password.

    A plain word counts if it ends the line, unless the line is a prompt or an error, where a message follows the label.
    """
    ends_line = hit.precedes(r"[`*\"'.!]*\s*$") and not hit.follows(_PROMPT_OR_ERROR)
    return _is_stated_password(hit) or (ends_line and _may_be_password(hit))


RULES = (
    Rule(
        "secret", rf"[a-z] password ?[:=] +{_LABELLED_VALUE}", _is_labelled_password, prefilter="[a-z] password ?[:=]"
    ),
    Rule("secret", f"{_PASSWORD_WORD}{_FOR_WHAT}{_LABELLED_VALUE}", _is_labelled_password, prefilter=_PASSWORD_WORD),
    Rule("secret", f"{_TOKEN_WORD}{_FOR_WHAT}{_LABELLED_VALUE}", _is_stated_token, prefilter=f"{_TOKEN_WORD} [ftoi(]"),
    Rule("secret", rf"{_LOGIN}[\w.@-]+(?: ?/ ?|:){_LABELLED_VALUE}", _looks_like_password, prefilter=_LOGIN),
    Rule("secret", f"{_PASSWORD_WORD}{_IS}{_PROSE_VALUE}", _is_stated_password, prefilter=_PASSWORD_WORD),
    Rule("secret", f"{_TOKEN_WORD}{_IS}{_PROSE_VALUE}", _is_stated_token, prefilter=_TOKEN_WORD),
    Rule("secret", f"{_CHANGE}{_PASSWORD_WORD} to {_PROSE_VALUE}", _looks_like_password, prefilter=_PASSWORD_WORD),
    Rule("secret", f"(?:{_PASSWORD_WORD}:? +|密码:?|口令:?){_WORD}", _looks_like_password, prefilter=_PASSWORD_WORD),
    Rule(
        "secret", f"{_FOREIGN_PASSWORD}{_FOREIGN_IS}{_PROSE_VALUE}", _looks_like_password, prefilter=_FOREIGN_PASSWORD
    ),
    Rule("secret", f"{_PROSE_VALUE}{_AS_PASSWORD}", _looks_like_password, prefilter=_AS_PASSWORD),
    Rule("secret", rf"{_TOKEN_WORD}(?::? +| to )([\w+/=-]{{16,}})", _is_stated_token, prefilter=_TOKEN_WORD),
)
