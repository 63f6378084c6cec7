"""Moved to `pasted_text`."""

from hardwon.learn.pasted_text import own_sentences

__all__ = ["own_sentences"]
