"""What each artifact was to a run. One module for each form of artifact."""

from dataclasses import replace

from hardwon.core.artifact import Form, Use, version_of
from hardwon.core.run import Run
from hardwon.learn.experience import documents, files, tables
from hardwon.learn.experience.experience import Experience, most_telling
from hardwon.learn.timeline import Timeline
from hardwon.signals.snippets import sentences
from hardwon.signals.text import shorten

__all__ = ["Experience", "experiences"]

_CONTRIBUTION_LENGTH = 200
# A caller who says what served the task knows better than the steps do what did not.
_UNNAMED = {Use.USED: Use.READ, Use.READ: Use.LACKED}


def experiences(run: Run, timeline: Timeline) -> list[Experience]:
    """One for each artifact: that of its strongest use."""
    acts = [act for act in timeline.acts if act.run is run]
    found = (*files.experiences(acts, timeline), *tables.experiences(acts), *documents.experiences(acts))
    strongest = {each.artifact: each for each in sorted(found, key=lambda each: each.use.rank)}
    if run.used:
        stated = [_stated(artifact, run, strongest.pop(artifact, None)) for artifact in run.used]
        return [*stated, *map(_unnamed, strongest.values())]
    return list(strongest.values())


def _stated(artifact: str, run: Run, seen: Experience | None) -> Experience:
    text = run.used[artifact]
    seen = seen or Experience(artifact=artifact, form=Form.UNKNOWN, use=Use.USED)
    if not text.strip():
        return replace(seen, use=Use.USED, contribution="" if seen.use is Use.LACKED else seen.contribution)
    return replace(
        seen,
        use=Use.USED,
        contribution=shorten(text.removeprefix(f"{artifact}:"), _CONTRIBUTION_LENGTH),
        text=text,
        snippets=most_telling(sentences(text), run.task),
        version=version_of(text),
    )


def _unnamed(seen: Experience) -> Experience:
    use = _UNNAMED.get(seen.use, seen.use)
    return replace(seen, use=use, contribution="") if seen.use is Use.READ else replace(seen, use=use)
