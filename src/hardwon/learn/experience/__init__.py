"""What each artifact was to a run. One module for each form of artifact."""

import re
from dataclasses import replace

from hardwon.core.artifact import Form, Use, version_of
from hardwon.core.run import Run
from hardwon.learn.experience import documents, files, tables
from hardwon.learn.experience.experience import Experience, extent_beyond, most_telling
from hardwon.learn.timeline import Timeline
from hardwon.signals import ids
from hardwon.signals.snippets import sentences
from hardwon.signals.text import shorten

__all__ = ["Experience", "experiences"]

_CONTRIBUTION_LENGTH = 200
# A qualified name, but none that ends as a source file's does.
_TABLE_NAME = re.compile(r"\w+(\.\w+){0,2}(?<!\.\w)(?<!\.\w\w)(?<!\.java)")
# A caller who says what served the task knows better than the steps do what did not.
_UNNAMED = {Use.USED: Use.READ, Use.READ: Use.LACKED}


def experiences(run: Run, timeline: Timeline) -> list[Experience]:
    """One for each artifact: that of its strongest use."""
    acts = timeline.acts_of(run)
    found = (*files.experiences(acts, timeline), *tables.experiences(acts), *documents.experiences(acts))
    strongest = {each.artifact: each for each in sorted(found, key=lambda each: each.use.rank)}
    if run.used:
        # A path inside the run's folder means nothing on another machine, unless it is made relative.
        used = {_portable(artifact, timeline.root): text for artifact, text in run.used.items()}
        seen = {name: strongest.pop(name, None) or strongest.pop(ids.plain(name), None) for name in used}
        stated = [_stated(artifact, text, run.task, seen[artifact]) for artifact, text in used.items()]
        return [*stated, *map(_unnamed, strongest.values())]
    return list(strongest.values())


def _portable(artifact: str, root: str) -> str:
    relative = ids.plain(artifact, root)
    return artifact if relative == ids.plain(artifact) else relative


def _stated(artifact: str, text: str, task: str, seen: Experience | None) -> Experience:
    form = Form.TABLE if _is_schema(artifact, text) else Form.UNKNOWN
    seen = (
        replace(seen, artifact=artifact, sought=()) if seen else Experience(artifact=artifact, form=form, use=Use.USED)
    )
    if not text.strip():
        return replace(seen, use=Use.USED, contribution="" if seen.use is Use.LACKED else seen.contribution)
    telling = most_telling(sentences(text), task)
    return replace(
        seen,
        use=Use.USED,
        contribution=shorten(text.removeprefix(f"{artifact}:"), _CONTRIBUTION_LENGTH),
        text=text,
        snippets=telling,
        version=version_of(text),
        extent=extent_beyond(telling, text),
    )


def _is_schema(artifact: str, text: str) -> bool:
    """Whether a text is a table's definition: `orders(id, total)`, `shop.orders: id, total` or its DDL."""
    name = re.escape(artifact.rpartition(".")[2])
    outline = rf"(table:? )?([\w.]+\.)?{name}( ?\(\w[^\n]*,[^\n]*\)|: \w+(, \w+)+)\s*"
    definition = rf"\s*create\s+(table|view)\b[^(]*?\b{name}\b.*"
    return bool(_TABLE_NAME.fullmatch(artifact) and re.fullmatch(f"{outline}|{definition}", text, re.I | re.S))


def _unnamed(seen: Experience) -> Experience:
    use = _UNNAMED.get(seen.use, seen.use)
    return replace(seen, use=use, contribution="") if seen.use is Use.READ else replace(seen, use=use)
