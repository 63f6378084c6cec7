"""Read the briefing log, to show what agents were told."""

from hardwon.core.briefing_log import Moment
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.hashing import SHORTEST_PREFIX
from hardwon.flows.context import Context


def conversations(context: Context) -> list[str]:
    """Return the ids of the project's logged conversations, the latest first."""
    with context.read() as store:
        return store.conversations.names(context.project)


def of_conversation(context: Context, name: str | None) -> list[Moment]:
    """Return a conversation's look-ups.

    `name` is its id or a prefix of that, in any project. None means this project's latest conversation.
    """
    with context.read() as store:
        if name is None:
            latest = store.conversations.names(context.project)[:1]
            return store.conversations.moments(context.project, conversation=latest[0]) if latest else []
        known = store.conversations.names()
        prefixed = [other for other in known if other.startswith(name) and len(name) >= SHORTEST_PREFIX]
        found = [name] if name in known else prefixed
        if not found:
            raise NotFoundError(f"Nothing was looked up in a conversation {name!r}. `hardwon why --list` names them.")
        if len(found) > 1:
            raise UsageError(f"The ids of {len(found)} conversations begin with {name!r}; give more of it.")
        return store.conversations.moments(conversation=found[0])
