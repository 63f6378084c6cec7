"""An agent that answers a question by searching a corpus, and how its answer is scored."""

import json
import logging
import re
import string
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import numpy as np

from hardwon.core.optional_dependencies import requiring_extra
from hardwon.core.refined_results import Hit, Hits
from hardwon.core.run import Run, Step
from hardwon.flows.models.metering import MeteredChat
from hardwon.lab.experiment.config import SearchConfig
from hardwon.providers.chat import AnswerError, ask
from hardwon.providers.prompts import render_prompt
from hardwon.signals.search_terms import terms
from hardwon.signals.text_cleaning import shorten

logger = logging.getLogger("hardwon")
Refine = Callable[[str, Sequence[str], Collection[str]], Hits]
"""From a query, its results and the ids that were shown already, to what is shown next."""

# As deep as the results that come with a set.
_DEPTH = 50
_Short = Annotated[str, msgspec.Meta(extra_json_schema={"maxLength": 100})]
_Numbers = Annotated[list[int], msgspec.Meta(extra_json_schema={"maxItems": 4})]


@dataclass(frozen=True)
class _Answer:
    answer: _Short
    used: _Numbers = field(default_factory=list)


@dataclass(frozen=True)
class _Move(_Answer):
    is_enough: bool = True
    search: _Short = ""


class TfidfCorpus:
    """Searched by TF-IDF."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        with requiring_extra("lab", "A search experiment"):
            from sklearn.feature_extraction.text import TfidfVectorizer
        self.texts, self._ids, self._words = texts, list(texts), TfidfVectorizer(analyzer=terms)
        self._matrix = self._words.fit_transform(texts.values())

    def search(self, query: str) -> list[str]:
        scores = (self._matrix @ self._words.transform([query]).T).toarray().ravel()
        return [self._ids[at] for at in np.argsort(-scores, kind="stable")[:_DEPTH] if scores[at]]


@dataclass
class SearchAgent:
    """At work on one question."""

    config: SearchConfig
    corpus: TfidfCorpus
    model: MeteredChat
    refine: Refine | None
    shown: list[str] = field(default_factory=list)
    told: list[str] = field(default_factory=list)
    notes: str = ""

    def answer(self, question: str, first_results: Sequence[str] | None) -> Run:
        """The question is the first query. The model then answers, or asks for another search."""
        steps = [self._search(question, self.corpus.search(question) if first_results is None else first_results)]
        while True:
            move = self._move(question, may_search=len(steps) < self.config.steps)
            if not isinstance(move, _Move) or move.is_enough or not move.search.strip():
                break
            steps.append(self._search(move.search, self.corpus.search(move.search)))
        used = {name: self.corpus.texts[name] for at, name in enumerate(self.shown, 1) if at in move.used}
        return Run(task=question, steps=steps, answer=move.answer, used=used, model=self.model.name)

    def _search(self, query: str, results: Sequence[str]) -> Step:
        new = [name for name in results if name not in self.shown]
        plain = Hits(Hit(artifact=name, score=0) for name in new[: self.config.results])
        hits = self.refine(query, new, self.shown) if self.refine else plain
        names = [hit.artifact for hit in hits if hit.artifact in self.corpus.texts]
        self.shown += names
        self.told += (record.id for hit in hits for record in hit.records)
        self.notes = "\n".join(filter(None, (self.notes, hits.text)))
        found = json.dumps([{"id": name, "text": self.corpus.texts[name]} for name in names], ensure_ascii=False)
        return Step(tool="search", arguments={"query": query}, observation=found)

    def _move(self, question: str, *, may_search: bool) -> _Answer:
        results = [f"[{name}] {shorten(self.corpus.texts[name], self.config.result_length)}" for name in self.shown]
        prompt = render_prompt(
            "answer_question", notes=self.notes, results=results, question=question, may_search=may_search
        )
        calls = self.model.budget.spent.calls
        try:
            return ask(self.model, prompt, _Move if may_search else _Answer)
        except AnswerError as error:
            if self.model.budget.spent.calls == calls:
                # The endpoint refused the prompt, which is not the agent's fault.
                raise
            logger.warning("%s The question counts as unanswered.", error)
            return _Answer("")


def is_exact(answer: str, accepted: Sequence[str]) -> bool:
    return any(_words(answer) == _words(right) for right in accepted)


def answer_score(answer: str, accepted: Sequence[str]) -> float:
    """The F1 of its words against the best of the accepted answers, as in SQuAD and MuSiQue."""
    own = Counter(_words(answer))
    rights = (Counter(_words(right)) for right in accepted)
    return max(2 * (own & right).total() / (own + right).total() if own or right else 1 for right in rights)


def _words(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(str.maketrans("", "", string.punctuation))).split()
