"""Credentials, known by their form, by their place, or by what a sentence calls them."""

import re

from hardwon.signals.redaction.rule import START, Hit, Rule

# A random token is at least this long. Shorter ones belong to lexers and to prose.
_TOKEN_LENGTH = 8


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

# A key may be shown with line numbers, as a diff, or within a JSON string.
_KEY_BREAK = r"(?:[\s>+#:|-]|\\+[nr]|\d+(?:[\t:|]|→))*"
_KEY_LINE = r"[A-Za-z0-9+/=]{16,}"
_KEY_BEGIN = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_END = r"-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_HEADERS = rf"(?:{_KEY_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.-]*)*"
_KEY_TAIL = rf"(?:{_KEY_BREAK}[A-Za-z0-9+/=]+){{0,2}}{_KEY_BREAK}{_KEY_END}"


# Secrets that are known by their place

_KEY_NAME = r"(?:api|access|secret|private|account|signing|encryption|master|license|subscription)[_-]?key"
SECRET_NAME = rf"pass(?:word|wd|phrase)|[_.-](?:pass|pwd)|secret|token|_auth|secret_key_base|{_KEY_NAME}"
_ASSIGNED = rf"""(?i:{SECRET_NAME})(?:\\?["']\]?)?[ \t]*(?::[ ]?\w+ = |:=|=>|[=:])[ \t]*"""
_QUOTED = r"""(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\\"([^"\\\n]+)\\")"""
# It ends where the shell would end a word, so that a redacted command still parses.
_BARE = r"""([^\s"'`\\;&|<>(),]+)"""
_ARGUMENT = f"(?:{_QUOTED}|{_BARE})"
_SAME_COMMAND = r"(?:[^\n|;&]|\\\n)*?"

_COOKIE = r"""[\w.-]+=[^\s"'`\\;]+"""
_USER_AND_PASSWORD = rf"""(?:"[^\s:"]*:([^"\n]+)"|'[^\s:']*:([^'\n]+)'|[^\s:"']*:{_ARGUMENT})"""
_AUTHORIZATION = r"""authorization[\\"'\]]* ?[:=][ \\"']*"""

# These names settle it. Lexers have a `token` too, so the others need a value that looks random.
_SURE_NAME = rf"pass(?:word|wd|phrase)|pwd|secret|{_KEY_NAME}|(?:access|auth|api)[_-]?token|authorization|cookie"
_QUOTE = r"""(?:\\?["'])?"""
_NEXT_FIELD = rf"{_QUOTE},?{_KEY_BREAK}{_QUOTE}"
_ELEMENT_TEXT = r"\s*(?:<!\[CDATA\[([^\n]+?)\]\]>|([^<>\s](?:[^<>\n]*[^<>\s])?))\s*</"
_SETTER = (
    r"\b(?:ENV|(?i:setx(?: /m)?|setenv)|set(?: -[gxU]+)+"
    r"|(?:config|configure|env|secrets|variables?)[ :]set|git config(?: --\w+)?)"
)
# Ways to give a name its value other than by assignment. `§` stands for the name.
_NAMINGS = (
    rf"<§(?: [^<>\n]*)?>{_ELEMENT_TEXT}",
    rf"<(?i:name|key)>§</\w+>\s*<(?i:value|string)>{_ELEMENT_TEXT}",
    rf"(?i:name|key){_QUOTE} ?[:=] *{_QUOTE}§{_NEXT_FIELD}(?i:(?:parameter)?value){_QUOTE} ?[:=] *{_ARGUMENT}",
    rf"{_SETTER} +{_QUOTE}§{_QUOTE} +{_ARGUMENT}",
    rf"""(?i:setenv|putenv|setEnvironmentVariable|setProperty|header)\(["']§["'], *{_QUOTED}""",
)

# Options that take a secret in these programs, and mean something else in others.
_SECRET_OPTIONS = {
    r"(?:docker|podman|helm registry|az|oc|cf) login|mongo(?:sh|dump|restore|import|export)?": "-p ?",
    r"sqlcmd|bcp|osql|zip|unzip|mosquitto_[ps]ub": "-P ?",
    r"redis-cli": "-a ",
    r"ldap(?:search|add|modify|delete|whoami)": "-w ",
    r"gh secret set": "(?:-b ?|--body[ =])",
    r"keyvault secret set|secretsmanager": "--(?:value|secret-string)[ =]",
}
_READS_SECRET = (
    r"(?:--(?:password|passphrase|token)-stdin|--with-token|\bsudo -S|\bchpasswd|\bsecret (?:set|put|create))\b"
)
_PRINTS = r"""\b(?:echo(?: -[ne]+)?|printf(?: ["']?%s(?:\\n)?["']?)?) +"""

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


def _is_literal(hit: Hit) -> bool:
    """Whether this is a value, rather than something that stands in for one."""
    return not _PLACEHOLDER.match(hit.value)


def _is_random(hit: Hit) -> bool:
    value = hit.value
    mixed = re.search(r"\d[A-Za-z]|[A-Za-z]\d{3}|(?:[a-z][A-Z]{2}.*){2}|\d{8}|[A-Za-z]\d$", value)
    return len(value) >= _TOKEN_LENGTH and " " not in value and bool(mixed) and _is_literal(hit)


def _is_quoted_secret(hit: Hit) -> bool:
    # In `input("Password: ") or ""`, what seems quoted lies between two strings.
    if hit.value[0] in " )," or _CODE_WORD.fullmatch(hit.value):
        return False
    # Parsers have tokens too, and `first_pass` is no password.
    if hit.follows(r"(?:(?i:(?<!access.)(?<!auth.)(?<!api.)token)|[_.-]pass)\W+"):
        return _is_random(hit)
    return _is_literal(hit)


def _is_bare_secret(hit: Hit) -> bool:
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


def _is_argument(hit: Hit) -> bool:
    """Whether an option was given a value, rather than listed in a usage message or named in prose."""
    is_prose = re.fullmatch(r"-.*|\[.*|[A-Z_]+\]?|option|flag|argument|is|to|and|or|for|was", hit.value)
    return not is_prose and _is_literal(hit)


def _is_value(hit: Hit) -> bool:
    """Whether a name was given a value, rather than code, a file or another variable."""
    is_reference = re.match(r"[~.]*/|[A-Za-z]:(?:[\\/]|$)|[!*&=-]|[A-Z]+(?:_[A-Z]+)+$", hit.value)
    is_code = hit.precedes(r"\(") or _CODE_WORD.fullmatch(hit.value) or re.match(r"[a-z_]+[.\[][a-z_]", hit.value)
    return _is_random(hit) if is_reference else not is_code and _is_literal(hit)


def _is_pwd(hit: Hit) -> bool:
    """`pwd` is a password in a connection string, and elsewhere mostly the working directory."""
    is_in_connection = hit.follows(r"=[^;]*; ?\w+ ?= ?") or hit.precedes(r"; ?[\w ]+=")
    is_path = re.search(r"[/\\]", hit.value) if not is_in_connection else hit.value.startswith("/")
    return not is_path and _is_value(hit) and (is_in_connection or _is_random(hit))


# Secrets that a sentence gives away

# Patterns match bytes, so a Chinese character can be in no class, and needs a group to be optional.
_SPOKEN_PASSWORD = r"(?:(?i:pass(?:word|wd|phrase|code)|\bpwd)|\bPIN|密码|口令)"
_SPOKEN_TOKEN = (
    r"(?:(?i:token|secret|credentials?|(?:api|access|secret|private|license|signing)[ _-]?key)|密钥|秘钥|令牌)"
)
_OF_WHAT = r"(?: (?:for|of|to|on|in)(?: [\w@./-]+){1,4}?)?"
_IS = (
    rf"(?:{_OF_WHAT}(?: (?:is|was|will be|should be)(?: now| still| just)?"
    r"|(?: is| was| has been)? (?:set|changed) to):? +"
    r"|'s | ?(?:就是|是|为|(?:改|设|设置|重置)(?:为|成))(?:：|:)? *| ?： *)"
)
_CHANGE = r"\b(?i:(?:re)?set|changed?|updated?|rotated?) (?:\w+ ){0,3}"
# Printable ASCII, without the punctuation that ends the sentence.
_WORD = r"([!#-&*-;=?-\[^_a-z~]*[!#-&*+/-9=@-Z^_a-z~])"
_SPOKEN_VALUE = rf"(?:{_QUOTED}|`([^`\s]+)`|(?:“|「|\*\*)([!-~]+?)(?:”|」|\*\*)|{_WORD})"
_CLAUSE_END = r"[`*]*\s*(?:$|[.,;)，。；])"
_SHORTEST_PASSWORD = 4
# What is said about a secret can hold digits too.
_DESCRIPTION = re.compile(
    r"""(?x)
      [A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+ | [~.]*/.* | \w+://.* | [a-z_.-]+(?:/[a-z_.-]+)+   # where it is kept
    | [A-Za-z_]*(?:\.[A-Za-z_]+\d?)+ | [\w.]+\(.*\) | -.*                              # a file, code, an option
    | (?i: (?:sha|md|aes|rsa|[hre]s|ed|utf|base|argon|pbkdf|oauth|uuid|ipv|x|v|k)-?v?\d+(?:id|s)?(?:[-_.]\w+)*\$?
         | 1password | (?:new|old)_password\d?
         | \d+(?:[-~+]\d*)?-?(?:bits?|bytes?|char(?:acter)?s?|digits?|days?|hours?|min(?:ute)?s?)(?:-\w+)*
         | \d{1,3}[-~+]\d{0,3} | \d{4}-\d\d-\d\d.* )
    """
)
_DEFAULT_PASSWORD = re.compile(r"(?i)admin|root|postgres|guest|changeme|changeit|letmein|qwerty|swordfish|password")
_STATE = re.compile(
    r"(?i)[a-z]+(?:ed|ing|ble|al|ive|ly|ent|ory|less)|(?:in|un)?(?:valid|correct|secure|safe|set|known)|wrong|right|empty"
    r"|blank|weak|strong|short|long|fine|good|okay|same|secret|private|public|random|unique|hidden|gone|lost|stale"
    r"|here|there|below|above|elsewhere|none|null|bcrypt|scrypt|vault|plaintext"
)


def _is_spoken_token(hit: Hit) -> bool:
    return _is_random(hit) and not (_DESCRIPTION.fullmatch(hit.value) or hit.precedes(r"\("))


def _may_be_password(hit: Hit) -> bool:
    word = hit.value.rstrip("!")
    is_description = _DESCRIPTION.fullmatch(word) or _STATE.fullmatch(word) or hit.precedes(r"\(")
    return len(word) >= _SHORTEST_PASSWORD and not is_description and _is_literal(hit)


def _looks_like_password(hit: Hit) -> bool:
    """Whether a word can only be a password, even where no verb says that it is."""
    is_mixed = re.search(r"[A-Za-z](?:\d|[@#$%^&*!]\w)|\d[A-Za-z]", hit.value) and " " not in hit.value
    is_field = re.fullmatch(r"password\d", hit.value) and hit.follows("password ")
    is_number = hit.value.isdigit() and hit.precedes(_CLAUSE_END)
    return bool(is_mixed or is_number) and not is_field and _may_be_password(hit)


def _is_spoken_password(hit: Hit) -> bool:
    """Whether the word after "the password is" is the password, rather than something said about it."""
    if _looks_like_password(hit):
        return True
    word = hit.value.rstrip("!")
    # Without a dictionary, a plain word counts only where someone is plainly handing over a login.
    is_handed_over = hit.follows(r"(?i:\b(?:my|our|user ?name|log ?in as|sign in as)\b|密码|口令).*")
    is_plain = word.isalpha() and hit.precedes(_CLAUSE_END) and (is_handed_over or _DEFAULT_PASSWORD.fullmatch(word))
    return bool(is_plain or word.isdigit() or hit.follows(r"[\"'“「]")) and _may_be_password(hit)


RULES = (
    Rule("secret", f"{START}({'|'.join(_KEY_FORMATS.values())})"),
    # Output gets cut short, so a key may lack either end.
    Rule("secret", f"({_KEY_BEGIN}{_KEY_HEADERS}(?:{_KEY_BREAK}{_KEY_LINE})+(?:{_KEY_TAIL})?)", cue=_KEY_BEGIN),
    Rule("secret", f"{START}((?:{_KEY_LINE}{_KEY_BREAK})+{_KEY_TAIL})", cue=_KEY_END),
    Rule("secret", r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})"),
    Rule("secret", r"""://[^\s/:@"'\[]*:([^\s/"'`\\]+)@[\w\[$]""", _is_literal),
    Rule("secret", r"://([\w-]{20,})@", _is_random),
    Rule("secret", r"(?i)[?&](?:sig|key|x-(?:amz|goog)-signature)=([\w%+/=-]{16,})", _is_random),
    Rule("secret", rf"(?i){_AUTHORIZATION}(?:bearer|basic|token) +([\w.~+/=-]{{6,}})"),
    Rule("secret", rf"(?i)(?:bearer +|{_AUTHORIZATION})([\w.~+/=-]+)", _is_random),
    Rule("secret", rf"""(?i:\bcookie["']?: *|--cookie[ =])["']?({_COOKIE}(?:; ?{_COOKIE})*)""", _is_literal),
    Rule("secret", r'"auth": ?"([A-Za-z0-9+/=]{16,})"', _is_random),
    Rule("secret", f"{_ASSIGNED}[bru]?{_QUOTED}", _is_quoted_secret),
    Rule("secret", f"{_ASSIGNED}{_BARE}", _is_bare_secret),
    Rule("secret", r"(?i:aws_secret_access_key|aws_session_token|_authToken)[ \t]+([\w+/=-]{20,})", _is_random),
    Rule("secret", r"(?:PASSWORD|(?i:identified by|with password)) '([^'\n]+)'", _is_literal),
    Rule("secret", r"\bmachine \S+\s+login \S+\s+password (\S+)", _is_literal),
    Rule(
        "secret",
        rf"\B--(?:[a-z]+-)*(?:password|passphrase|secret|token|api-?key)[ =]{_ARGUMENT}",
        _is_argument,
    ),
    Rule("secret", rf"\bcurl\b{_SAME_COMMAND}\s(?:-[a-zA-Z]*u ?|--user[ =]){_USER_AND_PASSWORD}", _is_literal),
    Rule("secret", rf"\b(?:mysql(?:dump|admin)?|mariadb) (?:{_SAME_COMMAND}\s)??-p{_ARGUMENT}", _is_literal),
    Rule("secret", rf"\bsshpass\s-p ?{_ARGUMENT}", _is_literal),
    *(
        Rule(
            "secret", rf"\b(?:{program})\b{_SAME_COMMAND}\s{option}{_ARGUMENT}", _is_literal, cue=rf"\b(?:{program})\b"
        )
        for program, option in _SECRET_OPTIONS.items()
    ),
    Rule("secret", rf"\s-(?:(?:src|dest)?(?:store|key)pass|[Pp]assword) +{_ARGUMENT}", _is_argument),
    Rule("secret", rf"-pass(?:in|out|word)?[ =]{_QUOTE}pass:{_BARE}", _is_literal),
    Rule("secret", rf"ConvertTo-SecureString (?:-String )?{_QUOTED}", _is_literal),
    Rule("secret", rf"{_PRINTS}{_ARGUMENT} *\|{_SAME_COMMAND}{_READS_SECRET}", _is_literal, cue=_READS_SECRET),
    Rule("secret", rf"{_READS_SECRET}{_SAME_COMMAND}<<< *{_ARGUMENT}", _is_literal, cue=_READS_SECRET),
    Rule("secret", rf"\b(?i:pwd){_QUOTE} ?[=:] ?(?:(\{{[^}}\n]+\}})|{_ARGUMENT})", _is_pwd),
    *(
        Rule("secret", naming.replace("§", rf"[\w:.-]*(?i:{name})"), accept)
        for naming in _NAMINGS
        for name, accept in ((_SURE_NAME, _is_value), (SECRET_NAME, _is_random))
    ),
    Rule("secret", f"{_SPOKEN_PASSWORD}{_IS}{_SPOKEN_VALUE}", _is_spoken_password, cue=_SPOKEN_PASSWORD),
    Rule("secret", f"{_SPOKEN_TOKEN}{_IS}{_SPOKEN_VALUE}", _is_spoken_token, cue=_SPOKEN_TOKEN),
    Rule("secret", f"{_CHANGE}{_SPOKEN_PASSWORD} to {_SPOKEN_VALUE}", _looks_like_password, cue=_SPOKEN_PASSWORD),
    Rule("secret", f"(?:{_SPOKEN_PASSWORD}:? +|密码:?|口令:?){_WORD}", _looks_like_password, cue=_SPOKEN_PASSWORD),
    Rule("secret", rf"{_SPOKEN_TOKEN}(?::? +| to )([\w+/=-]{{16,}})", _is_spoken_token, cue=_SPOKEN_TOKEN),
)
