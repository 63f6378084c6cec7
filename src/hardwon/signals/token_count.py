"""Estimate how many tokens a text takes up in a model's context."""

import math

# Common tokenizers average about four characters on prose and three on code.
_CHARACTERS_PER_TOKEN = 3.5


def count_tokens(text: str) -> int:
    """Estimate a text's tokens without a tokenizer. Each non-ASCII character counts as one token."""
    ascii_length = len(text.encode("ascii", "ignore"))
    return math.ceil(ascii_length / _CHARACTERS_PER_TOKEN) + len(text) - ascii_length
