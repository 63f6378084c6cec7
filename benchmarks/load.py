"""Many clients at once against `hardwon serve` on PostgreSQL, all on this machine's loopback.

It starts PostgreSQL, fills it, starts the servers, and prints each kind of request's latencies. Each client is a user
of its own, and sends its next request as soon as the last is answered. The exit status is 1 if any request fails or
any upload is not learned.
"""

import argparse
import http.client
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
import numpy as np
import team_store
from rows import Row
from workload import Workload, word

from hardwon import Run, Settings
from hardwon.core.caller import Caller
from hardwon.flows.serving.api_tokens import TokenIssuer
from hardwon.store import open_store

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT))
from tests.postgres import Postgres, programs, query  # noqa: E402

# Each kind of request with its share in a hundred: an agent takes many steps for each task, and a person looks rarely.
MIX = {"step": 35, "task": 15, "error": 10, "refine": 5, "sync": 20, "search": 3, "show": 4, "note": 4, "upload": 4}
NAMES = {
    "step": "A step in a conversation",
    "task": "Briefing for a task",
    "error": "Briefing for an error",
    "refine": "Refining a search",
    "sync": "A replica asks for changes",
    "search": "Search among records",
    "show": "A record with its evidence",
    "note": "Remembering a note",
    "upload": "Uploading a run",
}
# The store has learned the runs before these.
FIRST_NEW_RUN, NEW_RUNS = 300, 200
STEPS_IN_CONVERSATION = 30
PATIENCE = 120


class Sample(NamedTuple):
    kind: str
    seconds: float
    error: str
    has_text: bool


class Options(NamedTuple):
    data: Path
    records: int = 100_000
    projects: int = 40
    clients: int = 32
    servers: int = 2
    seconds: float = 45
    model: str = Settings().embedding_model


class Result(NamedTuple):
    setting: str
    samples: Sequence[Sample]
    seconds: float
    sent: int
    """Uploads that the servers accepted."""
    learned: int
    lag: float
    """Seconds from the last request until all uploads were learned."""

    @property
    def errors(self) -> int:
        return sum(bool(sample.error) for sample in self.samples) + abs(self.sent - self.learned)


class Client:
    def __init__(self, number: int, port: int, token: str, project: str, workload: Workload, runs: Sequence[Run]):
        self._number, self._project, self._workload, self._runs = number, project, workload, runs
        self._lot, self._notes = random.Random(number), islice(workload.notes(), 5000 + 100 * number, None)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        self._cursor, self._sent, self._records, self._note_ids = "", Counter(), [], []

    def prepare(self) -> None:
        """Fills its replica, as a new teammate would, and has the server load its model."""
        has_more = True
        while has_more:
            page = self.sync()
            has_more = page["has_more"]
            self._records += [entry["record"] for entry in page["entries"]]
        self._note_ids = [record["id"] for record in self._records if record["kind"] == "note"]
        next(self._notes)
        self.task()

    def work(self, until: float) -> list[Sample]:
        samples = []
        while (start := time.perf_counter()) < until:
            [kind] = self._lot.choices(list(MIX), MIX.values())
            self._sent[kind] += 1
            try:
                error, answer = "", getattr(self, kind)()
            except (OSError, http.client.HTTPException) as failure:
                error, answer = repr(failure), {}
                self._connection.close()
            samples.append(Sample(kind, time.perf_counter() - start, error, bool(answer.get("text"))))
        return samples

    def step(self) -> Any:
        step = self._lot.choice(self._lot.choice(self._runs).steps)
        conversation = self._sent["step"] // STEPS_IN_CONVERSATION
        return self._ask("conversations/observe", {"step": step}, conversation=conversation)

    def task(self) -> Any:
        return self._ask("recall", {"task": self._lot.choice(self._workload.issues)})

    def error(self) -> Any:
        module = word(int(self._lot.paretovariate(0.5)))
        return self._ask("recall", {"error": f"ModuleNotFoundError: No module named '{module}'"})

    def refine(self) -> Any:
        results = [name for record in self._lot.sample(self._records, 10) for name in record["artifacts"][:1]]
        return self._ask("refine", {"task": self._lot.choice(self._workload.titles), "results": results})

    def sync(self) -> Any:
        page = self._ask("sync/changes", {"project": self._project, "cursor": self._cursor})
        self._cursor = page["cursor"]
        return page

    def search(self) -> Any:
        return self._ask("search", text=max(self._lot.choice(self._workload.titles).split(), key=len))

    def show(self) -> Any:
        """A note, since learning may withdraw any other record meanwhile."""
        return self._ask(f"records/{self._lot.choice(self._note_ids)}")

    def note(self) -> Any:
        return self._ask("remember", {"text": next(self._notes)})

    def upload(self) -> Any:
        name = f"client-{self._number}-{self._sent['upload']}"
        return self._ask("runs", {"runs": [replace(self._lot.choice(self._runs), id=name)]})

    def _ask(self, path: str, body: object = None, **parameters: object) -> Any:
        address = f"/v1/{path}?{urlencode({'project': self._project, **parameters})}"
        method, content = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
        self._connection.request(method, address, content, self._headers)
        answer = self._connection.getresponse()
        text = answer.read()
        if answer.status not in (200, 202):
            raise http.client.HTTPException(f"{path}: {answer.status} {text[:200].decode(errors='replace')}")
        return msgspec.json.decode(text)


@contextmanager
def server(home: Path, settings: Settings, log: Path) -> Iterator[int]:
    """Gives its port. It learns uploads too."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("HARDWON_")} | {
        "HARDWON_HOME": str(home),
        "HARDWON_DATABASE_URL": settings.database_url,
        "HARDWON_EMBEDDING_MODEL": settings.embedding_model,
    }
    command = [sys.executable, "-m", "hardwon", "serve", "--port", "0"]
    with log.open("w") as file, subprocess.Popen(command, env=variables, stderr=file) as process:
        try:
            while not (greeting := re.search(r"at http://127.0.0.1:(\d+)\n", log.read_text())):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            yield int(greeting[1])
        finally:
            process.kill()
            sys.stderr.write(log.read_text().partition("\n")[2])


def seconds_until_learned(url: str) -> float:
    start = time.perf_counter()
    while query(url, "SELECT 1 FROM uploads WHERE finished IS NULL") and time.perf_counter() - start < PATIENCE:
        time.sleep(0.2)
    return time.perf_counter() - start


def report(result: Result) -> None:
    samples, seconds, groups = result.samples, result.seconds, defaultdict(list)
    print(result.setting, end="\n\n")
    for sample in samples:
        groups[sample.kind].append(sample)
    print("| Request | Count | Errors | p50 (ms) | p99 (ms) |\n|---|---:|---:|---:|---:|")
    for name, group in [*((NAMES[kind], groups[kind]) for kind in MIX if groups[kind]), ("All", samples)]:
        median, tail = np.percentile([sample.seconds * 1000 for sample in group], [50, 99])
        print(f"| {name} | {len(group):,} | {sum(bool(own.error) for own in group)} | {median:.0f} | {tail:.0f} |")
    answered = sum(sample.has_text for sample in groups["task"])
    print(
        f"\n{len(samples) / seconds:.0f} requests a second. {answered} of {len(groups['task'])} tasks got a briefing."
    )
    for error, number in Counter(sample.error for sample in samples if sample.error).most_common(10):
        print(f"{number} times: {error}")
    print(f"{result.learned} of {result.sent} uploads were learned, the last {result.lag:.1f} s after the end.")


def under_load(options: Options, folder: Path, stack: ExitStack) -> Result:
    began, workload = time.perf_counter(), Workload(options.data)
    url = stack.enter_context(Postgres(is_durable=True, shared_buffers="1GB", max_wal_size="4GB")).new_database()
    settings = Settings(embedding_model=options.model, organization=team_store.ORGANIZATION)
    team_store.build(url, folder, workload, settings, records=options.records, projects=options.projects)
    [(records, vectors)] = query(url, "SELECT (SELECT count(*) FROM records), (SELECT count(vector) FROM vectors)")
    print(f"Set up in {time.perf_counter() - began:.0f} s.", file=sys.stderr)

    settings = replace(settings, database_url=url)
    projects = [team_store.project(number % options.projects) for number in range(options.clients)]
    writer = Caller(organization=settings.organization, role="writer")
    with closing(open_store(folder, settings)) as store:
        callers = (replace(writer, user=f"user-{number}", projects=(own,)) for number, own in enumerate(projects))
        tokens = [TokenIssuer(store).create(caller)[0] for caller in callers]
    ports = [stack.enter_context(server(folder, settings, folder / f"{own}.log")) for own in range(options.servers)]
    runs = list(islice(workload.runs(folder / "checkout"), FIRST_NEW_RUN, FIRST_NEW_RUN + NEW_RUNS))
    clients = [
        Client(number, ports[number % len(ports)], token, project, workload, runs)
        for number, (token, project) in enumerate(zip(tokens, projects, strict=True))
    ]
    with ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(Client.prepare, clients))
        print(f"Replicas filled after {time.perf_counter() - began:.0f} s.", file=sys.stderr)
        start = time.perf_counter()
        samples = [
            own for done in threads.map(lambda client: client.work(start + options.seconds), clients) for own in done
        ]
        seconds = time.perf_counter() - start
    lag, sent = seconds_until_learned(url), sum(own.kind == "upload" and not own.error for own in samples)
    [(learned,)] = query(url, "SELECT count(*) FROM uploads WHERE state = 'learned'")
    setting = (
        f"{records:,} records and {vectors:,} vectors in {options.projects} projects. "
        f"{options.clients} clients, {options.servers} servers and {os.cpu_count()} cores, for {seconds:.0f} s."
    )
    return Result(setting, samples, seconds, sent, learned, lag)


def measure(options: Options) -> Result:
    if not programs():
        sys.exit("The load benchmark needs PostgreSQL with pgvector. Put its programs on PATH, or run `make services`.")
    with tempfile.TemporaryDirectory(prefix="hardwon-load-") as folder, ExitStack() as stack:
        return under_load(options, Path(folder), stack)


def rows(data: Path, records: int) -> Iterator[Row]:
    """The rows of `make bench`. The whole table goes to standard error."""
    options = Options(data, records)
    result = measure(options)
    with redirect_stdout(sys.stderr):
        report(result)
    notes, tasks = ([own.seconds * 1000 for own in result.samples if own.kind == kind] for kind in ("note", "task"))
    if not (notes and tasks):
        sys.exit("The clients were answered too slowly to send both a note and a task. Use an idle machine.")
    note, task = np.median(notes), np.median(tasks)
    yield Row(
        f"`remember` under {options.clients} clients against a task's briefing, at p50",
        float(note / task),
        3,
        detail=f"{note:.0f} ms for {len(notes)} notes, {task:.0f} ms for {len(tasks)} tasks",
    )
    detail = f"{len(result.samples):,} requests, {result.sent} uploads"
    yield Row("Failed requests and unlearned uploads under that load", result.errors, 0, "errors", detail)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int)
    parser.add_argument("--projects", type=int, help="among which the records are shared out")
    parser.add_argument("--clients", type=int)
    parser.add_argument("--servers", type=int, help="processes, each of which can keep one core busy")
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--model", help="the embedding model, or none")
    parser.add_argument("--data", type=Path, help="holds eval/")
    parser.set_defaults(**Options(ROOT.parent / "shared")._asdict())
    options = Options(**vars(parser.parse_args()))
    result = measure(options)
    report(result)
    return 1 if result.errors else 0


if __name__ == "__main__":
    sys.exit(main())
