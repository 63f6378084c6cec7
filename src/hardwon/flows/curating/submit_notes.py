"""Submit statements to the gate, from a person, an agent, CI or a document."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from hardwon import policy as policies
from hardwon.core import project_id
from hardwon.core.artifact import Form, Snippet, State, version_of
from hardwon.core.errors import LogError, UsageError
from hardwon.core.home_directory import user_path
from hardwon.core.input_limits import DOCUMENT_BYTES
from hardwon.core.note_events import CiResult, Decision, Event, Ruling
from hardwon.core.record import Scope, Source, SourceKind, Status
from hardwon.core.settings import Policy
from hardwon.core.text_encoding import decode_prose
from hardwon.flows.context import Context
from hardwon.learn import markdown_statements
from hardwon.policy import admit_stated, audited_writes, expiry, notes, statement_screening
from hardwon.policy.note_conflicts import SimilarityFunction
from hardwon.recall.checkout_files import Checkout
from hardwon.signals import artifact_ids, tombstone_hashes
from hardwon.signals.snippets import find, quoted
from hardwon.signals.text_cleaning import printable
from hardwon.store import Transaction
from hardwon.store.connection import Scopes
from hardwon.store.scoped_write import write_in

T = TypeVar("T")
_SOURCE_NAMES = {
    **dict.fromkeys(("user", "person", "human", "statement"), SourceKind.USER_STATEMENT),
    **dict.fromkeys(("confirmation", "confirmed", "review"), SourceKind.HUMAN_CONFIRMATION),
    **dict.fromkeys(("agent", "assistant", "model", "inferred", "summary"), SourceKind.TASK_SUMMARY),
    **dict.fromkeys(("tool", "observation", "test", "ci", "build"), SourceKind.TOOL_OBSERVATION),
    "doc": SourceKind.DOCUMENT,
}
_MAX_SNIPPETS = 8
# Word processors and web pages use these characters where Markdown needs a plain space.
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f]")


@dataclass(frozen=True, slots=True)
class Document:
    """The statements in a document. It is read on the machine that has the file."""

    source: Source
    statements: Mapping[str, tuple[State, ...]]
    """Each statement, with its location in the document."""


def read_source(text: str) -> Source:
    """Parse a source from `kind`, `kind:reference`, or a reference that may begin with its kind ("CI build 4312")."""
    text = printable(text).strip()
    name, _, reference = text.partition(":")
    kinds = _SOURCE_NAMES | {kind.value: kind for kind in SourceKind}
    if kind := kinds.get(re.sub(r"[ -]", "_", name.strip().lower())):
        return Source(kind, reference.strip())
    if not text or re.fullmatch(r"[A-Za-z_]+", text):
        raise UsageError(f"{text!r} is no kind of source. Give one of {', '.join(_SOURCE_NAMES)}, or kind:reference.")
    return Source(kinds.get(re.split(r"[^a-z]", text.lower())[0], SourceKind.USER_STATEMENT), text)


def submit(context: Context, event: Event | CiResult, policy: Policy, *, dry_run: bool) -> Decision:
    """Pass an event through the gate, embed the resulting note, and return the decision."""
    if isinstance(event, Event) and event.scope is Scope.PROJECT and event.scope_id:
        event = replace(event, scope_id=context.project_named(event.scope_id))
    if isinstance(event, Event):
        event = with_artifact_states(event, context.files())

    def admit(store: Transaction, similarity: SimilarityFunction) -> Decision:
        if isinstance(event, Event) and event.id and not store.change_feed.receive(event.id):
            return Decision(Ruling.MERGED, "It was received before.", is_change=False)
        expiry.archive_expired(store)
        return policies.maybe_write(store, context.project, event, policy, similarity)

    decision = _write(context, _scopes_for(context, event), admit, dry_run=dry_run)
    if (note := decision.record) and decision.is_change and not dry_run:
        context.embedding.embed_missing(context.caller, scopes=[(note.scope, note.scope_id)])
    return decision


def _scopes_for(context: Context, event: Event | CiResult) -> Scopes:
    """Return the scopes to lock for an event's note. The gate makes the final choice of scope."""
    if isinstance(event, CiResult):
        return [(Scope.PROJECT, context.project)]
    scope = admit_stated.scope_of(context.caller, event)
    caller_scopes = [(kind, name) for kind, name in context.caller.scopes(context.project) if kind is scope]
    return [(scope, event.scope_id)] if event.scope_id else caller_scopes


class _MissingSimilarityError(Exception):
    """Raised to roll back a write that needed similarities which have not been computed yet."""


def _write(
    context: Context, scopes: Scopes, work: Callable[[Transaction, SimilarityFunction], T], *, dry_run: bool = False
) -> T:
    """Call `work` in a write transaction on `scopes`, without running the embedding model while they are locked.

    The words alone decide how nearly all notes relate. If `work` does ask for similarities, it is rolled back, and
    called again once they have been computed.
    """
    embedding = context.embedding
    cosines: dict[tuple[str, str], float | None] = {}
    asked: set[tuple[str, str]] = set()

    def similarity(first: str, second: str) -> float | None:
        asked.add((first, second))
        return cosines.get((first, second))

    def attempt(store: Transaction) -> T:
        result = work(store, similarity)
        if embedding.can_compare and not asked <= cosines.keys():
            raise _MissingSimilarityError
        return result

    while True:
        try:
            return write_in(context.store, context.caller, scopes, attempt, dry_run=dry_run)
        except _MissingSimilarityError:
            cosines.update({pair: embedding.similarity(*pair) for pair in asked - cosines.keys()})


def learn_document(context: Context, path: Path) -> Sequence[Decision]:
    return admit_document(context, read_document(path))


def read_document(path: Path) -> Document:
    """Read a document and extract its statements. Raises LogError if it is unreadable or too large."""
    path = user_path(path)
    content = _read(path)
    root = project_id.checkout_root(path.absolute().parent) or Path.cwd()
    name = path.absolute().relative_to(root) if path.absolute().is_relative_to(root) else path.absolute()
    is_issue = re.search(r"(?<![a-z])(issue|ticket|bug)s?(?![a-z])", name.as_posix().lower())
    source = Source(SourceKind.ISSUE if is_issue else SourceKind.DOCUMENT, name.as_posix())
    places = {
        text: _state_in_document(source.reference, content, text) for text in markdown_statements.statements(content)
    }
    return Document(source, places)


def admit_document(context: Context, read: Document) -> Sequence[Decision]:
    """Submit a document's statements to the gate, and retire those that it no longer contains."""
    source = read.source
    if source.kind not in (SourceKind.DOCUMENT, SourceKind.ISSUE):
        raise UsageError(f"A document's source is a document or an issue, not a {source.kind}.")

    def admit(store: Transaction, similarity: SimilarityFunction) -> list[Decision]:
        _retire_removed(store, context.project, source, list(read.statements))
        return [
            policies.maybe_write(
                store,
                context.project,
                Event(text=text, source=source, scope=Scope.PROJECT, artifacts=(source.reference,), states=states),
                context.policy,
                similarity,
            )
            for text, states in read.statements.items()
        ]

    return _write(context, [(Scope.PROJECT, context.project)], admit)


def with_artifact_states(event: Event, files: Checkout | None) -> Event:
    """Return the event with its artifacts' ids normalised and their current states attached.

    The note then counts as fresh while its files contain the code that it quotes or, if it quotes none, while they are
    unchanged.
    """
    if files is None:  # Keep any states that were attached on the machine that has the files.
        return replace(event, artifacts=tuple(dict.fromkeys(map(artifact_ids.normalise, event.artifacts))))
    paths = tuple(dict.fromkeys(map(files.relative, event.artifacts)))
    states = [
        State(
            artifact=path, form=Form.FILE, version=version_of(content), snippets=_quoted_snippets(event.text, content)
        )
        for path in paths
        if (content := files.read(path)) is not None
    ]
    return replace(event, artifacts=paths, states=tuple(states))


def _quoted_snippets(statement: str, content: str) -> list[Snippet]:
    """Return the snippets of a file that a statement quotes, or none if there are too many.

    Without snippets the file's hash is checked instead, which is safer than checking only some of them.
    """
    snippets = quoted(statement, printable(content))
    return snippets if len(snippets) <= _MAX_SNIPPETS else []


def _state_in_document(path: str, content: str, statement: str) -> tuple[State, ...]:
    """Return a state that keeps a statement fresh while its document contains it, whatever else changes there."""
    snippet = find(Snippet(statement, is_fragment=True), content)
    return (State(artifact=path, snippets=[snippet]),) if snippet else ()


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(DOCUMENT_BYTES + 1)
        if len(data) > DOCUMENT_BYTES:
            raise LogError(f"a document may have {DOCUMENT_BYTES:,} bytes")
        text = decode_prose(data)
    except OSError as error:
        raise LogError(error.strerror or str(error)) from error
    except UnicodeError as error:
        raise LogError("it is not text in UTF-8 or UTF-16") from error
    return _ODD_SPACE.sub(" ", printable("\n".join(text.splitlines())))


def _retire_removed(store: Transaction, project: str, source: Source, statements: Sequence[str]) -> None:
    """Withdraw a document's testimony for the statements that it no longer contains."""
    present = {tombstone_hashes.of_statement(statement_screening.redact_statement(text)) for text in statements}
    reason = f"{source.reference} no longer says it."
    for record, entry in store.testimony.given(reference=source.reference):
        if entry.source != source or not entry.agrees or tombstone_hashes.of_statement(entry.text) in present:
            continue
        for note in store.records.get([record]):
            # Anybody can send any text under a document's name, so only a reviewer can retire what a reviewer
            # confirmed.
            if (note.scope, note.scope_id) != (Scope.PROJECT, project) or notes.outranks_caller(store, note):
                continue
            store.testimony.withdraw([entry.id])
            if any(other.agrees for other in store.testimony.on(note.id)):
                notes.reconsider(store, note, reason)
            else:
                audited_writes.commit(store, note, replace(note, status=Status.DEPRECATED), "deprecated", reason)
