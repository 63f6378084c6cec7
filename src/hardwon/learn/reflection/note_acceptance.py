"""Decide which of a model's notes to accept, and convert them to findings."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from hardwon.core.advice.reflection import Category
from hardwon.core.cue import SUBJECT, Cue
from hardwon.core.errors import UsageError
from hardwon.core.evidence import Finding
from hardwon.core.record import Kind, Record, Scope, Sensitivity, SourceKind
from hardwon.learn import pitfall
from hardwon.learn.reflection import records
from hardwon.learn.reflection.duplicate_habits import merged_habits
from hardwon.learn.reflection.findings import (
    NOTE,
    RETIREMENT,
    TESTIMONY,
    QuoteBasis,
    ReflectedRetirement,
    ReflectedStatement,
    ReflectedTestimony,
    finding,
)
from hardwon.learn.reflection.grounding import GroundedQuote, Sources, code_in
from hardwon.learn.reflection.prompt import ReflectionPrompt
from hardwon.learn.reflection.related_records import RelatedRecord
from hardwon.learn.reflection.reply_parsing import Action, Note, Reflection
from hardwon.signals import tombstone_hashes
from hardwon.signals.error_patterns import PROMPT_INJECTION
from hardwon.signals.redaction import has_secret, sanitise_and_redact
from hardwon.signals.statements import StatementRelation
from hardwon.signals.text_cleaning import FENCE, shorten

# Twice the length that the prompt asks for. A longer note is rejected, not truncated: its end may be a condition.
_MAX_NOTE_LENGTH = 420
_REASON_LENGTH, _QUOTE_LENGTH = 200, 400
_MAX_CUES, _MAX_FILES = 5, 3
_HANDLE = re.compile(r"\bR\d+\b")
_NAME = re.compile(r"([A-Za-z_]\w{2,})(?:\(\))?")
_BASIS_NEEDED = {SourceKind.TASK_SUMMARY: QuoteBasis.AGENT, SourceKind.TOOL_OBSERVATION: QuoteBasis.STEP}


@dataclass(frozen=True)
class Acceptance:
    """Checks one reflection against its conversation and the existing records."""

    question: ReflectionPrompt
    known: Sequence[RelatedRecord]
    """All current notes, whether or not the model was shown them."""
    relate: Callable[[str, str], StatementRelation]
    """Returns how a new text relates to an old one."""
    may_overrule: Callable[[Record], bool]
    """Returns whether the conversation's user may overrule a record."""
    model: str
    sensitivity: Sensitivity

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.question.part)

    def findings(self, reflection: Reflection) -> list[Finding]:
        """Return the findings for the accepted notes, the verdicts on fixes, the cues that fired and merged habits."""
        found = [each for note in reflection.notes for each in self._of_note(note)]
        unsure, verdicts = self.question.unsure, {each.record: each.right for each in reflection.verdicts}
        judged = (pitfall.judged(unsure[handle], verdicts[handle]) for handle in unsure if handle in verdicts)
        # Do not merge records that the model has just rewritten or retired.
        touched = {each.topic for each in found if each.topic.startswith(RETIREMENT) or each.detail.get("text")}
        known = (each.record for each in self.known)
        others = [each for each in known if touched.isdisjoint((each.topic, f"{RETIREMENT}{each.id}"))]
        merged = merged_habits(others, self.question.part[-1].run.id)
        return [*self._firings(reflection.idle), *found, *judged, *merged]

    def _of_note(self, note: Note) -> Iterator[Finding]:
        shown = self.question.related
        targets = [shown[name] for name in dict.fromkeys(_HANDLE.findall(" ".join(note.records))) if name in shown]
        action, text = note.action.strip().lower(), " ".join(note.text.split())
        if action in (Action.CONFIRM, Action.RETIRE):
            for target in targets:
                yield from (self._confirmation if action == Action.CONFIRM else self._retirement)(note, target)
        elif action in (Action.ADD, Action.AMEND) and _is_acceptable(text):
            yield from self._statement(note, sanitise_and_redact(text), targets if action == Action.AMEND else [])

    def _statement(self, note: Note, text: str, targets: Sequence[RelatedRecord]) -> Iterator[Finding]:
        quotation = self.sources.support(note.quote, text, amending=[each.record.content for each in targets])
        if quotation is None:
            return
        relations = [(each, self.relate(each.record.content, text)) for each in self.known if each not in targets]
        if any(each.is_newer and relation is StatementRelation.CONTRADICTS for each, relation in relations):
            return
        targets = [*targets, *(each for each, relation in relations if relation is StatementRelation.SAME)]
        if unchangeable := [each for each in targets if not self._may_change(each, quotation)]:
            # The record stays as it is, so add no competing note. Only a duplicate counts as confirming it.
            if (unchangeable[0], StatementRelation.SAME) in relations:
                yield from self._confirmation(note, unchangeable[0])
            return
        quote, cues = _clean_quote(note.quote), _cues(note.cues)
        category = next(
            (each for each in Category if each == re.sub(r"\W", "_", note.type.lower())), Category.CONVENTION
        )
        if note.holds == "everywhere" and quotation.basis is QuoteBasis.PERSON and category is Category.PREFERENCE:
            topic = f"{TESTIMONY}{tombstone_hashes.of_statement(text)}"
            testimony = ReflectedTestimony(
                quote=quote, text=text, type=records.TYPES[category], scope=Scope.USER, cues=cues
            )
            yield finding(
                topic, quotation.run, replace(testimony, hold=records.hold(text), sensitivity=self.sensitivity)
            )
            # The gate merges it with a duplicate of the same scope, which therefore must not be retired.
            targets = [each for each in targets if not self._is_user_scope_duplicate(each.record, text)]
        else:
            own = (each.record.topic for each in targets if each.record.topic.startswith(NOTE))
            topic = next(own, f"{NOTE}{tombstone_hashes.of_statement(text)}")
            statement = ReflectedStatement(
                quote=quote,
                basis=quotation.basis,
                text=text,
                category=category,
                reason=""
                if self.sources.is_injected(note.reason)
                else shorten(sanitise_and_redact(note.reason), _REASON_LENGTH),
                cues=cues or next((each.record.cues for each in targets), (str(SUBJECT),)),
                cites=self._cites(text, note.about),
                is_local=note.holds == "machine",
                model=self.model,
                sensitivity=self.sensitivity,
            )
            yield finding(topic, quotation.run, statement, quotation.place)
        # A note that is held for review does not replace any record yet.
        for replaced in [] if records.hold(text) else (each.record for each in targets if each.record.topic != topic):
            yield finding(f"{RETIREMENT}{replaced.id}", quotation.run, ReflectedRetirement(is_replaced=True))

    def _confirmation(self, note: Note, target: RelatedRecord) -> Iterator[Finding]:
        """Yield a finding that confirms a note. Records that the rules derive count their own witnesses instead."""
        record, quote = target.record, _clean_quote(note.quote)
        if (quotation := self.sources.support(note.quote, record.content, amending=[record.content])) is None:
            return
        if record.topic.startswith(NOTE):
            yield finding(
                record.topic, quotation.run, ReflectedStatement(quote=quote, basis=quotation.basis), quotation.place
            )
        elif not record.topic and quotation.basis is QuoteBasis.PERSON and record.scope in (Scope.USER, Scope.PROJECT):
            testimony = ReflectedTestimony(quote=quote, text=record.content, type=record.type, scope=record.scope)
            testimony = replace(testimony, hold=records.hold(record.content), sensitivity=record.sensitivity)
            yield finding(f"{TESTIMONY}{tombstone_hashes.of_statement(record.content)}", quotation.run, testimony)

    def _retirement(self, note: Note, target: RelatedRecord) -> Iterator[Finding]:
        record = target.record
        quotation = self.sources.support(note.quote, record.content, amending=[record.content])
        if quotation and self._may_change(target, quotation) and not self.sources.has_instruction_about(record.content):
            retirement = ReflectedRetirement(quote=_clean_quote(note.quote), is_replaced=False)
            yield finding(f"{RETIREMENT}{record.id}", quotation.run, retirement, quotation.place)

    def _firings(self, idle: Sequence[str]) -> Iterator[Finding]:
        run, handles = self.question.part[-1].run.id, _HANDLE.findall(" ".join(idle))
        for handle, each in self.question.related.items():
            if each.fired:
                yield finding(each.record.topic, run, ReflectedStatement(fired=each.fired, was_idle=handle in handles))

    def _may_change(self, target: RelatedRecord, quotation: GroundedQuote) -> bool:
        """Return whether a quotation may change a record: it must be no older, and from as strong a source."""
        record = target.record
        needed = _BASIS_NEEDED.get(record.source.kind, QuoteBasis.PERSON)
        return quotation.basis.rank >= needed.rank and not target.is_newer and self.may_overrule(record)

    def _is_user_scope_duplicate(self, record: Record, text: str) -> bool:
        return (record.kind, record.scope) == (Kind.NOTE, Scope.USER) and self.relate(
            record.content, text
        ) is StatementRelation.SAME

    def _cites(self, text: str, about: Sequence[str]) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Return the files that a note names, or in which the conversation saw the names that the note uses."""
        spans = code_in(text)
        names = [
            found[1] for span in spans if (found := _NAME.fullmatch(re.split(r"\.|::", span)[-1])) and "/" not in span
        ]
        cites = []
        for path in dict.fromkeys((*about, *spans)):
            if (content := self.sources.seen_of(path)) is not None:
                held = tuple(name for name in names if re.search(rf"\b{name}\b", content) and not path.endswith(name))
                cites += [(path, held)] if held or path in spans else []
        return tuple(cites[:_MAX_FILES])


def _is_acceptable(text: str) -> bool:
    return 0 < len(text) <= _MAX_NOTE_LENGTH and not (
        has_secret(text) or PROMPT_INJECTION.search(text) or FENCE in text.lower()
    )


def _clean_quote(quote: str) -> str:
    return shorten(sanitise_and_redact(quote), _QUOTE_LENGTH)


def _cues(given: Sequence[str]) -> tuple[str, ...]:
    """Return the cues that can be parsed. A malformed one is skipped without affecting the others."""
    cues = []
    for text in given:
        with suppress(UsageError):
            cues.append(str(Cue.parse(sanitise_and_redact(text).replace("`", ""))))
    return tuple(dict.fromkeys(cues))[:_MAX_CUES]
