"""Redaction rules for e-mail addresses and for phone, card and identity numbers."""

import re

from hardwon.core.lazy_regex import regex
from hardwon.signals.redaction.rule import START, PatternMatch, Rule

# The top-level domain tells an address from `x@self.weight`, `icon@2x.png` or `getty@tty1.service`.
_TOP_LEVEL_DOMAIN = regex(
    r"com|org|net|edu|gov|mil|int|info|biz|name|pro|dev|app|xyz|tech|cloud|online|site|email|mail|shop|store"
    r"|blog|club|live|life|team|top|vip|work|world|space|studio|agency|company|digital|systems|solutions"
    r"|network|software|health|group|media|asia|example|test|invalid|local|internal|corp"
    r"|(?!py|js|ts|rb|go|md|gz)[a-z]{2}"
)
_DOMAIN = r"(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}"
# A URL that is passed within another is encoded twice.
_ENCODED_AT = "%(?:25)?40"
_ENCODED_USER = r"\w(?:[\w.+-]|%(?:25)?2[Bb])*"
PHONE_NAME = r"(?:phone|mobile|\btel|手机(?:号)?|电话)(?:[ _-]?(?:number|no))?"
# Including the country code. E.164 allows 15 digits, but numbers that long are nearly always plain integers.
_PHONE_DIGITS = range(10, 14)
# Eleven digits that are a multiple of the page size are a byte count: 16 GiB is 17179869184 bytes.
_PAGE_BYTES = 4096
# Most Chinese mobile numbers have one of these prefixes. Others need more context to count as phone numbers.
_COMMON_MOBILE_PREFIXES = ("13", "15", "18")
_ABOUT_PHONES = regex(r"(?i)phone|mobile|\b(?:tel|sms|wechat|call me|contact)\b|手机|电话|联系|微信")
_ABOUT_IDS = regex(
    r"(?i:(?<![a-z])(?:gh|ci|(?:re)?runs?|jobs?|ids?|builds?|workflows?|actions|pipelines?|checks?|artifacts?|comments?"
    r"|push|pull_request|completed|in_progress|queued|success|fail\w*|bytes|size)(?![a-z]))|[a-z]Id\b|\d+m\d+s"
)
_CARD_ISSUER = regex(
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


def _is_email(hit: PatternMatch) -> bool:
    user, domain = re.split(f"@|{_ENCODED_AT}", hit.value, maxsplit=1)
    is_login = user == "git" or hit.follows(r"://(?:\S*:)?|\bssh +(?:-\w+ +(?:\S+ +)?)*") or hit.precedes(r":[\w~/]")
    is_code = hit.precedes(r"[(_]") or domain.startswith(("self.", "np."))
    is_decorator = hit.follows(r"\\") and len(user) == 1  # `\n@pytest.mark`, in escaped code.
    ending = domain.rpartition(".")[2].lower()
    return bool(_TOP_LEVEL_DOMAIN.fullmatch(ending)) and not (is_login or is_code or is_decorator)


def _stands_alone(hit: PatternMatch) -> bool:
    """Return whether digits are a separate number, and not part of a float, a sum, a path or a longer id."""
    return not (
        hit.follows(r"(?<!\\)\w[.+-]?|[/*^#]|\s[*/+] |(?:^|[\s(\[=])[.-]")
        or hit.precedes(r"[\w/*^]|[.-]\w|\.[,\])]| [*/+] ")
    )


def _digits(hit: PatternMatch) -> str:
    return re.sub(r"\D", "", hit.value)


def _is_international_phone(hit: PatternMatch) -> bool:
    is_float_or_date = re.match(r"\+(?:\d+\.\d+(?: |$)|\d{4}-\d\d-\d\d)", hit.value)
    return len(_digits(hit)) in _PHONE_DIGITS and not is_float_or_date and _stands_alone(hit)


def _is_chinese_mobile(hit: PatternMatch) -> bool:
    """Decide from the rest of the line, since eleven bare digits may as well be the id of a CI run or a comment."""
    if int(_digits(hit)) % _PAGE_BYTES == 0 or not _stands_alone(hit):
        return False
    line = f"{hit.before} {hit.after}"
    if not hit.value.isdigit() or _ABOUT_PHONES.search(line):
        return True
    is_likely = hit.value.startswith(_COMMON_MOBILE_PREFIXES) or re.search("[\u4e00-\u9fff]", line)
    return bool(is_likely) and not _ABOUT_IDS.search(line)


def _is_card(hit: PatternMatch) -> bool:
    digits = _digits(hit)
    return bool(_CARD_ISSUER.fullmatch(digits)) and _passes_luhn(digits) and _stands_alone(hit)


def _passes_luhn(digits: str) -> bool:
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(number, 10)) for number in weighted) % 10 == 0


RULES = (
    Rule("email", rf"{START}(\w[\w.%+-]*@{_DOMAIN})\b", _is_email),
    Rule(
        "email",
        rf"(?:%(?:25)?[0-9A-Fa-f]{{2}}|{START})({_ENCODED_USER}{_ENCODED_AT}{_DOMAIN})\b",
        _is_email,
        prefilter=_ENCODED_AT,
    ),
    Rule(
        "phone",
        r"(\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d(?:[.-]?\d| \d\d){3,})",
        _is_international_phone,
    ),
    Rule(
        "phone",
        r"((?:\b1[ -])?(?:\([2-9]\d\d\) ?|[2-9]\d\d-)\d{3}-\d{4}|[2-9]\d\d\.\d{3}\.\d{4})\b",
        _stands_alone,
    ),
    Rule("phone", rf"{START}(1[3-9]\d(?:\d{{8}}|[ -]\d{{4}}[ -]\d{{4}}))\b", _is_chinese_mobile),
    Rule("phone", rf"""(?i:{PHONE_NAME})["']? ?(?:[:=]|：|is)? ?["']?(\+?\d(?:[ -]?\d){{6,14}})\b"""),
    Rule(
        "card",
        rf"{START}([2-6]\d{{13,18}}|[2-6]\d{{3}}(?:(?:[ -]\d{{4}}){{3}}|[ -]\d{{6}}[ -]\d{{4,5}}))\b",
        _is_card,
    ),
    # A US social security number, and a Chinese resident's number, which holds a date of birth.
    Rule("identity", rf"{START}([0-8]\d\d-\d\d-\d{{4}})\b", _stands_alone),
    Rule("identity", rf"{START}([1-8]\d{{5}}(?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d{{4}}[\dX])\b", _stands_alone),
)
