"""Recognise test files, and the source files that they test, by common naming conventions."""

import posixpath

from hardwon.core.lazy_regex import regex

_FOLDER = regex(r"(?:^|/)(?:tests?|specs?|__tests__)/")
_NAME = regex(r"test_(.+)|(.+?)(?:[_.-](?:tests?|spec)|(?<=[a-z0-9])(?:Tests?|Spec))")
# These names are too common to tell which source file a test is for.
_COMMON_NAMES = {"base", "common", "core", "helpers", "index", "main", "mod", "models", "types", "util", "utils"}


def is_test(path: str) -> bool:
    return bool(_FOLDER.search(path) or ("/" in path and _NAME.fullmatch(_stem(path))))


def is_test_of(test: str, source: str) -> bool:
    name = _NAME.fullmatch(_stem(test))
    if not name or is_test(source) or (name[1] or name[2]) != _stem(source):
        return False
    is_near = posixpath.basename(posixpath.dirname(source)) in test.split("/")
    return is_near or _stem(source) not in _COMMON_NAMES


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
