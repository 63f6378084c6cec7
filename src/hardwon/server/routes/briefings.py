"""Routes that brief agents, for a single query or over a conversation."""

from collections.abc import Callable, Sequence
from typing import Annotated

from fastapi import Depends, Query, Response

from hardwon.core import http_api
from hardwon.core.briefing import Briefing
from hardwon.core.briefing_log import Moment
from hardwon.core.lesson import Pool
from hardwon.core.run import Step
from hardwon.core.search_results import SearchResults
from hardwon.flows.advising.conversation import Conversation
from hardwon.server.responses import Json
from hardwon.server.route_dependencies import ProjectMemory, router

routes = router("briefings")


async def _conversation(
    memory: ProjectMemory,
    conversation: Annotated[str, Query(description="Any text that none of your other conversations has.")],
    agent: str = "",
    thread: Annotated[str, Query(description="Names a subagent.")] = "",
) -> Conversation:
    return memory.conversation(conversation, agent=agent, thread=thread)


CurrentConversation = Annotated[Conversation, Depends(_conversation)]


@routes.post("/recall", response_model=Briefing)
def recall(memory: ProjectMemory, body: http_api.RecallRequest) -> Response:
    """Return the briefing for a task, an error, a command or some artifacts."""
    briefing = memory.recall(
        body.task,
        error=body.error,
        command=body.command,
        artifacts=body.artifacts,
        tool=body.tool,
        arguments=body.arguments,
        struggle=body.struggle,
        kinds=body.kinds,
        pool=Pool(body.domains, body.domain),
        method=body.method,
        budget=body.budget,
        allowed=_allowed_filter(body.allowed),
        versions=body.versions,
        dry_run=body.dry_run,
    )
    return Json(briefing)


@routes.post("/refine", response_model=http_api.RefineResponse)
def refine(memory: ProjectMemory, body: http_api.RefineRequest) -> Response:
    """Re-rank a search's results by experience, and add those that it missed."""
    hits = memory.refine(
        body.task,
        body.results,
        limit=body.limit,
        allowed=_allowed_filter(body.allowed),
        versions=body.versions,
        judge=body.judge,
        pairs=body.pairs,
    )
    return Json(http_api.RefineResponse(list(hits), hits.text, hits.removed))


@routes.post("/search", response_model=SearchResults)
def search_history(memory: ProjectMemory, body: http_api.SearchRequest) -> Response:
    """Return the passages of conversations, commit messages and records that answer a question, best first."""
    return Json(memory.search(body.text, limit=body.limit))


@routes.post("/conversations/request", response_model=Briefing)
def brief_request(conversation: CurrentConversation, body: http_api.PromptRequest) -> Response:
    """Return the briefing for a user's request. A conversation is given each record only once."""
    return Json(conversation.request(body.text))


@routes.post("/conversations/before", response_model=Briefing)
def brief_before_step(conversation: CurrentConversation, step: Step) -> Response:
    """Return any warnings about a command that is about to run, or a tool that is about to be called."""
    return Json(conversation.before(step))


@routes.post("/conversations/observe", response_model=Briefing)
def brief_after_step(conversation: CurrentConversation, body: http_api.ObserveRequest) -> Response:
    """Return the briefing after a step: the pitfall if it failed, and what is known about its files."""
    return Json(conversation.observe(body.step, root=body.root))


@routes.post("/conversations/resume", response_model=Briefing)
def resume_conversation(conversation: CurrentConversation, body: http_api.ResumeRequest) -> Response:
    """Return the briefing for a resumed conversation: the checkpoint, and the records that its task still needs."""
    return Json(conversation.resume(body.checkpoint, compacted=body.compacted, artifacts=body.artifacts))


@routes.post("/conversations/clear", status_code=204)
def clear_conversation(conversation: CurrentConversation) -> None:
    """Report that the agent's context was cleared, so that records are given again when they apply."""
    conversation.clear()


@routes.get("/conversations", response_model=list[str])
def list_conversations(memory: ProjectMemory) -> Response:
    """List the conversations in which something was looked up, newest first."""
    return Json(memory.conversations())


@routes.get("/moments", response_model=list[Moment])
def list_moments(memory: ProjectMemory, conversation: str | None = None) -> Response:
    """List what was looked up and given in a conversation, by default the latest one."""
    return Json(memory.moments(conversation))


def _allowed_filter(allowed: Sequence[str] | None) -> Callable[[str], bool] | None:
    return None if allowed is None else frozenset(allowed).__contains__
