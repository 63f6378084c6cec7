"""A block of lines at the end of a text. Removing it gives back the same text, with whatever has been added since."""


def add(text: str, block: str) -> str:
    """The line break before the block parts it from a finished line, and ends an unfinished one."""
    return text + _as_in(text, f"\n{block}" if text else block)


def remove(text: str, block: str) -> str:
    """The text as it is, if it does not hold the block."""
    newline = _as_in(text, "\n")
    before, found, after = (newline + text).partition(_as_in(text, f"\n{block}"))
    if not found:
        return text
    before = before.removeprefix(newline)
    would_join = before and after and not before.endswith("\n") and not after.startswith(newline)
    return before + (newline if would_join else "") + after


def _as_in(text: str, lines: str) -> str:
    return lines.replace("\n", "\r\n") if "\r\n" in text else lines
