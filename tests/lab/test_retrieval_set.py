import pytest

from hardwon.core.errors import UsageError
from hardwon.lab.retrieval_evaluation import evaluate, score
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
        ("search.jsonl.gz", "plain text", "Line 1 of .*malformed"),
    ],
)
def test_a_broken_set_is_explained(tmp_path, name, text, complaint):
    for file, content in {**FILES, name: text}.items():
        (tmp_path / file).write_text(content)
    with pytest.raises(UsageError, match=complaint):
        RetrievalSet.read(tmp_path)


def test_a_task_s_sql_may_be_null(tmp_path):
    past = '{"id": "p", "question": "Q?", "gold": ["a"], "split": "past", "sql": null}'
    for file, content in {**FILES, "tasks.jsonl": f"{past}\n{FILES['tasks.jsonl']}"}.items():
        (tmp_path / file).write_text(content)
    assert evaluate(RetrievalSet.read(tmp_path), "none").pairs.recall_at_5 == 1


def test_search_alone_scores_as_its_makers_report(shared):
    tasks = RetrievalSet.read(shared / "eval" / "code-django")
    seen = {artifact for task in tasks.past for artifact in task.gold}
    scores = score([tasks.results[task.id] for task in tasks.test], [set(task.gold) for task in tasks.test], seen)
    measured = scores.recall_at_5, scores.recall_at_10, scores.all_gold_at_10, scores.unseen_recall_at_10
    assert measured == pytest.approx((0.483, 0.631, 0.590, 16 / 23), abs=0.001)
