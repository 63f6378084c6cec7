"""Pitfalls: an error, and what got past it.

`findings` notes what one conversation shows. `supported_fixes` decides which fixes the evidence bears out,
`early_warning_cues` when an agent should hear of them, and `records` puts the two together.
"""

from hardwon.learn.pitfall.findings import UnconfirmedFix, extract, is_judgement, judged, unconfirmed
from hardwon.learn.pitfall.records import summarise

__all__ = ["UnconfirmedFix", "extract", "is_judgement", "judged", "summarise", "unconfirmed"]
