"""Writing a file of the user's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hardwon.core.errors import RefusedError


@contextmanager
def replacing(path: Path, *, mode: int) -> Iterator[BinaryIO]:
    """All at once, so that a full disk cannot cost the file what it held. `mode` is for a new file."""
    target = path.resolve()
    if target.is_dir():
        raise RefusedError(f"Cannot write {path}: it is a folder.")
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        mode = target.stat().st_mode if target.exists() else mode
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        draft.replace(target)
    except OSError as error:
        raise RefusedError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        if draft.exists():
            draft.unlink()
