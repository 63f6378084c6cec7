"""Work out how a run used each artifact. There is one module for each form of artifact."""

from dataclasses import replace

from hardwon.core.artifact import Form, Use, version_of
from hardwon.core.run import Run
from hardwon.learn.artifact_experience import documents, files, sql_tables
from hardwon.learn.artifact_experience.experience import ArtifactExperience, extent_beyond, most_relevant_snippets
from hardwon.learn.timeline import Timeline
from hardwon.signals import artifact_ids
from hardwon.signals.search_terms import terms
from hardwon.signals.snippets import sentences
from hardwon.signals.sql_parsing import is_schema
from hardwon.signals.text_cleaning import shorten

__all__ = ["ArtifactExperience", "experiences"]

_CONTRIBUTION_LENGTH = 200
# If a caller lists the artifacts that helped, the use of every unlisted one is downgraded.
_DOWNGRADED_USE = {Use.USED: Use.READ, Use.READ: Use.LACKED}


def experiences(run: Run, timeline: Timeline) -> list[ArtifactExperience]:
    """Return one experience for each artifact of a run, keeping its strongest use."""
    actions = timeline.actions_of(run)
    found: tuple[ArtifactExperience, ...] = (
        *files.experiences(actions, timeline),
        *sql_tables.experiences(actions),
        *documents.experiences(actions),
    )
    found = tuple(filter(None, (_without_personal_text(each, run) for each in found))) if run.is_private else found
    strongest = {each.artifact: each for each in sorted(found, key=lambda each: each.use.rank)}
    if run.used:
        # A path inside the run's folder means nothing on another machine, unless it is made relative.
        used = {_portable(artifact, timeline.root): text for artifact, text in run.used.items()}
        seen = {name: strongest.pop(name, None) or strongest.pop(artifact_ids.normalise(name), None) for name in used}
        stated = [_from_caller(artifact, text, run.request, seen[artifact]) for artifact, text in used.items()]
        return [*stated, *map(_downgrade_unlisted, strongest.values())]
    return list(strongest.values())


def _without_personal_text(seen: ArtifactExperience, run: Run) -> ArtifactExperience | None:
    """Remove from an end user's experience whatever may be their words, such as what was searched for or found.

    Returns None for a URL that has a query string or contains their words.
    """
    if seen.form is Form.URL and ("?" in seen.artifact or _is_typed(seen.artifact.split("/", 3)[-1], run)):
        return None
    seen = replace(seen, text="", snippets=(), quotable=())
    is_personal = seen.sought and (seen.form is not Form.TABLE or _is_typed(" ".join(seen.sought), run))
    return replace(seen, contribution="", sought=()) if is_personal else seen


def _is_typed(text: str, run: Run) -> bool:
    """Return whether a text shares a term with the user's messages."""
    return _shares_terms(text, " ".join((*run.said, *(step.heard for step in run.steps))))


def _shares_terms(text: str, other: str) -> bool:
    return not set(terms(text)).isdisjoint(terms(other))


def _portable(artifact: str, root: str) -> str:
    relative = artifact_ids.normalise(artifact, root)
    return artifact if relative == artifact_ids.normalise(artifact) else relative


def _from_caller(artifact: str, text: str, task: str, seen: ArtifactExperience | None) -> ArtifactExperience:
    """Return the experience of an artifact that the caller reported as used, merged with what the steps show."""
    is_definition = is_schema(artifact, text)
    form = Form.TABLE if is_definition else Form.UNKNOWN
    seen = (
        replace(seen, artifact=artifact, sought=())
        if seen
        else ArtifactExperience(artifact=artifact, form=form, use=Use.USED)
    )
    if not text.strip():
        return replace(seen, use=Use.USED, contribution="" if seen.use is Use.LACKED else seen.contribution)
    relevant = most_relevant_snippets(sentences(text), task)
    return replace(
        seen,
        use=Use.USED,
        contribution=shorten(text.removeprefix(f"{artifact}:"), _CONTRIBUTION_LENGTH),
        text=text,
        is_definition=is_definition,
        snippets=relevant,
        quotable=[]
        if is_definition or seen.form is Form.FILE
        else [snippet.text for snippet in relevant if _shares_terms(snippet.text, task)],
        version=version_of(text),
        extent=extent_beyond(relevant, text),
    )


def _downgrade_unlisted(seen: ArtifactExperience) -> ArtifactExperience:
    use = _DOWNGRADED_USE.get(seen.use, seen.use)
    return replace(seen, use=use, contribution="") if seen.use is Use.READ else replace(seen, use=use)
