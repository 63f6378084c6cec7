"""Check whether a record still describes its artifacts.

The result is not stored. A record keeps the states in which runs saw an artifact, and each recall compares them with
the current one. So switching back to a branch makes its notes fresh again.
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
    """The result of comparing a record with its artifacts."""

    record: Record
    """The record, with its text rendered for the state that matches."""
    freshness: Freshness = Freshness.UNCHECKED
    snippets: Sequence[Snippet] = ()
    """The record's snippets, at their current positions if those are known."""
    changed: Sequence[str] = ()
    """The artifacts that make it `CHANGED`."""


@dataclass(frozen=True)
class CurrentArtifacts:
    """The current names and contents of artifacts. What the caller supplies takes precedence over the checkout."""

    checkout: Checkout | None
    versions: Mapping[str, str | None]
    """The caller's content or hash for each artifact. It may be lazy, so a value is read only if needed, and once."""
    _version_cache: dict[str, list[str | None]] = field(default_factory=dict, init=False, repr=False)

    def plain(self, artifact: str) -> str:
        """Return an artifact's normalised id. For a file in the checkout, that is its path from the root."""
        return self.checkout.relative(artifact) if self.checkout else artifact_ids.normalise(artifact)

    def name(self, artifact: str, form: Form) -> str | None:
        """Return an artifact's current id, which differs if it was renamed, or None if it was deleted."""
        if supplied := self._supplied(artifact, form):
            return None if supplied[0] is None else artifact
        if self.checkout is None or form not in _MAY_BE_FILES or self.checkout.holds(path := self.plain(artifact)):
            return artifact
        # An id that was never in the checkout may name a table, or a file that is yet to be created.
        is_gone = (form is Form.FILE and self.checkout.is_sure) or self.checkout.once_existed(path)
        return self.checkout.follow(path) if is_gone else artifact

    def other_names(self, artifact: str) -> list[str]:
        """Return the other ids under which an artifact may have been learned."""
        path = self.plain(artifact)
        in_sql = artifact_ids.key(path.rpartition(".")[2], Form.TABLE)
        return [*artifact_ids.keys(path), in_sql, *(self.checkout.other_paths(path) if self.checkout else ())]

    def follow(self, record: Record) -> Record | None:
        """Return the record with its artifacts' current ids, or None if what it is about was deleted."""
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
        """Compare a record with all its artifacts. It is changed if any of them is, and fresh only if all are."""
        checks = [self._check_artifact(record, artifact) for artifact in record.artifacts]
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
        """Return whether the caller gave an artifact's current text, and not just a hash."""
        return any(text and not is_version(text) for text in self._supplied(artifact, form))

    def has_outdated_lack(self, record: Record) -> bool:
        """Return whether an artifact has changed since a run found it lacking, and so may now have what was sought."""
        return any(self._is_lack_outdated(lack, record.updated) for lack in _lacks(record))

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.versions, self.plain)

    def _supplied(self, artifact: str, form: Form) -> list[str | None]:
        """Return the caller's value for an artifact in a list, which is empty if there is none. None means deleted."""
        found = self._value(artifact)
        return found or next(filter(None, map(self._value, self._spellings.of_any_schema(artifact, form))), [])

    def _value(self, artifact: str) -> list[str | None]:
        if artifact not in self._version_cache:
            try:
                self._version_cache[artifact] = [self.versions[artifact]]
            except KeyError:
                self._version_cache[artifact] = []
        return self._version_cache[artifact]

    def _content(self, artifact: str, form: Form) -> str | None:
        if supplied := self._supplied(artifact, form):
            return supplied[0]
        return self.checkout.read(self.plain(artifact)) if self.checkout and form in _MAY_BE_FILES else None

    def _is_lack_outdated(self, lack: State, learned: datetime) -> bool:
        content = self._content(lack.artifact, lack.form)
        if content is None:
            return False
        if lack.version:
            return not artifact_versions.is_same_version(lack, content)
        # A search with no results records no hash, so check the file for the words sought, and its modification time.
        if is_version(content) or artifact_versions.has_gained(lack, content):
            return True
        seen = datetime.fromisoformat(lack.time) if lack.time else learned
        return bool(self.checkout and self.checkout.was_written_after(self.plain(lack.artifact), seen))

    def _check_artifact(self, record: Record, artifact: str) -> FreshnessCheck:
        known, form = State.read(record.metadata, artifact), form_in(record.metadata, artifact)
        if self.name(artifact, form) is None:
            return FreshnessCheck(record, Freshness.CHANGED)
        if not known:
            return FreshnessCheck(record)
        newest = known[0]
        # The record's text mentions only the latest lack.
        if any(self._is_lack_outdated(lack, record.updated) for lack in _lacks(record)[:1]):
            if newest.use is Use.LACKED:
                return FreshnessCheck(record, Freshness.CHANGED, newest.snippets)
            record = rerender(record, lacked="", lacked_for="")
        content = self._content(artifact, form)
        alike = [state for state in known if (state.use is Use.LACKED) == (newest.use is Use.LACKED)]
        states = [state for state in alike if content is not None and artifact_versions.can_compare(state, content)]
        if content is None or not states:
            return FreshnessCheck(record, Freshness.UNCHECKED, newest.snippets)
        if matching := artifact_versions.matching_state(states, content):
            if matching.contribution != newest.contribution:
                record = rerender(record, contribution=matching.contribution)
            return FreshnessCheck(record, Freshness.FRESH, matching.snippets)
        return FreshnessCheck(record, Freshness.CHANGED, newest.snippets)


def renamed(record: Record, old: str, new: str) -> Record:
    """Return the record with the artifact id `old` replaced by `new`, in its text, artifacts and states."""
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
    """Return the states in which a run consulted the record's artifact and did not find what it needed."""
    states = State.read(record.metadata) if record.kind is Kind.ARTIFACT else []
    return [state for state in states if state.use is Use.LACKED]
