"""Issue, check and revoke API tokens. Only the server's operator issues and revokes them; no HTTP route does."""

import secrets
from dataclasses import dataclass, replace
from datetime import datetime

from hardwon.core.api_token import ApiToken
from hardwon.core.caller import END_USER_MARK, Caller, Role
from hardwon.core.errors import NotFoundError, TokenError, UsageError
from hardwon.core.hashing import SHORTEST_PREFIX, sha256
from hardwon.core.record import Sensitivity
from hardwon.core.times import NEVER, now
from hardwon.store import Store

# Lets people and secret scanners recognise a leaked token.
PREFIX = "hardwon_"
# Too long to guess, so a fast hash protects the secret as well as a slow one would.
_SECRET_BYTES = 24
_ID_BYTES = 6
_OPERATOR = Caller()


@dataclass(frozen=True, slots=True)
class TokenIssuer:
    """Manages the API tokens in a store."""

    _store: Store

    def create(self, caller: Caller, expires: datetime | None = None) -> tuple[str, ApiToken]:
        """Create a token, and return its secret and its details. Only a hash of the secret is stored."""
        _validate_caller(caller)
        if expires and expires <= now():
            raise UsageError("The token would have expired already; give a time to come, such as 90d.")
        token_id = secrets.token_hex(_ID_BYTES)
        token = ApiToken(id=token_id, caller=caller, created=now(), expires=None if expires == NEVER else expires)
        secret = f"{PREFIX}{token.id}{secrets.token_hex(_SECRET_BYTES)}"
        with self._store.write(_OPERATOR) as store:
            store.api_tokens.add(token, _digest(secret))
        return secret, token

    def check(self, secret: str) -> ApiToken:
        """Return the token for a secret. Raises TokenError if it is unknown, expired or revoked.

        Nothing is cached, so that a revocation takes effect at once on every server.
        """
        with self._store.read(_OPERATOR) as store:
            token = store.api_tokens.with_digest(_digest(secret))
        if token is None:
            raise TokenError("The server knows no such token. Whoever runs it makes one with `hardwon token create`.")
        if (state := token.state(now())) != "valid":
            raise TokenError(f"The token {token.id} is {state}. Ask whoever runs the server for a new one.")
        return token

    def valid(self, token_id: str) -> ApiToken | None:
        """Return a token if it is still valid, or else None. This checks a session that was started with it."""
        with self._store.read(_OPERATOR) as store:
            token = store.api_tokens.get(token_id)
        return token if token and token.state(now()) == "valid" else None

    def list(self) -> list[ApiToken]:
        with self._store.read(_OPERATOR) as store:
            return store.api_tokens.all()

    def revoke(self, name: str) -> ApiToken:
        """Revoke a token, given its id, a prefix of its id, or its secret."""
        prefix = name.strip().removeprefix(PREFIX)[: 2 * _ID_BYTES]
        found = [token for token in self.list() if token.id.startswith(prefix) and len(prefix) >= SHORTEST_PREFIX]
        if not found:
            raise NotFoundError(f"There is no token {prefix!r}. `hardwon token list` shows the ids.")
        if len(found) > 1:
            raise UsageError(f"{len(found)} tokens have an id that begins with {prefix!r}; give more of it.")
        token = replace(found[0], revoked=found[0].revoked or now())
        with self._store.write(_OPERATOR) as store:
            store.api_tokens.revoke(token.id, token.revoked or now())
        return token


def _validate_caller(caller: Caller) -> None:
    names = [("user", caller.user), ("organization", caller.organization), *(("team", team) for team in caller.teams)]
    for what, name in names:
        if not name or name != name.strip() or not name.isprintable():
            raise UsageError(f"{name!r} is no name for a {what}: it must be printable, with no space at either end.")
    if END_USER_MARK in caller.user:
        raise UsageError(f"A user's name cannot hold {END_USER_MARK!r}, which marks an application's end users.")
    if caller.role is not Role.READER and caller.ceiling is Sensitivity.PUBLIC:
        raise UsageError("Runs are internal, so only a reader can have the ceiling public.")


def _digest(secret: str) -> str:
    return sha256(secret.strip().encode("utf-8", "replace"))
