"""Health checks for the SQLite file. They neither create nor change it."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

# Longer than a batch of runs holds the write lock.
_WAIT_SECONDS = 3
# SQLite's write-ahead log needs shared memory and reliable locks, which these file systems lack.
_NETWORK_TYPES = re.compile(
    r"nfs\d?|cifs|smb\w*|afpfs|webdav|9p|drvfs|ceph|lustre|gpfs|afs|vboxsf|fuse\.(?:sshfs|s3fs|glusterfs|rclone|gcsfuse)"
)
_MOUNTS = Path("/proc/self/mounts")


def fault(path: Path) -> str:
    """Return SQLite's error name for what is wrong with the file, such as SQLITE_BUSY, or "" if it is healthy."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", _WAIT_SECONDS, uri=True)) as connection:
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                return "SQLITE_CORRUPT"
            connection.execute("BEGIN IMMEDIATE")
    except sqlite3.Error as error:
        return "_".join(error.sqlite_errorname.split("_")[:2])
    return ""


def network_file_system(folder: Path) -> str:
    """Return the type of the network file system that holds a folder, or "" if the folder is local."""
    folder = folder.resolve()
    if sys.platform == "win32":  # A mapped drive resolves to its share.
        return "SMB" if folder.drive.startswith("\\\\") else ""
    containing = [(point, kind) for point, kind in _mounts() if folder.is_relative_to(point)]
    # The deepest mount point applies. If several mounts share it, the last one hides the others.
    _, kind = max(reversed(containing), key=lambda mount: len(mount[0]), default=("", ""))
    return kind if _NETWORK_TYPES.fullmatch(kind) else ""


def _mounts() -> list[tuple[str, str]]:
    """Return each mount point with the type of its file system."""
    if _MOUNTS.exists():
        rows = (line.split() for line in _MOUNTS.read_text("utf-8", "replace").splitlines())
        return [(point.replace(r"\040", " "), kind) for _, point, kind, *_ in rows]
    if sys.platform != "darwin":
        return []
    listing = subprocess.run(["/sbin/mount"], capture_output=True, text=True, errors="replace", check=False).stdout
    return re.findall(r" on (/.*) \((\w+)", listing)
