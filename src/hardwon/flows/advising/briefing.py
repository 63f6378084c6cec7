"""Answering a query, and noting what was used."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from hardwon import recall
from hardwon.core.briefing import Briefing, Query
from hardwon.core.errors import StoreError
from hardwon.core.machine_name import this_machine
from hardwon.core.record import Kind, Record
from hardwon.flows.advising.rules_files import loaded_texts
from hardwon.flows.context import Context
from hardwon.policy import expiry
from hardwon.recall import where_to_look
from hardwon.recall.already_known import in_request
from hardwon.recall.freshness import CurrentArtifacts
from hardwon.recall.record_finder import Match
from hardwon.recall.rendering import render
from hardwon.signals.text_cleaning import normalise_unredacted

if TYPE_CHECKING:
    from hardwon.providers.chat import ChatModel


def redact_query_text(text: str | None) -> str:
    """A query is cleaned as runs are, or it would not match them."""
    from hardwon.signals.redaction import redact  # Slow to load, and most steps need none.

    return redact(normalise_unredacted(text)).strip() if text else ""


def brief(context: Context, query: Query, judge: "ChatModel | None" = None, *, dry_run: bool = False) -> Briefing:
    """A dry run does not count as a use of the records."""
    query = replace(query, loaded=_loaded(context))
    query_embedding = context.embedding.embed_query(context.caller, query.project, query.task)
    with open_finder(context, query, CurrentArtifacts(context.files(), query.versions)) as finder:
        news, already_known = recall.select(finder, query_embedding)
    unread = finder.passed_over - {match.record.id for match in (*already_known, *news)}
    briefing = render(_assessed(context, query, news, judge), query.budget, unread=len(unread))
    if not dry_run:
        # A record that the agent has from its rules file is in use too.
        note_use(context, [*briefing.items, *(match.record for match in already_known)])
    return briefing


class LookupResult(NamedTuple):
    news: list[Match]
    """All that applies and is new to the agent, best first."""
    known: list[Match]
    """What applies, but the agent has from its rules files or from the request."""
    cues: list[str]
    """The cues that fired."""


def look_up(context: Context, query: Query, agent: str, judge: "ChatModel | None" = None) -> LookupResult:
    """Answers a query for a caller who renders the matches and notes their use."""
    query = replace(query, loaded=_loaded(context, agent))
    is_task = query.task and not query.is_midway
    # Loading the model takes longer than all the rest, and most follow-ups are matched by cues alone.
    needs_meaning = is_task and (not query.is_follow_up or where_to_look.is_task(query.task, is_follow_up=True))
    query_embedding = (
        context.embedding.embed_query(context.caller, query.project, query.task) if needs_meaning else None
    )
    files = context.files()
    if files and not is_task:
        files = replace(files, seeks_former_paths=False)
    with open_finder(context, query, CurrentArtifacts(files, query.versions)) as finder:
        news, known = recall.select(finder, query_embedding)
    note_use(context, (match.record for match in known))
    news = _assessed(context, query, news, judge)
    known += [match for match in news if is_task and in_request(query.task, match.record)]
    return LookupResult([match for match in news if match not in known], known, sorted(map(str, finder.fired)))


def _assessed(context: Context, query: Query, matches: list[Match], judge: "ChatModel | None") -> list[Match]:
    if judge is None or not query.task or query.is_midway:
        return matches
    from hardwon.flows.advising.model_relevance_filter import filter_by_model

    return filter_by_model(context, query, matches, _nearest(context, query), judge)


def _nearest(context: Context, query: Query) -> list[Match]:
    """The artifacts that the scores alone are not sure enough of to offer unasked."""
    if query.kinds:
        return []
    query_embedding = context.embedding.embed_query(context.caller, query.project, query.task)
    query = replace(query, kinds=frozenset({Kind.ARTIFACT, Kind.PAIR}))
    with open_finder(context, query, CurrentArtifacts(context.files(), query.versions)) as finder:
        return recall.select(finder, query_embedding)[0]


def _loaded(context: Context, agent: str = "") -> tuple[str, ...]:
    return () if context.is_past or context.is_served else loaded_texts(context.checkout, agent)


@contextmanager
def open_finder(context: Context, query: Query, present: CurrentArtifacts) -> Iterator[recall.Finder]:
    """Reads the store as far as both the caller's ceiling and that of the settings allow."""
    settings = context.policy
    ceiling = min(settings.ceiling, context.caller.ceiling, key=lambda level: level.rank)
    with context.store.read(replace(context.caller, ceiling=ceiling)) as store:
        # A server does not know its caller's machine, and a replay is of logs from any.
        machine = None if context.is_past else "" if context.is_served else this_machine()
        yield recall.Finder(store, query, settings, present, machine)


def note_use(context: Context, records: Iterable[Record]) -> None:
    if due := expiry.used(records, context.policy):
        try:
            context.store.note_use(context.caller, due)
        except StoreError as error:
            import logging

            # An agent is waiting, and the next recall notes the use just as well.
            logging.getLogger("hardwon").info("The use of %d records was not noted: %s", len(due), error)
