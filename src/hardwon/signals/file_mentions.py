"""The files that a task names."""

import posixpath
import re

from hardwon.core.lazy_regex import regex

_PATH = regex(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]\w{0,9}\b")


class Mentions:
    def __init__(self, task: str) -> None:
        text = task.replace("\\", "/")
        self.paths = set(_PATH.findall(text))
        """Whatever looks like a file's path or name."""
        self._text = text.lower()

    def names(self, artifact: str) -> bool:
        """By its name and folder, as a traceback from any installation has them, or as a module."""
        path = artifact.lower()
        if "/" not in path:
            return any(f"/{own.lower()}".endswith(f"/{path}") for own in self.paths)
        module = posixpath.splitext(path)[0].removesuffix("/__init__").removesuffix("/index")
        return self._has("/".join(path.split("/")[-2:])) or ("/" in module and self._has(module.replace("/", ".")))

    def spells_out(self, artifact: str) -> bool:
        """By its path in the project or the end of that, so that an agent can open it at once."""
        return any(f"/{artifact}".endswith(f"/{path.removeprefix('./')}") for path in self.paths)

    def _has(self, name: str) -> bool:
        return name in self._text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._text))
