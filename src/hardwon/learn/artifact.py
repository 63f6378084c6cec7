"""Artifacts: the files that tasks needed."""

from collections.abc import Iterator, Sequence

from hardwon.core.evidence import Candidate, Cues, Evidence, Finding, Place
from hardwon.core.record import Kind, Type
from hardwon.learn import belief
from hardwon.learn.story import Story
from hardwon.signals import anchors
from hardwon.signals.files import Verb, locate, tool_touches
from hardwon.signals.text import count, shorten

# How much a similar task speaks for an artifact. Agents read many files that turn out not to matter.
_WEIGHTS = {"changed": 1.0, "used": 1.0, "read": 0.4}
_UNDONE = "undone"
_FAILED_RUN_WEIGHT = 0.7
_MAX_PLACES = 5
_TEXT_LENGTH = 200


def extract(story: Story) -> Iterator[Finding]:
    uses: dict[tuple[str, str], list[tuple[Verb, Place]]] = {}
    for act in story.timeline.acts:
        for touch in act.touches if act.took_effect else ():
            if touch.verb in (Verb.READ, Verb.WRITE, Verb.EDIT) and not story.timeline.is_scratch(touch.path):
                uses.setdefault((act.run.id, touch.path), []).append((touch.verb, act.place))

    for run in story.runs:
        for number, step in enumerate(run.steps, 1):
            for touch in tool_touches(step) if step.undone else ():
                path = locate(touch.path, step.cwd or run.cwd, story.timeline.root)
                place = Place(run.id, number)
                yield Finding(kind=Kind.ARTIFACT, topic=path, run=run.id, places=(place,), detail={"use": _UNDONE})
        # A caller who says what served the task knows better than the steps do.
        for artifact, text in run.used.items():
            uses.pop((run.id, artifact), None)
            detail = {"use": "used", "text": shorten(text, _TEXT_LENGTH)}
            yield Finding(kind=Kind.ARTIFACT, topic=artifact, run=run.id, detail=detail)
    for (run_id, path), touches in uses.items():
        changes = [place for verb, place in touches if verb is not Verb.READ]
        places = tuple(dict.fromkeys(changes or (place for _, place in touches)))[:_MAX_PLACES]
        detail = {"use": "changed" if changes else "read"}
        yield Finding(kind=Kind.ARTIFACT, topic=path, run=run_id, places=places, detail=detail)


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    artifact = evidence[0].topic
    undone = [item for item in evidence if item.detail["use"] == _UNDONE]
    evidence = [item for item in evidence if item not in undone]
    if not evidence:
        return
    by_use = {use: items for use in _WEIGHTS if (items := [item for item in evidence if item.detail["use"] == use])}
    support = next(iter(by_use.values()))
    uses = [f"{use} in {count(belief.runs(items), 'run')}" for use, items in by_use.items()]
    uses[0] += belief.endings(support)
    uses += [f"a person undid the change in {count(belief.runs(undone), 'run')}"] if undone else []
    text = next((item.detail["text"] for item in reversed(evidence) if item.detail.get("text")), "")
    passages: dict[str, float] = {}
    for item in evidence:
        weight = _WEIGHTS[item.detail["use"]] * (_FAILED_RUN_WEIGHT if item.is_graded_failure else 1)
        passages[item.task] = max(weight, passages.get(item.task, 0))
    yield Candidate(
        kind=Kind.ARTIFACT,
        type=Type.SEMANTIC,
        topic=artifact,
        content=f"`{artifact}`{f' ({text})' if text else ''} was {'; '.join(uses)}.",
        support=support,
        against=belief.witnesses(undone),
        cues=Cues(anchors=frozenset({anchors.artifact(artifact), anchors.file_name(artifact)}), passages=passages),
        artifacts=(artifact,),
        metadata={use: belief.runs(items) for use, items in by_use.items()},
    )
