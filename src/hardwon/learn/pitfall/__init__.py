"""The learner for pitfalls: an error, and what got past it.

`findings` extracts what one conversation shows. `supported_fixes` decides which fixes the evidence supports,
`early_warning_cues` when to give them, and `records` combines the two into candidates.
"""

from hardwon.learn.pitfall.findings import UnconfirmedFix, extract, is_judgement, judged, unconfirmed
from hardwon.learn.pitfall.records import summarise

__all__ = ["UnconfirmedFix", "extract", "is_judgement", "judged", "summarise", "unconfirmed"]
