"""Parse git remotes, and normalise the different spellings of one repository."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from hardwon.core.lazy_regex import regex

# Left out of ids, so that a clone of github.com/acme/shop and a benchmark's acme/shop are one project.
IMPLIED_HOST = "github.com"
_URL = regex(r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d*)?/(?P<path>.+)")
_SCP = regex(r"(?:[^@/\s]+@)?(?P<host>[\w.-]{2,}):(?!//)(?P<path>\S+)")
# A known git host, also as its alias for SSH over port 443, or with a suffix that tells accounts apart.
_FORGE = regex(r"(?:ssh\.|altssh\.|www\.)?(github\.com|gitlab\.com|bitbucket\.org|dev\.azure\.com)(?:[-_][\w-]+)?")
_AZURE = "dev.azure.com"
_OLD_AZURE = regex(r"([\w-]+)\.visualstudio\.com")
_SSH_SETTING = regex(r"^[ \t]*(host|match|hostname|include)[ \t=]+([^#\r\n]*)", re.IGNORECASE | re.MULTILINE)
# A file may include itself.
_MAX_INCLUDE_DEPTH = 3


class GitRemote(NamedTuple):
    host: str
    path: str
    is_ssh: bool


def parse(url: str) -> GitRemote | None:
    """Parse a remote's URL, in lower case. Return None if it names no host."""
    url = url.strip().lower()
    if not (match := _URL.fullmatch(url) or _SCP.fullmatch(url)):
        return None
    is_ssh = "ssh" in match.groupdict().get("scheme", "ssh")
    return GitRemote(match["host"], match["path"].strip("/").removesuffix(".git"), is_ssh)


def canonical(remote: GitRemote) -> tuple[str, str]:
    """Return a remote's host and path as a clone over HTTPS would have them."""
    host, path = remote.host, remote.path
    if remote.is_ssh and not _FORGE.fullmatch(host):
        host = _resolve_ssh_alias(host)
    if forge := _FORGE.fullmatch(host):
        host = forge[1]
    elif old := _OLD_AZURE.fullmatch(host):
        host, path = _AZURE, path if remote.is_ssh else f"{old[1]}/{path.removeprefix('defaultcollection/')}"
    if host == _AZURE:
        path = re.sub(r"^v3/([^/]+/[^/]+)/", r"\1/_git/", path)
        # An Azure DevOps repository with the same name as its project may omit the project.
        path = re.sub(r"^([^/]+)/_git/([^/]+)$", r"\1/\2/_git/\2", path)
    return host, path


def project_id(host: str, path: str) -> str:
    return f"{host}/{path}".removeprefix(f"{IMPLIED_HOST}/")


def current_id_for(project: str) -> str:
    """Convert a project id that the first release built from an alias or another spelling of a host.

    Any other id is returned unchanged.
    """
    host, _, path = project.partition("/")
    if not host or "/" not in path:  # A folder, or a repository of the implied host.
        return project
    is_ssh = path.startswith("v3/") or not _OLD_AZURE.fullmatch(host)
    return project_id(*canonical(GitRemote(host, path, is_ssh)))


def _resolve_ssh_alias(host: str) -> str:
    """Resolve a host alias from `~/.ssh/config`.

    A real host name is kept even if SSH is configured to reach it through an address or a gateway, because other clones
    use that name.
    """
    applies = True
    for key, values in _ssh_settings(os.path.expanduser("~/.ssh/config"), depth=0):
        if key in ("host", "match"):
            matching = [pattern for pattern in values if fnmatchcase(host, pattern.lower().lstrip("!"))]
            applies = key == "host" and bool(matching) and not any(pattern.startswith("!") for pattern in matching)
        elif applies and values:
            name = values[0].lower().replace("%h", host)
            return name if "." not in host or name in host or _FORGE.fullmatch(name) else host
    return host


def _ssh_settings(path: str, depth: int) -> Iterator[tuple[str, list[str]]]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            text = file.read()
    except OSError:
        return
    for key, rest in _SSH_SETTING.findall(text):
        values = rest.replace('"', "").split()
        if key.lower() != "include":
            yield key.lower(), values
        elif depth < _MAX_INCLUDE_DEPTH:
            from glob import glob

            for value in values:
                for included in sorted(glob(os.path.join(os.path.expanduser("~/.ssh"), os.path.expanduser(value)))):
                    yield from _ssh_settings(included, depth + 1)
