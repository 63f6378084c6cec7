"""Measures the speed table of docs/benchmarks.md. The exit status is 1 if a target is missed.

`make bench` runs it with the Python of a normal install, since an editable one starts differently.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import learning
import real_history
from rows import Row, report

ROOT = Path(__file__).resolve().parents[1]
# Learning comes first, since its processes would inherit this one's peak of memory.
USUAL = ("learning", "history", "turn", "warm", "cold", "tenfold", "projects", "step", "load")
ON_REQUEST = ("notes",)
FETCH_MODEL = "from hardwon.providers.embedding import OnnxEmbedder; OnnxEmbedder().load(download=True)"


def measure(chosen: Collection[str], options: argparse.Namespace, folder: Path) -> Iterator[Row]:
    if "learning" in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            yield from learning.measure(options.data, Path(scratch))
    if "history" in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            yield from real_history.measure(options.data, Path(scratch))

    # Not at the top: learning's processes import this file again, and must pay for hardwon's imports themselves.
    import growing_log
    import recalling
    import step_hook
    from stores import Stores
    from workload import Workload

    if "turn" in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            yield from growing_log.measure(Path(scratch))
    stores = Stores(folder, Workload(options.data), options.records)
    if "warm" in chosen:
        yield from recalling.warm(stores, stores.mixed(), options.peer, "records")
    if "cold" in chosen:
        yield from recalling.cold(stores, options.peer)
    if "tenfold" in chosen:
        yield from recalling.larger(stores, stores.tenfold(), f"{10 * stores.records:,} in one project", 4)
    if "projects" in chosen:
        yield from recalling.larger(stores, stores.hundred_projects(), f"{100 * stores.records:,} in 100 projects", 2)
    if "step" in chosen:
        yield from step_hook.measure(stores)
    if "notes" in chosen:
        yield from recalling.warm(stores, stores.notes(), options.peer, "notes")
        yield from recalling.remembering(stores)
    if "load" in chosen:  # Last, since only this needs PostgreSQL.
        import load

        yield from load.rows(options.data, 10 * options.records)


def isolate(home: Path) -> None:
    """Nothing of the user's is read, but for the cache of models."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
    for name in [name for name in os.environ if name.startswith(("HARDWON_", "XDG_"))]:
        del os.environ[name]
    os.environ["HOME"] = str(home)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(USUAL)}, which is the default, and {ON_REQUEST[0]}")
    parser.add_argument("--records", type=int, default=10_000, help="of the smallest store; the others follow it")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared", help="holds the data sets")
    parser.add_argument("--peer", type=Path, default=ROOT / ".bench/peer/bin/python", help="the Python that has mem0")
    parser.add_argument("--folder", type=Path, help="keeps the stores for the next run")
    options = parser.parse_args()
    if unknown := set(options.rows) - {*USUAL, *ON_REQUEST}:
        parser.error(f"there are no rows called {', '.join(sorted(unknown))}")
    if not (options.data / "eval").is_dir():
        parser.error(f"{options.data} holds no eval/; name the folder of the data with --data")
    chosen = options.rows or USUAL
    if {"warm", "cold", "notes"} & set(chosen) and not options.peer.is_file():
        parser.error(f"there is no {options.peer}; `make bench` installs mem0 there")
    with tempfile.TemporaryDirectory() as scratch:
        isolate(Path(scratch))
        # Without the model, recall would go by keywords and seem faster than it is.
        subprocess.run([sys.executable, "-c", FETCH_MODEL], check=True)
        return report(measure(chosen, options, (options.folder or Path(scratch)).resolve()))


if __name__ == "__main__":
    sys.exit(not main())
