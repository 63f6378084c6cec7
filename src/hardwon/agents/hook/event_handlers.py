"""Handle the hook events that need the store. Each becomes a call on the `Conversation`, or a queued log."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hardwon.agents.hook.payload import Payload
from hardwon.clients.base import BEGIN, END, ENDS, REQUEST, START, STEPS
from hardwon.core import project_id
from hardwon.core.errors import LogError, ServerError, StoreError
from hardwon.core.hashing import digest
from hardwon.core.run import Step
from hardwon.core.settings import Settings
from hardwon.flows.advising.conversation import Conversation
from hardwon.flows.context import Context
from hardwon.store import FILE_NAME, open_store
from hardwon.store.step_hook_probe import WAIT_SECONDS

if TYPE_CHECKING:
    from hardwon.agents.hook.error_log import Cause
    from hardwon.core.checkpoint import Checkpoint
    from hardwon.core.login import Login
    from hardwon.store.conversations import Thread

    LogHookError = Callable[[Cause, str], None]

# At 10,000 bytes Claude Code reduces a hook's text to a preview, and Codex cuts out its middle. A token is at most four
# bytes.
_MAX_TOKENS = 2400


def answer(payload: Payload, folder: str, log_error: "LogHookError", team: "tuple[Login, str] | None" = None) -> str:
    """Handle an event, and return the text to add to the agent's context.

    `folder` is hardwon's home. `log_error` records errors that do not prevent an answer. `team` is the login and the
    project, if that is shared.
    """
    home = Path(folder)
    if payload.event in ENDS:
        _queue_log(payload, home)
        return ""
    settings = Settings.load(home)
    if team and settings.for_project(team[1]).disable:
        return ""
    with _open_replica(payload, settings, *team, log_error) if team else _open_local(payload, settings, home) as opened:
        if (context := _with_hook_budget(opened, payload)) is None:
            return ""
        # `init` installs the MCP server together with the hooks, if the agent can use one.
        can_search = bool(payload.client.plugin or payload.client.servers_place(None))
        conversation = Conversation(
            context, payload.conversation, agent=payload.client.name, thread=payload.thread, can_search=can_search
        )
        if payload.event in STEPS:
            late = conversation.request(payload.late_request).text if payload.late_request else ""
            return late + conversation.observe(Step(**vars(payload.step))).text
        conversation.enter()
        if payload.event == BEGIN:
            return conversation.begin().text
        if payload.event == REQUEST:
            if not payload.client.needs_journal:
                return conversation.request(payload.text("prompt")).text
            from hardwon.agents.hook import tool_call_journal

            tool_call_journal.add(folder, payload)
            return ""
        if (source := payload.text("source")) in ("compact", "resume", "fork"):
            checkpoint, files = _checkpoint_from_log(payload, context, log_error)
            return conversation.resume(checkpoint, compacted=source == "compact", artifacts=files).text
        if source == "clear":
            conversation.clear()
        return ""


def _checkpoint_from_log(
    payload: Payload, context: Context, log_error: "LogHookError"
) -> "tuple[Checkpoint | None, list[str]]":
    """Return a checkpoint of the task and the files that it used, read from the conversation's log."""
    from hardwon.flows.advising.resume_conversation import from_log

    try:
        return from_log(context, payload.conversation, payload.thread, Path(payload.log))
    except LogError as error:  # The agent has still lost its context, and needs its records again.
        log_error("log", f"No checkpoint could be read from {payload.log}: {error}.")
        return None, []


@contextmanager
def _open_local(payload: Payload, settings: Settings, home: Path) -> Iterator[Context]:
    """Open a context on the local store. A step reuses the stored project id, since computing it may run git."""
    root, is_midway = Path(payload.root), payload.event in STEPS
    with closing(open_store(home, settings, wait=WAIT_SECONDS)) as store:
        with store.read(settings.caller) as transaction:
            known = transaction.conversations.project_at(payload.conversation, digest(root)) if is_midway else None
        yield Context.open(store, settings, known or project_id.from_folder(root), root)


@contextmanager
def _open_replica(
    payload: Payload, settings: Settings, login: "Login", project: str, log_error: "LogHookError"
) -> Iterator[Context]:
    """Open a context on the team's replica, after fetching updates from the server.

    A step fetches only if the project has never been fetched, since it would otherwise find nothing.
    """
    from hardwon.remote.replica import TeamReplica
    from hardwon.store.replica_state import Feed

    with closing(TeamReplica(login, wait=WAIT_SECONDS)) as replica:
        if payload.event not in STEPS or not replica.follows(Feed(project)):
            from hardwon.agents.hook.team_fetch import fetch
            from hardwon.agents.hook.team_mode import sync_in_background

            try:
                if not fetch(login, settings, project):
                    sync_in_background(login, is_urgent=True)
            except ServerError as error:
                log_error("server", str(error))
            except StoreError as error:  # The worker is writing to the replica, which can still be read.
                log_error("store", str(error))
        replica.require_token()
        yield replica.context(settings, project, Path(payload.root))


def _with_hook_budget(context: Context, payload: Payload) -> Context | None:
    """Limit the context's token budget to what a hook can deliver. Return None if the hooks are turned off."""
    policy = context.policy
    # After compaction an agent gets a checkpoint and a briefing, and each may take a whole budget.
    budget = min(policy.budget, _MAX_TOKENS // (2 if payload.event == START else 1))
    return None if policy.disable else replace(context, settings=replace(policy, budget=budget, projects={}))


def _queue_log(payload: Payload, home: Path) -> None:
    """Queue the conversation's log for the project in which it began, even if that folder no longer exists."""
    from hardwon.agents.hook import tool_call_journal
    from hardwon.core.login import Login
    from hardwon.flows.learning.log_queue import enqueue

    settings, root, first, store_error = Settings.load(home), Path(payload.root), None, None
    login = Login.load(str(home))
    try:
        first = _first_thread(payload.conversation, settings, home, login)
    except StoreError as error:  # The log can wait in the queue until the store is repaired.
        store_error = error
    # If the original folder still exists, compute its id again: the conversation may have added a first commit or
    # remote.
    has_left = first is not None and not (first.place == digest(root) and root.is_dir())
    project = first.project if first and has_left else project_id.from_folder(root)
    log = tool_call_journal.close(str(home), payload) if payload.client.needs_journal else payload.log
    # A session in which nothing was asked ends without a log.
    has_log = log and (payload.event != END or Path(log).is_file())
    if has_log and not settings.for_project(project).disable:
        server = login.url if login and login.shares(project) else ""
        enqueue(home, log, project=project, folder=root, server=server, has_ended=payload.event == END)
    if store_error:
        raise store_error


def _first_thread(conversation: str, settings: Settings, home: Path, login: "Login | None") -> "Thread | None":
    """Return the stored thread with which a conversation began, if any.

    The local store is checked first, so that a conversation which began in an unshared project is not sent to the team.
    """
    if settings.database_url or (home / FILE_NAME).is_file():
        with closing(open_store(home, settings, wait=WAIT_SECONDS)) as store, store.read(settings.caller) as local:
            if first := local.conversations.beginning(conversation):
                return first
    if login is None or not Path(login.folder, FILE_NAME).is_file():
        return None
    from hardwon.remote.replica import TeamReplica

    with closing(TeamReplica(login, wait=WAIT_SECONDS)) as replica, replica.store.read(replica.caller) as shared:
        return shared.conversations.beginning(conversation)
