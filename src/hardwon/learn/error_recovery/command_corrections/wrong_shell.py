"""Find commands that were written for a different shell than the one that ran them."""

import re
from typing import NamedTuple

from hardwon.learn.error_recovery.command_corrections.mistake import Mistake, Retries, command_name
from hardwon.learn.error_recovery.fix import Fix


class _Quirk(NamedTuple):
    """A known difference between shells: how to recognise it, and what to advise."""

    topic: str
    output_pattern: str
    """A regular expression for the output. It matches only the words worth quoting."""
    command_pattern: str
    """A regular expression for the command. A retry that does not match is the correction."""
    form: str
    advice: str
    is_obvious: bool = False
    """Whether the error itself says what to do, so that a record is only worthwhile if it recurs."""


_CMDLET = r"(?:Get|Set|New|Remove|Select|Where|ForEach|Test|Out|Format|Measure|Write|Copy|Move|Sort)-[A-Z]\w+"
_UNIX_TOOL = r"(?:head|tail|grep|sed|awk|wc|which|touch|export|xargs)"
_QUIRKS = [
    _Quirk(
        "zsh read-only variable",
        r"read-only variable: status",
        r"\bstatus=",
        "status=$?",
        "zsh reserves that name, so use another",
        is_obvious=True,
    ),
    _Quirk(
        "shell escapes exclamation mark",
        r"\\!=",
        r"(?<!\\)!=",
        "a != b",
        "the shell tool escapes `!` even in quotes, so in jq filters and inline scripts use `==` with `not`",
    ),
    _Quirk(
        "powershell command in bash",
        rf"(?<=: ){_CMDLET}: command not found",
        rf"(?:^|[|;&]\s*){_CMDLET}",
        "",
        "commands run in bash, so use POSIX tools, or pass cmdlets to PowerShell with `-Command '…'`",
    ),
    _Quirk(
        "bash expands powershell variable",
        r"(?:extglob|/usr/bin/bash)\.\w+|The term '=' is not recognized|An empty pipe element is not allowed",
        r"""(?:pwsh|powershell)[^"'\n]*"[^\n]*(?<!\\)\$\w""",
        'pwsh -Command "… $name …"',
        "bash expands `$` in double quotes first, so put PowerShell code in single quotes or a script file",
    ),
    _Quirk(
        "cmd syntax in bash",
        r"cd: too many arguments|dir: cannot access '/\w'",
        r"\b(?:cd|dir) /[a-zA-Z] ",
        "",
        "commands run in bash, not cmd, so leave out switches such as `cd /d`",
    ),
    _Quirk(
        "backslash path in bash",
        r"\b[A-Za-z]:[\w.-]+'?(?:: No such file or directory|: command not found)",
        r"(?:^|\s)[A-Za-z]:\\\w",
        r"C:\…",
        "bash drops unquoted backslashes, so write Windows paths with forward slashes",
    ),
    _Quirk(
        "git bash rewrites slash",
        r"[A-Z]:/Program Files/Git/(?!usr|mingw|bin)",
        r"^(?!.*MSYS_NO_PATHCONV).*\s['\"]?/\w\w",
        "",
        "Git Bash turns an argument that begins with `/` into a path, so set `MSYS_NO_PATHCONV=1`",
    ),
    _Quirk(
        "batch file cuts argument",
        r"\|\| +goto :error",
        r"""\s-[ce] ["'][^\n"]*\n""",
        'python -c "<several lines>"',
        "a batch file starts it and cuts the argument at its first line break, so put the script in a file",
    ),
    _Quirk(
        "variable prefix in powershell",
        r"'[A-Z_]+=\S*' is not recognized",
        r"(?:^|[;&]\s*)[A-Z_]+=",
        "NAME=value command",
        "commands run in PowerShell, so set variables with `$env:NAME = 'value';`",
    ),
    _Quirk(
        "unix tool in powershell",
        rf"'{_UNIX_TOOL}' is not recognized(?= as (?:the|a) name of a cmdlet)",
        rf"(?:^|[|;&]\s*){_UNIX_TOOL}\b",
        "",
        "commands run in PowerShell, so use cmdlets such as `Select-Object` and `Select-String`",
    ),
    _Quirk(
        "and operator in powershell",
        r"The token '(?:&&|\|\|)' is not a valid statement separator",
        r"&&|\|\|",
        "a && b",
        "this is Windows PowerShell 5, so separate commands with `;`",
    ),
    _Quirk(
        "here-document in powershell",
        r"Missing file specification after redirection operator",
        r"<<",
        "<<EOF",
        "PowerShell has no here-documents, so pipe in a here-string, `@'…'@`",
    ),
]
_NO_MATCH = "no matches found"


def find(retries: Retries) -> Mistake | None:
    """Return the mistake of using another shell's syntax, with its correction if one followed."""
    return _glob(retries) or _backticks(retries) or _quirk(retries)


def _glob(retries: Retries) -> Mistake | None:
    """Return the mistake of an unquoted `?`, `*` or `[`: zsh aborts a command if such a pattern matches no file."""
    if not retries.error.line.startswith(f"{_NO_MATCH}: "):
        return None
    word = retries.error.line.removeprefix(f"{_NO_MATCH}: ")
    # An option's value may be quoted apart from its name.
    value = word.partition("=")[2] if word.startswith("-") else word
    quoted = (
        action for action, call in retries if any(value in typed and typed != word for typed in call.command.spelled)
    )
    end = next((action for action in quoted if re.search(rf"""['"]\S*{re.escape(value)}""", action.step.action)), None)
    if end is None and not re.search(r"[?\[]|^-", word):
        return Mistake(topic="")  # It was meant as a pattern, and there is no such file.
    example = "path?query" if "?" in word else word if word.startswith("-") else "name[…]" if "[" in word else "name*"
    fix = Fix(key="quote", advice="zsh expands `?`, `*` and `[`, so quote URLs and other arguments that hold them")
    return Mistake(
        topic=_NO_MATCH,
        form=f"{command_name(retries.call)} {example}" if end else "",
        quote=_NO_MATCH,
        is_of_machine=True,
        fix=fix if end else None,
        end=end,
    )


def _backticks(retries: Retries) -> Mistake | None:
    """Recognise backticks in a double-quoted message, which the shell runs. That is a slip, not a missing program."""
    name = retries.error.signature.removeprefix("missing ")
    if name == retries.error.signature or not re.search(
        rf'"[^"]*`{re.escape(name)}', retries.failed.step.action.lower()
    ):
        return None
    return Mistake(topic="")


def _quirk(retries: Retries) -> Mistake | None:
    step = retries.failed.step
    for quirk in _QUIRKS:
        output = f"{retries.error.line}\n{step.observation[:2000]}"
        if (match := re.search(quirk.output_pattern, output)) and re.search(quirk.command_pattern, step.action):
            end = next(
                (action for action, _ in retries if not re.search(quirk.command_pattern, action.step.action)), None
            )
            fix = Fix(key=quirk.topic, advice=quirk.advice, is_obvious=quirk.is_obvious) if end else None
            return Mistake(topic=quirk.topic, form=quirk.form, quote=match[0], is_of_machine=True, fix=fix, end=end)
    return None
