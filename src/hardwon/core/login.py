"""The login to a team's server: its URL, the token, and which projects are shared.

The step hook imports this, so for speed it uses neither pathlib nor a dataclass.
"""

# ruff: noqa: PTH118, PTH123

import json
import os
import re
from typing import NamedTuple, Self

from hardwon.core.errors import UsageError
from hardwon.core.hashing import digest

FILE_NAME = "login.json"
# How often a replica is synced while agents are working. Each sync takes a hook's worker half a second.
SYNC_SECONDS = 30
_URL = r"(https?)://([\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?((?:/[\w.~%-]*)*)"
_DEFAULT_PORTS = {"http": "80", "https": "443"}
_MAX_PORT = 65535


class Login(NamedTuple):
    """The credentials for a team's server, and the choice of which projects are shared with it."""

    home: str
    url: str = ""
    token: str = ""
    shared: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    """The projects that were opted out. This survives a logout, and overrides `shares_all`."""
    shares_all: bool = False
    """Whether all other projects are shared, as when HARDWON_SERVER or a program names the server."""

    def __repr__(self) -> str:
        return f"Login({self.url!r})"

    @classmethod
    def saved(cls, home: str) -> Self:
        """Read the login file in a home folder. The result has no URL if nobody is logged in."""
        path = os.path.join(home, FILE_NAME)
        try:
            with open(path, "rb") as file:
                fields = json.load(file)
            shared, private = (tuple(map(_current_id, fields[name])) for name in ("shared", "private"))
            return cls(home, str(fields["url"]), str(fields["token"]), shared, private)
        except (FileNotFoundError, NotADirectoryError):
            return cls(home)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UsageError(f"Cannot read {path} ({error!s}). Delete it, and run `hardwon login` again.") from error

    @classmethod
    def load(cls, home: str) -> Self | None:
        """Return the active login: that of HARDWON_SERVER and HARDWON_TOKEN, else the saved one, else None."""
        saved, server = cls.saved(home), _variable("HARDWON_SERVER")
        if not server:
            return saved if saved.url else None
        return saved if saved.url == normalize_url(server) and not _variable("HARDWON_TOKEN") else cls.at(home, server)

    @classmethod
    def at(cls, home: str, url: str, token: str | None = None) -> Self:
        """Return a login for a server that the caller names. A token for another server is never used."""
        saved, url, server = cls.saved(home), normalize_url(url), _variable("HARDWON_SERVER")
        if token is None:
            token = _variable("HARDWON_TOKEN") if not server or normalize_url(server) == url else ""
            token = token or (saved.token if saved.url == url else "")
        if not token:
            raise UsageError(f"There is no token for {url}. Run `hardwon login {url}`, or set HARDWON_TOKEN.")
        return cls(home, url, checked_token(token), (), saved.private, shares_all=True)

    @property
    def folder(self) -> str:
        """The folder of the replica and the outbox. Each server and token has its own."""
        return os.path.join(self.home, "teams", digest(self.url), digest(self.token))

    def shares(self, project: str) -> bool:
        return project not in self.private and (self.shares_all or project in self.shared)

    def sharing(self, *projects: str, server: str = "") -> Self:
        """Return this login with projects opted in. If `server` is another server, only their opt-out is removed."""
        shared = {*self.shared, *projects} if server in ("", self.url) else self.shared
        return self._replace(shared=tuple(sorted(shared)), private=tuple(sorted({*self.private} - {*projects})))

    def unsharing(self, project: str) -> Self:
        """Return this login with a project opted out."""
        shared = tuple(each for each in self.shared if each != project)
        return self._replace(shared=shared, private=tuple(sorted({*self.private, project})))

    def save(self) -> None:
        from pathlib import Path

        from hardwon.core.private_files import write

        fields = {"url": self.url, "token": self.token, "shared": self.shared, "private": self.private}
        write(Path(self.home, FILE_NAME), json.dumps(fields, indent=2).encode())


def normalize_url(url: str) -> str:
    """Return a server's canonical URL. The error for an invalid URL omits it, since it may contain a password."""
    match = re.fullmatch(_URL, url.strip(), re.IGNORECASE | re.ASCII)
    if not match or int(match[3] or 0) > _MAX_PORT:
        raise UsageError("A server's URL is like https://hardwon.example.com, with no user name and no query.")
    scheme = match[1].lower()
    port = "" if match[3] in (None, _DEFAULT_PORTS[scheme]) else f":{match[3]}"
    return f"{scheme}://{match[2].lower()}{port}{match[4].rstrip('/').removesuffix('/v1')}"


def checked_token(token: str) -> str:
    """Return a token without surrounding white space. Raise UsageError if it is malformed."""
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()) or " " in token:
        raise UsageError("That is not a token. A token is one word, as `hardwon token create` prints it.")
    return token


def _current_id(project: object) -> str:
    """Return a saved project's current id, so that one opted out under an SSH alias's name stays opted out."""
    if str(project).count("/") < 2:  # It names no host, so the step hook can skip the import.
        return str(project)
    from hardwon.core.git_remotes import current_id_for

    return current_id_for(str(project))


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
