"""Looking back at what agents were told."""

from hardwon.core.briefing_log import Moment
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.hashing import SHORTEST_PREFIX
from hardwon.flows.context import Context


def conversations(context: Context) -> list[str]:
    with context.read() as store:
        return store.conversations.names(context.project)


def of_conversation(context: Context, name: str | None) -> list[Moment]:
    """Those of the project's latest conversation, or of one in any project whose id begins with the name."""
    with context.read() as store:
        if name is None:
            latest = store.conversations.names(context.project)[:1]
            return store.conversations.moments(context.project, conversation=latest[0]) if latest else []
        known = store.conversations.names()
        alike = [own for own in known if own.startswith(name) and len(name) >= SHORTEST_PREFIX]
        found = [name] if name in known else alike
        if not found:
            raise NotFoundError(f"Nothing was looked up in a conversation {name!r}. `hardwon why --list` names them.")
        if len(found) > 1:
            raise UsageError(f"The ids of {len(found)} conversations begin with {name!r}; give more of it.")
        return store.conversations.moments(conversation=found[0])
