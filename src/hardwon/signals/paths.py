"""Resolve paths against a project's root, and extract paths from a search's output."""

import posixpath
import re
from functools import lru_cache

from hardwon.core.lazy_regex import regex

# A search with more results than this is too broad to have found anything.
_MAX_LISTED_LINES = 200
_LEADS_OUTSIDE = regex(r"[/~-]|\.\.?(/|$)|$")
_PATTERN = regex(r"[*?$`{}<>|\n]")
_LISTED = regex(r"\s*((?:[A-Za-z]:[\\/])?[^:\n\0]{1,300}?)(?::|-\d+-|\s*$)")


@lru_cache(maxsize=1024)
def locate(path: str, folder: str, root: str) -> str:
    """Resolve a path from `folder`. Return it relative to the project's root if it is inside, or else absolute."""
    # On Windows, a long path has a prefix before its drive, and Git Bash spells that as a folder.
    drive = r"^(?://\?/|/)?[A-Za-z]:" + (rf"|^/(?i:{root[0]})(?=/)" if re.match(r"[A-Za-z]:", root) else "")
    path, folder, root = (re.sub(drive, "", part.replace("\\", "/")) for part in (path, folder, root))
    if path.startswith(("~", "$")):
        return path
    full = posixpath.normpath(posixpath.join(root, folder, path))
    if root and (full + "/").startswith(root.rstrip("/") + "/"):
        return full[len(root.rstrip("/")) + 1 :] or "."
    return full


def is_project_path(path: str) -> bool:
    """Return whether a result of `locate` names a single file or folder inside the project."""
    return not (_LEADS_OUTSIDE.match(path) or _PATTERN.search(path) or "[forgotten]" in path)


def listed(output: str) -> list[str]:
    """Return the distinct first fields of a search's output lines, where grep and find print a file's path."""
    lines = output.split("\n", _MAX_LISTED_LINES)[:_MAX_LISTED_LINES]
    return list(dict.fromkeys(match[1] for line in lines if (match := _LISTED.match(line))))
