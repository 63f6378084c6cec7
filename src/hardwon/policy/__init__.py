"""The one gate through which records are written."""

from hardwon.policy.gate import admit

__all__ = ["admit"]
