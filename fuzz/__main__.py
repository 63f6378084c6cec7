"""Fuzzes the log readers or the hook with atheris, starting from the real samples in ../shared.

    python -m fuzz logs -max_total_time=120
    python -m fuzz hook -max_total_time=60
    python -m fuzz logs fuzz/found/crash-…      # runs one input again

Options go to libFuzzer. An input that crashes, or takes over ten seconds, is saved in fuzz/found/.
"""

import logging
import os
import sys
import tempfile
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["hardwon"]):
    import hardwon.agents.hook.event_handlers
    import hardwon.traces.formats.aider  # noqa: F401  What is imported late would go unwatched.
    from hardwon import Memory
    from hardwon.flows.learning.log_queue import Queue
    from tests import mutation
    from tests.runs import recovery

HERE = Path(__file__).resolve().parent
SHARED = HERE.parents[1] / "shared"
_LONGEST_INPUT = 100_000


def logs(scratch):
    def check(data):
        (scratch / "log.jsonl").write_bytes(data)
        mutation.check_log(scratch / "log.jsonl")

    return check, mutation.log_seeds(SHARED)


def hook(scratch):
    Queue.start_worker = lambda _: None  # Or every payload that ends a session would start a process.
    with Memory.open(scratch / "home", project=str(scratch)) as memory:
        memory.learn(recovery())
    return lambda data: mutation.check_hook(data, scratch / "home"), mutation.hook_seeds(SHARED, scratch)


def mutate(data, most, seed):
    """Mostly by structure, since few changes to bytes get past the JSON parser."""
    changed = mutation.mutated(data, Random(seed)) if seed % 8 else atheris.Mutate(data, most)
    return changed if len(changed) <= most else data


def main():
    targets = {"logs": logs, "hook": hook}
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(__doc__)
    logging.getLogger("hardwon").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        scratch, corpus = Path(folder, "scratch"), Path(folder, "corpus")
        for path in (scratch, corpus, HERE / "found"):
            path.mkdir(exist_ok=True)
        os.environ.update(HOME=folder, HARDWON_EMBEDDING_MODEL="none")
        check, seeds = targets[sys.argv[1]](scratch)
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)
        options = [f"-artifact_prefix={HERE / 'found'}/", f"-max_len={_LONGEST_INPUT}", "-timeout=10", *sys.argv[2:]]
        repeats = any(not option.startswith("-") for option in options)
        atheris.Setup([sys.argv[0], *options, *([] if repeats else [str(corpus)])], check, custom_mutator=mutate)
        atheris.Fuzz()


main()
