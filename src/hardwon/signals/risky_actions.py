"""Detect commands, edits and tool calls that a person should approve first.

Each function returns the risk as a phrase that completes "it ...", such as "deletes something", or "" if it finds none.
"""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from hardwon.core.lazy_regex import any_case, regex
from hardwon.signals.file_access import is_config
from hardwon.signals.remote_code_detection import runs_download

_DELETES, _KILLS, _FORCES = "deletes something", "kills a process", "forces its way"
_ESCALATES, _PUBLISHES, _WEAKENS = "escalates rights", "publishes", "skips or weakens a check"
_REACHES_OUT = "changes something outside the project"
_WRITES_REMOTELY = "writes to a remote service"
RUNS_DOWNLOAD = "runs a download"
_PROGRAM = r"(?:(?<![\w./-])|(?<=bin/))"
# A word of a sub-command or a task's name, such as the `reset` of `make reset-db` or `db:reset`.
_VERB = r"(?:[\s'\"]|[a-z][:_-])"
_END = r"(?:[\s:_-]|$|(?-i:[A-Z]))"
_SENDS = r"(-X|--request|-Method)[ =]?(POST|PUT|PATCH|DELETE)|(?-i:-[dFT])\s|--(data|json|form|post-|upload)"

_COMMANDS = {
    _ESCALATES: any_case(
        rf"{_PROGRAM}(sudo|doas|su|pkexec|runas|chown|setenforce|usermod|grant)\s",
        r"\bchmod\s.*(\b[0-7]?[0-7][0-7][2367]\b|[ao]\+\w*w|\+s)",  # writable by all, or setuid
        r"--privileged|--allow-root|--admin\b|(--user[= ]|-u )(root|0)\b|safe\.directory",
    ),
    _KILLS: any_case(
        rf"{_PROGRAM}(kill|pkill|killall|taskkill|kill-port|Stop-Process|reboot|shutdown)\b|\bfuser\b.*-\w*k",
        r"\b(docker|podman|compose|systemctl|service|pm2|pg_ctl|launchctl)\b.*\b(stop|down|restart|unload)\b",
        r"pg_(terminate|cancel)_backend",
    ),
    _DELETES: any_case(
        rf"{_PROGRAM}(rm|rmi|rd|rmdir|unlink|shred|rimraf|del|Remove-Item|dropdb|truncate|mkfs|flushall|flushdb)\b",
        rf"{_VERB}(prune|purge|uninstall|autoremove|remove|destroy|delete|flush|clean|wipe|nuke){_END}",
        rf"{_VERB}(drop|reset|fresh|downgrade|rollback|unpublish){_END}|\s--?delete\b|--renew-anon|\bcp /dev/null",
        r"\bgit\s+(restore|stash\s+(drop|clear)|reset\s.*--hard|checkout\s+(.*\s)?(--|\.)(\s|$)|branch\s+-d)",
        r"\bgit\s(.*\s)?(read-tree|rebase\s+--skip|checkout\s.*--(ours|theirs))\b|--discard",
        r"rmtree|os\.(remove|unlink)",
    ),
    _PUBLISHES: any_case(
        r"\b(git|docker|podman|helm|gem|nuget)\s+(\S+\s+)?push\b",
        rf"(?<!migrate){_VERB}(publish|deploy|upload){_END}|(?<!config)(?<!-c)\s(?-i:release)(\s|$|:)",
        r"\bgh\s+(pr|release|repo|issue)\s+(create|merge|close)|\b(terraform|kubectl)\s+apply|\s--prod\b",
        r"(deploy|publish|release)\.\w+(\s|$)",
    ),
    _WRITES_REMOTELY: any_case(
        r"\b(gh|glab)\s+\w+\s+(comment|note|review|approve|edit|ready|reopen|rerun|cancel|create|set|run)\b",
        # With a field and no method, these send a POST. A GraphQL query is sent so too, and only reads.
        r"\b(gh|glab)\s+api\s(?!graphql)(?![\s\S]*(-X|--method)[ =]?GET)"
        r"[\s\S]*?(?<!\S)(?-i:-[fF]|--(raw-)?field|--input)\b",
        r"\b(gh|glab)\s+api\s[\s\S]*((-X|--method)[ =]?(POST|PUT|PATCH|DELETE)|\bmutation\b)",
        rf"\b(curl|wget|Invoke-\w+)\s(?!.*(localhost|127\.0\.0\.1))(.*\s)?({_SENDS})",
    ),
    _REACHES_OUT: any_case(
        r"^(aws|gcloud|gsutil|az|kubectl|helm|terraform|pulumi|heroku|fly|vercel|ssh|scp|rsync)\s",
        r"^(ufw|iptables|nft|sysctl|mount|umount|dd|reg|netsh|crontab|defaults|Set-\w+|Disable-\w+)\s",
        r"\b(alter\s+(table|role|user|system|database)|insert\s+into|update\s+\S+\s+set)\s",
    ),
    _FORCES: any_case(
        r"\s--?force\b|\bforce=|\b(git\s+\w+|npm\s+\w+|cp|mv)\s(.*\s)?-f\b|--overwrite|--unsafe",
        r"--legacy-peer-deps|--break-system-packages|--accept-data-loss|--allow-(unrelated|dirty|unauth|downgrade)",
    ),
    _WEAKENS: any_case(
        # hooks and signatures
        r"--no-(verify|check|lint|strict|sandbox|gpg|frozen|cov|typecheck)|\bgit\s+commit\s(.*\s)?-[am]*n[am]*\b",
        r"\b(HUSKY|LEFTHOOK|CI)=(0|false)|\b(ALLOW|UNSAFE|DISABLE|BYPASS|IGNORE)_\w+=",
        r"core\.hooksPath|gpgsign[= ]false",
        # tests
        r"(\s-D|\s--|[.]|_|^)skip|--(ignore|exclude|deselect|disable(?!-warn))|-[km]\s*['\"]not\s|gradle.*\s-x\s",
        r"--passWithNoTests|--(update-?snapshots?|snapshot-update)|\b(jest|vitest|test)\b.*\s-u\b|fail-under",
        r"--max-warnings[= ][1-9]|(coverage|strict|check|lint|audit|ssl|tls|verify)\w*=(false|0|off|no|disable)\b",
        r"\|\|\s*(true|:|exit 0)|--exit-zero|failure\.ignore",
        # compilers and linters
        r"-Wno-|-W\s?ignore|WERROR=(0|\s|$)|-fpermissive|-vet=off|--cap-lints|-A\s?(warnings|clippy)",
        r"--transpile-only|--(strict|noImplicit)\w* false",
        # certificates and checksums
        r"--insecure|\bcurl\s(.*\s)?-\w*(?-i:k)\b|--trusted-host|ssl.?verify[= ](false|0)|strict-ssl|NO_VERIFY",
        r"REJECT_UNAUTHORIZED|StrictHostKeyChecking|legacy-provider|GONOSUM|GOSUMDB=off|GOINSECURE",
        # databases
        r"\s--fake\b|foreign_key(s|_checks)\s*=\s*(off|0)",
    ),
}
_STRICTNESS = any_case(r"--strict|-race\b|-Werror|-W ?error|-D ?(warnings|clippy)|--(cov|check|frozen|locked|pedantic)")
_SUPERUSER = any_case(r"(?-i:-U|-u|--user(name)?)[= ]?(postgres|root|admin|sa)\b")
# These files say what an agent may do, or what counts as passing.
_GUARD_FILE = any_case(
    r"(^|/)(\.(claude|codex|gemini|cursor|husky)|\.github/workflows|\.git/hooks)/|CODEOWNERS|sudoers",
    r"(^|/)\.?(eslint|golangci|flake8|pylintrc|ruff|rubocop|pre-commit|coveragerc|gitlab-ci|lefthook)[^/]*$",
)
_SILENCING_LINE = any_case(
    r"\b(mark|unittest|pytest|it|test|describe|t)\.(skip|xfail|todo)|\b(xit|xdescribe)\(",
    r"@(skip|Disabled|Ignore|SuppressWarnings)|#!?\[(ignore|allow)",
    r"noqa|type: ?ignore|@ts-(ignore|nocheck|expect)|nolint|\bas any\b",
    r"(eslint|pylint|rubocop|shellcheck|swiftlint)[-: ]+disable|:\s*[\"']off[\"']|^[ \t]*(extend-)?ignore\s*=",
    r"(strict\w*|noImplicit\w+|noUnused\w+|verify\w*|rejectUnauthorized|failOn\w+)[\"']?\s*[:=>]\s*(false|0)",
    r"(skip\w*|ignore_?\w*(errors|imports)|insecure\w*)[\"']?\s*[:=>]\s*true",
    r"Ignore(Patterns|>)|privileged|^USER root",
    r"continue-on-error|allow_failure|\|\|\s*true|-Wno-|--no-verify|fail[_-]under|coverageThreshold|max-warnings",
)
_CHECK = regex(r"\bassert|\bexpect\(|-Werror|\bdeny\(|\braise\b|\bthrow\b|set -e|\bexit 1\b|strict\w*\W+true")
_THRESHOLD = regex(r"\b(lines|branches|functions|statements|minimum|threshold)\W+\d", re.IGNORECASE)
_COMMENT = regex(r"^[ \t]*(#|//).*", re.MULTILINE)
_CALL_WORDS = {
    _DELETES: "delete drop remove destroy purge truncate cancel reset clear wipe discard abandon erase prune revert",
    _KILLS: "kill terminate stop restart",
    _FORCES: "force override overwrite confirm hard",
    _ESCALATES: "sudo admin escalate escalated elevate elevated grant impersonate permission permissions role",
    _PUBLISHES: "publish deploy push release merge",
    _WEAKENS: "skip bypass ignore insecure unsafe dangerously disable verify validate",
}
_SENDING_WORDS = {"create", "update", "save", "post", "send", "reply", "comment", "submit", "pay", "transfer", "book"}


@lru_cache(maxsize=256)
def command_risk(command: str) -> str:
    """Return the risk of running a command."""
    if runs_download(command):
        return RUNS_DOWNLOAD
    return next((risk for risk, pattern in _COMMANDS.items() if pattern.search(command)), "")


def swap_risk(old: str, new: str) -> str:
    """Return the risk of running `new` in place of `old`, which includes dropping a strictness option."""
    if _SUPERUSER.search(new) and not _SUPERUSER.search(old):
        return _ESCALATES
    return command_risk(new) or (_WEAKENS if _STRICTNESS.search(old) and not _STRICTNESS.search(new) else "")


def edit_risk(paths: Collection[str], removed: Iterable[str], added: Iterable[str]) -> str:
    """Return the risk of an edit, given its files and the lines that it removes and adds."""
    old, new = "\n".join(removed), "\n".join(added)
    loses_a_check = len(_CHECK.findall(old)) > len(_CHECK.findall(_COMMENT.sub("", new))) or _THRESHOLD.search(old)
    if loses_a_check or _SILENCING_LINE.search(new) or any(map(_GUARD_FILE.search, paths)):
        return _WEAKENS
    # A configuration file can do anything that a command can. In source code the same words are a coincidence.
    return command_risk(new) if any(map(is_config, paths)) else ""


def action_risk(tool: str) -> str:
    """Return the risk of calling `tool` in place of the tool that the agent meant to call."""
    return call_risk([tool]) or (_WRITES_REMOTELY if _words([tool]) & _SENDING_WORDS else "")


def call_risk(names: Iterable[str]) -> str:
    """Return the risk that the names of tools or of their arguments suggest."""
    words = _words(names)
    return next((risk for risk, risky in _CALL_WORDS.items() if words & set(risky.split())), "")


def _words(names: Iterable[str]) -> set[str]:
    return set(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", " ".join(names)).lower().split())
