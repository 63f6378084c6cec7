"""mini-swe-agent for experiments, in which callbacks decide what the agent is told and what it may spend."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hardwon.agents.mini_unattended import Message, UnattendedAgent, append, tokens_of
from hardwon.core.errors import HardwonError
from hardwon.traces.json_fields import Fields


@dataclass(kw_only=True)
class ExperimentCallbacks:
    """The functions through which an experiment controls an agent."""

    at_start: Callable[[str], str]
    """Takes the task, and returns its briefing."""
    after: Callable[[str, str], str]
    """Takes a command and its output, and returns a further briefing."""
    before_call: Callable[[], object]
    """Raises if the model must not be called."""
    spend: Callable[[int, int], None]
    """Called with the token counts of each prompt and its reply."""
    error: HardwonError | None = None
    """The error that a callback raised. It is kept because a harness would mistake it for the agent's failure."""


class ControlledAgent(UnattendedAgent):
    """An agent that gets its briefings from `ExperimentCallbacks`, and reports its spending to them."""

    def __init__(self, *args: Any, callbacks: ExperimentCallbacks, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._callbacks = callbacks
        self._actions: list[str] = []

    def run(self, task: str = "", **kwargs: Any) -> dict[str, Any]:
        try:
            return super().run(task, **kwargs)
        except HardwonError as error:
            self._callbacks.error = error
            raise

    def query(self) -> Message:
        if not 0 < self.config.step_limit <= self.n_calls:
            self._callbacks.before_call()
        return super().query()

    def add_messages(self, *messages: Message) -> list[Message]:
        for message in messages:
            if any(tokens := tokens_of(message)):
                self._callbacks.spend(*tokens)
            if text := self._briefing_text(message):
                append(message, text)
        return super().add_messages(*messages)

    def _briefing_text(self, message: Message) -> str:
        extra = Fields(message).child("extra")
        if message.get("role") == "system":
            return self._callbacks.at_start(self.extra_template_vars["task"])
        if extra.get("actions") is not None:
            self._actions = [action.text("command") for action in extra.children("actions")]
        elif extra.has("raw_output") and self._actions:
            return self._callbacks.after(self._actions.pop(0), extra.text("raw_output"))
        return ""
