"""A token: what a server knows a caller by."""

from dataclasses import dataclass
from datetime import datetime

from hardwon.core.caller import Caller


@dataclass(frozen=True, slots=True, kw_only=True)
class ApiToken:
    """All about a token but its secret, of which only a hash is kept."""

    id: str
    caller: Caller
    created: datetime
    expires: datetime | None = None
    revoked: datetime | None = None

    def state(self, now: datetime) -> str:
        if self.revoked:
            return "revoked"
        return "expired" if self.expires and self.expires <= now else "valid"
