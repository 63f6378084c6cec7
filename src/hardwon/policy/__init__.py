"""What is kept, for whom, how far it is believed, and for how long."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hardwon.policy.write_gate import maybe_write

__all__ = ["maybe_write"]


def __getattr__(name: str) -> object:
    """The gate is imported on first use: a step hook needs only `expiry`."""
    if name != "maybe_write":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hardwon.policy.write_gate import maybe_write

    return maybe_write
