"""Filing a record under the requests of its runs. An end user's is filed as that user's, and never quoted."""

from collections.abc import Iterable

from hardwon.core.evidence import EndUserQuestion, Evidence, IndexKeys
from hardwon.core.run import Run

# As much of a request as is searched. The embedding model reads about half of it.
_LENGTH = 2000


def detail(run: Run, question: str) -> dict[str, object]:
    """What a finding must hold for `keys`, where the question is not its run's task."""
    return {"question": question[:_LENGTH], "is_private": run.is_private}


def of(item: Evidence) -> str:
    return str(item.detail.get("question", item.task))


def keys(weighed: Iterable[tuple[Evidence, float]]) -> IndexKeys:
    """From evidence, oldest first, each with how much a request like its own speaks for the record."""
    weights: dict[tuple[str, str], float] = {}
    for item, weight in weighed:
        key = of(item), item.owner if item.detail.get("is_private") else ""
        # Of two tries that disagree, the newer is believed.
        weights[key] = weight if weight < 0 else max(weight, weights.get(key, 0))
    return IndexKeys(
        passages={text: weight for (text, asker), weight in weights.items() if not asker},
        questions=tuple(
            EndUserQuestion(text, weight, asker) for (text, asker), weight in weights.items() if asker and text
        ),
    )
