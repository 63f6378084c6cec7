"""Storage for the sessions of signed-in browsers. Like tokens, they are looked up before the caller is known."""

from datetime import datetime

from hardwon.store.transaction_part import TransactionPart, to_text


class BrowserSessions(TransactionPart):
    """The browser sessions, each stored under the digest of its secret."""

    def add(self, digest: str, token_id: str, expires: datetime) -> None:
        self._db.execute("INSERT INTO sessions VALUES (?, ?, ?)", (digest, token_id, to_text(expires)))

    def token_of(self, digest: str, now: datetime) -> str | None:
        """Return the id of the token that a session signed in with, or None if the session is unknown or expired."""
        query = "SELECT token FROM sessions WHERE digest = ? AND expires > ?"
        return next((token for (token,) in self._db.execute(query, (digest, to_text(now)))), None)

    def remove(self, digest: str) -> None:
        self._db.execute("DELETE FROM sessions WHERE digest = ?", (digest,))

    def remove_expired(self, now: datetime) -> None:
        self._db.execute("DELETE FROM sessions WHERE expires <= ?", (to_text(now),))
