"""Turning well-attested records into rules that agents load by themselves."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hardwon.core import project_id
from hardwon.core.errors import RefusedError, UsageError
from hardwon.core.kinds import KINDS
from hardwon.core.record import Kind, Record, Scope, Sensitivity, SourceKind, Status
from hardwon.core.times import now
from hardwon.flows.advising.rules_files import loaded_files, read_rules
from hardwon.flows.context import Context
from hardwon.flows.curating.records import only_record
from hardwon.flows.curating.skill_files import Procedure, record_of
from hardwon.flows.file_writing import refuse_link_out, write_user_file
from hardwon.policy import audited_writes, statement_screening
from hardwon.signals import rules_file_block, tombstone_hashes
from hardwon.store import Transaction

_RULES_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
# Neither Claude Code nor Codex lists the other's folder.
_SKILL_FOLDERS = (".claude/skills", ".agents/skills")
_SKILL_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")
_SKILL_HEAD = """---
name: {name}
description: How this project is tested and built, and the errors that earlier runs met, with their fixes. Use it \
before running tests or builds, when changing code, and when a command fails.
---

# What earlier runs learned
"""


@dataclass(frozen=True, slots=True)
class Revision:
    """What a promotion would do to one file."""

    path: Path
    name: str
    before: str | None
    """None for a file that does not exist yet."""
    after: str
    """Empty for a file that is to be removed."""
    added: tuple[str, ...]
    removed: tuple[str, ...]

    @property
    def diff(self) -> str:
        old = (self.before or "").splitlines()
        lines = difflib.unified_diff(old, self.after.splitlines(), f"a/{self.name}", f"b/{self.name}", lineterm="")
        return "\n".join(lines).encode("utf-8", "replace").decode()


@dataclass(frozen=True, slots=True)
class PromotionStatus:
    """How a project's records and its rules stand to each other."""

    ready: Sequence[Record]
    """The candidates that are no rules yet."""
    written: Sequence[Record]
    """The records whose rules are in place."""
    outdated: Mapping[str, str]
    """The ids of the records whose rules wait to be removed, each with the reason. A record may be gone."""


@dataclass(frozen=True, slots=True)
class Promotion:
    """`memory.promotion`: writes well-attested records into the checkout's rules files and skills."""

    _context: Context
    _on_applied: Callable[[Sequence[Revision]], None] | None = None
    """Called after the files were written, so that a team's server can be told."""

    def candidates(self) -> Sequence[Record]:
        """The project's records that enough independent runs have confirmed, the best attested first."""
        policy = self._context.policy
        with self._context.read() as store:
            active = store.records.select(
                self._context.project, [kind for kind in KINDS if KINDS[kind].is_rule], [Status.ACTIVE]
            )
        confirmed = [
            record
            for record in active
            if record.witnesses >= policy.promotion_witnesses
            and not self._objection(record)
            and record.source.kind is not SourceKind.DOCUMENT
        ]
        return sorted(confirmed, key=lambda record: (record.kind is not Kind.COMMAND, -record.witnesses, record.id))

    def standing(self) -> PromotionStatus:
        """By the checkout's files. Away from them, by the promotions that the audit has noted."""
        texts = self._texts().values() if self._context.files() else None
        with self._context.read() as store:
            if texts is None:
                ids = _promoted(store, self._context.project)
            else:
                ids = {record for text in texts for record in _held_by(text) if record}
            outdated = {record: reason for record in sorted(ids) if (reason := self._outdating(store, record))}
            written = store.records.get(ids - outdated.keys())
        said = "\n".join(texts or ())
        ready = [
            record for record in self.candidates() if record.id not in ids and not rules_file_block.holds(said, record)
        ]
        return PromotionStatus(ready, written, outdated)

    def plan(self, record_ids: Iterable[str] = (), *, skill: str | None = None) -> Sequence[Revision]:
        """The changes that would add these records, by default the candidates, and remove outdated rules.

        They go to the files that agents load, or with `skill` to an Agent Skill of that name. Nothing is written.
        One procedure that is named alone becomes the whole skill.
        """
        root = self._context.checkout
        if skill is not None and not _SKILL_NAME.fullmatch(skill):
            raise UsageError(f"{skill!r} is no skill name: use up to 64 lower-case letters, digits and hyphens.")
        paths = [root / folder / skill / "SKILL.md" for folder in _SKILL_FOLDERS] if skill else loaded_files(root)
        for path in paths:
            refuse_link_out(path, root)
        with self._context.read() as store:
            named = [only_record(store, record_id) for record_id in record_ids]
        procedure = Procedure.of(named[0]) if skill and len(named) == 1 else None
        for record in named:
            if objection := self._objection(record, is_procedure=procedure is not None):
                raise RefusedError(f"The record {record.id} cannot become a rule: {objection}.")
        # A skill that already holds other things gains a note as one more rule.
        is_free = all(text is None or record_of(text) for text in map(read_rules, paths))
        if skill and procedure and (is_free or named[0].kind is not Kind.NOTE):
            return list(filter(None, (_skill_revision(root, path, procedure) for path in paths)))
        records = named or self.candidates()
        with self._context.read() as store:
            head = _SKILL_HEAD.format(name=skill) if skill else ""
            revisions = [self._revision(store, path, records, head) for path in paths]
            # A file that was not asked for gains no rules, but loses its outdated ones.
            others = [] if skill else [path for path in self._texts() if not _is_among(path, paths)]
            revisions += [self._revision(store, path, (), head) for path in others]
        return list(filter(None, revisions))

    def files_holding(self, record_ids: Iterable[str]) -> Sequence[str]:
        """The names of the checkout's files that hold a rule made from any of these records."""
        root, ids = self._context.checkout, set(record_ids)
        return [path.relative_to(root).as_posix() for path, text in self._texts().items() if ids & _held_by(text)]

    def apply(self, revisions: Sequence[Revision]) -> None:
        here = project_id.from_folder(self._context.checkout)
        # A checkout without a remote may be any project's.
        if here != self._context.project and not (here.startswith("git:") or Path(here).is_absolute()):
            raise RefusedError(f"This checkout is of {here}; promote the rules of {self._context.project} in its own.")
        for revision in revisions:
            refuse_link_out(revision.path, self._context.checkout)
            if read_rules(revision.path) != revision.before:
                raise RefusedError(f"{revision.name} has changed since the diff was made; promote again.")
        with self._context.write() as store:
            for revision in revisions:
                _write(revision.path, revision.after)
                for record in revision.added:
                    audited_writes.log(store, record, "promoted", f"It became a rule in {revision.name}.")
                for record in revision.removed:
                    audited_writes.log(store, record, "demoted", f"Its rule was removed from {revision.name}.")
        if self._on_applied:
            self._on_applied(revisions)

    def _objection(self, record: Record, *, is_procedure: bool = False) -> str:
        if record.status is not Status.ACTIVE or record.has_expired(now()):
            return "it is not active"
        if statement_screening.is_broken_by_redaction(record):
            return "redaction has made it unusable"
        if record.confidence < self._context.policy.threshold:
            return "its confidence is under the threshold"
        if record.kind is not Kind.NOTE and "rule" not in record.metadata and not is_procedure:
            return "it gives no advice"
        if record.sensitivity is Sensitivity.CONFIDENTIAL or record.scope is Scope.USER:
            return "it is not for everybody who can read the repository"
        is_foreign = record.scope is Scope.PROJECT and record.scope_id != self._context.project
        return f"it belongs to the project {record.scope_id}" if is_foreign else ""

    def _outdating(self, store: Transaction, record_id: str) -> str:
        """Why a record's rule must go, or "". That of a record which this store never had is a colleague's."""
        for record in store.records.get([record_id]):
            is_foreign = record.scope is Scope.PROJECT and record.scope_id != self._context.project
            own = replace(record, scope_id=self._context.project) if is_foreign else record
            return self._objection(own, is_procedure=True)
        return (
            "it is gone"
            if store.audit.of(record_id) or tombstone_hashes.of_record(record_id) in store.tombstones
            else ""
        )

    def _texts(self) -> dict[Path, str]:
        """The checkout's own files that may hold rules, each once."""
        root = self._context.checkout
        skills = sorted(path for folder in _SKILL_FOLDERS for path in root.glob(f"{folder}/*/SKILL.md"))
        texts: dict[Path, str] = {}
        for path in (*(root / name for name in _RULES_FILES), *skills):
            if path.is_file() and path.resolve().is_relative_to(root.resolve()) and not _is_among(path, texts):
                texts[path] = path.read_text("utf-8", "replace")
        return texts

    def _revision(self, store: Transaction, path: Path, records: Sequence[Record], head: str) -> Revision | None:
        before, name = read_rules(path), path.relative_to(self._context.checkout).as_posix()
        if procedure := record_of(before or ""):
            if records:
                raise RefusedError(f"{name} is the skill of the procedure {procedure}; choose another name.")
            return self._skill_upkeep(store, path, procedure)
        old = rules_file_block.rules_in(before or "")
        outdated = [rule for rule in old if self._outdating(store, rule)]
        new = {rule: text for rule, text in old.items() if rule not in outdated}
        new |= {
            record.id: rules_file_block.rule_of(record)
            for record in store.records.get(new)
            if not self._objection(record)
        }
        new |= {
            record.id: rules_file_block.rule_of(record)
            for record in records
            if record.id in old or not rules_file_block.holds(before or "", record)
        }
        try:
            after = rules_file_block.with_rules(head if before is None else before, new)
        except UsageError as error:
            raise RefusedError(f"Cannot write to {name}: {error}") from error
        added = tuple(rule for rule in new if rule not in old)
        return Revision(path, name, before, after, added, tuple(outdated)) if new != old else None

    def _skill_upkeep(self, store: Transaction, path: Path, record_id: str) -> Revision | None:
        """A procedure's skill follows its record's wording, and goes when that is outdated or has no steps left."""
        root, records = self._context.checkout, store.records.get([record_id])
        if not self._outdating(store, record_id):
            if not records:  # It is a colleague's.
                return None
            if procedure := Procedure.of(records[0]):
                return _skill_revision(root, path, procedure)
        return Revision(path, path.relative_to(root).as_posix(), read_rules(path), "", (), (record_id,))


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    """CLAUDE.md is often a link to AGENTS.md."""
    return path.resolve() in {other.resolve() for other in others}


def _promoted(store: Transaction, project: str) -> set[str]:
    """The ids of a project's records that became rules, and have not been removed since."""
    last = store.audit.last_among(("promoted", "demoted"))
    ids = {record for record, action in last.items() if action == "promoted"}
    return {record.id for record in store.records.select(project) if record.id in ids}


def _skill_revision(root: Path, path: Path, procedure: Procedure) -> Revision | None:
    before, name = read_rules(path), path.relative_to(root).as_posix()
    if before is not None and record_of(before) != procedure.record:
        raise RefusedError(f"{name} holds another skill; choose another name.")
    after = procedure.skill(path.parent.name)
    return Revision(path, name, before, after, () if before else (procedure.record,), ()) if after != before else None


def _held_by(text: str) -> set[str | None]:
    """The ids of the records that a file's rules, or its skill, were made from."""
    return {*rules_file_block.rules_in(text), record_of(text)}


def _write(path: Path, text: str) -> None:
    try:
        if not text:
            path.unlink()
            return
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RefusedError(f"Cannot write {path}: {error.strerror}.") from error
    with write_user_file(path, mode=0o666) as file:
        file.write(text.encode("utf-8", "surrogateescape"))
