"""Write hardwon's own files, which only their owner may read."""

from pathlib import Path

from hardwon.core.atomic_write import atomic_write
from hardwon.core.errors import StoreError


def make_folder(folder: Path) -> None:
    """Create a private folder and, unlike `mkdir`, private parents too. Raises OSError."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write(path: Path, data: bytes = b"", *, is_durable: bool = True) -> None:
    """Write a file atomically, and create its folder if needed."""
    try:
        make_folder(path.parent)
        with atomic_write(path, is_durable=is_durable) as file:
            file.write(data)
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}. Check its permissions and the disk.") from error
