"""The callback through which long operations report their progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage's name, the amount done and the total."""


def silent(stage: str, done: int, total: int) -> None:
    """A `Progress` callback that does nothing."""
