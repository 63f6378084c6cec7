"""A real model on a conversation. It is tiny, so this holds the plumbing and not the worth of what it writes."""

from hardwon import Memory, Settings
from tests.learn.reflection.conversations import CHANGELOG, reflected, seeding, turn
from tests.local_model import local_model  # noqa: F401


def test_a_small_model_gets_a_prompt_that_fits_and_only_what_it_can_quote_is_kept(local_model):  # noqa: F811
    settings = Settings(embedding_model="none", llm_context_tokens=900, llm_timeout=400, **local_model)
    with Memory.open(project="shop", settings=settings) as memory:
        report = memory.learn(seeding(), turn(CHANGELOG, minute=1))
        assert (report.stopped, report.waiting, report.skipped) == ("", 0, [])
        assert report.spent.calls == 1 and 0 < report.spent.prompt_tokens <= 900
        assert all(memory.records.show(record.id).evidence[0].detail["quote"] for record in reflected(memory))
