"""Normalise artifact ids, and derive the keys by which they are compared.

An id is stored as the caller spelled it, since that is the spelling their search uses. Two ids name the same artifact
if their keys are equal.
"""

import posixpath

from hardwon.core.artifact import Form
from hardwon.core.lazy_regex import regex
from hardwon.signals import index_anchors

_LAST_SLASH = regex(r"^([^?#]*?)(?<!/)/++(?=[?#]|$)")


def normalise(artifact: str, root: str = "") -> str:
    """Strip a URL's trailing slash, or make a path relative to the project's root."""
    if "://" in artifact:
        return _LAST_SLASH.sub(r"\1", artifact)
    path = artifact.replace("\\", "/")
    if "/" not in path:
        return path
    top = root.replace("\\", "/").rstrip("/")
    return posixpath.normpath(path).removeprefix(f"{top}/" if top else "")


def key(plain_id: str, form: Form) -> str:
    """Return the comparison key of a normalised id. Only table names are case-insensitive, as they are in SQL."""
    return f"table:{plain_id.lower()}" if form is Form.TABLE else plain_id


def keys(plain_id: str) -> tuple[str, str]:
    """Return the keys that an id may have when its form is unknown."""
    return plain_id, key(plain_id, Form.TABLE)


def anchors_of(artifact: str, form: Form) -> set[str]:
    """Return the index anchors of an artifact: for its id as spelled, its normalised id and its key."""
    return set(map(index_anchors.artifact, (artifact, normalise(artifact), key(normalise(artifact), form))))
