"""Sends HTTP requests to a team's server, and turns every failure into one of hardwon's errors."""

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
# For this long after a timeout, each request starts with a quick health check, to avoid another full wait.
_SUSPECT_SECONDS = 30
_LONGEST_PAUSE = 60


class Timeouts(NamedTuple):
    """How many seconds one request may wait."""

    answer: float | None
    """The timeout for the response. None means no limit."""
    health_check: float
    """The timeout for the health check of a server that timed out recently."""
    pauses: float = 0
    """The most time to spend pausing between retries when the server limits the rate."""


class HttpRequest(NamedTuple):
    """A request to the API. The path is without its prefix, and query values that are None are left out."""

    method: str
    path: str
    body: Any = None
    query: Mapping[str, Any] = {}


class HttpClient:
    """A thread-safe HTTP client that sends requests with a login's token.

    It follows no redirects, so the token reaches no other server.
    """

    def __init__(self, login: Login, timeout: float) -> None:
        self._login, self._timeout_mark = login, Path(login.folder, "silent")
        self.interactive = Timeouts(timeout, timeout / 8)
        """Timeouts for a request that an agent is waiting on, and can do without."""
        self.full_page = self.interactive._replace(answer=2 * timeout)
        """Timeouts for a full page of records while an agent waits. They are longer, as the replica needs the page."""
        self.short = Timeouts(5 * timeout, timeout, 5 * timeout)
        """Timeouts for a small request that can fall back to the outbox or the replica."""
        self.default = Timeouts(30 * timeout + 30, timeout, 3 * _LONGEST_PAUSE)
        self.unlimited = self.default._replace(answer=None)
        """Timeouts for work of unknown length, such as a rebuild or an export."""

    def call(self, request: HttpRequest, kind: type[T], timeouts: Timeouts | None = None) -> T:
        """Send a request, and decode the answer as `kind`."""
        try:
            return msgspec.json.decode(self.send(request, timeouts) or b"null", type=kind)
        except msgspec.DecodeError as error:
            raise ServerError(f"{self._login.url} gave an answer that this hardwon cannot read: {error}.") from error

    def send(self, request: HttpRequest, timeouts: Timeouts | None = None) -> bytes:
        """Send a request and return the answer's body. If the server limits the rate, it pauses and retries."""
        timeouts = timeouts or self.default
        deadline, body = monotonic() + timeouts.pauses, None if request.body is None else to_json(request.body)
        while True:
            try:
                with self.stream(request, body, timeouts) as chunks:
                    return b"".join(chunks)
            except _RetryAfterError as pause:
                if monotonic() + pause.seconds > deadline:
                    raise
                sleep(pause.seconds)

    @contextmanager
    def stream(
        self, request: HttpRequest, content: bytes | Iterable[bytes] | None, timeouts: Timeouts
    ) -> Iterator[Iterator[bytes]]:
        """Send a request once, with `content` as its body, and yield the answer in chunks."""
        url = self._login.url
        query = {name: value for name, value in request.query.items() if value is not None}
        timeout = httpx2.Timeout(timeouts.answer, connect=min(timeouts.answer or self.short.pauses, self.short.pauses))
        try:
            self._check_health_if_suspect(timeouts)
            built = self._client.build_request(
                request.method, url + http_api.PREFIX + request.path, params=query, content=content, timeout=timeout
            )
            with closing(self._client.send(built, stream=True)) as response:
                if not response.is_success:
                    raise self._error_from_response(response)
                yield response.iter_bytes()
        except httpx2.TimeoutException as error:
            private_files.write(self._timeout_mark, is_durable=False)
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
            # Plain HTTP has no certificate to check, and loading the system's certificates would slow every hook.
            verify=url.startswith("https:"),
            trust_env=not is_loopback(url),
        )

    def _check_health_if_suspect(self, timeouts: Timeouts) -> None:
        """Raise ServerError quickly if the server has lately timed out and still does not answer."""
        try:
            is_suspect = abs(time() - self._timeout_mark.stat().st_mtime) < _SUSPECT_SECONDS
        except OSError:
            return
        try:
            if is_suspect:
                self._client.get(f"{self._login.url}/healthz", timeout=timeouts.health_check)
        except httpx2.TimeoutException as error:
            raise ServerError(f"{self._login.url} does not answer in time.") from error
        self._timeout_mark.unlink(missing_ok=True)

    def _error_from_response(self, response: httpx2.Response) -> HardwonError:
        """Return the exception for an error response.

        Only a body in hardwon's error format is trusted: a proxy's 401 or 404 says nothing about the token or the
        record.
        """
        status = response.status_code
        error: HardwonError = ServerError(f"{self._login.url} answered {status}, but not as a hardwon server.")
        with suppress(msgspec.DecodeError, UnicodeError):
            error = msgspec.json.decode(response.read(), type=http_api.Problem).as_error()
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            asked = response.headers.get("Retry-After", "")
            return _RetryAfterError(str(error), min(max(int(asked), 1), _LONGEST_PAUSE) if asked.isdecimal() else 1)
        return http_api.TooLargeError(str(error)) if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE else error


class _RetryAfterError(http_api.RateError):
    """The server is limiting the rate, and asks the client to wait `seconds` before it retries."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def to_json(body: object) -> bytes:
    """Encode a body as JSON. Raises UsageError if it cannot be."""
    try:
        return msgspec.json.encode(body)
    except (TypeError, UnicodeError) as error:
        raise UsageError(f"This cannot be sent as JSON: {error}.") from error


def path_segment(name: str) -> str:
    """Escape a name for use as one segment of a URL's path. Dots are escaped too, so `..` cannot change the route."""
    return quote(name, safe="", errors="replace").replace(".", "%2E") or "%20"


def is_loopback(url: str) -> bool:
    """Whether a URL names this machine."""
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
