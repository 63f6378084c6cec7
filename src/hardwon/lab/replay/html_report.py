"""Render a replay's report as a self-contained HTML page, without scripts."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from hardwon.lab.replay.report import Replay
from hardwon.lab.replay.summary_figures import figures, summary

_MISTAKES_SHOWN = 15
# The limit applies to each kind of follow-up, so that the misses are as easy to check as the matches.
_VERDICTS_SHOWN = 100


def page(replay: Replay) -> str:
    """Return the HTML of the report."""
    templates = Environment(
        loader=PackageLoader("hardwon.lab.replay", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html.jinja").render(
        replay=replay,
        summary=summary(replay),
        figures=figures(replay),
        mistakes_shown=_MISTAKES_SHOWN,
        verdicts_shown=_VERDICTS_SHOWN,
    )
