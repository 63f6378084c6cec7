from datetime import UTC, datetime

from hardwon import Run
from tests.repository import Repository

CAUSE = "Two compactors wrote the same segment, which corrupted the index."


def test_a_passage_is_printed_under_its_date_and_run(memory, hardwon):
    memory.learn(Run(task="Why are lookups stale?", answer=CAUSE, started=datetime(2026, 3, 1, tzinfo=UTC)))
    [hit] = hardwon("search", "the corrupt index", "--project", "shop", "--json").json["hits"]
    assert (hit["source"], hit["time"]) == ("conversation", "2026-03-01T00:00:00Z")
    printed = hardwon("search", "-", "--project", "shop", input="the corrupt index").stdout
    assert printed.startswith(f"2026-03-01 conversation, run {hit['run']}\n")
    assert CAUSE in printed


def test_a_commit_message_is_found_with_its_hash(hardwon, tmp_path):
    repository = Repository(tmp_path / "shop")
    repository.commit(f"Run one compactor\n\n{CAUSE}", {"compact.py": "WORKERS = 1\n"})
    hardwon("learn", "--git", cwd=repository.root)
    hit = hardwon("search", "corrupt", "index", "--limit", "1", "--json", cwd=repository.root).json["hits"][0]
    assert (hit["source"], hit["commit"]) == ("commit", repository.git("rev-parse", "HEAD").strip())
    assert CAUSE in hit["text"]


def test_finding_nothing_is_no_failure(hardwon):
    done = hardwon("search", "the corrupt index", "--json")
    assert done.json == {"hits": []}
    assert "No passage matches" in done.stderr
