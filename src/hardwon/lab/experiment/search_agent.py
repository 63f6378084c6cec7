"""An agent that answers a question by searching a corpus, and the scoring of its answers."""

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
"""Takes a query, its results and the ids already shown, and returns the hits to show next."""

# The same number of results as a retrieval set provides for each task.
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
    """A corpus that is searched by TF-IDF."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        with requiring_extra("lab", "A search experiment"):
            from sklearn.feature_extraction.text import TfidfVectorizer
        self.texts, self._ids, self._vectorizer = texts, list(texts), TfidfVectorizer(analyzer=terms)
        self._matrix = self._vectorizer.fit_transform(texts.values())

    def search(self, query: str) -> list[str]:
        """Return the ids of the matching texts, best first."""
        scores = (self._matrix @ self._vectorizer.transform([query]).T).toarray().ravel()
        return [self._ids[index] for index in np.argsort(-scores, kind="stable")[:_DEPTH] if scores[index]]


@dataclass
class SearchAgent:
    """An agent that works on one question, and records the results and notes that it is shown."""

    config: SearchConfig
    corpus: TfidfCorpus
    model: MeteredChat
    refine: Refine | None
    shown: list[str] = field(default_factory=list)
    told: list[str] = field(default_factory=list)
    notes: str = ""

    def answer(self, question: str, first_results: Sequence[str] | None) -> Run:
        """Search for the question, then let the model search again until it answers. Return the run."""
        steps = [self._search(question, self.corpus.search(question) if first_results is None else first_results)]
        while True:
            move = self._ask_model(question, may_search=len(steps) < self.config.steps)
            if not isinstance(move, _Move) or move.is_enough or not move.search.strip():
                break
            steps.append(self._search(move.search, self.corpus.search(move.search)))
        used = {name: self.corpus.texts[name] for index, name in enumerate(self.shown, 1) if index in move.used}
        return Run(task=question, steps=steps, answer=move.answer, used=used, model=self.model.name)

    def _search(self, query: str, results: Sequence[str]) -> Step:
        """Show the agent the top results that it has not seen, refined if it has memory. Return the step."""
        new = [name for name in results if name not in self.shown]
        plain = Hits(Hit(artifact=name, score=0) for name in new[: self.config.results])
        hits = self.refine(query, new, self.shown) if self.refine else plain
        names = [hit.artifact for hit in hits if hit.artifact in self.corpus.texts]
        self.shown += names
        self.told += (record.id for hit in hits for record in hit.records)
        self.notes = "\n".join(filter(None, (self.notes, hits.text)))
        found = json.dumps([{"id": name, "text": self.corpus.texts[name]} for name in names], ensure_ascii=False)
        return Step(tool="search", arguments={"query": query}, observation=found)

    def _ask_model(self, question: str, *, may_search: bool) -> _Answer:
        """Ask the model for its answer or, if `may_search`, optionally for another query."""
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
    """Return whether an answer equals an accepted one, ignoring case, punctuation and articles."""
    return any(_words(answer) == _words(reference) for reference in accepted)


def answer_score(answer: str, accepted: Sequence[str]) -> float:
    """Return the best word-level F1 of an answer against the accepted answers, as in SQuAD and MuSiQue."""
    predicted = Counter(_words(answer))
    references = (Counter(_words(reference)) for reference in accepted)
    return max(
        2 * (predicted & reference).total() / (predicted + reference).total() if predicted or reference else 1
        for reference in references
    )


def _words(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(str.maketrans("", "", string.punctuation))).split()
