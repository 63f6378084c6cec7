"""Answer a query with a briefing, and record which records were used."""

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
    """Normalise and redact a query's text in the same way as a run's, so that the two can match."""
    from hardwon.signals.redaction import redact  # Slow to import, and most steps do not need it.

    return redact(normalise_unredacted(text)).strip() if text else ""


def brief(context: Context, query: Query, judge: "ChatModel | None" = None, *, dry_run: bool = False) -> Briefing:
    """Return the briefing for a query. A dry run does not count as a use of the records."""
    query = replace(query, loaded=_loaded_rules(context))
    query_embedding = context.embedding.embed_query(context.caller, query.project, query.task)
    with open_finder(context, query, CurrentArtifacts(context.files(), query.versions)) as finder:
        new, already_known = recall.select(finder, query_embedding)
    unread = finder.passed_over - {match.record.id for match in (*already_known, *new)}
    briefing = render(_filter_with_judge(context, query, new, judge), query.budget, unread=len(unread))
    if not dry_run:
        # A record that the agent has from its rules file is in use too.
        note_use(context, [*briefing.items, *(match.record for match in already_known)])
    return briefing


class LookupResult(NamedTuple):
    """The records that match a query, split by whether the agent has them already."""

    new: list[Match]
    """The matches that are new to the agent, best first."""
    known: list[Match]
    """The matches that the agent already has from its rules files or from the request."""
    cues: list[str]
    """The cues that fired."""


def look_up(context: Context, query: Query, agent: str, judge: "ChatModel | None" = None) -> LookupResult:
    """Return the matches for a query. The caller renders the new ones and records their use."""
    query = replace(query, loaded=_loaded_rules(context, agent))
    is_task = query.task and not query.is_midway
    # Loading the embedding model takes longer than everything else, and most follow-ups need only cues.
    needs_embedding = is_task and (not query.is_follow_up or where_to_look.is_task(query.task, is_follow_up=True))
    query_embedding = (
        context.embedding.embed_query(context.caller, query.project, query.task) if needs_embedding else None
    )
    files = context.files()
    if files and not is_task:
        files = replace(files, seeks_former_paths=False)
    with open_finder(context, query, CurrentArtifacts(files, query.versions)) as finder:
        new, known = recall.select(finder, query_embedding)
    note_use(context, (match.record for match in known))
    new = _filter_with_judge(context, query, new, judge)
    known += [match for match in new if is_task and in_request(query.task, match.record)]
    return LookupResult([match for match in new if match not in known], known, sorted(map(str, finder.fired)))


def _filter_with_judge(context: Context, query: Query, matches: list[Match], judge: "ChatModel | None") -> list[Match]:
    """Filter a task's matches with the `judge` model, if there is one."""
    if judge is None or not query.task or query.is_midway:
        return matches
    from hardwon.flows.advising.model_relevance_filter import filter_by_model

    return filter_by_model(context, query, matches, _nearest_artifacts(context, query), judge)


def _nearest_artifacts(context: Context, query: Query) -> list[Match]:
    """Return the closest artifact and pair records, including those that score too low to be given by default."""
    if query.kinds:
        return []
    query_embedding = context.embedding.embed_query(context.caller, query.project, query.task)
    query = replace(query, kinds=frozenset({Kind.ARTIFACT, Kind.PAIR}))
    with open_finder(context, query, CurrentArtifacts(context.files(), query.versions)) as finder:
        return recall.select(finder, query_embedding)[0]


def _loaded_rules(context: Context, agent: str = "") -> tuple[str, ...]:
    """Return the text of the rules files that the agent has loaded, if its checkout is available here."""
    return () if context.is_past or context.is_served else loaded_texts(context.checkout, agent)


@contextmanager
def open_finder(context: Context, query: Query, current: CurrentArtifacts) -> Iterator[recall.Finder]:
    """Open a `Finder` that reads records up to the lower of the caller's and the settings' sensitivity ceilings."""
    settings = context.policy
    ceiling = min(settings.ceiling, context.caller.ceiling, key=lambda level: level.rank)
    with context.store.read(replace(context.caller, ceiling=ceiling)) as store:
        # A server does not know its caller's machine, and replayed logs may come from any machine.
        machine = None if context.is_past else "" if context.is_served else this_machine()
        yield recall.Finder(store, query, settings, current, machine)


def note_use(context: Context, records: Iterable[Record]) -> None:
    """Record that records were used, which extends their lifetimes. A store error is logged and not raised."""
    if due := expiry.used(records, context.policy):
        try:
            context.store.note_use(context.caller, due)
        except StoreError as error:
            import logging

            # Do not fail a briefing over this. The next recall will record the use.
            logging.getLogger("hardwon").info("The use of %d records was not noted: %s", len(due), error)
