"""How much of a model's context a text takes."""

import math

# Common tokenizers average about four characters on prose and three on code.
_CHARACTERS_PER_TOKEN = 3.5


def count_tokens(text: str) -> int:
    """An estimate that needs no tokenizer. A character outside ASCII counts as a token."""
    ascii_length = len(text.encode("ascii", "ignore"))
    return math.ceil(ascii_length / _CHARACTERS_PER_TOKEN) + len(text) - ascii_length
