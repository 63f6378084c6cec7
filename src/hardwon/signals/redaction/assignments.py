"""Redaction rules for credentials assigned to a name, in a `.env` file, a shell, YAML, JSON or code.

Where a value ends depends on its context. In a settings file it runs to the end of the line, whatever characters it
holds. In a command, a URL or code, the syntax decides.
"""

import re

from hardwon.core.lazy_regex import regex
from hardwon.signals import toolchains
from hardwon.signals.redaction.rule import MARKER, PatternMatch, Rule
from hardwon.signals.redaction.secret_names import SECRET_WORD, Secrecy, secrecy_of
from hardwon.signals.redaction.value_heuristics import ARGUMENT, BARE, CODE_WORD, QUOTED, is_real_value, looks_random

_TYPE = r"""(?:: ?&?(?:'static )?[\w.\[\]]+(?: \| None)?\?? =| (?:string|\[\]byte) =|\[\] =)"""
# A value may begin with `=` or `>`, so the longer operators need a space or a quote before them.
_OPERATOR = rf"""(?:{_TYPE}|(?:\\?["']\]?|[ \t])[ \t]*(?::=|=>|\?=|\|\|=|[!=]==?|[=:])|:?=|:)[ \t]*"""
_NAME_AND_OPERATOR = rf"{SECRET_WORD}[\w.-]*{_OPERATOR}"

_NAME = regex(r"(?:\\[nrt]|\x1b\[[\d;]*m)?([\w.-]*)$", re.ASCII)
# What tools print before a line of a file: its number, the file's name, or a diff or comment marker.
_LINE_PREFIX = r"(?:^|\\n)\s*(?:[\w./-]+[:-](?=\d))?(?:L?\d+ ?[\t:|→│-]|\d+ |[\w./-]+:(?=\S|$))?[\s+#>-]*"
_STARTS_LINE = regex(rf"{_LINE_PREFIX}(?:(?:export|set|ENV|ARG) +)?$")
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
    """Return the secret's span in `hit.after`, or None. The hit covers the end of a name and its operator."""
    named = _NAME.search(hit.before)
    tail = re.match(r"[\w.-]*", hit.value)
    assert named
    assert tail
    name, operator = named[1] + tail[0], hit.value[tail.end() :]
    secrecy = secrecy_of(name)
    # These names have their own rules, which handle build options and connection strings.
    if not secrecy or name == "--secret" or (name.upper() == "PWD" and ";" in hit.after):
        return None
    if name == "PASS" and operator.startswith(":"):  # A test's result.
        return None
    if re.search("[!=]=", operator):  # The operand of a comparison is usually a name or a sample.
        secrecy = min(secrecy, Secrecy.LIKELY)
    if string := _STRING.match(hit.after):
        value = string[string.lastindex or 0]
        # In `input("Password: ") or ""`, what seems quoted lies between two strings.
        is_between = value[0] in " )," and (" " in value or not looks_random(value))
        is_secret = not is_between and not re.search(MARKER, value) and secrecy.covers(value)
        return string.span(string.lastindex or 0) if is_secret and not _is_reference(value) else None
    start = int(bool(re.match(r"""["'][^\s"',)]""", hit.after)))  # A string that continues on the next line.
    value = _unquoted_value(PatternMatch(hit.before[: named.start(1)], name, hit.after[start:]), operator, secrecy)
    return (start, start + len(value)) if value else None


def _unquoted_value(assignment: PatternMatch, operator: str, secrecy: Secrecy) -> str:
    """Return the secret at the start of `place.after`, or "". `place.value` is the name that it is assigned to."""
    word = _WORD.match(assignment.after)
    # The rules in `code.py` handle the default in `${NAME:-default}`.
    if not word or (assignment.follows(r"\$\{") and operator == ":") or assignment.precedes(r"\$\{[\w.]+:.*\}"):
        return ""
    is_variable = assignment.value.isupper() and operator == "="
    if _STARTS_LINE.search(assignment.before) and operator.strip() in ("=", ":", ":=", "?="):
        value = _in_settings(assignment, word[0], is_shell=operator == "=")
    elif is_variable and not assignment.follows(r"[?&;(]|, "):
        value = _in_text(assignment, word[0])
    else:
        return _in_code(assignment, operator, secrecy)
    if re.search(MARKER, value):  # Another rule, or an earlier release, has redacted part of it.
        return value if re.sub(rf"{MARKER}|[\"'`.,;)]+$", "", value) else ""
    is_code = not is_variable and _is_code(word[0], assignment.after)
    is_prose = assignment.after[len(value) :].strip()[:1].isalpha() and not is_variable and operator != "="
    is_spaced_code = operator.startswith(" ") and "_" in value and value.isidentifier()
    if is_prose or is_spaced_code or (word[0].endswith((",", ";")) and not is_variable):
        secrecy = min(secrecy, Secrecy.LIKELY)
    return value if not is_code and not _is_reference(value) and secrecy.covers(value) else ""


def _in_settings(assignment: PatternMatch, word: str, *, is_shell: bool) -> str:
    """Return the value of a name that begins a line: the rest of the line, unless that is a command or prose."""
    line = _REST_OF_LINE.match(assignment.after)
    rest = line[1][len(word) :] if line else ""
    if not rest:
        return _within_quotes(assignment, word) if "\\n" in assignment.before else word
    may_have_spaces = "PASS" in assignment.value or "phrase" in assignment.value.lower() or "SECRET" in assignment.value
    if may_have_spaces and is_real_value(word) and not (is_shell and _is_command(word, rest)):
        return _within_quotes(assignment, word + rest)
    return _in_text(assignment, word)


def _is_command(value: str, rest: str) -> bool:
    """Return whether the rest of the line after `NAME=value` is a command that is run with that variable."""
    has_syntax = re.search(r"\s(?:--?[A-Za-z]|[&|;\\<>]+(?:\s|$)|[A-Za-z_]+=|[\w.~$-]*/\w|\w+\.[a-z]{2,3}\b)", rest)
    return bool(_is_program(rest.split()[0]) or has_syntax or value.endswith(";"))


def _is_program(word: str) -> bool:
    return word in toolchains.PLAIN_TOOLS or word in toolchains.TEST_TOOLS or bool(_PROGRAMS.fullmatch(word))


def _in_text(assignment: PatternMatch, word: str) -> str:
    """Return an environment variable's value in a command or a sentence: one word, without trailing syntax."""
    value = _within_quotes(assignment, word)
    joined = re.fullmatch(r"(.+?)(?:&&|\|\|?|;|,$)([a-z]*)", value)
    return joined[1] if joined and (not joined[2] or _is_program(joined[2])) else value


def _within_quotes(assignment: PatternMatch, value: str) -> str:
    """Truncate a value at the end of the string or code span that contains its name."""
    for quote in "\"'`":
        if quote in assignment.before or "\\n" in assignment.before:
            value = re.split(rf"\\?{quote}(?=[\s\"'`,.;:)\]}}>|&]|$)", value)[0]
    return value


def _in_code(assignment: PatternMatch, operator: str, secrecy: Secrecy) -> str:
    """Return the secret assigned to a name in the middle of a line, or "" if the value looks like an expression."""
    bare = re.match(BARE, assignment.after)
    if not bare:
        return ""
    value, after = bare[0].rstrip("}]") or bare[0], assignment.after[bare.end() :]
    is_expression = after.startswith("(") or re.match(r"[=:\[{*]|[\w.]+\[", value) or _EXPRESSION.fullmatch(value)
    if is_expression or _VARIABLE.fullmatch(value) or _is_reference(value) or re.search(MARKER, bare[0]):
        return ""
    is_setting = operator == "=" and not after.startswith((",", ")"))
    is_sure = is_setting or re.fullmatch(r"[A-Za-z]{4,}\d+!?", value)
    return value if (secrecy if is_sure else min(secrecy, Secrecy.LIKELY)).covers(value) else ""


def _is_code(word: str, line: str) -> bool:
    """Return whether a value's first word is a variable, or begins an expression that is balanced or continues."""
    is_closed = all(line.count(left) == line.count(right) for left, right in ("()", "[]", "{}"))
    may_continue = word != line.rstrip() or (word.endswith(("(", "[", "{", ",")) and not looks_random(word))
    return bool(_VARIABLE.fullmatch(word) or (_EXPRESSION.fullmatch(word) and (is_closed or may_continue)))


def _is_reference(value: str) -> bool:
    """Return whether a value only names the file or the variable that holds the secret."""
    return _REFERENCE.fullmatch(value) is not None


def _is_pwd(hit: PatternMatch) -> bool:
    """Return whether `pwd=` sets a password in a connection string. Elsewhere it is usually the working directory."""
    is_in_connection = hit.follows(r"=[^;]*; ?\w+ ?= ?") or hit.precedes(r"; ?[\w ]+=")
    is_value = not hit.value.startswith("/") and not hit.precedes(r"\(") and not CODE_WORD.fullmatch(hit.value)
    return is_in_connection and is_value and (looks_random(hit.value) or is_real_value(hit.value))


RULES = (
    Rule("secret", f"({_NAME_AND_OPERATOR})", locate=_find_value),
    Rule("secret", rf"\b(?i:pwd) ?= ?(?:(\{{[^}}\n]+\}})|{ARGUMENT})", _is_pwd),
)
