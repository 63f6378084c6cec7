"""A real model on a real run. It is tiny, so this holds the plumbing and not the worth of what it writes."""

from hardwon import Memory, Settings
from tests.local_model import local_model  # noqa: F401


def test_a_real_run_gives_every_format_and_another_domain_recalls_them(local_model, model, shared, tmp_path):  # noqa: F811
    settings = Settings(embedding_model=model, llm_context_tokens=550, llm_timeout=400, **local_model)
    with Memory.open(settings=settings) as memory:
        memory.learn(shared / "traces/samples/mini-swe-agent/v1/trajs/django__django-10880", ask_model=False)
        report = memory.lessons.build_pool(tmp_path, "default")
    assert report.stopped == ""
    assert report.spent.calls >= 3 and report.spent.reply_tokens > 0
    # Its words differ from one processor to the next, so one lesson may be unusable. That must then be said.
    missing = {"trajectory", "workflow", "summary", "insight"} - report.written.keys()
    assert len(missing) == len(report.skipped) <= 1

    with Memory.open(tmp_path, project="reports", settings=settings) as pool:
        kinds = {"trajectory", "workflow", "summary"}
        active = pool.records.list(kinds=kinds, statuses=["active"], all_projects=True)
        task = "The query that counts distinct customers has a syntax error"
        found = pool.recall(task, kinds=kinds, pool="other", budget=2000)
    assert {item.kind for item in found.items} == {record.kind for record in active} > {"trajectory"}
