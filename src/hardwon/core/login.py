"""Which server this machine talks to, with which token, and about which projects.

The step hook reads this, so it makes do with strings for paths and without a dataclass.
"""

# ruff: noqa: PTH118, PTH123

import json
import os
import re
from typing import NamedTuple, Self

from hardwon.core.errors import UsageError
from hardwon.core.identity import digest

FILE_NAME = "login.json"
# While agents are at work, a replica is brought level this often. Each time costs a hook's worker half a second.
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
    """The projects that were opted out. That outlasts a login, and holds against `shares_all`."""
    shares_all: bool = False
    """The variables, or a program, named the server."""

    def __repr__(self) -> str:
        return f"Login({self.url!r})"

    @classmethod
    def saved(cls, home: str) -> Self:
        """As its file has it, which may name no server."""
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
        """The one in force: that of HARDWON_SERVER and HARDWON_TOKEN, else the saved one, else None."""
        saved, server = cls.saved(home), _variable("HARDWON_SERVER")
        if not server:
            return saved if saved.url else None
        return saved if saved.url == plain_url(server) and not _variable("HARDWON_TOKEN") else cls.at(home, server)

    @classmethod
    def at(cls, home: str, url: str, token: str | None = None) -> Self:
        """For a server that is named outright. A token that is meant for another is never taken."""
        saved, url, server = cls.saved(home), plain_url(url), _variable("HARDWON_SERVER")
        if token is None:
            token = _variable("HARDWON_TOKEN") if not server or plain_url(server) == url else ""
            token = token or (saved.token if saved.url == url else "")
        if not token:
            raise UsageError(f"There is no token for {url}. Run `hardwon login {url}`, or set HARDWON_TOKEN.")
        return cls(home, url, plain_token(token), (), saved.private, shares_all=True)

    @property
    def folder(self) -> str:
        """Holds the replica and the outbox, which no other server or token ever gets to use."""
        return os.path.join(self.home, "teams", digest(self.url), digest(self.token))

    def shares(self, project: str) -> bool:
        return project not in self.private and (self.shares_all or project in self.shared)

    def sharing(self, *projects: str, server: str = "") -> Self:
        """Opting in is for one server, and does not count for the saved one if it was meant for another."""
        shared = {*self.shared, *projects} if server in ("", self.url) else self.shared
        return self._replace(shared=tuple(sorted(shared)), private=tuple(sorted({*self.private} - {*projects})))

    def keeping(self, project: str) -> Self:
        shared = tuple(own for own in self.shared if own != project)
        return self._replace(shared=shared, private=tuple(sorted({*self.private, project})))

    def save(self) -> None:
        from pathlib import Path

        from hardwon.core.private_files import write

        fields = {"url": self.url, "token": self.token, "shared": self.shared, "private": self.private}
        write(Path(self.home, FILE_NAME), json.dumps(fields, indent=2).encode())


def plain_url(url: str) -> str:
    """One spelling for each server. The message does not repeat a wrong URL, which may hold a password."""
    match = re.fullmatch(_URL, url.strip(), re.IGNORECASE | re.ASCII)
    if not match or int(match[3] or 0) > _LAST_PORT:
        raise UsageError("A server's URL is like https://hardwon.example.com, with no user name and no query.")
    scheme = match[1].lower()
    port = "" if match[3] in (None, _USUAL_PORTS[scheme]) else f":{match[3]}"
    return f"{scheme}://{match[2].lower()}{port}{match[4].rstrip('/').removesuffix('/v1')}"


def plain_token(token: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()) or " " in token:
        raise UsageError("That is no token. It is one word, as `hardwon token create` prints it.")
    return token


def _current_id(project: object) -> str:
    """A project that was opted out under an SSH alias's name must stay so."""
    if str(project).count("/") < 2:  # It names no host, so a step is spared the import.
        return str(project)
    from hardwon.core.remotes import respelled

    return respelled(str(project))


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
