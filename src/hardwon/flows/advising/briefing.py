"""Answering a query, and noting what was used."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from hardwon import recall
from hardwon.core.briefing import Briefing, Query
from hardwon.core.errors import StoreError
from hardwon.core.record import Record
from hardwon.flows.advising.rules_files import loaded_texts
from hardwon.flows.context import Context
from hardwon.policy import lifecycle
from hardwon.recall.finder import Match
from hardwon.recall.freshness import Present
from hardwon.signals.text import as_kept


def as_learned(text: str | None) -> str:
    """A query is cleaned as runs are, or it would not match them."""
    from hardwon.signals.redaction import redact  # Slow to load, and most steps need none.

    return redact(as_kept(text)).strip() if text else ""


def brief(context: Context, query: Query, *, dry_run: bool = False) -> Briefing:
    """A dry run does not count as a use of the records."""
    query = replace(query, loaded=_loaded(context))
    meaning = context.embedding.meaning(context.caller, query.project, query.task)
    with finding(context, query, Present(context.files(), query.versions)) as finder:
        briefing, already_known = recall.brief(finder, meaning)
    if not dry_run:
        # A record that the agent has from its rules file is in use too.
        note_use(context, [*briefing.items, *already_known])
    return briefing


def matches(context: Context, query: Query) -> list[Match]:
    """All that applies, best first, for a caller who renders it and notes its use."""
    # Standing notes that a conversation has been told leave their room to the next ones.
    query = replace(query, loaded=_loaded(context), budget=max(query.budget, context.policy.conversation_budget))
    is_opening = query.task and not query.is_midway
    meaning = context.embedding.meaning(context.caller, query.project, query.task) if is_opening else None
    files = context.files()
    if files and not is_opening:
        files = replace(files, seeks_former_paths=False)
    with finding(context, query, Present(files, query.versions)) as finder:
        news, already_known = recall.select(finder, meaning)
    note_use(context, already_known)
    return news


def _loaded(context: Context) -> tuple[str, ...]:
    return () if context.is_past or context.is_served else loaded_texts(context.checkout)


@contextmanager
def finding(context: Context, query: Query, present: Present) -> Iterator[recall.Finder]:
    """Reads the store as far as both the caller's ceiling and that of the settings allow."""
    settings = context.policy
    ceiling = min(settings.ceiling, context.caller.ceiling, key=lambda level: level.rank)
    with context.store.read(replace(context.caller, ceiling=ceiling)) as store:
        yield recall.Finder(store, query, settings, present)


def note_use(context: Context, records: Iterable[Record]) -> None:
    if due := lifecycle.used(records, context.policy):
        try:
            context.store.note_use(context.caller, due)
        except StoreError as error:
            import logging

            # An agent is waiting, and the next recall notes the use just as well.
            logging.getLogger("hardwon").info("The use of %d records was not noted: %s", len(due), error)
