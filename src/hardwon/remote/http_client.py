"""HTTP to the team's server. Whatever goes wrong comes out as one of hardwon's errors."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from http import HTTPStatus
from ipaddress import ip_address
from pathlib import Path
from time import monotonic, sleep, time
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit

import httpx2
import msgspec

from hardwon.core import http_api, private_files
from hardwon.core.errors import HardwonError, ServerError, UsageError
from hardwon.core.login import Login

T = TypeVar("T")
# After the server has kept somebody waiting in vain, it must for this long first pass a quick check.
_SUSPECT_SECONDS = 30
_LONGEST_PAUSE = 60


class Patience(NamedTuple):
    """In seconds."""

    answer: float | None
    check: float
    """For a suspect server's sign of life."""
    pauses: float = 0
    """In all, when the server asks for them."""


class Request(NamedTuple):
    method: str
    path: str
    body: Any = None
    query: Mapping[str, Any] = {}


class Connection:
    """Threads may share it. It follows no redirect, so the token reaches no other server."""

    def __init__(self, login: Login, timeout: float) -> None:
        self._login, self._silence = login, Path(login.folder, "silent")
        self.brisk = Patience(timeout, timeout / 8)
        """An agent is waiting, and can do without the answer."""
        self.steady = self.brisk._replace(answer=2 * timeout)
        """The same, for a full page of records, without which the replica is of little use."""
        self.fair = Patience(5 * timeout, timeout, 5 * timeout)
        """Somebody is waiting for a small write, which could as well go to the outbox."""
        self.patient = Patience(30 * timeout + 30, timeout, 3 * _LONGEST_PAUSE)
        self.endless = self.patient._replace(answer=None)
        """For work whose length nobody can tell."""

    def ask(self, request: Request, kind: type[T], patience: Patience | None = None) -> T:
        try:
            return msgspec.json.decode(self.send(request, patience) or b"null", type=kind)
        except msgspec.DecodeError as error:
            raise ServerError(f"{self._login.url} does not answer as this version of hardwon does: {error}.") from error

    def send(self, request: Request, patience: Patience | None = None) -> bytes:
        patience = patience or self.patient
        deadline, body = monotonic() + patience.pauses, None if request.body is None else encoded(request.body)
        while True:
            try:
                with self.streaming(request, body, patience) as chunks:
                    return b"".join(chunks)
            except _Pause as pause:
                if monotonic() + pause.seconds > deadline:
                    raise
                sleep(pause.seconds)

    @contextmanager
    def streaming(
        self, request: Request, content: bytes | Iterable[bytes] | None, patience: Patience
    ) -> Iterator[Iterator[bytes]]:
        url = self._login.url
        query = {name: value for name, value in request.query.items() if value is not None}
        timeout = httpx2.Timeout(patience.answer, connect=min(patience.answer or self.fair.pauses, self.fair.pauses))
        try:
            self._check_if_suspect(patience)
            built = self._client.build_request(
                request.method, url + http_api.PREFIX + request.path, params=query, content=content, timeout=timeout
            )
            with closing(self._client.send(built, stream=True)) as response:
                if not response.is_success:
                    raise self._error_in(response)
                yield response.iter_bytes()
        except httpx2.TimeoutException as error:
            private_files.write(self._silence, is_durable=False)
            raise ServerError(f"{url} does not answer in time.") from error
        except httpx2.HTTPError as error:
            raise ServerError(f"{url} cannot be reached ({str(error).rstrip('.') or type(error).__name__}).") from error
        except (httpx2.InvalidURL, UnicodeError) as error:
            raise UsageError(f"This cannot be sent to {url}: {error}.") from error

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> httpx2.Client:
        url = self._login.url
        return httpx2.Client(
            headers={"Authorization": f"Bearer {self._login.token}", "Content-Type": "application/json"},
            # Plain HTTP has no certificate to check, and loading the system's would cost every hook its time.
            verify=url.startswith("https:"),
            trust_env=not is_loopback(url),
        )

    def _check_if_suspect(self, patience: Patience) -> None:
        try:
            is_suspect = abs(time() - self._silence.stat().st_mtime) < _SUSPECT_SECONDS
        except OSError:
            return
        try:
            if is_suspect:
                self._client.get(f"{self._login.url}/healthz", timeout=patience.check)
        except httpx2.TimeoutException as error:
            raise ServerError(f"{self._login.url} does not answer in time.") from error
        self._silence.unlink(missing_ok=True)

    def _error_in(self, response: httpx2.Response) -> HardwonError:
        """Only hardwon's own answer is believed: a proxy's 401 or 404 says nothing of the token or the record."""
        status = response.status_code
        error: HardwonError = ServerError(f"{self._login.url} answers {status}, and not as a hardwon server does.")
        with suppress(msgspec.DecodeError, UnicodeError):
            error = msgspec.json.decode(response.read(), type=http_api.Problem).as_error()
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            asked = response.headers.get("Retry-After", "")
            return _Pause(str(error), min(max(int(asked), 1), _LONGEST_PAUSE) if asked.isdecimal() else 1)
        return http_api.TooLargeError(str(error)) if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE else error


class _Pause(http_api.RateError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def encoded(body: object) -> bytes:
    try:
        return msgspec.json.encode(body)
    except (TypeError, UnicodeError) as error:
        raise UsageError(f"This cannot be sent as JSON: {error}.") from error


def segment(name: str) -> str:
    """A name as one part of a path. Dots too are escaped, or `..` would lead to another route."""
    return quote(name, safe="", errors="replace").replace(".", "%2E") or "%20"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
