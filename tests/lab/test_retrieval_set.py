import pytest

from hardwon.core.errors import UsageError
from hardwon.lab.measures import score
from hardwon.lab.retrieval_set import RetrievalSet

FILES = {
    "artifacts.jsonl": '{"id": "a", "text": "A"}',
    "tasks.jsonl": '{"id": "t", "question": "Q?", "gold": ["a"], "split": "test"}',
    "search.jsonl": '{"id": "t", "results": ["a"]}',
}


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("tasks.jsonl", "", "nothing to score"),
        ("tasks.jsonl", '{"id": "t"}', "Line 1 of .*question"),
        ("search.jsonl", "", "has no search results"),
        ("search.jsonl.gz", "plain text", "Cannot read"),
    ],
)
def test_a_broken_set_is_explained(tmp_path, name, text, complaint):
    for file, content in {**FILES, name: text}.items():
        (tmp_path / file).write_text(content)
    with pytest.raises(UsageError, match=complaint):
        RetrievalSet.read(tmp_path)


def test_search_alone_scores_as_its_makers_report(shared):
    tasks = RetrievalSet.read(shared / "eval" / "code-django")
    seen = {artifact for task in tasks.past for artifact in task.gold}
    scores = score([tasks.results[task.id] for task in tasks.test], [set(task.gold) for task in tasks.test], seen)
    measured = scores.recall_at_5, scores.recall_at_10, scores.all_gold_at_10, scores.unseen_recall_at_10
    assert measured == pytest.approx((0.483, 0.631, 0.590, 16 / 23), abs=0.001)
