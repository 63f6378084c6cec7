"""The labelled figures and summary sentences of a replay, shared by the terminal output and the HTML page."""

from typing import NamedTuple

from hardwon.core.confidence_intervals import Estimate
from hardwon.lab.replay.report import Replay
from hardwon.signals.text_cleaning import count


class ReplayFigure(NamedTuple):
    """One row of the table of figures."""

    label: str
    estimate: Estimate
    of: str
    """What the estimate's `n` counts, such as "failed steps"."""
    style: str = ".0%"
    """The format specification for the value."""

    @property
    def is_share(self) -> bool:
        return self.style.endswith("%")


def figures(replay: Replay) -> list[ReplayFigure]:
    """Return the rows of the table of figures."""
    shares, repeats = replay.shares, "repeated errors"
    return [
        ReplayFigure("Failed steps that got a fix", shares.advised, "failed steps"),
        ReplayFigure("Recovered in the way advised", shares.matched, "advised, and got past"),
        ReplayFigure("Repeats warned of at the start", shares.repeats_warned, repeats),
        ReplayFigure("Repeats answered at the step", shares.repeats_answered, repeats),
        ReplayFigure("Repeats warned of or answered", shares.repeats_covered, repeats),
        ReplayFigure("Changed files in the briefing", shares.changed_files, "changed files"),
        ReplayFigure("Briefings with a changed file", shares.runs_with_a_changed_file, "runs that changed files"),
        ReplayFigure("Advice with no bearing", shares.no_bearing, "records given"),
        ReplayFigure("Steps between error and advised fix", replay.steps_between_per_recovery, "recoveries", ".1f"),
        ReplayFigure("Tokens injected per run", replay.tokens_per_run, "runs", ",.0f"),
    ]


def summary(replay: Replay) -> list[str]:
    """Return the sentences that summarise a replay."""
    sentences = [
        f"Replayed {count(replay.runs, 'run')} of {count(replay.tasks, 'task')}: {count(replay.steps, 'step')}, "
        f"{replay.failures:,} of them failed.",
        f"Failed steps that repeat an error of an earlier task: {replay.failures_repeated:,} "
        f"({replay.repeated_slips:,} of them mere assertion or syntax errors).",
        f"{count(replay.failures_advised, 'failed step')} would have got a fix. The run then got past "
        f"{replay.advice_checked:,}, and {replay.advice_matched:,} of those in the way advised.",
        f"{count(replay.steps_between, 'step')} lay between those errors and the attempts that got through. "
        f"In all, {count(replay.tokens, 'token')} would have been injected.",
    ]
    if replay.runs_undated:
        sentences.append(f"{count(replay.runs_undated, 'run')} had no time, and came in the order of the logs.")
    return sentences
