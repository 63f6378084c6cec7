"""The two engines, given the same real runs, keep the same records and give the same briefings."""

from datetime import UTC, datetime

from hardwon import Memory, Settings
from hardwon.core import times


def test_the_engines_agree_on_real_runs(shared, home, database_url, model, monkeypatch):
    monkeypatch.setattr(times, "_clock", lambda zone: datetime(2026, 1, 5, tzinfo=UTC))
    logs = sorted((shared / "traces" / "bulk" / "swebench-verified-mini-v1" / "trajs").glob("psf__requests-*"))
    tasks = ["Redirects lose the Authorization header", "Unicode in the method name raises UnicodeDecodeError", None]

    def outcome(url):
        settings = Settings(embedding_model=model, database_url=url)
        with Memory.open(home, project="psf/requests", settings=settings) as memory:
            memory.learn(logs[-5:])
            return {
                "records": memory.records.list(),
                "briefings": [memory.recall(task).text for task in tasks],
                "hits": [[hit.artifact for hit in memory.refine(task, ["setup.py"])] for task in tasks if task],
            }

    embedded, served = outcome(""), outcome(database_url)
    assert embedded == served
    assert all(served["briefings"])
    assert "requests/sessions.py" in served["hits"][0]
