"""Credentials that are assigned to a telling name: in a `.env` file, a shell, YAML, JSON or code.

Where a value ends depends on its place. In a file of settings it runs to the end of the line, whatever signs it holds;
in a command, a URL or code it ends where their syntax ends it.
"""

import re

from hardwon.core.lazy_regex import regex
from hardwon.signals import toolchains
from hardwon.signals.redaction.rule import MARKER, PatternMatch, Rule
from hardwon.signals.redaction.secret_names import SECRET_WORD, Secrecy, secrecy_of
from hardwon.signals.redaction.value_heuristics import ARGUMENT, BARE, CODE_WORD, QUOTED, is_written_out, looks_random

_TYPE = r"""(?:: ?&?(?:'static )?[\w.\[\]]+(?: \| None)?\?? =| (?:string|\[\]byte) =|\[\] =)"""
# A value may begin with `=` or `>`, so the longer operators need a space or a quote before them.
_OPERATOR = rf"""(?:{_TYPE}|(?:\\?["']\]?|[ \t])[ \t]*(?::=|=>|\?=|\|\|=|[!=]==?|[=:])|:?=|:)[ \t]*"""
_LEAD = rf"{SECRET_WORD}[\w.-]*{_OPERATOR}"

_NAME = regex(r"(?:\\[nrt]|\x1b\[[\d;]*m)?([\w.-]*)$", re.ASCII)
# What tools put before a line of a file: its number, the name of the file, the sign of a diff or of a comment.
_MARGIN = r"(?:^|\\n)\s*(?:[\w./-]+[:-](?=\d))?(?:L?\d+ ?[\t:|→│-]|\d+ |[\w./-]+:(?=\S|$))?[\s+#>-]*"
_STARTS_LINE = regex(rf"{_MARGIN}(?:(?:export|set|ENV|ARG) +)?$")
_STRING = regex(rf"(?:(?:\[\]byte|Secret\w*|String::from|Some|Field)\((?:default=)?)?[bru@]?{QUOTED}")
_WORD = regex(rf"(?:{MARKER}|[^\s\\]|\\(?![nr\s]|$))+")
_REST_OF_LINE = regex(r"(.*?)(?:\s+#\s.*|\\[nr].*|\s*)$")

_REFERENCE = regex(
    r"(?:[~.]+|/[a-z]{3,}|/Users)/[\w./@${} -]*|[A-Z]:\\.*|[A-Z]+(?:_[A-Z]+)+|PASSWORD|TOKEN|[*&!][a-z_]+"
)
_VARIABLE = regex(r"(?i)[&*$@]?[a-z_]*(?:pass(?:word|wd)?|pwd?|secret|token|key|auth|creds?)[a-z_]*\d?\W?")
_EXPRESSION = regex(
    r"""(?x) [&*$@!]?[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)*
        (?: [(\[{<](?:[\w.,:=*&$/()\[\]{}<>-]*(?:["'].*|[(\[{)\]}>,;?]))? )
      | [&*$@!]?[A-Za-z_]+\d?(?:(?:\??\.|::|->)[A-Za-z_]+\d?)+[!?,;:)}\]]*
      | [(\[{|][\w.,:*&()\[\]{}|]*(?:["'].*)?
    """
)
_PROGRAMS = regex(
    r"(?:python|node|ruby|php|mysql|mongo|redis|pg_|docker|django)[\w.-]*|psql|make|just|npm|npx|pnpm|yarn|bun|deno|go"
    r"|cargo|uv|poetry|bundle|rails|rake|java|mvn|gradle|dotnet|mix|git|gh|curl|wget|aws|kubectl|helm|terraform|flask"
    r"|uvicorn|gunicorn|celery|alembic|bash|sh|sudo|mise|tox"
)


def _find_value(hit: PatternMatch) -> tuple[int, int] | None:
    """Where the secret lies in `hit.after`, for a hit on the end of a name and its operator."""
    named = _NAME.search(hit.before)
    tail = re.match(r"[\w.-]*", hit.value)
    assert named
    assert tail
    name, operator = named[1] + tail[0], hit.value[tail.end() :]
    secrecy = secrecy_of(name)
    # These have rules of their own, which know builders' options and connection strings.
    if not secrecy or name == "--secret" or (name.upper() == "PWD" and ";" in hit.after):
        return None
    if name == "PASS" and operator.startswith(":"):  # A test's result.
        return None
    if re.search("[!=]=", operator):  # What is compared is mostly a name or a sample.
        secrecy = min(secrecy, Secrecy.LIKELY)
    if string := _STRING.match(hit.after):
        value = string[string.lastindex or 0]
        # In `input("Password: ") or ""`, what seems quoted lies between two strings.
        is_between = value[0] in " )," and (" " in value or not looks_random(value))
        is_secret = not is_between and not re.search(MARKER, value) and secrecy.covers(value)
        return string.span(string.lastindex or 0) if is_secret and not _is_kept_elsewhere(value) else None
    start = int(bool(re.match(r"""["'][^\s"',)]""", hit.after)))  # A string that goes on in the next line.
    value = _unquoted_value(PatternMatch(hit.before[: named.start(1)], name, hit.after[start:]), operator, secrecy)
    return (start, start + len(value)) if value else None


def _unquoted_value(place: PatternMatch, operator: str, secrecy: Secrecy) -> str:
    """The secret with which `place.after` begins, or "". `place.value` is the name."""
    word = _WORD.match(place.after)
    # `code` reads the default in `${NAME:-default}`.
    if not word or (place.follows(r"\$\{") and operator == ":") or place.precedes(r"\$\{[\w.]+:.*\}"):
        return ""
    is_variable = place.value.isupper() and operator == "="
    if _STARTS_LINE.search(place.before) and operator.strip() in ("=", ":", ":=", "?="):
        value = _in_settings(place, word[0], is_shell=operator == "=")
    elif is_variable and not place.follows(r"[?&;(]|, "):
        value = _in_text(place, word[0])
    else:
        return _in_code(place, operator, secrecy)
    if re.search(MARKER, value):  # Another rule, or an earlier release, has taken a part of it.
        return value if re.sub(rf"{MARKER}|[\"'`.,;)]+$", "", value) else ""
    is_code = not is_variable and _is_code(word[0], place.after)
    is_prose = place.after[len(value) :].strip()[:1].isalpha() and not is_variable and operator != "="
    is_spaced_code = operator.startswith(" ") and "_" in value and value.isidentifier()
    if is_prose or is_spaced_code or (word[0].endswith((",", ";")) and not is_variable):
        secrecy = min(secrecy, Secrecy.LIKELY)
    return value if not is_code and not _is_kept_elsewhere(value) and secrecy.covers(value) else ""


def _in_settings(place: PatternMatch, word: str, *, is_shell: bool) -> str:
    """The value of a name that begins a line: the rest of the line, unless that is a command or prose."""
    line = _REST_OF_LINE.match(place.after)
    rest = line[1][len(word) :] if line else ""
    if not rest:
        return _within_quotes(place, word) if "\\n" in place.before else word
    may_have_spaces = "PASS" in place.value or "phrase" in place.value.lower() or "SECRET" in place.value
    if may_have_spaces and is_written_out(word) and not (is_shell and _is_command(word, rest)):
        return _within_quotes(place, word + rest)
    return _in_text(place, word)


def _is_command(value: str, rest: str) -> bool:
    """Whether what follows `NAME=value` on its line is the command that gets the variable."""
    has_syntax = re.search(r"\s(?:--?[A-Za-z]|[&|;\\<>]+(?:\s|$)|[A-Za-z_]+=|[\w.~$-]*/\w|\w+\.[a-z]{2,3}\b)", rest)
    return bool(_is_program(rest.split()[0]) or has_syntax or value.endswith(";"))


def _is_program(word: str) -> bool:
    return word in toolchains.PLAIN_TOOLS or word in toolchains.TEST_TOOLS or bool(_PROGRAMS.fullmatch(word))


def _in_text(place: PatternMatch, word: str) -> str:
    """The value of an environment variable in a command or a sentence: one word, less what closes or follows it."""
    value = _within_quotes(place, word)
    joined = re.fullmatch(r"(.+?)(?:&&|\|\|?|;|,$)([a-z]*)", value)
    return joined[1] if joined and (not joined[2] or _is_program(joined[2])) else value


def _within_quotes(place: PatternMatch, value: str) -> str:
    """Cuts a value at the end of the string or the code span in which its name stands."""
    for quote in "\"'`":
        if quote in place.before or "\\n" in place.before:
            value = re.split(rf"\\?{quote}(?=[\s\"'`,.;:)\]}}>|&]|$)", value)[0]
    return value


def _in_code(place: PatternMatch, operator: str, secrecy: Secrecy) -> str:
    """The value of a name in the middle of a line, where it looks much like an expression."""
    bare = re.match(BARE, place.after)
    if not bare:
        return ""
    value, after = bare[0].rstrip("}]") or bare[0], place.after[bare.end() :]
    is_expression = after.startswith("(") or re.match(r"[=:\[{*]|[\w.]+\[", value) or _EXPRESSION.fullmatch(value)
    if is_expression or _VARIABLE.fullmatch(value) or _is_kept_elsewhere(value) or re.search(MARKER, bare[0]):
        return ""
    is_setting = operator == "=" and not after.startswith((",", ")"))
    is_sure = is_setting or re.fullmatch(r"[A-Za-z]{4,}\d+!?", value)
    return value if (secrecy if is_sure else min(secrecy, Secrecy.LIKELY)).covers(value) else ""


def _is_code(word: str, line: str) -> bool:
    """Whether a value's first word is a variable or begins an expression, whose brackets close unless it goes on."""
    is_closed = all(line.count(left) == line.count(right) for left, right in ("()", "[]", "{}"))
    may_go_on = word != line.rstrip() or (word.endswith(("(", "[", "{", ",")) and not looks_random(word))
    return bool(_VARIABLE.fullmatch(word) or (_EXPRESSION.fullmatch(word) and (is_closed or may_go_on)))


def _is_kept_elsewhere(value: str) -> bool:
    """Whether it names the file or the variable that has the secret."""
    return _REFERENCE.fullmatch(value) is not None


def _is_pwd(hit: PatternMatch) -> bool:
    """`pwd` is a password in a connection string, and elsewhere mostly the working directory."""
    is_in_connection = hit.follows(r"=[^;]*; ?\w+ ?= ?") or hit.precedes(r"; ?[\w ]+=")
    is_value = not hit.value.startswith("/") and not hit.precedes(r"\(") and not CODE_WORD.fullmatch(hit.value)
    return is_in_connection and is_value and (looks_random(hit.value) or is_written_out(hit.value))


RULES = (
    Rule("secret", f"({_LEAD})", locate=_find_value),
    Rule("secret", rf"\b(?i:pwd) ?= ?(?:(\{{[^}}\n]+\}})|{ARGUMENT})", _is_pwd),
)
