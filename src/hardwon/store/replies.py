"""A model's replies, which need not be paid for again."""

from hardwon.store.part import Part

# A few megabytes. What a reply taught is kept elsewhere, so an old one is seldom asked for.
_MAX_REPLIES = 5000


class Replies(Part):
    """Each under a hash of its request. The prompts are not kept."""

    def get(self, request: str) -> str | None:
        row = self._db.execute(
            "SELECT text FROM replies WHERE organization = ? AND user = ? AND request = ?",
            (self._caller.organization, self._caller.user, request),
        ).fetchone()
        return row["text"] if row else None

    def put(self, request: str, text: str) -> None:
        self._db.execute(
            "REPLACE INTO replies (organization, user, request, text) VALUES (?, ?, ?, ?)",
            (self._caller.organization, self._caller.user, request, text),
        )
        self._db.execute("DELETE FROM replies WHERE id <= (SELECT max(id) FROM replies) - ?", (_MAX_REPLIES,))

    def clear(self) -> None:
        """Any reply may quote what is being forgotten, so all of them go."""
        self._db.execute("DELETE FROM replies WHERE organization = ?", (self._caller.organization,))
