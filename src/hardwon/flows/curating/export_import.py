"""Export everything in a store as JSON Lines, and import such a file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from hardwon import policy
from hardwon.core.advice import advice_of, counts_of
from hardwon.core.caller import Role
from hardwon.core.checkpoint import Checkpoint
from hardwon.core.errors import LogError, RefusedError
from hardwon.core.evidence import RULES_VERSION, Finding, IndexKeys
from hardwon.core.feedback import Feedback
from hardwon.core.kinds import KINDS
from hardwon.core.model_spending import Spending
from hardwon.core.note_events import ImportedRecord, Ruling, Testimony
from hardwon.core.record import Change, Kind, Record, Scope, Sensitivity, Status
from hardwon.core.times import in_utc, now
from hardwon.flows.advising import checkpoints
from hardwon.flows.context import Context
from hardwon.flows.curating import forgetting, merge_projects
from hardwon.flows.curating.runs import visible_to
from hardwon.flows.file_writing import write_user_file
from hardwon.flows.learning import rebuilding
from hardwon.flows.learning.derive import derive_again
from hardwon.flows.learning.evidence import Topic
from hardwon.flows.learning.read_logs import relocate_and_redact
from hardwon.learn import habits
from hardwon.policy import audited_writes, feedback
from hardwon.signals import tombstone_hashes
from hardwon.signals.redaction import redact, redact_value
from hardwon.store import StoredRun, Transaction
from hardwon.store.checkpoints import SavedCheckpoint
from hardwon.traces.json_stream import pieces_of

VERSION = 1


class _Line(msgspec.Struct, tag_field="line"):
    pass


class _Header(_Line, tag="hardwon-export"):
    version: int
    organization: str
    rules: int = 1
    """The version of the rules that derived its findings and records."""


class _Forgotten(_Line, tag="forgotten"):
    mark: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{16}$")]


class _Run(_Line, tag="run"):
    stored: StoredRun
    findings: list[Finding] = []
    since: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    """When the run was first stored, so that importing it does not restart its retention period."""


class _Record(_Line, tag="record"):
    record: Record
    cues: IndexKeys = IndexKeys()
    testimony: tuple[Testimony, ...] = ()
    feedback: tuple[Feedback, ...] = ()


class _Checkpoint(_Line, tag="checkpoint"):
    user: str
    project: str
    checkpoint: Checkpoint


class _Merge(_Line, tag="merge"):
    old: str
    new: str


class _Audit(_Line, tag="audit"):
    change: Change


class _Spent(_Line, tag="spending"):
    entry: Spending


class _End(_Line, tag="end"):
    """The last line, which shows that the file is not truncated."""


_AnyLine = _Header | _Forgotten | _Run | _Record | _Checkpoint | _Merge | _Audit | _Spent | _End


@dataclass(frozen=True, slots=True, kw_only=True)
class Counts:
    """How much an export wrote, or an import added."""

    records: int = 0
    runs: int = 0
    checkpoints: int = 0
    forgotten: int = 0
    """Tombstones, which mark what must not be learned again."""
    held: int = 0
    """Imported records that wait for review."""
    skipped: int = 0
    """Records and runs that this store has already, or has forgotten."""
    erased: int = 0
    """Records and runs that were erased from this store because the other store had forgotten them."""


def export(context: Context, path: Path) -> Counts:
    """Write everything that the caller may read to a file, atomically."""
    counts: Counter[type] = Counter()
    if str(path) == "-" or (path.resolve().parent == context.store.home.resolve() and path.suffix != ".jsonl"):
        raise RefusedError(f"Cannot export to {path}: name a file of its own, such as memory.jsonl.")
    with write_user_file(path, mode=0o600, keeps_mode=False) as file, context.read() as store:
        for line in _export_lines(store):
            counts[type(line)] += 1
            file.write(msgspec.json.encode(line, order="deterministic") + b"\n")
    return Counts(
        records=counts[_Record], runs=counts[_Run], checkpoints=counts[_Checkpoint], forgotten=counts[_Forgotten]
    )


def import_(context: Context, path: Path, *, for_review: bool) -> Counts:
    """Import a file in one transaction. On any error, nothing is imported."""
    context.caller.require(Role.ADMIN)
    try:
        with context.write() as store:
            counts = _Import(context, store, for_review).run(_read_lines(path, context.caller.organization))
    except RecursionError as error:
        raise LogError(f"Nothing was imported: {path} is nested too deeply.") from error
    if counts.erased:
        context.store.wipe()
    context.embedding.embed_missing(context.caller)
    return counts


def _export_lines(store: Transaction) -> Iterator[_Line]:
    """Yield the lines of an export, in the order in which an import needs them."""
    organization = store.caller.organization
    # During a rebuild some records still come from earlier rules. Version 0 makes the importer rebuild them.
    rules = 0 if store.rebuilds.is_under_way else store.rebuilds.version() or RULES_VERSION
    yield _Header(VERSION, organization, rules)
    # Only administrators get tombstones: they hold no text, but can confirm a guess at what any project forgot.
    yield from map(_Forgotten, store.tombstones.marks() if store.caller.role is Role.ADMIN else ())
    for stored in filter(None, map(store.runs.get, store.runs.ids())):
        if store.caller.may_see_runs_of(stored.owner):
            # Leave out a colleague's insights, which are private, and habit evidence, which holds all that they typed.
            is_own, findings = store.caller.speaks_for(stored.owner), store.evidence.of_run(stored.run.id)
            findings = [
                one for one in findings if is_own or not (one.kind is Kind.INSIGHT or one.topic == habits.TOPIC)
            ]
            yield _Run(visible_to(store.caller, stored), findings, store.runs.since(stored.run.id))
    for record in sorted(store.records.select(), key=lambda record: record.id):
        if record.organization == organization:
            testimony, reports = store.testimony.on(record.id), store.feedback.on(record.id)
            keys = store.index.keys_of(record).asked_by(store.caller.speaks_for)
            # Passages quote the tasks of runs, which are internal.
            keys = IndexKeys(anchors=keys.anchors) if store.caller.ceiling is Sensitivity.PUBLIC else keys
            yield _Record(record, keys, tuple(testimony), tuple(reports))
    yield from (_Checkpoint(*saved) for saved in store.checkpoints.live(now()))
    yield from (_Merge(old, new) for old, new in store.project_merges.all().items())
    yield from map(_Audit, store.audit.entries())
    yield from map(_Spent, store.spending.entries())
    yield _End()


def _read_lines(path: Path, organization: str) -> Iterator[_Line]:
    """Yield the validated lines of an export. Raises LogError if it is unreadable, invalid or truncated."""
    decoder, number, last = msgspec.json.Decoder(_AnyLine), 0, None
    try:
        for number, piece in pieces_of(path):  # noqa: B007  The error message uses `number`.
            line = decoder.decode(piece)
            _validate(line, organization, is_first=last is None)
            yield (last := line)
    except LogError as error:
        raise LogError(f"Cannot read {path}: {error}. Nothing was imported.") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise LogError(f"Nothing was imported: line {number} of {path} is not valid: {error}") from error
    if not isinstance(last, _End):
        raise LogError(f"Nothing was imported: {path} is {'cut short' if last else 'empty'}.")


def _validate(line: _Line, organization: str, *, is_first: bool) -> None:
    if is_first != isinstance(line, _Header):
        raise ValueError("an export has one header, on its first line")
    if isinstance(line, _Header) and line.version > VERSION:
        raise ValueError(f"version {line.version} is from a newer hardwon; upgrade to import it")
    owner = line.record.organization if isinstance(line, _Record) else getattr(line, "organization", organization)
    if owner != organization:
        raise ValueError(f"it is of the organization {owner!r}, and you are in {organization!r}")
    if isinstance(line, _Record):
        record = line.record
        if not (0 <= record.confidence <= 1 and record.content.strip() and record.id.isalnum()):
            raise ValueError("a record needs an id, some content, and a confidence from 0 to 1")
        if any(time and time.tzinfo is None for time in (record.created, record.updated, record.expires)):
            raise ValueError("a time needs its zone")
        msgspec.convert(counts_of(record), dict[str, int])
        if record.advice and KINDS[record.kind].learners:
            advice_of(record)


class _Import:
    """The state of one import, which adds an export's lines to a store."""

    def __init__(self, context: Context, store: Transaction, for_review: bool) -> None:
        self._context, self._store, self._for_review = context, store, for_review
        self._counts: Counter[str] = Counter()
        self._own_notes = frozenset(note.id for note in store.records.select(kinds=[Kind.NOTE]))
        self._projects = set(store.runs.projects())
        # Topics for which both stores have evidence. Their records must be derived again from the combined evidence.
        self._differing: set[Topic] = set()
        # Topics with evidence from a run that this store has forgotten or scrubbed.
        self._tainted: set[Topic] = set()
        self._skipped_records: set[str] = set()

    def run(self, lines: Iterator[_Line]) -> Counts:
        header = next(lines)
        assert isinstance(header, _Header)
        store, merges = self._store, {}
        store.rebuilds.begin_if_outdated()
        for line in lines:
            match line:
                case _Forgotten():
                    self._counts["forgotten"] += store.tombstones.add([line.mark])
                case _Run():
                    self._import_run(line)
                case _Record():
                    self._import_record(line)
                case _Checkpoint():
                    self._import_checkpoint(line)
                case _Merge():
                    merges[line.old] = line.new
                case _Audit():
                    self._import_audit_entry(line.change)
                case _Spent():
                    store.spending.restore(line.entry)
        if header.rules < RULES_VERSION and (self._counts["runs"] or self._counts["records"]):
            self._rebuild()
        if not self._for_review:
            derive_again(self._context, store, (), self._differing | self._tainted)
        if self._counts["forgotten"] and not self._for_review:
            self._erase_forgotten()
        self._counts["erased"] += merge_projects.apply_imported_merges(
            self._context, store, {} if self._for_review else merges
        )
        return Counts(**self._counts)

    def _rebuild(self) -> None:
        """Rebuild after importing an export made with earlier rules. Records that this adds need the same review."""
        store = self._store
        known = {record.id for record in store.records.select()}
        store.rebuilds.begin()
        rebuilding.finish_within(self._context, store)
        for record in store.records.select(statuses=[Status.ACTIVE]) if self._for_review else ():
            if record.id not in known:
                held = record.held("It was imported for review.").curate(status=Status.PENDING)
                audited_writes.commit(store, record, held, "imported", "It came from an export.")
                self._counts["held"] += 1

    def _import_run(self, line: _Run) -> None:
        store, stored = self._store, line.stored
        project = stored.run.project
        topics = {Topic(project, finding.kind, finding.topic) for finding in line.findings}
        known = store.runs.get(stored.run.id)
        if tombstone_hashes.of_run(stored.origin) in store.tombstones or (
            known and known.is_scrubbed and not stored.is_scrubbed
        ):
            self._tainted |= topics
            self._counts["skipped"] += 1
        elif known and len(known.run.steps) >= len(stored.run.steps) and known.is_scrubbed == stored.is_scrubbed:
            self._counts["skipped"] += 1
        else:
            self._differing |= {topic for topic in topics if project in self._projects and store.evidence.on(*topic)}
            store.runs.put(
                replace(stored, run=relocate_and_redact(stored.run), log=redact(stored.log)), in_utc(line.since)
            )
            findings = [
                replace(finding, run=stored.run.id, topic=redact(finding.topic), detail=redact_value(finding.detail))
                for finding in line.findings
                if tombstone_hashes.of_topic(project, finding.kind, finding.topic) not in store.tombstones
            ]
            store.evidence.replace(project, [stored.run.id], findings)
            self._counts["runs"] += 1

    def _import_record(self, line: _Record) -> None:
        record = line.record
        project = record.scope_id if record.scope is Scope.PROJECT else self._context.project
        if Topic(project, record.kind, record.topic) in self._tainted:
            self._skipped_records.add(record.id)
            self._counts["skipped"] += 1
            return
        event = ImportedRecord(record, line.cues, line.testimony, self._for_review, self._own_notes)
        settings, similarity = self._context.settings.for_project(project), self._context.embedding.similarity
        decision = policy.maybe_write(self._store, project, event, settings, similarity)
        self._counts["records" if decision.is_change else "skipped"] += 1
        self._counts["held"] += decision.is_change and decision.decision is Ruling.HELD
        if not decision.is_change:
            self._skipped_records.add(record.id)
        if decision.is_change or not self._for_review:
            feedback.import_reports(self._store, line.feedback)

    def _import_checkpoint(self, line: _Checkpoint) -> None:
        if (
            tombstone_hashes.of_checkpoint(line.user, line.project, line.checkpoint.task_id)
            not in self._store.tombstones
        ):
            self._store.checkpoints.put(SavedCheckpoint(line.user, line.project, checkpoints.redacted(line.checkpoint)))
            self._counts["checkpoints"] += 1

    def _import_audit_entry(self, change: Change) -> None:
        if change.subject not in self._skipped_records:
            before, after = redact_value(change.before), redact_value(change.after)
            self._store.audit.add(replace(change, reason=redact(change.reason), before=before, after=after))

    def _erase_forgotten(self) -> None:
        """Erase from this store the runs and records that the other store had forgotten."""
        store, marked = self._store, set(self._store.tombstones.marks())
        runs = filter(None, map(store.runs.get, store.runs.ids()))
        selection = forgetting.Selection(
            runs=[stored for stored in runs if tombstone_hashes.of_run(stored.origin) in marked],
            records=[record for record in store.records.select() if tombstone_hashes.of_record(record.id) in marked],
        )
        if selection.runs or selection.records:
            erased = forgetting.erase(self._context, store, selection, "An imported store had forgotten it.")
            self._counts["erased"] = len(erased.records) + len(erased.runs)
