"""Connect to a PostgreSQL database by URL, and translate its errors into messages that omit the password."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from hardwon.core.errors import StoreError, UsageError
from hardwon.store.connection import reject_unstorable_values
from hardwon.store.location import is_database_url
from hardwon.store.postgres.connection import Raw

# With these, a server that has vanished is noticed within about a minute. The URL can override any of them.
_DEFAULTS = {
    "connect_timeout": 5,
    "fallback_application_name": "hardwon",
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_UNREACHABLE = "Check that PostgreSQL is running, and the host, database, user and password in the URL."
# What to tell the user, by SQLSTATE or by its two-character class.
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
    """A database's connection options, and a name for it that is safe to show."""

    def __init__(self, url: str) -> None:
        given = _parse_url(url)
        self.options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8", "autocommit": True}
        user, port = given.get("user"), given.get("port")
        place = f"{f'{user}@' if user else ''}{given.get('host', '')}{f':{port}' if port else ''}"
        self.name = f"postgresql://{place}/{given.get('dbname', '')}"

    def connect(self) -> Raw:
        return psycopg.connect(**self.options)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Re-raise psycopg's errors as StoreError with a remedy, or as UsageError if a value is at fault."""
        try:
            with reject_unstorable_values():
                yield
        except (psycopg.errors.ProgramLimitExceeded, psycopg.errors.NumericValueOutOfRange) as error:
            raise UsageError(f"A name or a number is too large for the store: {_cause(error)}.") from error
        except psycopg.Error as error:
            state = error.sqlstate or ""
            fallback = _UNREACHABLE if isinstance(error, psycopg.OperationalError) and not state else ""
            raise self.failure(_cause(error), _REMEDIES.get(state) or _REMEDIES.get(state[:2], fallback)) from error

    def failure(self, cause: str, remedy: str) -> StoreError:
        """Return a StoreError that names the database, the cause and the remedy."""
        return StoreError(f"Cannot use the store {self.name}: {cause}. {remedy}".strip())


def _parse_url(url: str) -> dict[str, Any]:
    """Parse a database URL into connection options.

    The error quotes neither the URL nor libpq's message, since the password could be anywhere in a malformed URL.
    """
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
    """Return the first line of an error's message. The details are left out, since they quote rows."""
    return (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
