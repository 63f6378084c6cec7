"""S3-compatible storage for the bodies of runs. A run has one object, so a new body replaces the old one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit

from hardwon.core.errors import StoreError, UsageError
from hardwon.core.hashing import digest
from hardwon.core.optional_dependencies import requiring_extra

with requiring_extra("postgres", "Keeping runs in a bucket"):
    from obstore.exceptions import BaseError
    from obstore.store import S3Store

# Writers wait while a body is fetched, so an outage must show soon. What failed is tried again later.
_RETRIES, _PATIENCE = 2, timedelta(seconds=20)
_PLAIN = re.compile(r"[0-9a-z]{1,64}")


class Bucket:
    """The endpoint and the keys come from the standard AWS variables. Threads may share it."""

    def __init__(self, url: str) -> None:
        place = urlsplit(url)
        if place.scheme != "s3" or not place.hostname or place.username:
            raise UsageError("HARDWON_RUNS_URL must be like s3://bucket or s3://bucket/folder, with no keys in it.")
        self._url = url
        with self._explained():
            self._objects = S3Store.from_url(url, retry_config={"max_retries": _RETRIES, "retry_timeout": _PATIENCE})

    def get(self, run_id: str) -> bytes:
        with self._explained():
            return bytes(self._objects.get(_key(run_id)).bytes())

    def put(self, run_id: str, body: bytes) -> None:
        with self._explained():
            self._objects.put(_key(run_id), body, use_multipart=False)

    def delete(self, run_ids: list[str]) -> None:
        """S3 does not mind those that it does not hold."""
        with self._explained():
            self._objects.delete([_key(run_id) for run_id in run_ids])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise StoreError(
                f"Cannot use the bucket {self._url}: {cause}. Check HARDWON_RUNS_URL and the AWS_* variables."
            ) from error


def _key(run_id: str) -> str:
    # An imported run may have any id.
    return f"{run_id if _PLAIN.fullmatch(run_id) else digest(run_id)}.json.zst"
