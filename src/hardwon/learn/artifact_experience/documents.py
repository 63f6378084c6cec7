"""Experience of web pages and of the documents that a search tool returned."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hardwon.core.artifact import Form, Use
from hardwon.core.run import Outcome, Run
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.artifact_experience.experience import ArtifactExperience, most_relevant_snippets
from hardwon.signals.fetched_documents import FetchedDocument, fetched, returned
from hardwon.signals.search_terms import terms
from hardwon.signals.snippets import sentences
from hardwon.signals.step_result import StepStatus

# Further down a list of results, being returned says nothing.
_MAX_UNUSED_RESULTS = 3
# A shorter id, such as 12, or a shorter answer, such as "yes", is in any text by chance.
_MIN_LENGTH = 4
_PAGE_LENGTH = 5000
# Of the shorter of a sentence and an answer, the other must have this share of the words.
_SAME_WORDS = 0.5


def experiences(acts: Sequence[AgentAction]) -> Iterator[ArtifactExperience]:
    for act in acts:
        if act.result.state is not StepStatus.PASSED or not act.took_effect:
            continue
        opened = fetched(act.step, act.call)
        # A command's output may be markup, or that of the commands around it.
        text = act.step.observation[:_PAGE_LENGTH] if len(opened) == 1 and not act.call else ""
        yield from (_experience(FetchedDocument(name, text), act, Use.READ) for name in opened)
        for rank, document in enumerate(() if opened else returned(act.step)):
            experience = _experience(document, act, Use.RETURNED)
            if experience.use is not Use.RETURNED or rank < _MAX_UNUSED_RESULTS:
                yield experience


def _experience(document: FetchedDocument, act: AgentAction, least: Use) -> ArtifactExperience:
    is_page = "://" in document.id
    # A search shows an excerpt, which may be cut anywhere.
    parts = (replace(snippet, is_fragment=True) for snippet in sentences(document.text))
    telling = most_relevant_snippets(parts, f"{act.run.request} {act.run.answer}")
    return ArtifactExperience(
        artifact=document.id,
        form=Form.URL if is_page else Form.DOCUMENT,
        use=Use.USED if _is_drawn_on(document, act.run, act.place.step) else least,
        places=[act.place],
        text=document.text,
        # A tool retells a page, so places in its words are none in the page.
        snippets=[replace(snippet, offset=None) for snippet in telling] if is_page else telling,
        quotable=[own.text for own in telling if not is_page and _gave_answer(own.text, act.run)],
    )


def _gave_answer(sentence: str, run: Run) -> bool:
    """Whether the agent's own answer, which nobody found wrong, says much of what a sentence does."""
    words, answer = set(terms(sentence)), set(terms(run.answer))
    shared = len(words & answer)
    return run.outcome is not Outcome.FAILURE and shared > 0 and shared >= _SAME_WORDS * min(len(words), len(answer))


def _is_drawn_on(document: FetchedDocument, run: Run, step: int) -> bool:
    """Whether the agent went on to cite a document, or gave an answer that stands in it."""
    said = (*(later.reasoning for later in run.steps[step:]), run.answer)
    mark = document.id if len(document.id) >= _MIN_LENGTH else f"[{document.id}]"
    answer = run.answer.strip(" .").lower()
    is_cited = any(mark in words and re.search(rf"(?<!\w){re.escape(mark)}(?![\w/-]*\w)", words) for words in said)
    return is_cited or (len(answer) >= _MIN_LENGTH and answer in document.text.lower())
