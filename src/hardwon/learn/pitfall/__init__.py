"""Pitfalls: an error, and what got past it.

`findings` notes what one conversation shows. `remedies` decides which fixes the evidence bears out, `timing` when an
agent should hear of them, and `records` puts the two together.
"""

from hardwon.learn.pitfall.findings import Unconfirmed, extract, is_judgement, judged, unconfirmed
from hardwon.learn.pitfall.records import summarise

__all__ = ["Unconfirmed", "extract", "is_judgement", "judged", "summarise", "unconfirmed"]
