"""S3-compatible storage for the bodies of runs. Each run is one object, so a new body replaces the old one."""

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

# Writers wait while a body is fetched, so fail quickly in an outage. Failed uploads and deletions are retried later.
_RETRIES, _RETRY_TIMEOUT = 2, timedelta(seconds=20)
_SAFE_ID = re.compile(r"[0-9a-z]{1,64}")


class Bucket:
    """A thread-safe client for one bucket. The endpoint and the keys come from the standard AWS variables."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme != "s3" or not parts.hostname or parts.username:
            raise UsageError("HARDWON_RUNS_URL must be like s3://bucket or s3://bucket/folder, with no keys in it.")
        self._url = url
        with self._translate_errors():
            self._objects = S3Store.from_url(
                url, retry_config={"max_retries": _RETRIES, "retry_timeout": _RETRY_TIMEOUT}
            )

    def get(self, run_id: str) -> bytes:
        with self._translate_errors():
            return bytes(self._objects.get(_key(run_id)).bytes())

    def put(self, run_id: str, body: bytes) -> None:
        with self._translate_errors():
            self._objects.put(_key(run_id), body, use_multipart=False)

    def delete(self, run_ids: list[str]) -> None:
        """Delete the bodies of these runs. S3 ignores those that do not exist."""
        with self._translate_errors():
            self._objects.delete([_key(run_id) for run_id in run_ids])

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise StoreError(
                f"Cannot use the bucket {self._url}: {cause}. Check HARDWON_RUNS_URL and the AWS_* variables."
            ) from error


def _key(run_id: str) -> str:
    # An imported run may have any id, so hash those that are not safe in an object's name.
    return f"{run_id if _SAFE_ID.fullmatch(run_id) else digest(run_id)}.json.zst"
