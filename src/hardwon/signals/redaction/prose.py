"""Credentials that a sentence gives away."""

import re

from hardwon.core.lazy_regex import regex
from hardwon.signals.redaction.rule import PatternMatch, Rule
from hardwon.signals.redaction.value_heuristics import QUOTED, is_literal, is_random

# Patterns match bytes, so a Chinese character can be in no class, and needs a group to be optional.
_SPOKEN_PASSWORD = r"(?:(?i:pass(?:word|wd|phrase|code)|\bpwd?\b)|\bPIN|密码|口令)"
_SPOKEN_TOKEN = (
    r"(?:(?i:token|secret|credentials?|(?:api|access|secret|private|license|signing)[ _-]?key)|密钥|秘钥|令牌)"
)
# In other languages, only a word that can be nothing but a password is taken.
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
_SPOKEN_VALUE = rf"(?:{QUOTED}|`([^`\s]+)`|(?:“|「|\*\*)([!-~]+?)(?:”|」|\*\*)|{_WORD})"
# A password that is handed over may hold any sign, so it runs to the next space.
_TYPED_VALUE = rf"""(?:{QUOTED}|`([^`\s]+)`|([!-~]*[!#-&(-+/-9<-\[\]^_a-~]))"""
_CLAUSE_END = r"[`*]*\s*(?:$|[.,;)，。；])"
_PROMPT_OR_ERROR = r"(?i:\[sudo\]|\b(?:enter|error|invalid|wrong|bad|missing|fail\w*)\b).*"
_SHORTEST_PASSWORD = 4
# What is said about a secret can hold digits too.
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


def _is_spoken_token(hit: PatternMatch) -> bool:
    return is_random(hit) and not (_DESCRIPTION.fullmatch(hit.value) or hit.precedes(r"\("))


def _may_be_password(hit: PatternMatch) -> bool:
    word = hit.value.rstrip("!")
    is_description = _DESCRIPTION.fullmatch(word) or _STATE.fullmatch(word) or hit.precedes(r"\(")
    return len(word) >= _SHORTEST_PASSWORD and not is_description and is_literal(hit)


def _looks_like_password(hit: PatternMatch) -> bool:
    """Whether a word can only be a password, even where no verb says that it is."""
    is_mixed = re.search(r"[A-Za-z](?:\d|[@#$%^&*!~]\w)|\d[A-Za-z]", hit.value) and " " not in hit.value
    is_field = re.fullmatch(r"password\d", hit.value) and hit.follows("password ")
    is_number = hit.value.isdigit() and hit.precedes(_CLAUSE_END)
    return bool(is_mixed or is_number) and not is_field and _may_be_password(hit)


def _is_spoken_password(hit: PatternMatch) -> bool:
    """Whether the word after "the password is" is the password, rather than something said about it."""
    if _looks_like_password(hit):
        return True
    word = hit.value.rstrip("!")
    # Without a dictionary, a plain word counts only where someone is plainly handing over a login.
    is_handed_over = hit.follows(r"(?i:\b(?:my|our|user ?name|log ?in as|sign in as)\b|密码|口令).*")
    is_plain = word.isalpha() and hit.precedes(_CLAUSE_END) and (is_handed_over or _DEFAULT_PASSWORD.fullmatch(word))
    return bool(is_plain or word.isdigit() or hit.follows(r"[\"'“「]")) and _may_be_password(hit)


def _is_labelled_password(hit: PatternMatch) -> bool:
    """After "password for staging:" a plain word counts if it ends the line. A prompt is followed by a message."""
    ends_line = hit.precedes(r"[`*\"'.!]*\s*$") and not hit.follows(_PROMPT_OR_ERROR)
    return _is_spoken_password(hit) or (ends_line and _may_be_password(hit))


RULES = (
    Rule("secret", rf"[a-z] password ?[:=] +{_TYPED_VALUE}", _is_labelled_password, cue="[a-z] password ?[:=]"),
    Rule("secret", f"{_SPOKEN_PASSWORD}{_FOR_WHAT}{_TYPED_VALUE}", _is_labelled_password, cue=_SPOKEN_PASSWORD),
    Rule("secret", f"{_SPOKEN_TOKEN}{_FOR_WHAT}{_TYPED_VALUE}", _is_spoken_token, cue=f"{_SPOKEN_TOKEN} [ftoi(]"),
    Rule("secret", rf"{_LOGIN}[\w.@-]+(?: ?/ ?|:){_TYPED_VALUE}", _looks_like_password, cue=_LOGIN),
    Rule("secret", f"{_SPOKEN_PASSWORD}{_IS}{_SPOKEN_VALUE}", _is_spoken_password, cue=_SPOKEN_PASSWORD),
    Rule("secret", f"{_SPOKEN_TOKEN}{_IS}{_SPOKEN_VALUE}", _is_spoken_token, cue=_SPOKEN_TOKEN),
    Rule("secret", f"{_CHANGE}{_SPOKEN_PASSWORD} to {_SPOKEN_VALUE}", _looks_like_password, cue=_SPOKEN_PASSWORD),
    Rule("secret", f"(?:{_SPOKEN_PASSWORD}:? +|密码:?|口令:?){_WORD}", _looks_like_password, cue=_SPOKEN_PASSWORD),
    Rule("secret", f"{_FOREIGN_PASSWORD}{_FOREIGN_IS}{_SPOKEN_VALUE}", _looks_like_password, cue=_FOREIGN_PASSWORD),
    Rule("secret", f"{_SPOKEN_VALUE}{_AS_PASSWORD}", _looks_like_password, cue=_AS_PASSWORD),
    Rule("secret", rf"{_SPOKEN_TOKEN}(?::? +| to )([\w+/=-]{{16,}})", _is_spoken_token, cue=_SPOKEN_TOKEN),
)
