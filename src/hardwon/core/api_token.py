"""The API token by which a server authenticates a caller."""

from dataclasses import dataclass
from datetime import datetime

from hardwon.core.caller import Caller


@dataclass(frozen=True, slots=True, kw_only=True)
class ApiToken:
    """A token's metadata. It does not hold the secret, of which only a hash is stored."""

    id: str
    caller: Caller
    created: datetime
    expires: datetime | None = None
    revoked: datetime | None = None

    def state(self, now: datetime) -> str:
        """Return "valid", "expired" or "revoked"."""
        if self.revoked:
            return "revoked"
        return "expired" if self.expires and self.expires <= now else "valid"
