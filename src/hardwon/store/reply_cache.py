"""A model's replies, which need not be paid for again."""

from hardwon.store.connection import side_write_lock
from hardwon.store.transaction_part import TransactionPart

# A few megabytes for each user. What a reply taught is kept elsewhere, so an old one is seldom asked for.
_MAX_REPLIES = 5000


class ReplyCache(TransactionPart):
    """Each under a hash of its request. The prompts are not kept."""

    def get(self, request: str) -> str | None:
        row = self._db.execute(
            "SELECT text FROM replies WHERE organization = ? AND user_name = ? AND request = ?",
            (self._caller.organization, self._caller.user, request),
        ).fetchone()
        return row["text"] if row else None

    def put(self, request: str, text: str) -> None:
        user, own = (self._caller.organization, self._caller.user), "organization = ?1 AND user_name = ?2"
        self._db.execute(
            "INSERT INTO replies (organization, user_name, request, text) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (organization, user_name, request) DO UPDATE SET text = excluded.text",
            (*user, request, text),
        )
        latest_to_go = f"SELECT id FROM replies WHERE {own} ORDER BY id DESC LIMIT 1 OFFSET ?3"
        self._db.execute(f"DELETE FROM replies WHERE {own} AND id <= ({latest_to_go})", (*user, _MAX_REPLIES))

    def clear(self) -> None:
        """Any reply may quote what is being forgotten, so all of them go."""
        self._db.hold(side_write_lock(self._caller.organization))
        self._db.execute("DELETE FROM replies WHERE organization = ?", (self._caller.organization,))
