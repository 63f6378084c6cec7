"""Stable ids."""

import sys

try:
    # `hashlib` gives the same, but first loads OpenSSL, and a step hook cannot spare the time.
    from _blake2 import blake2b
except ImportError:
    from hashlib import blake2b

__all__ = ["SHORTEST_PREFIX", "blake2b", "digest", "sha256"]

# An id may be cut short, but a slip of the finger should not name anything.
SHORTEST_PREFIX = 4


def digest(*parts: object) -> str:
    """Sixteen hex digits that depend on the parts alone, on any machine."""
    text = "\x1f".join(map(str, parts))
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def sha256(data: bytes) -> str:
    """In hex. It too is had without OpenSSL, unless that is loaded already or this Python has no other."""
    try:
        module = sys.modules.get("hashlib") or __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256")
    except ImportError:
        module = __import__("hashlib")
    return str(module.sha256(data).hexdigest())
