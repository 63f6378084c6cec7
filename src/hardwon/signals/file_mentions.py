"""Find the files that a task's text mentions."""

import posixpath
import re

from hardwon.core.lazy_regex import regex

_PATH = regex(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]\w{0,9}\b")


class Mentions:
    """The file paths and module names in a task's text."""

    def __init__(self, task: str) -> None:
        text = task.replace("\\", "/")
        self.paths = set(_PATH.findall(text))
        """Everything in the text that looks like a file's path or name."""
        self._text = text.lower()

    def names(self, artifact: str) -> bool:
        """Return whether the task mentions a file, by its folder and name or as a dotted module.

        Only the last folder is compared, so that a traceback from any installation matches.
        """
        path = artifact.lower()
        if "/" not in path:
            return any(f"/{mentioned.lower()}".endswith(f"/{path}") for mentioned in self.paths)
        module = posixpath.splitext(path)[0].removesuffix("/__init__").removesuffix("/index")
        return self._has("/".join(path.split("/")[-2:])) or ("/" in module and self._has(module.replace("/", ".")))

    def spells_out(self, artifact: str) -> bool:
        """Return whether the task gives a file's path, or the end of it, so that an agent can open it directly."""
        return any(f"/{artifact}".endswith(f"/{path.removeprefix('./')}") for path in self.paths)

    def _has(self, name: str) -> bool:
        return name in self._text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._text))
