"""How much a server takes from one request, and from one caller."""

from dataclasses import dataclass, fields

from hardwon.core.errors import UsageError

MEGABYTE = 1_000_000


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestLimits:
    body_bytes: int = 4 * MEGABYTE
    """Room for a step's whole output, or for the texts of the artifacts in `versions`."""
    upload_bytes: int = 64 * MEGABYTE
    """For `POST /v1/runs`, which is held in memory: some three hundred runs of ordinary length."""
    import_bytes: int = 1000 * MEGABYTE
    """For `POST /v1/import`, which goes to a temporary file."""
    requests_per_minute: int = 60_000
    """Of one user, on one server process: above what many agents that share a token ask on every step."""
    refusals_per_minute: int = 600
    """Requests without a valid token, from one address."""
    sign_ins_per_minute: int = 120
    """Attempts at the web pages' form, good or bad, from one address: room for an office behind one router."""

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            if getattr(self, name) < 1:
                raise UsageError(f"The limit {name} is {getattr(self, name)}; it must be at least 1.")
