"""Find the hook entries that call hardwon in an agent's settings."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hardwon.core.lazy_regex import regex
from hardwon.core.text_encoding import decode

_KeyPath = tuple[str | int, ...]
_STRING_OR_COMMENT = r'("(?:[^"\\]|\\.)*")|//[^\r\n]*|/\*[\s\S]*?\*/'
_ANY_HOOK = regex(r"""\bhardwon(?:\.exe)?['"]? hook\b""")


def without_comments(text: str) -> str:
    """Replace the comments in JSON text with spaces, so that everything else keeps its offset."""
    if "//" not in text and "/*" not in text:
        return text
    return re.sub(_STRING_OR_COMMENT, lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)


def parse_settings(data: bytes) -> Any:
    """Parse JSON settings, ignoring comments. Return None if they are invalid, as the agent would find too."""
    try:
        return json.loads(without_comments(decode(data, "replace")))
    except (ValueError, RecursionError):
        return None


def hooks_in(settings: Any, event: str) -> dict[_KeyPath, dict[str, Any]]:
    """Return an event's hooks that call hardwon, keyed by their path in the settings."""
    events = settings.get("hooks") if isinstance(settings, dict) else None
    found: dict[_KeyPath, dict[str, Any]] = {}
    for number, entry in _objects_in(events, event):
        hooks = list(_objects_in(entry, "hooks"))
        found.update((("hooks", event, number, "hooks", place), hook) for place, hook in hooks)
        if not hooks:
            found["hooks", event, number] = entry
    return {keys: hook for keys, hook in found.items() if _ANY_HOOK.search(command_line_of(hook))}


def command_line_of(hook: dict[str, Any]) -> str:
    """Return a hook's command as one line, including its `args` if it has any."""
    arguments = hook.get("args")
    return " ".join(
        map(str, [hook.get("command") or hook.get("bash"), *(arguments if type(arguments) is list else ())])
    )


def _objects_in(table: Any, key: str) -> Iterator[tuple[int, dict[str, Any]]]:
    items = table.get(key) if isinstance(table, dict) else None
    return ((number, item) for number, item in enumerate(items if type(items) is list else ()) if type(item) is dict)
