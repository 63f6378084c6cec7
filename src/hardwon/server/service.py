"""The state that all requests share, and the only way to get from a token to a memory."""

from hardwon.core.caller import Caller
from hardwon.core.errors import AccessError
from hardwon.core.settings import Settings
from hardwon.flows.context import Context
from hardwon.flows.models.embedding import Embedding
from hardwon.flows.serving.api_tokens import TokenIssuer
from hardwon.memory import Memory
from hardwon.store import Store


class Service:
    """The store, settings and embedding model of a server, shared between threads.

    Whoever opened the store closes it. A memory from here must not be closed.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.embedding = Embedding(store, settings)
        self.tokens = TokenIssuer(store)

    def authenticate(self, token: str) -> Caller:
        """Return the caller that a token belongs to. Raises TokenError if it is not valid."""
        return self.tokens.check(token).caller

    def context(self, caller: Caller, project: str = "", end_user: str | None = None) -> Context:
        """Return a context that never reads the server's files. Raises AccessError if the project is not allowed."""
        if end_user is not None:
            # Otherwise an administrator's end users would have the same names as real ones.
            if not caller.is_application:
                raise AccessError("Only an application's token names end users; see `hardwon token create --help`.")
            caller = caller.acting_for(end_user)
        return Context.served(self.store, self.settings, self.embedding, caller, project)

    def memory(self, caller: Caller, project: str = "", end_user: str | None = None) -> Memory:
        return memory_of(self.context(caller, project, end_user))


def memory_of(context: Context) -> Memory:
    return Memory(context, has_chosen_project=True)
