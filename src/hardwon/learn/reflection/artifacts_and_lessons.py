"""Convert the parts of a reflection other than notes: descriptions of files, pairs of files, and lessons."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hardwon.core.artifact import Form, Relation
from hardwon.core.evidence import Finding
from hardwon.core.record import Kind
from hardwon.core.run import Run
from hardwon.learn.artifact_descriptions import fingerprint
from hardwon.learn.lessons.model_writer import WrittenLesson
from hardwon.learn.lessons.project_detail_filter import project_detail, reason_to_hold
from hardwon.learn.lessons.reply_schemas import text_of
from hardwon.learn.lessons.transcript import VisibleRun
from hardwon.learn.reflection import records
from hardwon.learn.reflection.conversation_digest import DigestExchange
from hardwon.learn.reflection.grounding import Sources, code_in
from hardwon.learn.reflection.reply_parsing import Reflection
from hardwon.signals.redaction import sanitise_and_redact
from hardwon.signals.text_cleaning import shorten

_PHRASE_LENGTH = 160


class ReflectedLesson(NamedTuple):
    """A lesson from a reflection, with the run to which it is attached."""

    subject: VisibleRun
    kind: Kind
    lesson: WrittenLesson


def with_descriptions(
    findings: Sequence[Finding], run: Run, reflection: Reflection, sources: Sources, model: str
) -> list[Finding]:
    """Return a run's findings with the model's descriptions of the files that it used, and any new pairs."""
    by = {"by": model, "of": fingerprint(run)}
    used = {each.topic for each in findings if each.kind is Kind.ARTIFACT}
    accounts = {
        (Kind.ARTIFACT, file.path): {"contribution": phrase, **by}
        for file in reflection.files
        if (phrase := _clean_phrase(file.purpose, sources))
    }
    proposed: list[Finding] = []
    for pair in reflection.pairs:
        paths = sorted(set(pair.paths) & used)
        if len(paths) == len(pair.paths) and (phrase := _clean_phrase(pair.reason, sources)):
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


def lessons(reflection: Reflection, sources: Sources, part: Sequence[DigestExchange]) -> Iterator[ReflectedLesson]:
    """Yield the lessons that pass the checks, each attached to the run with most steps.

    A workflow is dropped if it quotes code that is neither a command that passed nor a file that a step touched.
    """
    main = max(part, key=lambda exchange: len(exchange.turns))
    subjects, runs = [VisibleRun(each.run, each.turns) for each in part], [each.run for each in part]
    for kind, words in reflection.lessons.items():
        text, actions = text_of(words), words.get("actions", ())
        commands = [code for action in actions for code in code_in(action)]
        is_real = all(sources.has_run(code) or sources.seen_of(code) is not None for code in commands)
        if is_real and not any(map(sources.is_injected, text.splitlines())):
            travels = kind == Kind.INSIGHT and not project_detail(text, runs)
            yield ReflectedLesson(
                VisibleRun(main.run, main.turns),
                Kind(kind),
                WrittenLesson(words, travels, reason_to_hold(text, subjects, actions)),
            )


def _proposal(run: Run, topic: str, paths: Sequence[str]) -> Finding:
    """Return a finding for a pair that the rules did not find. Like theirs, it needs a second conversation."""
    detail = {
        "artifacts": paths,
        "forms": [Form.FILE] * len(paths),
        "relation": Relation.USED_TOGETHER,
        "reason": "were needed together",
        "is_proposed": True,
    }
    return Finding(kind=Kind.PAIR, topic=topic, run=run.id, detail=detail)


def _clean_phrase(text: str, sources: Sources) -> str:
    return (
        ""
        if sources.is_injected(text) or records.hold(text)
        else shorten(sanitise_and_redact(text), _PHRASE_LENGTH).rstrip(".")
    )
