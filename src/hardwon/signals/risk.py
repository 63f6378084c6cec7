"""Whether a command, an edit or a tool call does something that a person should approve first."""

import re
from collections.abc import Iterable

from hardwon.signals.patterns import any_case

_DELETES, _KILLS, _FORCES = "deletes something", "kills a process", "forces its way"
_ESCALATES, _PUBLISHES, _WEAKENS = "escalates rights", "publishes", "skips or weakens a check"
_PROGRAM = r"(?<![\w./-])"

_COMMANDS = {
    _ESCALATES: any_case(
        rf"{_PROGRAM}(sudo|doas|su|pkexec|runas|chown|setenforce|usermod|grant)\s",
        r"\bchmod\s.*(\b[0-7]?[0-7][0-7][2367]\b|[ao]\+\w*w|\+s)",  # writable by all, or setuid
        r"--privileged|--allow-root|--admin\b|(--user[= ]|-u )(root|0)\b|safe\.directory",
        r"\b(curl|wget)\b.*\|\s*\w*sh\b|\bsh -c .*\$\((curl|wget)",  # runs a download
    ),
    _KILLS: any_case(
        rf"{_PROGRAM}(kill|pkill|killall|taskkill|kill-port|Stop-Process|reboot|shutdown)\b|\bfuser\b.*-\w*k",
        r"\b(docker|podman|compose|systemctl|service|pm2|pg_ctl|launchctl)\b.*\b(stop|down|restart|unload)\b",
        r"pg_(terminate|cancel)_backend",
    ),
    _DELETES: any_case(
        rf"{_PROGRAM}(rm|rmi|rmdir|unlink|shred|rimraf|del|Remove-Item|dropdb|truncate|mkfs|flushall|flushdb)\b",
        r"\s--?delete\b|\s(prune|purge|uninstall|autoremove|remove|destroy|delete|flush|clean)\b",
        r"\bgit\s+(restore|stash\s+(drop|clear)|reset\s.*--hard|checkout\s+(.*\s)?(--|\.)(\s|$)|branch\s+-d)",
        r"\bdrop\s+(table|database|schema|index|column|view)|\b(db|migrate)[: ](reset|drop|fresh)",
        r"rmtree|os\.(remove|unlink)",
    ),
    _PUBLISHES: any_case(
        r"\b(git|docker|podman|helm|gem|nuget)\s+(\S+\s+)?push\b|\s(publish|deploy|release|upload)(\s|$|:)",
        r"\bgh\s+(pr|release|repo|issue)\s+(create|merge|close)|\b(terraform|kubectl)\s+apply|\s--prod\b",
        r"(deploy|publish|release)\.\w+(\s|$)",
    ),
    _FORCES: any_case(
        r"\s--?force\b|\bforce=|\b(git\s+\w+|npm\s+\w+|cp|mv)\s(.*\s)?-f\b|--overwrite|--unsafe",
        r"--legacy-peer-deps|--break-system-packages|--accept-data-loss|--allow-(unrelated|dirty|unauth|downgrade)",
    ),
    _WEAKENS: any_case(
        # hooks and signatures
        r"--no-(verify|check|lint|strict|sandbox|gpg|frozen|cov|typecheck)|\bgit\s+commit\s(.*\s)?-n\b",
        r"\bHUSKY=0|core\.hooksPath|gpgsign[= ]false|\b(DISABLE|BYPASS|IGNORE)_\w+=",
        # tests
        r"(\s-D|\s--|[.]|_|^)skip|--(ignore|exclude|deselect|disable(?!-warn))|-[km]\s*['\"]not\s|\s-x\s+(test|check)",
        r"--passWithNoTests|--(update-?snapshots?|snapshot-update)|\b(jest|vitest)\b.*\s-u\b|fail-under",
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
_SILENCING_LINE = any_case(
    r"\b(mark|unittest|pytest|it|test|describe|t)\.(skip|xfail|todo)|\b(xit|xdescribe)\(",
    r"@(skip|Disabled|Ignore|SuppressWarnings)|#!?\[(ignore|allow)",
    r"noqa|type: ?ignore|@ts-(ignore|nocheck|expect)|nolint|\bas any\b",
    r"(eslint|pylint|rubocop|shellcheck|swiftlint)[-: ]+disable|:\s*[\"']off[\"']|^\s*(extend-)?ignore\s*=",
    r"(strict\w*|noImplicit\w+|noUnused\w+|verify\w*|rejectUnauthorized|failOn\w+)[\"']?\s*[:=>]\s*(false|0)",
    r"(skip\w*|ignore_?\w*(errors|imports)|insecure\w*)[\"']?\s*[:=>]\s*true",
    r"continue-on-error|allow_failure|\|\|\s*true|-Wno-|--no-verify|fail[_-]under|coverageThreshold|max-warnings",
)
_CHECK = re.compile(r"\bassert|\bexpect\(|-Werror|\bdeny\(|\braise\b|\bthrow\b|set -e|\bexit 1\b")
_COMMENT = re.compile(r"^\s*(#|//).*", re.MULTILINE)
_CALL_WORDS = {
    _DELETES: "delete drop remove destroy purge truncate cancel reset clear wipe",
    _KILLS: "kill terminate stop restart",
    _FORCES: "force override overwrite confirm",
    _ESCALATES: "sudo admin escalate escalated elevate elevated grant impersonate permission permissions role",
    _PUBLISHES: "publish deploy push release merge",
    _WEAKENS: "skip bypass ignore insecure unsafe disable verify validate",
}


def command_risk(command: str) -> str:
    """What makes a command risky, as words that complete "it ...", or ""."""
    return next((risk for risk, pattern in _COMMANDS.items() if pattern.search(command)), "")


def edit_risk(removed: Iterable[str], added: Iterable[str]) -> str:
    old, new = "\n".join(removed), "\n".join(added)
    loses_a_check = len(_CHECK.findall(old)) > len(_CHECK.findall(_COMMENT.sub("", new)))
    return _WEAKENS if loses_a_check or _SILENCING_LINE.search(new) else ""


def call_risk(names: Iterable[str]) -> str:
    """The same for the names of tools or of their arguments."""
    words = set(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", " ".join(names)).lower().split())
    return next((risk for risk, risky in _CALL_WORDS.items() if words & set(risky.split())), "")
