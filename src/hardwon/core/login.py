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
# While agents are at work, a replica is synced this often. Each time costs a hook's worker half a second.
SYNC_SECONDS = 30
_URL = r"(https?)://([\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?((?:/[\w.~%-]*)*)"
_USUAL_PORTS = {"http": "80", "https": "443"}
_LAST_PORT = 65535


class Login(NamedTuple):
    home: str
    url: str = ""
    token: str = ""
    shared: tuple[str, ...] = ()
    private: tuple[str, ...] = ()
    """The projects that were opted out. They stay so after a logout, and in spite of `shares_all`."""
    shares_all: bool = False
    """Whether all other projects are shared, as when HARDWON_SERVER or a program names the server."""

    def __repr__(self) -> str:
        return f"Login({self.url!r})"

    @classmethod
    def saved(cls, home: str) -> Self:
        """Reads the login file of a home. The result has no URL if nobody is logged in."""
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
        """Returns the login in force: that of HARDWON_SERVER and HARDWON_TOKEN, else the saved one, else None."""
        saved, server = cls.saved(home), _variable("HARDWON_SERVER")
        if not server:
            return saved if saved.url else None
        return saved if saved.url == normalize_url(server) and not _variable("HARDWON_TOKEN") else cls.at(home, server)

    @classmethod
    def at(cls, home: str, url: str, token: str | None = None) -> Self:
        """Returns a login for a server that the caller names. A token that is meant for another is never used."""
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
        """Returns this login with projects opted in. If that is meant for another `server`, it only ends an opt-out."""
        shared = {*self.shared, *projects} if server in ("", self.url) else self.shared
        return self._replace(shared=tuple(sorted(shared)), private=tuple(sorted({*self.private} - {*projects})))

    def unsharing(self, project: str) -> Self:
        """Returns this login with a project opted out."""
        shared = tuple(own for own in self.shared if own != project)
        return self._replace(shared=shared, private=tuple(sorted({*self.private, project})))

    def save(self) -> None:
        from pathlib import Path

        from hardwon.core.private_files import write

        fields = {"url": self.url, "token": self.token, "shared": self.shared, "private": self.private}
        write(Path(self.home, FILE_NAME), json.dumps(fields, indent=2).encode())


def normalize_url(url: str) -> str:
    """Returns the one spelling of a server's URL. The error does not repeat a wrong one, which may hold a password."""
    match = re.fullmatch(_URL, url.strip(), re.IGNORECASE | re.ASCII)
    if not match or int(match[3] or 0) > _LAST_PORT:
        raise UsageError("A server's URL is like https://hardwon.example.com, with no user name and no query.")
    scheme = match[1].lower()
    port = "" if match[3] in (None, _USUAL_PORTS[scheme]) else f":{match[3]}"
    return f"{scheme}://{match[2].lower()}{port}{match[4].rstrip('/').removesuffix('/v1')}"


def checked_token(token: str) -> str:
    """Returns a token without the space around it. Raises UsageError if it cannot be one."""
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()) or " " in token:
        raise UsageError("That is not a token. A token is one word, as `hardwon token create` prints it.")
    return token


def _current_id(project: object) -> str:
    """Returns a saved project's present id, so that one opted out under an SSH alias's name stays opted out."""
    if str(project).count("/") < 2:  # It names no host, so a step is spared the import.
        return str(project)
    from hardwon.core.git_remotes import current_id_for

    return current_id_for(str(project))


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
