"""Index a record by the requests of its runs. An end user's request is marked as theirs, and never quoted."""

from collections.abc import Iterable

from hardwon.core.evidence import EndUserQuestion, Evidence, IndexKeys
from hardwon.core.run import Run

# Only this much of a request is indexed. The embedding model reads about half of it.
_LENGTH = 2000


def detail(run: Run, question: str) -> dict[str, object]:
    """Return the fields that `keys` needs in a finding's detail when the question is not the run's task."""
    return {"question": question[:_LENGTH], "is_private": run.is_private}


def of(item: Evidence) -> str:
    """Return the request behind a piece of evidence: its question if it has one, or else its run's task."""
    return str(item.detail.get("question", item.task))


def keys(weighted: Iterable[tuple[Evidence, float]]) -> IndexKeys:
    """Return the index keys for evidence, given oldest first, each with the weight of a match with its request."""
    weights: dict[tuple[str, str], float] = {}
    for item, weight in weighted:
        key = of(item), item.owner if item.detail.get("is_private") else ""
        # If two attempts at one request disagree, the newer one wins.
        weights[key] = weight if weight < 0 else max(weight, weights.get(key, 0))
    return IndexKeys(
        passages={text: weight for (text, asker), weight in weights.items() if not asker},
        questions=tuple(
            EndUserQuestion(text, weight, asker) for (text, asker), weight in weights.items() if asker and text
        ),
    )
