"""Reaching a database by its URL, and saying what went wrong without its password."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from hardwon.core.errors import StoreError, UsageError
from hardwon.store.connection import refusing_bad_values
from hardwon.store.location import is_database_url
from hardwon.store.postgres.connection import Raw

# A URL may set any of them otherwise. With these, a server that has vanished is noticed within about a minute.
_DEFAULTS = {
    "connect_timeout": 5,
    "fallback_application_name": "hardwon",
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_UNREACHABLE = "Check that PostgreSQL is running, and the host, database, user and password in the URL."
# By SQLSTATE, or by its class.
_REMEDIES = {
    "0A000": "If a newer hardwon has just changed its schema, upgrade this one too.",
    "25006": "It is read-only; name the primary server.",
    "40": "Nothing was changed; try again.",
    "42501": "Make this user the database's owner, and have a superuser run `CREATE EXTENSION vector` in it.",
    "42P07": "It holds another program's tables; give hardwon a database of its own.",
    "53100": "Free some disk space on the server and try again.",
    "53300": "Raise its max_connections, or run fewer servers and workers.",
    "55P03": "Another process is holding it; try again.",
    "57": "Try again when PostgreSQL is back.",
    "XX": "It may be damaged; see the server's log.",
}


class Database:
    def __init__(self, url: str) -> None:
        given = _parsed(url)
        self.options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8", "autocommit": True}
        user, port = given.get("user"), given.get("port")
        place = f"{f'{user}@' if user else ''}{given.get('host', '')}{f':{port}' if port else ''}"
        self.name = f"postgresql://{place}/{given.get('dbname', '')}"

    def connect(self) -> Raw:
        return psycopg.connect(**self.options)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            with refusing_bad_values():
                yield
        except (psycopg.errors.ProgramLimitExceeded, psycopg.errors.NumericValueOutOfRange) as error:
            raise UsageError(f"A name or a number is too large for the store: {_cause(error)}.") from error
        except psycopg.Error as error:
            state = error.sqlstate or ""
            usual = _UNREACHABLE if isinstance(error, psycopg.OperationalError) and not state else ""
            raise self.failure(_cause(error), _REMEDIES.get(state) or _REMEDIES.get(state[:2], usual)) from error

    def failure(self, cause: str, remedy: str) -> StoreError:
        return StoreError(f"Cannot use the store {self.name}: {cause}. {remedy}".strip())


def _parsed(url: str) -> dict[str, Any]:
    """Neither the URL nor libpq's complaint is quoted: in a malformed one, the password may stand anywhere."""
    try:
        given = conninfo_to_dict(url) if is_database_url(url) and "\x00" not in url else None
    except (psycopg.ProgrammingError, UnicodeError):
        given = None
    host, port, name = (str((given or {}).get(key, "")) for key in ("host", "port", "dbname"))
    if given is None or "@" in host + name or port.strip("0123456789,"):
        raise UsageError(
            "The database's URL must be like postgresql://user:password@host:5432/name, "
            "with any @, / or % in the password percent-encoded."
        )
    return given


def _cause(error: psycopg.Error) -> str:
    """The details are left out, since they quote rows."""
    return (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
