"""Whether a record still describes its artifacts.

Nothing is stored: a record keeps the states in which runs saw an artifact, and each recall compares them with the
present one. So going back to a branch brings its notes back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from hardwon.core.artifact import Form, Snippet, State, Use, form_in, is_version
from hardwon.core.briefing import Freshness
from hardwon.core.record import Kind, Record
from hardwon.recall import artifact_versions
from hardwon.recall.artifact_id_spellings import Spellings
from hardwon.recall.checkout_files import Checkout
from hardwon.recall.rerender_advice import rerender
from hardwon.signals import artifact_ids

_MAY_BE_FILES = (Form.FILE, Form.UNKNOWN)


class FreshnessCheck(NamedTuple):
    record: Record
    """Worded for the state that holds."""
    freshness: Freshness = Freshness.UNCHECKED
    snippets: Sequence[Snippet] = ()
    """Where they are now, if that is known."""
    changed: Sequence[str] = ()
    """The artifacts that make it `CHANGED`."""


@dataclass(frozen=True)
class CurrentArtifacts:
    """The artifacts as they are now. What the caller supplies stands before the checkout."""

    checkout: Checkout | None
    versions: Mapping[str, str | None]
    """It may be lazy, so each value is read only if it is needed, and once."""
    _read: dict[str, list[str | None]] = field(default_factory=dict, init=False, repr=False)

    def plain(self, artifact: str) -> str:
        return self.checkout.relative(artifact) if self.checkout else artifact_ids.normalise(artifact)

    def name(self, artifact: str, form: Form) -> str | None:
        """The same id, unless the artifact was renamed; None if it is deleted."""
        if supplied := self._supplied(artifact, form):
            return None if supplied[0] is None else artifact
        if self.checkout is None or form not in _MAY_BE_FILES or self.checkout.holds(path := self.plain(artifact)):
            return artifact
        # An id that the checkout never had may be a table's, or that of a file which is yet to be made.
        is_missed = (form is Form.FILE and self.checkout.is_sure) or self.checkout.once_held(path)
        return self.checkout.follow(path) if is_missed else artifact

    def other_names(self, artifact: str) -> list[str]:
        """All else under which it may have been learned."""
        path = self.plain(artifact)
        in_sql = artifact_ids.key(path.rpartition(".")[2], Form.TABLE)
        return [*artifact_ids.keys(path), in_sql, *(self.checkout.other_paths(path) if self.checkout else ())]

    def follow(self, record: Record) -> Record | None:
        """The record under its artifacts' present names, or None if what it is about is deleted."""
        if not record.artifacts:
            return record
        names = {artifact: self.name(artifact, form_in(record.metadata, artifact)) for artifact in record.artifacts}
        gone = [artifact for artifact, name in names.items() if name is None]
        if gone and (len(gone) == len(names) or record.kind in (Kind.PAIR, Kind.COMMAND)):
            return None
        for old, new in names.items():
            record = renamed(record, old, new or old)
        return record

    def check(self, record: Record) -> FreshnessCheck:
        checks = [self._check(record, artifact) for artifact in record.artifacts]
        changed = [
            artifact
            for artifact, check in zip(record.artifacts, checks, strict=True)
            if check.freshness is Freshness.CHANGED
        ]
        if len(checks) == 1:
            return checks[0]._replace(changed=changed)
        if changed:
            return FreshnessCheck(record, Freshness.CHANGED, changed=changed)
        is_fresh = all(check.freshness is Freshness.FRESH for check in checks)
        return FreshnessCheck(record, Freshness.FRESH if is_fresh else Freshness.UNCHECKED)

    def is_supplied(self, artifact: str, form: Form) -> bool:
        """Whether the caller gave its present text, and not just a hash."""
        return any(text and not is_version(text) for text in self._supplied(artifact, form))

    def has_outlived_lack(self, record: Record) -> bool:
        """Whether an artifact has changed since a run consulted it in vain, and so may now have what it lacked."""
        return any(self._is_outlived(lack, record.updated) for lack in _lacks(record))

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.versions, self.plain)

    def _supplied(self, artifact: str, form: Form) -> list[str | None]:
        """What the caller says that an artifact is now: one value, or none."""
        found = self._value(artifact)
        return found or next(filter(None, map(self._value, self._spellings.of_any_schema(artifact, form))), [])

    def _value(self, artifact: str) -> list[str | None]:
        if artifact not in self._read:
            try:
                self._read[artifact] = [self.versions[artifact]]
            except KeyError:
                self._read[artifact] = []
        return self._read[artifact]

    def _content(self, artifact: str, form: Form) -> str | None:
        if supplied := self._supplied(artifact, form):
            return supplied[0]
        return self.checkout.read(self.plain(artifact)) if self.checkout and form in _MAY_BE_FILES else None

    def _is_outlived(self, lack: State, learned: datetime) -> bool:
        content = self._content(lack.artifact, lack.form)
        if content is None:
            return False
        if lack.version:
            return not artifact_versions.is_same_version(lack, content)
        # A search that finds nothing shows nothing of a file, which leaves its words and its date to go by.
        if is_version(content) or artifact_versions.has_gained(lack, content):
            return True
        seen = datetime.fromisoformat(lack.time) if lack.time else learned
        return bool(self.checkout and self.checkout.was_written_after(self.plain(lack.artifact), seen))

    def _check(self, record: Record, artifact: str) -> FreshnessCheck:
        known, form = State.read(record.metadata, artifact), form_in(record.metadata, artifact)
        if self.name(artifact, form) is None:
            return FreshnessCheck(record, Freshness.CHANGED)
        if not known:
            return FreshnessCheck(record)
        newest = known[0]
        # The note tells of the latest lack alone.
        if any(self._is_outlived(lack, record.updated) for lack in _lacks(record)[:1]):
            if newest.use is Use.LACKED:
                return FreshnessCheck(record, Freshness.CHANGED, newest.snippets)
            record = rerender(record, lacked="", lacked_for="")
        content = self._content(artifact, form)
        alike = [state for state in known if (state.use is Use.LACKED) == (newest.use is Use.LACKED)]
        states = [state for state in alike if content is not None and artifact_versions.can_compare(state, content)]
        if content is None or not states:
            return FreshnessCheck(record, Freshness.UNCHECKED, newest.snippets)
        if holding := artifact_versions.matching_state(states, content):
            if holding.contribution != newest.contribution:
                record = rerender(record, contribution=holding.contribution)
            return FreshnessCheck(record, Freshness.FRESH, holding.snippets)
        return FreshnessCheck(record, Freshness.CHANGED, newest.snippets)


def renamed(record: Record, old: str, new: str) -> Record:
    if old == new:
        return record
    states = (replace(state, artifact=new) if state.artifact == old else state for state in State.read(record.metadata))
    return replace(
        record,
        content=record.content.replace(f"`{old}`", f"`{new}`"),
        artifacts=tuple(new if name == old else name for name in record.artifacts),
        metadata={**record.metadata, **State.as_metadata(states)},
    )


def _lacks(record: Record) -> list[State]:
    states = State.read(record.metadata) if record.kind is Kind.ARTIFACT else []
    return [state for state in states if state.use is Use.LACKED]
