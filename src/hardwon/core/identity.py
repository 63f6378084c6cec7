"""Stable ids."""

try:
    # `hashlib` gives this very function, but first loads OpenSSL, and a step hook cannot spare the time.
    from _blake2 import blake2b
except ImportError:
    from hashlib import blake2b

__all__ = ["SHORTEST_PREFIX", "blake2b", "digest"]

# An id may be cut short, but a slip of the finger should not name anything.
SHORTEST_PREFIX = 4


def digest(*parts: object) -> str:
    """Sixteen hex digits that depend on the parts alone, on any machine."""
    text = "\x1f".join(map(str, parts))
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()
