"""mini-swe-agent as an experiment runs it: what it is told, and what it may spend, are decided outside it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hardwon.agents.mini_unattended import Message, UnattendedAgent, append, tokens_of
from hardwon.core.errors import HardwonError
from hardwon.traces.json_fields import Fields


@dataclass(kw_only=True)
class ExperimentCallbacks:
    at_start: Callable[[str], str]
    """From the task to its briefing."""
    after: Callable[[str, str], str]
    """From a command and its output to a further one."""
    before_call: Callable[[], object]
    """Raises if the model must not be called."""
    spend: Callable[[int, int], None]
    """Told the tokens of each prompt and reply."""
    error: HardwonError | None = None
    """What one of these raised. A harness would take it for the agent's failure."""


class ControlledAgent(UnattendedAgent):
    def __init__(self, *args: Any, guide: ExperimentCallbacks, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._guide = guide
        self._actions: list[str] = []

    def run(self, task: str = "", **kwargs: Any) -> dict[str, Any]:
        try:
            return super().run(task, **kwargs)
        except HardwonError as error:
            self._guide.error = error
            raise

    def query(self) -> Message:
        if not 0 < self.config.step_limit <= self.n_calls:
            self._guide.before_call()
        return super().query()

    def add_messages(self, *messages: Message) -> list[Message]:
        for message in messages:
            if any(tokens := tokens_of(message)):
                self._guide.spend(*tokens)
            if text := self._guidance(message):
                append(message, text)
        return super().add_messages(*messages)

    def _guidance(self, message: Message) -> str:
        extra = Fields(message).child("extra")
        if message.get("role") == "system":
            return self._guide.at_start(self.extra_template_vars["task"])
        if extra.get("actions") is not None:
            self._actions = [action.text("command") for action in extra.children("actions")]
        elif extra.has("raw_output") and self._actions:
            return self._guide.after(self._actions.pop(0), extra.text("raw_output"))
        return ""
