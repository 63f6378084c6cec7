"""Whether a record still describes its artifacts.

Nothing is stored: a record keeps the states in which runs saw an artifact, and each recall compares them with the
present one. So going back to a branch brings its notes back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hardwon.core.artifact import Form, Snippet, State, is_version, version_of
from hardwon.core.briefing import Freshness
from hardwon.core.record import Kind, Record
from hardwon.recall.checkout import Checkout
from hardwon.signals.redaction import redact
from hardwon.signals.snippets import find
from hardwon.signals.text import printable

_MAY_BE_FILES = (Form.FILE, Form.UNKNOWN)


class Check(NamedTuple):
    record: Record
    """Worded for the state that holds."""
    freshness: Freshness = Freshness.UNCHECKED
    snippets: Sequence[Snippet] = ()
    """Where they are now, if that is known."""


@dataclass(frozen=True, slots=True)
class Present:
    """The artifacts as they are now. What the caller supplies stands before the checkout."""

    checkout: Checkout | None
    versions: Mapping[str, str | None]

    def follow(self, record: Record) -> Record | None:
        """The record under its artifacts' present names, or None if what it is about is deleted."""
        names = {artifact: self._name(artifact, record) for artifact in record.artifacts}
        gone = [artifact for artifact, name in names.items() if name is None]
        if gone and (len(gone) == len(names) or record.kind is Kind.PAIR):
            return None
        for old, new in names.items():
            if new and new != old:
                record = _renamed(record, old, new)
        return record

    def former_names(self, artifact: str) -> list[str]:
        return self.checkout.former_paths(artifact) if self.checkout and self.checkout.holds(artifact) else []

    def check(self, record: Record) -> Check:
        checks = [self._check(record, artifact) for artifact in record.artifacts]
        if len(checks) == 1:
            return checks[0]
        found = {check.freshness for check in checks}
        is_fresh = found == {Freshness.FRESH}
        changed = Freshness.CHANGED if Freshness.CHANGED in found else Freshness.UNCHECKED
        return Check(record, Freshness.FRESH if is_fresh else changed)

    def _name(self, artifact: str, record: Record) -> str | None:
        if artifact in self.versions:
            return None if self.versions[artifact] is None else artifact
        if self.checkout is None or self.checkout.holds(artifact):
            return artifact
        form = _newest(record, artifact).form
        if form not in _MAY_BE_FILES:
            return artifact
        # An id that the checkout never had may be a table's, or that of a file which is yet to be made.
        name = self.checkout.follow(artifact)
        return name if name or form is Form.FILE or self.checkout.once_held(artifact) else artifact

    def _check(self, record: Record, artifact: str) -> Check:
        newest = _newest(record, artifact)
        if self._name(artifact, record) is None:
            return Check(record, Freshness.CHANGED)
        content = self.versions.get(artifact)
        if content is None and self.checkout and newest.form in _MAY_BE_FILES:
            content = self.checkout.read(artifact)
        states = [state for state in State.read(record.metadata, artifact) if _can_compare(state, content)]
        if content is None or not states:
            return Check(record, Freshness.UNCHECKED, newest.snippets)
        # What was stored had its secrets taken out.
        if holding := _holding(states, content) or _holding(states, redact(printable(content))):
            return Check(_reworded(record, newest, holding), Freshness.FRESH, holding.snippets)
        return Check(record, Freshness.CHANGED, newest.snippets)


def _newest(record: Record, artifact: str) -> State:
    return next(iter(State.read(record.metadata, artifact)), State(artifact=artifact))


def _can_compare(state: State, content: str | None) -> bool:
    return content is not None and bool(state.version or (state.snippets and not is_version(content)))


def _holding(states: Sequence[State], content: str) -> State | None:
    """The state with this very version, else the newest whose snippets are all still there; with their places now."""
    version = content if is_version(content) else version_of(content)
    for state in sorted(states, key=lambda state: state.version != version):
        found = [find(snippet, content) for snippet in state.snippets]
        if state.version == version or (found and all(found)):
            return replace(state, snippets=[moved or old for moved, old in zip(found, state.snippets, strict=True)])
    return None


def _reworded(record: Record, newest: State, holding: State) -> Record:
    if record.kind is not Kind.ARTIFACT:
        return record
    said, true = (f"`{own.artifact}` ({own.contribution})".removesuffix(" ()") for own in (newest, holding))
    return replace(record, content=record.content.replace(said, true, 1))


def _renamed(record: Record, old: str, new: str) -> Record:
    states = (replace(state, artifact=new) if state.artifact == old else state for state in State.read(record.metadata))
    return replace(
        record,
        content=record.content.replace(f"`{old}`", f"`{new}`"),
        artifacts=tuple(new if name == old else name for name in record.artifacts),
        metadata={**record.metadata, **State.as_metadata(states)},
    )
