"""Append a block of lines to a text, and remove it again. Removal restores the text and keeps later additions."""


def add(text: str, block: str) -> str:
    """Append a block after a line break, which adds a blank line or ends an unterminated last line."""
    return text + _match_line_endings(text, f"\n{block}" if text else block)


def remove(text: str, block: str) -> str:
    """Remove a block that `add` appended. Return the text unchanged if it does not contain the block."""
    newline = _match_line_endings(text, "\n")
    before, found, after = (newline + text).partition(_match_line_endings(text, f"\n{block}"))
    if not found:
        return text
    before = before.removeprefix(newline)
    would_join = before and after and not before.endswith("\n") and not after.startswith(newline)
    return before + (newline if would_join else "") + after


def _match_line_endings(text: str, lines: str) -> str:
    return lines.replace("\n", "\r\n") if "\r\n" in text else lines
