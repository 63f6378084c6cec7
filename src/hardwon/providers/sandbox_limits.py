"""Limits on a sandbox's memory, disk space and number of processes.

The kernel enforces them for each process and each file. Enforcing totals would need cgroups, which few users may
create, so the totals are polled instead.
"""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hardwon.core.errors import SandboxError

_MB = 2**20
_BLOCK_BYTES = 512


@dataclass(frozen=True, slots=True, kw_only=True)
class SandboxLimits:
    """The resources that a sandbox may use. The defaults are enough to compile a medium-sized project."""

    memory_mb: int = 4096
    disk_mb: int = 4096
    processes: int = 512

    def __post_init__(self) -> None:
        if min(self.memory_mb, self.disk_mb, self.processes) < 1:
            raise SandboxError(f"Each limit of a sandbox must be at least 1: {self}.")

    @property
    def ulimit(self) -> str:
        """The Bash command that sets the per-process limits.

        It limits the data segment rather than the address space, since Java, Go and Node reserve far more than they
        use.
        """
        return f"ulimit -c 0 -d {self.memory_mb * 1024} -f {self.disk_mb * 1024}"

    def exceeded(self, pid: int, folder: Path) -> str:
        """Describe the limit that a process's descendants or a folder's files exceed.

        Return an empty string if none.
        """
        sizes = _resident_bytes(pid)
        if len(sizes) > self.processes:
            return f"{self.processes:,} processes"
        if sum(sizes) > self.memory_mb * _MB:
            return f"{self.memory_mb:,} MB of memory"
        return f"{self.disk_mb:,} MB of disk" if _disk_bytes(folder) > self.disk_mb * _MB else ""


def _resident_bytes(pid: int) -> list[int]:
    """Return the resident memory of each descendant of a process.

    The sandbox has its own init process, so orphans remain descendants.
    """
    children: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # The process has exited.
            fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
            children[int(fields[1])].append((int(entry.name), int(fields[21])))
    descendants = children.pop(pid, [])
    for member, _ in descendants:
        descendants.extend(children.pop(member, ()))
    return [pages * os.sysconf("SC_PAGE_SIZE") for _, pages in descendants]


def _disk_bytes(folder: Path) -> int:
    blocks = 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(OSError):  # It was deleted.
                blocks += Path(parent, name).lstat().st_blocks
    return blocks * _BLOCK_BYTES
