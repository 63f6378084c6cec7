"""Why the chat model's work last stopped. Nobody watches the worker, so `doctor` and `spending` tell it."""

from pathlib import Path

from hardwon.core.times import now

_FILE_NAME = "model-pause.txt"


def record(home: Path, reason: str) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / _FILE_NAME).write_text(f"Paused at {now():%Y-%m-%d %H:%M} UTC. {reason}", encoding="utf-8")


def clear(home: Path) -> None:
    (home / _FILE_NAME).unlink(missing_ok=True)


def reason(home: Path) -> str:
    """Empty if the last call went through."""
    try:
        return (home / _FILE_NAME).read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""
