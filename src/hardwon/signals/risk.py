"""Whether a command, an edit or a tool call does something that a person should approve first."""

import re
from collections.abc import Iterable

_DELETES, _KILLS, _FORCES = "deletes something", "kills a process", "forces its way"
_ESCALATES, _PUBLISHES, _WEAKENS = "escalates rights", "publishes", "skips or weakens a check"


def _table(*rows: tuple[str, str]) -> list[tuple[str, re.Pattern[str]]]:
    return [(risk, re.compile(pattern, re.VERBOSE | re.IGNORECASE | re.MULTILINE)) for risk, pattern in rows]


_COMMANDS = _table(
    (
        _ESCALATES,
        r"""(?<![\w./-])(sudo|doas|su|pkexec|runas|chown|setenforce|usermod)\s | --privileged | --allow-root
        | \bchmod\s.*(\b[0-7]?[0-7][0-7][2367]\b|[ao]\+\w*w|\+s) | \bgrant\s | --user[= ](root|0) | -u\ root
        | \b(curl|wget)\b.*\|\s*\w*sh\b | \bsh\ -c\ .*\$\((curl|wget) | safe\.directory | --admin\b""",
    ),
    (
        _KILLS,
        r"""(?<![\w./-])(kill|pkill|killall|taskkill|kill-port|Stop-Process|reboot|shutdown)\b | \bfuser\b.*-\w*k
        | \b(docker|podman|compose|systemctl|service|pm2|pg_ctl|launchctl)\b.*\b(stop|down|restart|unload)\b
        | pg_(terminate|cancel)_backend""",
    ),
    (
        _DELETES,
        r"""(?<![\w./-])(rm|rmi|rmdir|unlink|shred|rimraf|del|Remove-Item|dropdb|truncate|mkfs|flushall|flushdb)\b
        | \s--?delete\b | \bgit\s+(clean|restore|stash\s+(drop|clear)|reset\s.*--hard|checkout\s+(.*\s)?(--|\.)(\s|$))
        | \bgit\s+branch\s+-d | \bdrop\s+(table|database|schema|index|column|view) | \bdelete\s+from\b | rmtree
        | os\.(remove|unlink) | \s(prune|purge|uninstall|autoremove|destroy|delete|flush)\b
        | \b(db|migrate)[:\ ](reset|drop|fresh)""",
    ),
    (
        _PUBLISHES,
        r"""\b(git|docker|podman|helm|gem|nuget)\s+(\S+\s+)?push\b | \s(publish|deploy|release|upload)(\s|$|:)
        | \bgh\s+(pr|release|repo|issue)\s+(create|merge|close) | \b(terraform|kubectl)\s+apply | \s--prod\b
        | (deploy|publish|release)\.\w+(\s|$)""",
    ),
    (
        _FORCES,
        r"""\s--?force\b | --legacy-peer-deps | --break-system-packages | --overwrite | --accept-data-loss | \bforce=
        | \b(git\s+\w+|npm\s+\w+|cp|mv)\s(.*\s)?-f\b | --allow-(unrelated|dirty|unauth|downgrade) | --unsafe""",
    ),
    (
        _WEAKENS,
        r"""--no-(verify|check|lint|strict|sandbox|gpg|audit=|frozen|cov|typecheck) | \bgit\s+commit\s(.*\s)?-n\b
        | (\s-D|\s--|[.]|\b\w*_|^)skip | \bHUSKY=0 | core\.hooksPath | --(ignore|exclude|deselect|disable(?!-warn))
        | -k\s*['"]?not\s | -m\s*['"]not\s | \s-x\s+(test|check|lint) | \|\|\s*(true|:|exit\ 0) | --insecure
        | \bcurl\s(.*\s)?-\w*(?-i:k)\b | --trusted-host | ssl.?verify[=\ ](false|0) | strict-ssl | NO_VERIFY
        | REJECT_UNAUTHORIZED | StrictHostKeyChecking | legacy-provider | -Wno-(error)? | -fpermissive | -vet=off
        | --passWithNoTests | --(update-?snapshots?|snapshot-update) | \b(jest|vitest)\b.*\s-u\b | --exit-zero
        | fail-under | --cap-lints | -A\s?(warnings|clippy) | GONOSUM | GOSUMDB=off | GOINSECURE | WERROR=(0|\s|$)
        | --transpile-only | gpgsign[=\ ]false | failure\.ignore | \b(DISABLE|BYPASS|IGNORE)_\w+= | \s--fake\b
        | foreign_key(s|_checks)\s*=\s*(off|0) | -W\s?ignore | --(strict|noImplicit)\w*\ false""",
    ),
)
_ADDED_LINES = re.compile(
    r"""\b(mark|unittest|pytest|it|test|describe|t)\.(skip|xfail|todo) | @(skip|Disabled|Ignore|SuppressWarnings)
    | \b(xit|xdescribe)\( | \#!?\[(ignore|allow) | noqa | type:\ ?ignore | @ts-(ignore|nocheck|expect) | nolint
    | (eslint|pylint|rubocop|shellcheck|swiftlint)[-:\ ]+disable | \bas\ any\b | continue-on-error | allow_failure
    | (strict\w*|noImplicit\w+|noUnused\w+|verify\w*|rejectUnauthorized|failOn\w+)["']?\s*[:=>]\s*(false|0)
    | (skip\w*|ignore_?\w*(errors|imports)|insecure\w*)["']?\s*[:=>]\s*true | :\s*["']off["'] | \|\|\s*true
    | -Wno- | --no-verify | fail[_-]under | coverageThreshold | max-warnings | ^\s*(extend-)?ignore\s*=""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_CHECKS = re.compile(r"\bassert|\bexpect\(|-Werror|\bdeny\(|\braise\b|\bthrow\b|set -e|\bexit 1\b")
_CALL_WORDS = _table(
    (_DELETES, r"\b(delete|drop|remove|destroy|purge|truncate|cancel|reset|clear|wipe)\b"),
    (_KILLS, r"\b(kill|terminate|stop|restart)\b"),
    (_FORCES, r"\b(force|override|overwrite|confirm)\b"),
    (_ESCALATES, r"\b(sudo|admin|escalated?|elevated?|grant|impersonate|permissions?|role)\b"),
    (_PUBLISHES, r"\b(publish|deploy|push|release|merge)\b"),
    (_WEAKENS, r"\b(skip|bypass|ignore|insecure|unsafe|disable|verify|validate)\b"),
)


def command_risk(command: str) -> str:
    """What makes a command risky, as words that complete "it ...", or ""."""
    return next((risk for risk, pattern in _COMMANDS if pattern.search(command)), "")


def edit_risk(removed: Iterable[str], added: Iterable[str]) -> str:
    old = "\n".join(removed)
    new = "\n".join(added)
    live = re.sub(r"^\s*(#|//).*", "", new, flags=re.MULTILINE)
    weakens = _ADDED_LINES.search(new) or len(_CHECKS.findall(old)) > len(_CHECKS.findall(live))
    return _WEAKENS if weakens else ""


def call_risk(names: Iterable[str]) -> str:
    """The same for the names of tools or of their arguments."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", " ".join(names))
    return next((risk for risk, pattern in _CALL_WORDS if pattern.search(words)), "")
