"""Use the user's installed Claude Code or Codex as a chat model, paid for by their subscription.

Prompts quote logs, which can hold untrusted text, so the agent runs without tools, hooks, MCP servers or project rules.
It saves no log, and is not given any API key that it would bill instead of the subscription.
"""

import json
import os
import subprocess
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from hardwon.core.errors import BudgetError, ModelError
from hardwon.core.home_directory import user_path
from hardwon.providers import api_errors, chat_subprocess
from hardwon.providers.chat import AnswerError, ChatReply, ChatRequest, PromptTooLongError
from hardwon.signals.redaction import redact
from hardwon.signals.text_cleaning import printable, shorten
from hardwon.signals.token_count import count_tokens

# Replaces the agent's default system prompt, which is about coding and costs thousands of tokens a call.
_SYSTEM_PROMPT = "You analyse records of an agent's work. Reply in the form that the request asks for."
_MAX_CAUSE_LENGTH = 300


class AgentChat(ABC):
    """The base class of chat models that run a coding agent's command line once for each prompt."""

    name: str
    title: ClassVar[str]
    program: ClassVar[str]
    vendor: ClassVar[str]
    billed_key: ClassVar[str]
    """The environment variable of the API key that the agent, if it is set, bills instead of the subscription."""

    def __init__(self, model: str = "", timeout: float | None = None) -> None:
        self._model_option = ["--model", model] if model else []
        self._timeout = timeout

    def complete(self, request: ChatRequest) -> ChatReply:
        try:
            with chat_subprocess.empty_folder() as folder:
                done = self._run([*self._arguments(folder), *self._model_option], request.prompt, folder)
        except OSError as error:
            raise ModelError(
                self._failure_message(error.strerror or str(error), "Check that it is on the PATH")
            ) from error
        except subprocess.TimeoutExpired as error:
            cause = f"it did not answer in {self._timeout:g} seconds"
            raise ModelError(self._failure_message(cause, "Raise HARDWON_LLM_TIMEOUT")) from error
        reply, cause = self._parse_events(list(_events(done.stdout)))
        if cause or done.returncode:
            raise self._error(cause or _describe_exit(done), request)
        # A wrapper around the agent may print the bare answer.
        return reply or ChatReply(printable(done.stdout))

    @abstractmethod
    def _arguments(self, folder: Path) -> list[str]:
        """Return the command-line arguments for one call, writing any files that they refer to into `folder`."""

    @abstractmethod
    def _environment(self) -> dict[str, str]:
        """Return the agent's environment variables, without the API keys that it must not bill."""

    @abstractmethod
    def _parse_events(self, events: Sequence[dict[str, Any]]) -> tuple[ChatReply | None, str]:
        """Return the reply in the agent's JSON output, if any, and an error message, which is empty on success."""

    def _run(self, arguments: Sequence[str], prompt: str, folder: Path) -> "subprocess.CompletedProcess[str]":
        text = prompt and chat_subprocess.marked(prompt)
        return chat_subprocess.run([self.program, *arguments], text, folder, self._environment(), self._timeout)

    def _error(self, cause: str, request: ChatRequest) -> ModelError:
        """Return the exception that fits the agent's error message."""
        if api_errors.TOO_LONG.search(cause):
            message = self._failure_message(cause, "Check HARDWON_LLM_CONTEXT_TOKENS")
            return PromptTooLongError(message, count_tokens(request.prompt) // 2)
        if api_errors.USAGE_LIMIT.search(cause):
            return BudgetError(self._failure_message(cause, "The work is paused until the limit lifts"))
        if api_errors.FILTERED.search(cause):
            return AnswerError(self._failure_message(cause, "It does not allow this prompt"))
        advice = f"Check that `{self.program}` is up to date and signed in; {self.billed_key} is never used"
        return ModelError(self._failure_message(cause, advice))

    def _failure_message(self, cause: str, advice: str) -> str:
        return f"Cannot use {self.title}: {shorten(redact(printable(cause)), _MAX_CAUSE_LENGTH).rstrip('.')}. {advice}."


class ClaudeCodeChat(AgentChat):
    name, title, program, vendor, billed_key = "claude-code", "Claude Code", "claude", "Anthropic", "ANTHROPIC_API_KEY"

    def _arguments(self, folder: Path) -> list[str]:
        # The user's settings still load, since they may configure sign-in. They can also set the API key, so blank it.
        settings = {"disableAllHooks": True, "env": {self.billed_key: ""}}
        return [
            *("-p", "--output-format", "json", "--no-session-persistence"),
            *("--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
            *("--settings", json.dumps(settings), "--system-prompt", _SYSTEM_PROMPT),
        ]

    def _environment(self) -> dict[str, str]:
        # A hook's worker inherits the variables that identify the Claude Code session which started it.
        withheld = [self.billed_key, "CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT"]
        # With a custom base URL, the token authenticates the user to their gateway, and must stay.
        if not os.environ.get("ANTHROPIC_BASE_URL"):
            withheld.append("ANTHROPIC_AUTH_TOKEN")
        # Otherwise an `@path` in a quoted log would attach that file.
        return chat_subprocess.environment(withheld) | {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}

    def _parse_events(self, events: Sequence[dict[str, Any]]) -> tuple[ChatReply | None, str]:
        result = next((event for event in reversed(events) if event.get("type") == "result"), None)
        if result is None:
            return None, ""
        if result.get("is_error"):
            return None, str(
                result.get("result") or api_errors.error_cause(result.get("errors")) or result.get("subtype")
            )
        usage = result.get("usage") or {}
        prompt_tokens = sum(usage.get(f"{part}input_tokens") or 0 for part in ("", "cache_creation_", "cache_read_"))
        return ChatReply(str(result.get("result") or ""), prompt_tokens or None, usage.get("output_tokens") or None), ""


class CodexChat(AgentChat):
    """Codex as a chat model.

    Codex has no single switch for its tools, so they are disabled in two places: its feature flags and its catalog of
    models.
    """

    name, title, program, vendor, billed_key = "codex", "Codex", "codex", "OpenAI", "CODEX_API_KEY"

    _FEATURES_OFF = (
        *("apps", "code_mode", "code_mode_only", "goals", "hooks", "image_generation", "memories", "multi_agent"),
        *("multi_agent_v2", "plugins", "shell_snapshot", "shell_tool", "sleep_tool", "tool_suggest", "view_image"),
    )
    _OVERRIDES = (
        *(f"features.{feature}=false" for feature in _FEATURES_OFF),
        *("tools.experimental_request_user_input.enabled=false", "tools.update_plan.enabled=false"),
        *('web_search="disabled"', "notify=[]", "project_doc_max_bytes=0", "skills.include_instructions=false"),
        *("include_permissions_instructions=false", "include_environment_context=false"),
    )
    _WITHOUT_TOOLS: ClassVar[dict[str, object]] = {
        **dict.fromkeys(("apply_patch_tool_type", "tool_mode", "multi_agent_version", "model_messages")),
        "shell_type": "disabled",
        "experimental_supported_tools": [],
        "supports_search_tool": False,
        "base_instructions": _SYSTEM_PROMPT,
    }

    def _arguments(self, folder: Path) -> list[str]:
        servers = ", ".join(f"{json.dumps(name)}={{enabled=false}}" for name in self._config.get("mcp_servers", ()))
        overrides = [*self._OVERRIDES, f"mcp_servers={{{servers}}}"]
        if self._models:
            (catalog := folder / "models.json").write_text(json.dumps({"models": self._models}))
            overrides.append(f"model_catalog_json={json.dumps(str(catalog), ensure_ascii=False)}")
        return [
            *("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"),
            *(word for override in overrides for word in ("-c", override)),
        ]

    def _environment(self) -> dict[str, str]:
        provider = self._config.get("model_providers", {}).get(self._config.get("model_provider"), {})
        # Keep a key that the user's configured provider needs.
        return chat_subprocess.environment({self.billed_key, "OPENAI_API_KEY"} - {provider.get("env_key")})

    def _parse_events(self, events: Sequence[dict[str, Any]]) -> tuple[ChatReply | None, str]:
        last = {event.get("type"): event for event in events}
        if failure := last.get("turn.failed"):
            return None, api_errors.error_cause(failure)
        items = (event.get("item") or {} for event in reversed(events))
        message = next((item for item in items if item.get("type") == "agent_message"), None)
        if message is None:
            return ChatReply("") if "turn.completed" in last else None, api_errors.error_cause(last.get("error"))
        usage = last.get("turn.completed", {}).get("usage") or {}
        return ChatReply(message["text"], usage.get("input_tokens") or None, usage.get("output_tokens") or None), ""

    @cached_property
    def _config(self) -> dict[str, Any]:
        path = user_path(os.environ.get("CODEX_HOME") or "~/.codex") / "config.toml"
        try:
            return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        except ValueError as error:
            raise ModelError(self._failure_message(f"{path} is not valid TOML ({error})", "Fix that file")) from error

    @cached_property
    def _models(self) -> list[dict[str, Any]]:
        """Return Codex's catalog of models, with every model's tools removed."""
        with chat_subprocess.empty_folder() as folder:
            done = self._run(["debug", "models"], "", folder)
        if done.returncode:
            raise ModelError(
                self._failure_message(_describe_exit(done), "Check that `codex debug models` works, or update Codex")
            )
        return [model | self._WITHOUT_TOOLS for event in _events(done.stdout) for model in event.get("models", ())]


AGENTS: dict[str, type[AgentChat]] = {agent.name: agent for agent in (ClaudeCodeChat, CodexChat)}


def _events(output: str) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects in JSON Lines output.

    A line may hold a list of objects, as in Claude Code's verbose mode.
    """
    for line in output.split("\n"):
        with suppress(ValueError):
            value = json.loads(line)
            yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict))


def _describe_exit(done: "subprocess.CompletedProcess[str]") -> str:
    """Describe a failed process by its exit code and its first error line, or else its last line of output."""
    lines = [line for line in (done.stdout + "\n" + done.stderr).splitlines() if line.strip()]
    message = next((line for line in lines if line.lower().startswith("error")), lines[-1] if lines else "")
    return f"it exited with {done.returncode}: {message}".rstrip(": ")
