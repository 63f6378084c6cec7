"""Hash functions for stable ids."""

import sys

try:
    # `hashlib` has the same function, but loads OpenSSL first, which is too slow for a step hook.
    from _blake2 import blake2b
except ImportError:
    from hashlib import blake2b

__all__ = ["SHORTEST_PREFIX", "blake2b", "digest", "sha256"]

# An id may be abbreviated to this length. Any shorter, and a typo could match something.
SHORTEST_PREFIX = 4


def digest(*parts: object) -> str:
    """Hash the parts to sixteen hex digits, which are the same on every machine."""
    text = "\x1f".join(map(str, parts))
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def sha256(data: bytes) -> str:
    """Return the SHA-256 of some data in hex, without loading OpenSSL unless this Python has no alternative."""
    try:
        module = sys.modules.get("hashlib") or __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256")
    except ImportError:
        module = __import__("hashlib")
    return str(module.sha256(data).hexdigest())
