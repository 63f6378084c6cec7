"""A `__pycache__` for what Python compiles again in every process: regular expressions and generated methods.

Those make up half the time of a step hook that answers. Keeping them lets the hook run the same code as all else
in hardwon, rather than a lighter copy that could disagree with it. The cache is used in the hook's process alone,
is tied to one build of Python, and is only ever a shortcut. It leans on internals of the standard library, so if
anything unforeseen happens the hook abandons it, and answers with everything compiled as usual.
"""

import _sre  # type: ignore[import-not-found]
import collections
import marshal
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FrameType, ModuleType, SimpleNamespace
from typing import Any

from hardwon.core.identity import blake2b, digest

# The hook needs a few hundred. More have piled up over upgrades, and are dropped.
_MAX_ENTRIES = 1500
_CHECK_LENGTH = 16


class Compiled:
    def __init__(self, home: str) -> None:
        self._path = os.path.join(home, f"hook-{digest(sys.version, sys.flags.optimize)}.cache")
        self._kept: dict[object, bytes] = {}
        self._used: dict[object, bytes] = {}
        self._originals: list[tuple[ModuleType, str, object]] = []

    def cover(self) -> None:
        """From now on `re` and `collections.namedtuple` compile by way of the cache."""
        self._kept = _load(self._path)
        if (compiler := getattr(re, "_compiler", None)) and getattr(compiler, "_sre", None) is _sre:
            self._cover_patterns(compiler)
        self._replace(collections, "eval", lambda source, *scopes: eval(self._code(source, "eval"), *scopes), eval)

    def set_apart(self, name: str) -> None:
        """Goes on with a file of its own, for an event that compiles much which a step should not have to read."""
        self._path = f"{self._path.removesuffix('.cache')}-{name}.cache"
        self._kept = _load(self._path)

    def cover_dataclasses(self) -> None:
        """Apart from the rest, since only a hook that answers imports that module."""
        # It imports `inspect`, with a parser and a disassembler, mostly to word the docstrings that classes lack.
        stand_in = ModuleType("inspect")
        vars(stand_in).update(signature=lambda _: "", __getattr__=_from_inspect)
        sys.modules.setdefault("inspect", stand_in)
        try:
            import dataclasses
        finally:
            if sys.modules["inspect"] is stand_in:
                del sys.modules["inspect"]
        self._replace(dataclasses, "exec", lambda source, *scopes: exec(self._code(source, "exec"), *scopes), exec)

    def abandon(self) -> None:
        """Leaves the standard library as it was, and the next hook without a file that may be to blame."""
        for module, name, original in self._originals:
            setattr(module, name, original)
        if dataclasses := sys.modules.get("dataclasses"):
            vars(dataclasses)["inspect"] = __import__("inspect")
        with suppress(OSError):
            os.remove(self._path)

    def save(self) -> None:
        """Raises OSError."""
        if self._used.keys() <= self._kept.keys():
            return
        data = marshal.dumps(self._used | (self._kept if len(self._kept) < _MAX_ENTRIES else {}))
        draft = f"{self._path}.{os.getpid()}"
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            try:
                file.write(_check(data) + data)
                file.close()
                os.replace(draft, self._path)
            except OSError:
                os.remove(draft)
                raise

    def _replace(self, module: ModuleType, name: str, shortcut: object, original: object) -> None:
        self._originals.append((module, name, original))
        setattr(module, name, shortcut)

    def _code(self, source: str, mode: str) -> CodeType:
        key = (source, mode)
        self._used[key] = self._kept.get(key) or marshal.dumps(compile(source, "<string>", mode, dont_inherit=True))
        code: CodeType = marshal.loads(self._used[key])
        return code

    def _cover_patterns(self, compiler: Any) -> None:
        """`re` translates a pattern in Python, and hands the result to `_sre.compile`. That call is what is kept."""
        translate: Callable[[object, int], re.Pattern[Any]] = compiler.compile
        calls: dict[object, tuple[Any, ...]] = {}

        def recorded(pattern: object, flags: int, code: list[int], *groups: object) -> Any:
            calls[pattern] = (pattern, int(flags), list(map(int, code)), *groups)
            return _sre.compile(*calls[pattern])

        def compile_pattern(pattern: object, flags: int = 0) -> Any:
            key = (pattern, int(flags))
            if kept := self._kept.get(key):
                self._used[key] = kept
                return _sre.compile(*marshal.loads(kept))
            result = translate(pattern, flags)
            if pattern in calls and _is_from_source(pattern):
                self._used[key] = marshal.dumps(calls[pattern])
            return result

        self._replace(compiler, "_sre", SimpleNamespace(**{**vars(_sre), "compile": recorded}), _sre)
        self._replace(compiler, "compile", compile_pattern, translate)


def _from_inspect(name: str) -> object:
    return getattr(__import__("inspect"), name)


def _is_from_source(pattern: object) -> bool:
    """Whether it is a literal or made by an import. Any other may hold words that `forget` would have to reach."""
    frame: FrameType | None = sys._getframe()
    while frame:
        is_import = frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"
        if is_import or any(pattern is constant for constant in frame.f_code.co_consts):
            return True
        frame = frame.f_back
    return False


def _load(path: str) -> dict[object, bytes]:
    """It holds code, so it is taken only if it is whole and nobody else could have written it."""
    try:
        with open(path, "rb") as file:
            status, check, data = os.fstat(file.fileno()), file.read(_CHECK_LENGTH), file.read()
    except (OSError, ValueError):
        return {}
    is_own = sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
    kept: dict[object, bytes] = marshal.loads(data) if is_own and check == _check(data) else {}
    return kept


def _check(data: bytes) -> bytes:
    return blake2b(data, digest_size=_CHECK_LENGTH).digest()
