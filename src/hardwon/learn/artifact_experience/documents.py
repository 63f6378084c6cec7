"""Work out how a run used web pages and the documents that a search tool returned."""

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

# An unused result further down the list than this is not worth recording.
_MAX_UNUSED_RESULTS = 3
# A shorter id, such as 12, or a shorter answer, such as "yes", appears in most texts by chance.
_MIN_LENGTH = 4
_PAGE_LENGTH = 5000
# A sentence matches an answer if they share this fraction of the words of the shorter one.
_MIN_SHARED_FRACTION = 0.5


def experiences(actions: Sequence[AgentAction]) -> Iterator[ArtifactExperience]:
    """Yield an experience for each page that was fetched and each search result that was used or ranked high."""
    for action in actions:
        if action.result.status is not StepStatus.PASSED or not action.took_effect:
            continue
        opened = fetched(action.step, action.call)
        # A command's output is not taken as the page's text: it may be markup, or come from other commands.
        text = action.step.observation[:_PAGE_LENGTH] if len(opened) == 1 and not action.call else ""
        yield from (_experience(FetchedDocument(name, text), action, Use.READ) for name in opened)
        for rank, document in enumerate(() if opened else returned(action.step)):
            experience = _experience(document, action, Use.RETURNED)
            if experience.use is not Use.RETURNED or rank < _MAX_UNUSED_RESULTS:
                yield experience


def _experience(document: FetchedDocument, action: AgentAction, default_use: Use) -> ArtifactExperience:
    is_page = "://" in document.id
    # A search shows an excerpt, which may be cut anywhere.
    parts = (replace(snippet, is_fragment=True) for snippet in sentences(document.text))
    relevant = most_relevant_snippets(parts, f"{action.run.request} {action.run.answer}")
    return ArtifactExperience(
        artifact=document.id,
        form=Form.URL if is_page else Form.DOCUMENT,
        use=Use.USED if _is_cited_or_quoted(document, action.run, action.place.step) else default_use,
        places=[action.place],
        text=document.text,
        # A fetch tool paraphrases the page, so offsets in its output are not offsets in the page.
        snippets=[replace(snippet, offset=None) for snippet in relevant] if is_page else relevant,
        quotable=[own.text for own in relevant if not is_page and _gave_answer(own.text, action.run)],
    )


def _gave_answer(sentence: str, run: Run) -> bool:
    """Return whether a sentence largely matches the agent's answer, in a run that did not fail."""
    words, answer = set(terms(sentence)), set(terms(run.answer))
    shared = len(words & answer)
    return (
        run.outcome is not Outcome.FAILURE
        and shared > 0
        and shared >= _MIN_SHARED_FRACTION * min(len(words), len(answer))
    )


def _is_cited_or_quoted(document: FetchedDocument, run: Run, step: int) -> bool:
    """Return whether the agent later cited a document, or gave an answer that appears in it."""
    said = (*(later.reasoning for later in run.steps[step:]), run.answer)
    mark = document.id if len(document.id) >= _MIN_LENGTH else f"[{document.id}]"
    answer = run.answer.strip(" .").lower()
    is_cited = any(mark in words and re.search(rf"(?<!\w){re.escape(mark)}(?![\w/-]*\w)", words) for words in said)
    return is_cited or (len(answer) >= _MIN_LENGTH and answer in document.text.lower())
