"""The write policy: what is stored, for whom, with what confidence, and for how long."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hardwon.policy.write_gate import maybe_write

__all__ = ["maybe_write"]


def __getattr__(name: str) -> object:
    """Import the gate on first use, since the step hook needs only `expiry` and must start quickly."""
    if name != "maybe_write":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hardwon.policy.write_gate import maybe_write

    return maybe_write
