"""What a reflection gives beside notes: what files are for, pairs of files, a workflow and an insight."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hardwon.core.artifact import Form, Relation
from hardwon.core.evidence import Finding
from hardwon.core.record import Kind
from hardwon.core.run import Run
from hardwon.learn.account import fingerprint
from hardwon.learn.lessons.forms import text_of
from hardwon.learn.lessons.specifics import project_detail
from hardwon.learn.lessons.writing import Lesson
from hardwon.learn.reflection import notes
from hardwon.learn.reflection.findings import Basis
from hardwon.learn.reflection.grounding import Sources, code_in
from hardwon.learn.reflection.reply import Reflection
from hardwon.signals.redaction import harmless
from hardwon.signals.text import shorten

_PHRASE_LENGTH, _SENTENCE_LENGTH = 160, 400
_MAX_ACTIONS = 8


class Written(NamedTuple):
    run: str
    kind: Kind
    lesson: Lesson


def with_accounts(
    findings: Sequence[Finding], run: Run, reflection: Reflection, sources: Sources, model: str
) -> list[Finding]:
    """A run's findings, with what the model said of the files that it used."""
    by = {"by": model, "of": fingerprint(run)}
    used = {each.topic for each in findings if each.kind is Kind.ARTIFACT}
    accounts = {
        (Kind.ARTIFACT, file.path): {"contribution": phrase, **by}
        for file in reflection.files
        if (phrase := _phrase(file.purpose, sources))
    }
    proposed: list[Finding] = []
    for pair in reflection.pairs:
        paths = sorted(set(pair.paths) & used)
        if len(paths) == len(pair.paths) and (phrase := _phrase(pair.reason, sources)):
            topic = " + ".join(paths)
            accounts[Kind.PAIR, topic] = {"reason": phrase, **by}
            if not any(each.topic == topic for each in (*findings, *proposed)):
                proposed.append(_proposal(run, topic, paths))
    return [
        replace(each, detail={**each.detail, "account": account})
        if (account := accounts.get((each.kind, each.topic)))
        else each
        for each in (*findings, *proposed)
    ]


def lessons(reflection: Reflection, sources: Sources, runs: Sequence[Run]) -> Iterator[Written]:
    """A workflow holds only commands that passed. An insight travels if it names nothing of its project."""
    drafts: list[tuple[Kind, str, dict[str, str | list[str]]]] = []
    if workflow := reflection.workflow:
        commands = [code for action in workflow.actions for code in code_in(action)]
        if commands and all(sources.has_run(code) or sources.seen_of(code) is not None for code in commands):
            actions = [_tidy(action) for action in workflow.actions[:_MAX_ACTIONS]]
            words = {"goal": _tidy(workflow.goal), "applies_when": _tidy(workflow.applies_when)}
            drafts.append((Kind.WORKFLOW, workflow.quote, {**words, "actions": actions}))
    if (insight := reflection.insight) and insight.title.strip() and insight.content.strip():
        names = ("title", "description", "content", "applies_when")
        texts = (insight.title, insight.description or insight.content, insight.content, insight.applies_when)
        drafts.append((Kind.INSIGHT, insight.quote, dict(zip(names, map(_tidy, texts), strict=True))))
    for kind, quote, fields in drafts:
        text = text_of(fields)
        quotation = sources.support(quote, text)
        if quotation and quotation.basis is not Basis.AGENT and not any(map(sources.is_planted, text.splitlines())):
            travels = kind is Kind.INSIGHT and not project_detail(text, runs)
            yield Written(quotation.run, kind, Lesson({**fields, "not_when": ""}, travels, notes.hold(text)))


def _proposal(run: Run, topic: str, paths: Sequence[str]) -> Finding:
    """A pair that the rules did not see. Like theirs, it waits for a second conversation."""
    detail = {
        "artifacts": paths,
        "forms": [Form.FILE] * len(paths),
        "relation": Relation.USED_TOGETHER,
        "reason": "were needed together",
        "is_proposed": True,
    }
    return Finding(kind=Kind.PAIR, topic=topic, run=run.id, detail=detail)


def _phrase(text: str, sources: Sources) -> str:
    return "" if sources.is_planted(text) or notes.hold(text) else shorten(harmless(text), _PHRASE_LENGTH).rstrip(".")


def _tidy(text: str) -> str:
    return shorten(harmless(text), _SENTENCE_LENGTH)
