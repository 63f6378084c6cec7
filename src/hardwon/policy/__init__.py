"""What is kept, for whom, how far it is believed, and for how long."""

from hardwon.policy.gate import maybe_write

__all__ = ["maybe_write"]
