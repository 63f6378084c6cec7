"""Write the user's own files, such as rules files, settings and exports."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hardwon.core.atomic_write import atomic_write
from hardwon.core.errors import RefusedError


@contextmanager
def write_user_file(path: Path, *, mode: int, keeps_mode: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that atomically replaces `path`, or the file that it links to. Raises RefusedError.

    `mode` is for a new file, and without `keeps_mode` also for one that takes another's place.
    """
    target = path.resolve()
    try:
        if target.exists() and not target.is_file():
            raise RefusedError(f"Cannot write {path}: it is {'a folder' if target.is_dir() else 'no regular file'}.")
        mode = target.stat().st_mode if keeps_mode and target.exists() else mode
        with atomic_write(target, mode=mode) as file:
            yield file
    except OSError as error:
        raise RefusedError(f"Cannot write {path}: {error.strerror}.") from error


def refuse_link_out(path: Path, root: Path) -> None:
    """Refuse a path that links out of a checkout: a cloned repository can hold a link to any file of the user's."""
    target = Path(os.path.realpath(path))  # Unlike `resolve`, it takes a loop of links.
    if not target.is_relative_to(root.resolve()):
        raise RefusedError(
            f"{path} is left alone: it is a link to {target}, outside the checkout. Put a real file in its place."
        )
