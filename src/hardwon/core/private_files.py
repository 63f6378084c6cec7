"""The client's own files, which only their owner may read."""

import os
from pathlib import Path

from hardwon.core.errors import StoreError


def make_folder(folder: Path) -> None:
    """Unlike `mkdir`, it makes the parents private too. Raises OSError."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write(path: Path, data: bytes = b"", *, is_durable: bool = True) -> None:
    """All of it or nothing."""
    draft = path.with_name(f"{os.urandom(8).hex()}.draft")
    try:
        make_folder(path.parent)
        try:
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(data)
                if is_durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}. Check its permissions and the disk.") from error
