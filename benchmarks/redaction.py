"""Measures how many generated secrets survive redaction, for each rule of the scanner gitleaks.

    python benchmarks/redaction.py PATH/TO/gitleaks.toml

A rule with a form of its own gets values drawn from its pattern, in a sentence. One that needs its service's name
beside the value gets them as `SERVICE_API_KEY=...`. A value survives if eight of its characters in a row do.
"""

import random
import re
import string
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hardwon.signals.redaction import redact

DRAWS = 100
PIECE = 8
# Identifiers and public keys are no secrets. The others match a place, which the tests cover, rather than a value.
LEFT_OUT = re.compile(r"-(?:client|access|api)-id$|-pub(?:lic)?-|^(?:curl|generic|kubernetes|nuget|private-key|pkcs12)")
NAMED = re.compile(r".*\[\\x60'\"\\s=\]\{0,5\}(.*)")
_CHARACTERS = string.ascii_letters + string.digits + string.punctuation
_CLASSES = {"CATEGORY_DIGIT": string.digits, "CATEGORY_WORD": string.ascii_letters + string.digits + "_"}


def drawn(nodes: Any, chance: random.Random) -> Iterator[str]:
    """The characters of a text that a parsed pattern matches."""
    for operator, value in nodes:
        match str(operator):
            case "LITERAL":
                yield chr(value)
            case "IN":
                yield chance.choice(_members(value))
            case "ANY":
                yield "."
            case "BRANCH":
                yield from drawn(chance.choice(value[1]), chance)
            case "SUBPATTERN":
                yield from drawn(value[3], chance)
            case "MAX_REPEAT" | "MIN_REPEAT":
                low, high, inner = value
                for _ in range(chance.randint(low, min(high, low + 20))):
                    yield from drawn(inner, chance)


def _members(items: Any) -> str:
    members = ""
    for operator, value in items:
        match str(operator):
            case "LITERAL":
                members += chr(value)
            case "RANGE":
                members += "".join(map(chr, range(value[0], value[1] + 1)))
            case "CATEGORY":
                members += _CLASSES.get(str(value), _CHARACTERS)
    return members


def samples(rule: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Values, each with the text that holds it."""
    named = NAMED.fullmatch(rule["regex"])
    pattern = named[1] if named else rule["regex"]
    pattern = re.sub(r"\(\?:\[(?:\\x60|\^)[^)]*\)|\(\?:(?:\^|\$)\|\[.*?\]\)|\(\?i\)", "", pattern)  # Its surroundings.
    parsed = re._parser.parse(pattern.replace("[[:alnum:]]", "[A-Za-z0-9]"))  # type: ignore[attr-defined]
    chance = random.Random(rule["id"])
    for _ in range(DRAWS):
        value = "".join(drawn(parsed, chance))
        yield value, f"{rule['id'].split('-')[0].upper()}_API_KEY={value}" if named else f"got {value} back"


def survives(value: str, text: str) -> bool:
    left = redact(text)
    random_part = re.sub(
        r"^(?:.*://)?[a-z0-9.]+\.com/\w+/|@[a-z.]+\.com.*|^https?://|^\W*(?:secret_key|_gitlab\w+)", "", value
    )
    return any(random_part[at : at + PIECE] in left for at in range(len(random_part) - PIECE + 1))


def main() -> None:
    rules = tomllib.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["rules"]
    missed = {
        rule["id"]: sum(survives(*sample) for sample in samples(rule))
        for rule in rules
        if not LEFT_OUT.search(rule["id"])
    }
    for name, number in missed.items():
        if number:
            print(f"{name}: {number} of {DRAWS} survive")
    total = DRAWS * len(missed)
    print(f"{len(missed)} rules: {total - sum(missed.values()):,} of {total:,} values are redacted")


if __name__ == "__main__":
    main()
