"""The names and formats of the figures that both `hardwon stats` and the overview page show."""

from hardwon.core.confidence_intervals import Estimate
from hardwon.flows.effectiveness.statistics import Stats

COMPARED = {
    "steps": ("Steps", ",.1f"),
    "failed_steps": ("Failed steps", ",.2f"),
    "tokens": ("Tokens", ",.0f"),
    "success": ("Success", ".0%"),
}
"""The label and number format of each holdout comparison. All are per task."""


def figures_of(stats: Stats) -> list[tuple[str, Estimate, str]]:
    """Return the label, estimate and number format of each headline figure."""
    return [
        ("Requests that got advice", stats.hit_rate, ".0%"),
        ("Failed steps that got advice", stats.failure_hit_rate, ".0%"),
        ("Needed artifacts named in time", stats.evidence_recall, ".0%"),
        ("Search rounds per run", stats.search_rounds, ".1f"),
        ("Tokens added per conversation", stats.tokens_per_conversation, ",.0f"),
        ("Stale when given", stats.stale_rate, ".0%"),
        ("Given, then revised by a person", stats.revision_rate_of_given, ".1%"),
        ("All records, revised by a person", stats.revision_rate, ".1%"),
    ]
