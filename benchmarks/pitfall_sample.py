"""Draws active pitfalls at random for somebody to judge: half from one corpus, half from the others.

python benchmarks/pitfall_sample.py FIRST_CORPUS OTHER_CORPUS...
"""

import random
import sys
import tempfile

from hardwon import Memory, Record, Settings

SIZE = 60
SEED = 1


def active_pitfalls(corpus: str) -> list[Record]:
    with tempfile.TemporaryDirectory() as home, Memory.open(home, settings=Settings(embedding_model="none")) as memory:
        memory.learn(corpus)
        records = memory.records.list(kinds=["pitfall"], statuses=["active"], all_projects=True)
        return sorted(records, key=lambda record: record.content)


def main(first: str, *others: str) -> None:
    chance = random.Random(SEED)
    inside = active_pitfalls(first)
    outside = [record for corpus in others for record in active_pitfalls(corpus)]
    drawn = chance.sample(inside, min(SIZE // 2, len(inside)))
    print(f"{len(drawn)} of {len(inside)} from {first}, and {SIZE - len(drawn)} of {len(outside)} from the others")
    drawn += chance.sample(outside, SIZE - len(drawn))
    for number, record in enumerate(drawn, 1):
        print(f"{number}. [{record.scope_id}] {record.content}")


if __name__ == "__main__":
    main(*sys.argv[1:])
