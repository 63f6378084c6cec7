"""Detect shell scripts that download code and run it."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from hardwon.core.lazy_regex import regex
from hardwon.signals import toolchains
from hardwon.signals.shell_parsing import Command, parse

_FETCHER = r"curl|wget2?|fetch|https?|xh|aria2c|nc|ncat|socat|lwp-request|iwr|irm|invoke-(?:webrequest|restmethod)"
_FETCHES = regex(rf"(?i)(?:{_FETCHER}|gh (?:api|gist|release download)|git clone|aws s3 cp|gsutil c(?:p|at))(?: |$)")
_MAY_FETCH = regex(rf"(?i)\b(?:{_FETCHER}|gh|clone|s3|gsutil|github)\b")
# A shell reads `c'u'rl` and `b\ash` as plain names.
_QUOTING = regex(r"""['"\\]""")
_RUNNER = regex(
    r"(?i)(?:ba|z|da|k|c|tc|fi|a)?sh|(?:python|pypy|perl|php|ruby|lua)[\d.]*|py|node(?:js)?|deno|bun|tsx|rscript|java"
    r"|pwsh|powershell|iex|invoke-expression|osascript|eval|source|\.|\$\{?(?:SHELL|PYTHON|BASH)\}?"
)
# These run a program from their input only when told to.
_READS_PROGRAM = regex(
    r"(?:uv run(?: -\S+)* |(?:g?make|[gm]?awk)(?: \S+)*? (?:-f ?|--file[= ]))(?:-|/dev/stdin)(?: |$)"
)
_INSTALLER = regex(
    r"(?:pip[x\d.]*|uv (?:pip|tool)|python[\d.]* -m pip|gem|apt(?:-get)?) install|npm i(?:nstall)?|dpkg|rpm"
)
# These accept a program's URL as well as its name.
_RUNS_URL = regex(r"(?:deno (?:run|install)|uv run|pipx run|uvx|npx|bunx|(?:pnpm|yarn) dlx) ")
_URL = regex(r"(?:git\+)?https?://|github:")
_URL_OPTIONS = {"-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--registry", "--proxy", "--index"}
_EVALUATES = regex(r"(?i)\b(?:exec|eval|iex|invoke-expression|system|runIn\w+)\b")
_LOADS = regex(r"(?i)urlopen|\b(?:requests|httpx|https?)\.get|\bfetch\(|URI\.open|DownloadString|\b(?:iwr|irm)\b")
_SUBSTITUTION = regex(r"[$<]\((.*)\)|`(.*)`", re.DOTALL)
_ASSIGNMENT = regex(r"""(\w+)="?(\$\(.*?\)|`.*?`)""", re.DOTALL)
_LAUNCHERS = {words[0] for words in toolchains.LAUNCHERS} | {"busybox"}


def runs_download(script: str) -> bool:
    """Return whether a script runs code that it downloads.

    The code may arrive through a pipe, a substitution, a variable, a saved file or a URL argument, or be fetched and
    evaluated by inline code.
    """
    if not _MAY_FETCH.search(_QUOTING.sub("", script)):
        return False
    if _EVALUATES.search(script) and _LOADS.search(script):
        return True
    # The names of the variables and files that hold a download.
    fetched = {f"${name}" for name, value in _ASSIGNMENT.findall(script) if _holds_download(value, set())}
    pipe_has_download = False
    for command in parse(script.replace("<<<", "<")):  # Both operators supply a command's input.
        words = _without_launchers(command.words)
        pipe_has_download &= command.piped
        pipe_has_download |= any(_holds_download(text, fetched) for text in (command.source, command.stdin))
        if (pipe_has_download and _runs_its_input(words)) or _runs_argument(command, words, fetched):
            return True
        if any(runs_download(inner) for word in command.words for inner in _substituted(word)):
            return True
        if _is_fetch(words):
            pipe_has_download = True
            fetched.update(_possible_file_names(words))
        pipe_has_download |= any(_holds_download(word, fetched) for word in words[1:])
        if pipe_has_download:
            copies = words[1:] if words[0] in ("tee", "mv", "cp") else ()
            fetched.update(posixpath.basename(name) for name in (command.target, *copies) if name[:1] not in "-")
    return False


def _without_launchers(words: Sequence[str]) -> list[str]:
    """Strip launchers such as `sudo -E` and `env A=1`, and return the command with its program's base name first."""
    names = [posixpath.basename(word).removesuffix(".exe").replace("\\", "") for word in words]
    known = (at for at, name in enumerate(names) if _RUNNER.fullmatch(name) or _FETCHES.fullmatch(name))
    start = next(known, 0) if names[0] in _LAUNCHERS else 0
    return [names[start], *words[start + 1 :]]


def _is_fetch(words: Sequence[str]) -> bool:
    return _FETCHES.match(" ".join(words)) is not None


def _possible_file_names(words: Sequence[str]) -> Iterator[str]:
    """Yield the file names under which a download may be saved: the base name of each plausible argument."""
    for word in words[1:]:
        name = posixpath.basename(re.sub(r"^--[\w-]+=|^-\w*[oO](?=.)|\?.*", "", word)).removesuffix(".git")
        if name and not name.startswith("-") and name not in ("null", "clone"):
            yield name


def _holds_download(word: str, fetched: set[str]) -> bool:
    """Return whether a word refers to a downloaded file or variable, or substitutes a command that downloads."""
    if not fetched.isdisjoint({*word.split("/"), *(f"${name}" for name in re.findall(r"\$\{?(\w+)", word))}):
        return True
    commands = (command for inner in _substituted(word) for command in parse(inner))
    return any(
        _is_fetch(_without_launchers(command.words)) or not fetched.isdisjoint(command.words) for command in commands
    )


def _substituted(word: str) -> list[str]:
    return [first or second for first, second in _SUBSTITUTION.findall(word)]


def _runs_its_input(words: Sequence[str]) -> bool:
    """Return whether a command executes its standard input.

    `python -` does, while `python -m json.tool` and `node report.js` only read it as data.
    """
    if not _RUNNER.fullmatch(words[0]):
        return _READS_PROGRAM.match(" ".join(words)) is not None
    code = _code_of(words)
    return code in ("", "-", "/dev/stdin", "run") or "-s" in words or _EVALUATES.search(code) is not None


def _code_of(words: Sequence[str]) -> str:
    """Return the script, module or inline code that an interpreter is given."""
    arguments = words[1 : words.index("--")] if "--" in words else words[1:]
    operands = (word for word in arguments if word == "-" or not word.startswith("-"))
    return " ".join(arguments) if words[0] == "eval" else next((word for word in operands if word != "pipefail"), "")


def _runs_argument(command: Command, words: Sequence[str], fetched: set[str]) -> bool:
    """Return whether a command runs or installs a download that it names, or makes one executable."""
    typed = " ".join(command.words)
    if _INSTALLER.search(typed) or _RUNS_URL.search(typed):
        pairs = zip(command.words, command.words[1:], strict=False)
        operands = [word for before, word in pairs if before not in _URL_OPTIONS]
        operands = [word for word in operands if word[0:1] != "-"] if _INSTALLER.search(typed) else operands[:3]
        return any(_URL.match(word) or _holds_download(word, fetched) for word in operands)
    if _RUNNER.fullmatch(words[0]):
        return _holds_download(_code_of(words), fetched)
    is_made_executable = words[0] == "chmod" and any(_holds_download(word, fetched) for word in words[2:])
    is_in_download = "/" in command.words[0] and _holds_download(command.folder, fetched)
    return is_made_executable or is_in_download or _holds_download(command.words[0], fetched)
