"""Decode text as people save it: Windows PowerShell writes UTF-16, and Notepad may add a byte order mark."""

import json

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")


def decode(data: bytes, errors: str = "strict") -> str:
    """Decode Unicode text that begins with a byte order mark or in ASCII, as JSON, TOML and source code do."""
    return data.decode(json.detect_encoding(data), errors)


def decode_prose(data: bytes, errors: str = "strict") -> str:
    """Decode Unicode text that may begin in any script. The detector takes too long to load for a hook."""
    import chardet

    found = chardet.detect(data, include_encodings=_UNICODE, no_match_encoding="utf-8")
    return data.decode(found["encoding"] or "utf-8", errors)
