"""Stable ids."""

from hashlib import blake2b


def digest(*parts: object) -> str:
    """Sixteen hex digits that depend on the parts alone, on any machine."""
    text = "\x1f".join(map(str, parts))
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()
