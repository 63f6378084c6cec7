"""Promote well-supported records to rules files and skills, which agents load by themselves."""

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
# Skills are written twice, since neither Claude Code nor Codex reads the other's folder.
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
    """The change that a promotion would make to one file."""

    path: Path
    name: str
    before: str | None
    """The file's current text, or None if it does not exist yet."""
    after: str
    """The file's new text. If it is empty, the file is removed."""
    added: tuple[str, ...]
    removed: tuple[str, ...]

    @property
    def diff(self) -> str:
        old = (self.before or "").splitlines()
        lines = difflib.unified_diff(old, self.after.splitlines(), f"a/{self.name}", f"b/{self.name}", lineterm="")
        return "\n".join(lines).encode("utf-8", "replace").decode()


@dataclass(frozen=True, slots=True)
class PromotionStatus:
    """Which of a project's records can become rules, which already are, and which rules should be removed."""

    ready: Sequence[Record]
    """The candidates that are not rules yet."""
    written: Sequence[Record]
    """The records whose rules are in place."""
    outdated: Mapping[str, str]
    """The reason for each rule that should be removed, by record id. The record may no longer exist."""


@dataclass(frozen=True, slots=True)
class Promotion:
    """`memory.promotion`: writes well-supported records into the checkout's rules files and skills."""

    _context: Context
    _on_applied: Callable[[Sequence[Revision]], None] | None = None
    """Called after the files were written, so that a team's server can be told."""

    def candidates(self) -> Sequence[Record]:
        """Return the records that enough independent runs have confirmed: commands first, then by most witnesses."""
        policy = self._context.policy
        with self._context.read() as store:
            active = store.records.select(
                self._context.project, [kind for kind in KINDS if KINDS[kind].is_rule], [Status.ACTIVE]
            )
        confirmed = [
            record
            for record in active
            if record.witnesses >= policy.promotion_witnesses
            and not self._ineligibility_reason(record)
            and record.source.kind is not SourceKind.DOCUMENT
        ]
        return sorted(confirmed, key=lambda record: (record.kind is not Kind.COMMAND, -record.witnesses, record.id))

    def standing(self) -> PromotionStatus:
        """Return the project's promotion status, from the checkout's files or, without a checkout, from the audit."""
        texts = self._file_texts().values() if self._context.files() else None
        with self._context.read() as store:
            if texts is None:
                ids = _promoted(store, self._context.project)
            else:
                ids = {record for text in texts for record in _record_ids_in(text) if record}
            outdated = {record: reason for record in sorted(ids) if (reason := self._removal_reason(store, record))}
            written = store.records.get(ids - outdated.keys())
        all_text = "\n".join(texts or ())
        ready = [
            record
            for record in self.candidates()
            if record.id not in ids and not rules_file_block.holds(all_text, record)
        ]
        return PromotionStatus(ready, written, outdated)

    def plan(self, record_ids: Iterable[str] = (), *, skill: str | None = None) -> Sequence[Revision]:
        """Return the changes that would add these records, by default the candidates, and remove outdated rules.

        Nothing is written. The rules go to the files that agents load, or with `skill` to an Agent Skill of that name.
        If the only record named is a procedure, it becomes the whole skill.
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
            if problem := self._ineligibility_reason(record, is_procedure=procedure is not None):
                raise RefusedError(f"The record {record.id} cannot become a rule: {problem}.")
        # If the skill already has other content, a note is added to it as one more rule.
        can_replace_skill = all(text is None or record_of(text) for text in map(read_rules, paths))
        if skill and procedure and (can_replace_skill or named[0].kind is not Kind.NOTE):
            return list(filter(None, (_skill_revision(root, path, procedure) for path in paths)))
        records = named or self.candidates()
        with self._context.read() as store:
            head = _SKILL_HEAD.format(name=skill) if skill else ""
            revisions = [self._revision(store, path, records, head) for path in paths]
            # Other rules files get no new rules, but their outdated ones are removed.
            others = [] if skill else [path for path in self._file_texts() if not _is_among(path, paths)]
            revisions += [self._revision(store, path, (), head) for path in others]
        return list(filter(None, revisions))

    def files_holding(self, record_ids: Iterable[str]) -> Sequence[str]:
        """Return the names of the checkout's files that contain a rule made from any of these records."""
        root, ids = self._context.checkout, set(record_ids)
        return [
            path.relative_to(root).as_posix() for path, text in self._file_texts().items() if ids & _record_ids_in(text)
        ]

    def apply(self, revisions: Sequence[Revision]) -> None:
        """Write the changes from `plan`. Raises RefusedError if a file has changed since then."""
        here = project_id.from_folder(self._context.checkout)
        # A checkout without a remote could belong to any project, so it is allowed.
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

    def _ineligibility_reason(self, record: Record, *, is_procedure: bool = False) -> str:
        """Return the reason why a record cannot be a rule, or "" if it can."""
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

    def _removal_reason(self, store: Transaction, record_id: str) -> str:
        """Return the reason why a record's rule should be removed, or "" if it should stay.

        A rule whose record this store never had was promoted by a colleague, so it stays.
        """
        for record in store.records.get([record_id]):
            is_foreign = record.scope is Scope.PROJECT and record.scope_id != self._context.project
            local = replace(record, scope_id=self._context.project) if is_foreign else record
            return self._ineligibility_reason(local, is_procedure=True)
        return (
            "it is gone"
            if store.audit.of(record_id) or tombstone_hashes.of_record(record_id) in store.tombstones
            else ""
        )

    def _file_texts(self) -> dict[Path, str]:
        """Return the text of each file in the checkout that may contain rules. Linked files are read once."""
        root = self._context.checkout
        skills = sorted(path for folder in _SKILL_FOLDERS for path in root.glob(f"{folder}/*/SKILL.md"))
        texts: dict[Path, str] = {}
        for path in (*(root / name for name in _RULES_FILES), *skills):
            if path.is_file() and path.resolve().is_relative_to(root.resolve()) and not _is_among(path, texts):
                texts[path] = path.read_text("utf-8", "replace")
        return texts

    def _revision(self, store: Transaction, path: Path, records: Sequence[Record], head: str) -> Revision | None:
        """Return the change that adds `records` to a file and updates its rules, or None if there is none."""
        before, name = read_rules(path), path.relative_to(self._context.checkout).as_posix()
        if procedure := record_of(before or ""):
            if records:
                raise RefusedError(f"{name} is the skill of the procedure {procedure}; choose another name.")
            return self._update_skill(store, path, procedure)
        old = rules_file_block.rules_in(before or "")
        outdated = [rule for rule in old if self._removal_reason(store, rule)]
        new = {rule: text for rule, text in old.items() if rule not in outdated}
        new |= {
            record.id: rules_file_block.rule_of(record)
            for record in store.records.get(new)
            if not self._ineligibility_reason(record)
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

    def _update_skill(self, store: Transaction, path: Path, record_id: str) -> Revision | None:
        """Return the change that updates a procedure's skill, or removes it if it is outdated or has no steps."""
        root, records = self._context.checkout, store.records.get([record_id])
        if not self._removal_reason(store, record_id):
            if not records:  # A colleague promoted it.
                return None
            if procedure := Procedure.of(records[0]):
                return _skill_revision(root, path, procedure)
        return Revision(path, path.relative_to(root).as_posix(), read_rules(path), "", (), (record_id,))


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    """Return whether a path resolves to the same file as one of `others`. CLAUDE.md often links to AGENTS.md."""
    return path.resolve() in {other.resolve() for other in others}


def _promoted(store: Transaction, project: str) -> set[str]:
    """Return the ids of a project's records that became rules and have not been removed since."""
    last = store.audit.last_among(("promoted", "demoted"))
    ids = {record for record, action in last.items() if action == "promoted"}
    return {record.id for record in store.records.select(project) if record.id in ids}


def _skill_revision(root: Path, path: Path, procedure: Procedure) -> Revision | None:
    before, name = read_rules(path), path.relative_to(root).as_posix()
    if before is not None and record_of(before) != procedure.record:
        raise RefusedError(f"{name} holds another skill; choose another name.")
    after = procedure.skill(path.parent.name)
    return Revision(path, name, before, after, () if before else (procedure.record,), ()) if after != before else None


def _record_ids_in(text: str) -> set[str | None]:
    """Return the ids of the records that a file's rules or skill were made from."""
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
