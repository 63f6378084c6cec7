"""The hook where it needs the store: each event as a call on the conversation, or an entry in the queue."""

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

    Note = Callable[[Cause, str], None]

# Claude Code cuts a text of 10,000 bytes to a preview, and Codex cuts out its middle. A token is at most four bytes.
_MAX_TOKENS = 2400


def answer(payload: Payload, folder: str, note: "Note", team: "tuple[Login, str] | None" = None) -> str:
    """`note` takes a fault in spite of which there is an answer. `team` is the login and the project that it shares."""
    home = Path(folder)
    if payload.event in ENDS:
        _queue(payload, home)
        return ""
    settings = Settings.load(home)
    if team and settings.for_project(team[1]).disable:
        return ""
    with _in_replica(payload, settings, *team, note) if team else _in_store(payload, settings, home) as opened:
        if (context := _fitted(opened, payload)) is None:
            return ""
        # `init` installs the MCP server together with the hooks.
        conversation = Conversation(
            context, payload.conversation, agent=payload.client.name, thread=payload.thread, can_search=True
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
            checkpoint, files = _where_it_stood(payload, context, note)
            return conversation.resume(checkpoint, compacted=source == "compact", artifacts=files).text
        if source == "clear":
            conversation.clear()
        return ""


def _where_it_stood(payload: Payload, context: Context, note: "Note") -> "tuple[Checkpoint | None, list[str]]":
    from hardwon.flows.advising.resume_conversation import from_log

    try:
        return from_log(context, payload.conversation, payload.thread, Path(payload.log))
    except LogError as error:  # The agent has lost its context all the same, and needs its records again.
        note("log", f"No checkpoint could be read from {payload.log}: {error}.")
        return None, []


@contextmanager
def _in_store(payload: Payload, settings: Settings, home: Path) -> Iterator[Context]:
    """Midway the project is not worked out again, since that may run git."""
    root, is_midway = Path(payload.root), payload.event in STEPS
    with closing(open_store(home, settings, wait=WAIT_SECONDS)) as store:
        with store.read(settings.caller) as transaction:
            known = transaction.conversations.project_at(payload.conversation, digest(root)) if is_midway else None
        yield Context.open(store, settings, known or project_id.from_folder(root), root)


@contextmanager
def _in_replica(payload: Payload, settings: Settings, login: "Login", project: str, note: "Note") -> Iterator[Context]:
    """A step asks the server only if nothing ever has for this project, and would otherwise find nothing."""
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
                note("server", str(error))
            except StoreError as error:  # The worker is writing to the replica, which can be read all the same.
                note("store", str(error))
        replica.require_token()
        yield replica.context(settings, project, Path(payload.root))


def _fitted(context: Context, payload: Payload) -> Context | None:
    """None where the hooks are turned off."""
    own = context.policy
    # After compaction an agent gets a checkpoint and a briefing, and each may take a whole budget.
    budget = min(own.budget, _MAX_TOKENS // (2 if payload.event == START else 1))
    return None if own.disable else replace(context, settings=replace(own, budget=budget, projects={}))


def _queue(payload: Payload, home: Path) -> None:
    """Into the project in which the conversation began, although that folder may be gone by now."""
    from hardwon.agents.hook import tool_call_journal
    from hardwon.core.login import Login
    from hardwon.flows.learning.log_queue import enqueue

    settings, root, began, trouble = Settings.load(home), Path(payload.root), None, None
    login = Login.load(str(home))
    try:
        began = _beginning(payload.conversation, settings, home, login)
    except StoreError as error:  # The log can wait in the queue until the store is mended.
        trouble = error
    # A folder that is still there knows best: the conversation may have given it its first commit or remote.
    has_left = began is not None and not (began.place == digest(root) and root.is_dir())
    project = began.project if began and has_left else project_id.from_folder(root)
    log = tool_call_journal.close(str(home), payload) if payload.client.needs_journal else payload.log
    # A session in which nothing was asked ends without a log.
    has_log = log and (payload.event != END or Path(log).is_file())
    if has_log and not settings.for_project(project).disable:
        server = login.url if login and login.shares(project) else ""
        enqueue(home, log, project=project, folder=root, server=server, has_ended=payload.event == END)
    if trouble:
        raise trouble


def _beginning(conversation: str, settings: Settings, home: Path, login: "Login | None") -> "Thread | None":
    """The local store is asked first: what began in a project that is not shared must not go to the team."""
    if settings.database_url or (home / FILE_NAME).is_file():
        with closing(open_store(home, settings, wait=WAIT_SECONDS)) as store, store.read(settings.caller) as local:
            if began := local.conversations.beginning(conversation):
                return began
    if login is None or not Path(login.folder, FILE_NAME).is_file():
        return None
    from hardwon.remote.replica import TeamReplica

    with closing(TeamReplica(login, wait=WAIT_SECONDS)) as replica, replica.store.read(replica.caller) as shared:
        return shared.conversations.beginning(conversation)
