"""Storage for API tokens.

Tokens belong to the whole store and not to an organization, since a token is looked up before the caller is known.
"""

from dataclasses import replace
from datetime import datetime

import msgspec

from hardwon.core.api_token import ApiToken
from hardwon.core.caller import Role
from hardwon.store.transaction_part import TransactionPart, to_text, to_time


class TokenTable(TransactionPart):
    """The API tokens, each stored with the digest of its secret."""

    def add(self, token: ApiToken, digest: str) -> None:
        self._caller.require(Role.ADMIN)
        values = token.id, digest, token.caller.organization, msgspec.json.encode(token).decode()
        self._db.execute("INSERT INTO tokens (id, digest, organization, body) VALUES (?, ?, ?, ?)", values)

    def with_digest(self, digest: str) -> ApiToken | None:
        return next(iter(self._select("WHERE digest = ?", digest)), None)

    def get(self, token_id: str) -> ApiToken | None:
        return next(iter(self._select("WHERE id = ?", token_id)), None)

    def all(self) -> list[ApiToken]:
        """Return the tokens of every organization, oldest first."""
        self._caller.require(Role.ADMIN)
        return sorted(self._select(""), key=lambda token: token.created)

    def revoke(self, token_id: str, now: datetime) -> None:
        self._caller.require(Role.ADMIN)
        self._db.execute("UPDATE tokens SET revoked = ? WHERE id = ? AND revoked IS NULL", (to_text(now), token_id))

    def _select(self, condition: str, *values: str) -> list[ApiToken]:
        rows = self._db.execute(f"SELECT body, revoked FROM tokens {condition}", values)
        return [
            replace(msgspec.json.decode(row["body"], type=ApiToken), revoked=to_time(row["revoked"])) for row in rows
        ]
