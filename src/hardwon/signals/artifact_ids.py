"""When two ids name one artifact.

An id is kept as its caller spelled it, since that is what their search knows. It is compared by its key.
"""

import posixpath

from hardwon.core.artifact import Form
from hardwon.core.lazy_regex import regex
from hardwon.signals import index_anchors

_LAST_SLASH = regex(r"^([^?#]*?)(?<!/)/++(?=[?#]|$)")


def normalise(artifact: str, root: str = "") -> str:
    """An address without its trailing slash, and a path as seen from the project's root."""
    if "://" in artifact:
        return _LAST_SLASH.sub(r"\1", artifact)
    path = artifact.replace("\\", "/")
    if "/" not in path:
        return path
    top = root.replace("\\", "/").rstrip("/")
    return posixpath.normpath(path).removeprefix(f"{top}/" if top else "")


def key(plain_id: str, form: Form) -> str:
    """SQL ignores the case of a table's name. Nothing else does."""
    return f"table:{plain_id.lower()}" if form is Form.TABLE else plain_id


def keys(plain_id: str) -> tuple[str, str]:
    """Those that an id of unknown form may have."""
    return plain_id, key(plain_id, Form.TABLE)


def filed_under(artifact: str, form: Form) -> set[str]:
    return set(map(index_anchors.artifact, (artifact, normalise(artifact), key(normalise(artifact), form))))
