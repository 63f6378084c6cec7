"""Replace a file all at once, so that a crash or a full disk leaves what it held."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedWriter
from pathlib import Path


@contextmanager
def atomic_write(path: Path, *, mode: int = 0o600, is_durable: bool = True) -> Iterator[BufferedWriter]:
    """Yield a new file, which takes the place of `path` if the block succeeds. Raises OSError.

    Without `is_durable` it does not wait for the disk, so a power cut may leave the file empty.
    """
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if is_durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):  # It has taken the file's place, or could not be created.
            draft.unlink()
