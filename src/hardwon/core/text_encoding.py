"""Text as people save it: Windows PowerShell writes UTF-16, and Notepad may add a byte order mark."""

import codecs

_SAMPLE_BYTES = 4096


def encoding_of(head: bytes) -> str:
    """The encoding of a text that begins with these bytes."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Without its mark, UTF-16 shows by zeros on one side only. Even Chinese has them, in its spaces and line ends.
    sample = head[:_SAMPLE_BYTES]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if abs(even - odd) > max(min(even, odd), len(sample) // 100):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def decode(data: bytes, errors: str = "strict") -> str:
    """The text, without a byte order mark."""
    return data.decode(encoding_of(data), errors).removeprefix("\ufeff")
