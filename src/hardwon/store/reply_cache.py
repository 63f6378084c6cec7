"""A cache of chat model replies, so that the same request is not paid for twice."""

from hardwon.store.connection import side_write_lock
from hardwon.store.transaction_part import TransactionPart

# A few megabytes for each user. What was learned from a reply is stored elsewhere, so old ones are seldom needed.
_MAX_REPLIES = 5000


class ReplyCache(TransactionPart):
    """Each user's replies, keyed by a hash of the request. The prompts are not stored."""

    def get(self, request: str) -> str | None:
        row = self._db.execute(
            "SELECT text FROM replies WHERE organization = ? AND user_name = ? AND request = ?",
            (self._caller.organization, self._caller.user, request),
        ).fetchone()
        return row["text"] if row else None

    def put(self, request: str, text: str) -> None:
        """Cache a reply, and evict the caller's oldest replies beyond the limit."""
        user, of_user = (self._caller.organization, self._caller.user), "organization = ?1 AND user_name = ?2"
        self._db.execute(
            "INSERT INTO replies (organization, user_name, request, text) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (organization, user_name, request) DO UPDATE SET text = excluded.text",
            (*user, request, text),
        )
        newest_to_delete = f"SELECT id FROM replies WHERE {of_user} ORDER BY id DESC LIMIT 1 OFFSET ?3"
        self._db.execute(f"DELETE FROM replies WHERE {of_user} AND id <= ({newest_to_delete})", (*user, _MAX_REPLIES))

    def clear(self) -> None:
        """Delete all the organization's replies, since any of them may quote what is being forgotten."""
        self._db.acquire_lock(side_write_lock(self._caller.organization))
        self._db.execute("DELETE FROM replies WHERE organization = ?", (self._caller.organization,))
