"""The step of `init` that offers to reflect with the user's own agent. Consent is given for one project."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hardwon.cli.open_memory import current_login
from hardwon.cli.output import confirm, say, warn
from hardwon.core.errors import RefusedError
from hardwon.core.settings import AGENT_DAILY_TOKENS, NO_MODEL, Settings
from hardwon.signals.text_cleaning import count

if TYPE_CHECKING:
    from hardwon.agents.setup.project_checkout import ProjectCheckout
    from hardwon.flows.context import Context


class ModelChoice(Enum):
    """A value of `init --model`."""

    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    NONE = NO_MODEL


ModelOption = Annotated[
    ModelChoice | None,
    typer.Option(
        "--model",
        case_sensitive=False,
        help="Have this agent reflect on the project's conversations, on your subscription; `none` turns that off. "
        "Default: ask. --yes does not turn it on.",
    ),
]


def offer_reflection(
    workspace: "ProjectCheckout", home: Path, agents: Sequence[str], choice: ModelChoice | None, *, ask: bool
) -> None:
    """Show what reflection would send, and turn it on if `--model` was given or the user agrees."""
    from hardwon.flows.models import reflection
    from hardwon.providers.coding_agent_chat import AGENTS

    if choice is ModelChoice.NONE:
        # Only a setting for all projects needs to be overridden.
        if _set_agent(workspace, home, NO_MODEL if Settings.load(home).llm_agent else ""):
            clear_model_backlog(workspace, home)
        say("\nNo agent of yours reflects on this project.")
        return
    settings = Settings.load(home).for_project(workspace.project)
    if reason := _reason_unavailable(workspace, settings):
        if choice:
            warn(f"Warning: --model {choice.value} was not applied: {reason}.")
        return
    if settings.chat_agent and not choice:
        say(f"\n{AGENTS[settings.chat_agent].title} reflects on this project. `hardwon init --model none` stops that.")
        return
    installed = (name for name in agents if name in AGENTS and shutil.which(AGENTS[name].program))
    if not (name := choice.value if choice else next(installed, "")):
        return

    agent = AGENTS[name]
    with _open_context(workspace, home) as context:
        _say_what_is_sent(context, name)
        if not (choice or (ask and confirm(f"Reflect with {agent.title}?"))):
            say(f"Reflection is off. `hardwon init --model {name}` turns it on.")
            return
        _set_agent(workspace, home, name)
        reflection.defer(context)
    say("Reflection is on. It begins in the background after your next conversation, or now with `hardwon learn`.")
    say("`hardwon spending` shows what it takes, and `hardwon init --model none` turns it off.")
    if not shutil.which(agent.program):
        warn(f"Warning: `{agent.program}` is not on the PATH. The work waits until it is.")


def clear_model_backlog(workspace: "ProjectCheckout", home: Path) -> None:
    """Clear the project's model backlog if it no longer has a chat model.

    Otherwise a model that is configured later would be sent those runs without consent.
    """
    from hardwon.flows.models import daily_budget, reflection
    from hardwon.store import FILE_NAME

    settings = Settings.load(home)
    if not any(settings.for_project(project).chat_agent for project in settings.projects):
        daily_budget.clear_pause(home)
    if not settings.for_project(workspace.project).has_chat_model and (
        settings.database_url or (home / FILE_NAME).exists()
    ):
        with _open_context(workspace, home) as context:
            waiting = [run.id for run in reflection.waiting(context) if run.project == workspace.project]
            with context.write() as store:
                for run_id in waiting:
                    store.model_backlog.remove(run_id)


def _reason_unavailable(workspace: "ProjectCheckout", settings: Settings) -> str:
    """Return why the user's agent cannot be this project's chat model, or "" if it can."""
    if (login := current_login()) and login.shares(workspace.project):
        return f"this project is shared, so the model of {login.url} reflects on it"
    if settings.llm_base_url or settings.llm_command:
        return f"{'llm_command' if settings.llm_command else 'llm_base_url'} already sets a chat model"
    return ""


def _say_what_is_sent(context: "Context", name: str) -> None:
    """Print what reflection sends, to whom, and an estimate of its tokens."""
    from hardwon.flows.models import reflection
    from hardwon.providers.coding_agent_chat import AGENTS

    agent, estimate, cap = AGENTS[name], reflection.estimate(context), context.settings.daily_tokens
    cap = AGENT_DAILY_TOKENS if cap is None else cap
    past = "no past conversation waits"
    if estimate.conversations:
        past = f"about {_rounded(estimate.past_tokens)} for the past {count(estimate.conversations, 'conversation')}"
    say(f"""
{agent.title} can reflect on each conversation, and note the preferences, decisions and causes that rules miss.
  Sent    A redacted digest of every agent's conversations in this project: what you typed, the agent's conclusions,
          failures, key commands and edits; with related records and the project's rules files.
  To      {agent.vendor}, or the provider that `{agent.program}` is set to use, on your subscription.
          It runs with no tools, no hooks and no saved log. {agent.billed_key} is not used.
  Tokens  About {_rounded(estimate.median_tokens)} for each new conversation; {past}.
          At most {cap:,} a day (HARDWON_DAILY_TOKENS), newest first.""")
    sys.stdout.flush()  # Otherwise, in a pipe, the question would be printed first.


def _rounded(tokens: int) -> str:
    """Format an estimate of tokens, rounded to two significant digits."""
    return f"{round(tokens, 2 - len(str(tokens))):,}"


def _set_agent(workspace: "ProjectCheckout", home: Path, name: str) -> bool:
    """Write the project's `llm_agent` setting, and return whether that changed it."""
    from hardwon.agents.setup.installation import InstallPlan

    plan = InstallPlan.to_set_model(workspace, home, name)
    if plan.refusals:
        raise RefusedError(plan.refusals[0])
    plan.apply()
    return plan.changes_model


@contextmanager
def _open_context(workspace: "ProjectCheckout", home: Path) -> Iterator["Context"]:
    from hardwon.flows.context import Context
    from hardwon.store import open_store

    settings = Settings.load(home)
    with closing(open_store(home, settings)) as store:
        yield Context.open(store, settings, workspace.project, workspace.checkout)
