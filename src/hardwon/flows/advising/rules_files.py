"""The rules files that agents load by themselves."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from hardwon.core.errors import RefusedError
from hardwon.core.home import user_path

_IMPORT = r"(?<!\S)@([\w~./-]+\.md)\b"


def loaded_files(root: Path) -> list[Path]:
    """Codex loads AGENTS.md. So does Claude Code, but only while there is no CLAUDE.md, which we never create."""
    agents = root / "AGENTS.md"
    claude = next((path for path in (root / "CLAUDE.md", root / ".claude" / "CLAUDE.md") if path.is_file()), None)
    if claude is None:
        return [agents]
    if not agents.is_file():
        return [claude]
    defers = claude.samefile(agents) or re.search(r"(?<!\S)@(\.\.?/)?AGENTS\.md\b", read_rules(claude) or "")
    return [agents] if defers else [claude, agents]


def loaded_texts(root: Path, agent: str = "") -> tuple[str, ...]:
    """All that an agent in a checkout has been told by its rules files. If the agent is unknown, the same for each."""
    readers = [_FILES_OF[agent]] if agent in _FILES_OF else _FILES_OF.values()
    texts = ["\n".join(map(_text, dict.fromkeys(files_of(root)))) for files_of in readers]
    # A project that has rules for one agent alone is worked on with that one.
    return tuple(text for text in texts if text.strip()) if agent not in _FILES_OF else tuple(texts)


def _of_claude_code(root: Path) -> Iterator[Path]:
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    own = [path for path in (root / "CLAUDE.md", root / ".claude" / "CLAUDE.md") if path.is_file()]
    rules = (path for folder in (root / ".claude", home) for path in sorted(folder.glob("rules/**/*.md")))
    # A rule for some paths is loaded only once the agent opens one of them.
    general = (path for path in rules if not re.match(r"---\s.*?^paths:", _text(path), re.DOTALL | re.MULTILINE))
    for path in (*(own or [root / "AGENTS.md"]), root / "CLAUDE.local.md", home / "CLAUDE.md", *general):
        yield path
        yield from (path.parent / user_path(name) for name in re.findall(_IMPORT, _text(path)))


def _of_codex(root: Path) -> Iterator[Path]:
    for folder in (root, Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")):
        yield override if (override := folder / "AGENTS.override.md").is_file() else folder / "AGENTS.md"


_FILES_OF = {"claude-code": _of_claude_code, "codex": _of_codex}


def _text(path: Path) -> str:
    """A file that cannot be read has told an agent nothing."""
    try:
        return read_rules(path) or "" if path.is_file() else ""
    except (RefusedError, OSError):
        return ""


def read_rules(path: Path) -> str | None:
    """Bytes that are no UTF-8 are carried along unchanged."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise RefusedError(f"Cannot read {path}: {error.strerror}.") from error
    if b"\0" in data:
        raise RefusedError(f"{path} is not UTF-8, which is what agents read; save it as that.")
    return data.decode("utf-8", "surrogateescape")
