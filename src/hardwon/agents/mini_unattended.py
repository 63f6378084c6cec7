"""mini-swe-agent's plain agent with memory. It runs every command without asking; `hardwon.agents.mini` asks."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from enum import auto
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from hardwon.core.briefing import Briefing
from hardwon.core.enum_base import Choice
from hardwon.core.errors import HardwonError
from hardwon.core.run import Step
from hardwon.flows.advising.task import Task, new_id
from hardwon.memory import Memory
from hardwon.traces.formats import mini_swe_agent
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.tool_results import mini_result

try:
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.environments.local import LocalEnvironment
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("This agent needs the extra `hardwon[mini-swe-agent]`.", name=error.name) from error

logger = logging.getLogger("hardwon")
Message = dict[str, Any]


class Mode(Choice):
    """How the agent uses memory."""

    OFF = auto()
    READ = auto()
    """The agent is briefed, and nothing is learned."""
    LEARN = auto()


class MemoryConfig(BaseModel):
    """`agent.memory` in mini-swe-agent's configuration."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    mode: Mode = Mode.LEARN
    home: Path | None = None
    """The store's folder, by default `HARDWON_HOME`."""
    project: str | None = None
    """The project's id. By default it is that of the folder in which commands run."""
    domain: str | None = None

    @field_validator("mode", mode="before")
    @classmethod
    def _parse_off(cls, value: object) -> object:
        return Mode.OFF if value is False else value  # YAML reads a bare `off` as false.


class UnattendedAgent(DefaultAgent):
    """mini-swe-agent's `DefaultAgent` with memory.

    Briefings are appended to messages after rendering. They never pass through a template, which would run them as
    Jinja.
    """

    def __init__(self, *args: Any, memory: MemoryConfig | dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.memory_config = MemoryConfig.model_validate(memory or {})
        self.conversation = ""
        """The id of the latest run, under which `hardwon why` shows what it was told."""
        self.told: list[str] = []
        """The ids of the records that the agent was given in the latest run."""
        self._errors: list[HardwonError] = []
        self._memory: Memory | None = None
        self._tasks: list[Task] = []
        self._commands: list[str] = []
        self._cleanup = ExitStack()

    @property
    def memory_errors(self) -> list[HardwonError]:
        """The memory errors of the latest run. Each was logged, and the run continued."""
        return [*self._errors, *(error for task in self._tasks for error in task.errors)]

    def run(self, task: str = "", **kwargs: Any) -> dict[str, Any]:
        self.conversation, self.told, self._errors, self._tasks, self._commands = new_id(), [], [], [], []
        with self._cleanup:
            self._memory = self._open()
            try:
                return super().run(task, **kwargs)
            finally:
                self._learn()

    def add_messages(self, *messages: Message) -> list[Message]:
        for message in messages if self._memory else ():
            if briefing := self._briefing_for(message):
                self.told += (item.id for item in briefing.items)
                append(message, briefing.text)
        return super().add_messages(*messages)

    def serialize(self, *extra_dicts: Message) -> dict[str, Any]:
        info = {"conversation": self.conversation, "domain": self.memory_config.domain, "cwd": self._folder}
        return super().serialize({"info": {"hardwon": info}}, *extra_dicts)

    @property
    def _is_local(self) -> bool:
        return type(self.env).execute is LocalEnvironment.execute

    @property
    def _folder(self) -> str:
        folder = str(getattr(self.env.config, "cwd", ""))
        return str(Path(folder).resolve()) if self._is_local else folder

    def _open(self) -> Memory | None:
        config = self.memory_config
        if config.mode is Mode.OFF:
            return None
        try:
            project = config.project or (self._folder if self._is_local else None)
            memory = self._cleanup.enter_context(Memory.open(config.home, project=project))
        except HardwonError as error:
            self._log_error(error, "The agent goes on without memory.")
            return None
        return None if memory.settings.disable else memory

    def _briefing_for(self, message: Message) -> Briefing:
        extra = Fields(message).child("extra")
        if message.get("role") == "system" and not self._tasks:
            return self._begin(self.extra_template_vars["task"])
        if extra.text("interrupt_type") == "UserNewTask":
            return self._begin(Fields(message).content("content").partition(":")[2].strip())
        if extra.get("actions") is not None:
            self._commands = [action.text("command") for action in extra.children("actions")]
        elif extra.has("raw_output") and self._commands and self._tasks:
            command, exception = self._commands.pop(0), extra.text("exception_info")
            result = mini_result(extra.text("raw_output"), extra.integer("returncode"), exception)
            if "not executed" not in exception:
                step = Step(action=command, observation=result.output, exit_code=result.exit_code, error=result.error)
                return self._tasks[-1].observe(step)
        return Briefing()

    def _begin(self, text: str) -> Briefing:
        assert self._memory
        task = self._memory.task(
            text, conversation=self.conversation, agent=mini_swe_agent.NAME, cwd=self._folder or None, learn=False
        )
        self._tasks.append(self._cleanup.enter_context(task))
        return task.briefing

    def _learn(self) -> None:
        """Learn the run from its serialised trajectory, so that learning the saved file later gives the same run."""
        if self._memory and self.memory_config.mode is Mode.LEARN:
            runs = mini_swe_agent.read(iter([Fields(self.serialize())]), LogOrigin(None))
            try:
                self._memory.learn(replace(run, project="") for run in runs if run.steps)
            except HardwonError as error:
                self._log_error(error, "The run was not learned; `hardwon learn` takes its trajectory later.")

    def _log_error(self, error: HardwonError, consequence: str) -> None:
        self._errors.append(error)
        logger.warning("%s %s", error, consequence)


def tokens_of(message: Message) -> tuple[int, int]:
    """Return the prompt and reply token counts of a model's message, or zeros for any other message."""
    usage = Fields(message).child("extra.response.usage", "usage")
    return usage.integer("prompt_tokens", "input_tokens") or 0, usage.integer("completion_tokens", "output_tokens") or 0


def append(message: Message, text: str) -> None:
    """Append text to a message of the chat or the responses API, whether its content is a string or a list of parts."""
    key = "output" if "output" in message else "content"
    if not isinstance(message[key], list):
        message[key] = f"{message[key] or ''}\n\n{text}"
    elif parts := [part for part in message[key] if "text" in part]:
        parts[-1]["text"] += f"\n\n{text}"
    else:
        message[key].append({"type": "text", "text": text})
