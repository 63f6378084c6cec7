"""Writing a file of the user's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hardwon.core.errors import RefusedError


@contextmanager
def atomic_write(path: Path, *, mode: int, keeps_mode: bool = True) -> Iterator[BinaryIO]:
    """All at once, so that a full disk cannot cost the file what it held.

    `mode` is for a new file, and without `keeps_mode` also for one that takes another's place.
    """
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        if target.exists() and not target.is_file():
            raise RefusedError(f"Cannot write {path}: it is {'a folder' if target.is_dir() else 'no regular file'}.")
        mode = target.stat().st_mode if keeps_mode and target.exists() else mode
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise RefusedError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):  # It has taken the file's place, or could not be made.
            draft.unlink()


def refuse_link_out(path: Path, root: Path) -> None:
    """A repository can bring along a link to any file of the user's, and writing there would change that file."""
    target = Path(os.path.realpath(path))  # Unlike `resolve`, it takes a loop of links.
    if not target.is_relative_to(root.resolve()):
        raise RefusedError(
            f"{path} is left alone: it is a link to {target}, outside the checkout. Put a real file in its place."
        )
