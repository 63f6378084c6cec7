"""Limits on the size and the rate of requests."""

from dataclasses import dataclass, fields

from hardwon.core.errors import UsageError

MEGABYTE = 1_000_000


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestLimits:
    body_bytes: int = 4 * MEGABYTE
    """The largest ordinary body. It must fit a step's whole output, or the texts of the artifacts in `versions`."""
    upload_bytes: int = 64 * MEGABYTE
    """The largest body of `POST /v1/runs`, which is held in memory. This is about 300 runs of ordinary length."""
    import_bytes: int = 1000 * MEGABYTE
    """The largest body of `POST /v1/import`, which is written to a temporary file."""
    requests_per_minute: int = 60_000
    """The limit per user and server process. It allows for many agents that share a token and ask on every step."""
    refusals_per_minute: int = 600
    """The limit on requests without a valid token, per IP address."""
    sign_ins_per_minute: int = 120
    """The limit on sign-ins to the web pages, valid or not, per IP address. It allows for an office on one address."""

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            if getattr(self, name) < 1:
                raise UsageError(f"The limit {name} is {getattr(self, name)}; it must be at least 1.")
