"""Answering a query, and noting what was used."""

import logging
from dataclasses import replace

from hardwon import recall
from hardwon.core.briefing import Briefing, Query
from hardwon.core.errors import StoreError
from hardwon.flows.context import Context
from hardwon.flows.promotion import loaded_texts
from hardwon.policy import lifecycle

logger = logging.getLogger("hardwon")


def brief(context: Context, query: Query) -> Briefing:
    settings = context.policy
    ceiling = min(settings.ceiling, context.caller.ceiling, key=lambda level: level.rank)
    query = replace(query, loaded=loaded_texts(context.checkout))
    meaning = context.embedding.meaning(context.caller, query.project, query.task)
    with context.store.read(replace(context.caller, ceiling=ceiling)) as store:
        briefing, already_known = recall.brief(store, query, settings, meaning)
    # A record that the agent has from its rules file is in use too.
    if due := lifecycle.used([*briefing.items, *already_known], settings):
        try:
            context.store.note_use(context.caller, due)
        except StoreError as error:
            # An agent is waiting, and the next recall notes the use just as well.
            logger.info("The use of %d records was not noted: %s", len(due), error)
    return briefing
