"""mini-swe-agent with memory as a Harbor agent, and the plugin that waits for the verifier before a run is learned.

harbor run -a hardwon.agents.harbor:Agent --plugin hardwon.agents.harbor:Rewards -m MODEL -p TASKS
"""

import asyncio
import logging
import os
from concurrent.futures import Future
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import UUID

from pydantic import Field

from hardwon.core.errors import HardwonError, UsageError
from hardwon.core.project_id import from_instance
from hardwon.memory import Memory
from hardwon.traces.harbor_folders import HarborTrial

try:
    from harbor.agents.base import BaseAgent
    from harbor.agents.options import AgentOptions
    from harbor.environments.base import BaseEnvironment, ExecResult
    from harbor.job import Job
    from harbor.models.agent.context import AgentContext
    from harbor.models.job.plugin import BaseJobPlugin
    from harbor.models.job.result import JobResult
    from harbor.trial.hooks import TrialHookEvent
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("This agent needs Python 3.12 and `hardwon[harbor]`.", name=error.name) from error

# Otherwise importing mini-swe-agent prints a banner into Harbor's display.
os.environ.setdefault("MSWEA_SILENT_STARTUP", "1")

from minisweagent import Model
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model
from minisweagent.utils.serialize import recursive_merge

from hardwon.agents.mini_unattended import MemoryConfig, Mode, UnattendedAgent, tokens_of

logger = logging.getLogger("hardwon")
TRAJECTORY = "mini-swe-agent.trajectory.json"
# The agents that are waiting for their rewards, by trial id. None if the `Rewards` plugin is not in use.
_WAITING: ContextVar[dict[UUID | None, "Agent"] | None] = ContextVar("waiting", default=None)


class MemoryAgentOptions(AgentOptions):
    memory: Mode = Field(Mode.LEARN, description="off; read, to brief the agent and learn nothing; or learn.")
    home: Path | None = Field(None, description="The store's folder. Default: HARDWON_HOME.")
    project: str | None = Field(None, description="Default: a SWE-bench task's repository, else the task's name.")
    domain: str | None = Field(None, description="Default: the dataset's name.")
    mini_config: list[str] | str = Field([], description="Files or key=value pairs, as for `mini -c`, over mini.yaml.")


class Agent(BaseAgent):
    """mini-swe-agent with memory, as a Harbor agent.

    The agent loop, the model's key and the store stay on the host. Only commands run in the environment.
    """

    options_model = MemoryAgentOptions
    options: MemoryAgentOptions
    _folder: Path
    """The trial's folder."""
    _memory: MemoryConfig
    _config: dict[str, Any]
    _model: Model

    @staticmethod
    def name() -> str:
        return "hardwon"

    def version(self) -> str:
        return version("hardwon")

    async def setup(self, environment: BaseEnvironment) -> None:
        options, trial = self.options, HarborTrial.holding(self.logs_dir)
        task = trial.task if trial else environment.environment_name
        self._folder = trial.folder if trial else self.logs_dir.parent
        self._memory = MemoryConfig(
            mode=Mode.OFF if options.memory is Mode.OFF else Mode.READ,
            home=options.home,
            project=options.project or from_instance(task) or task,
            domain=options.domain,
        )
        if options.memory is not Mode.OFF:
            # Fail now if the store does not open: a trial that silently ran without memory would spoil a comparison.
            await asyncio.to_thread(lambda: self._open().close())
        self._config = self._read_config()
        # Loading LiteLLM takes seconds, which should not count against the agent's time.
        self._model = await asyncio.to_thread(get_model, self.model_name, self._config.get("model"))

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        config = self._config
        shell = _Shell(environment, asyncio.get_running_loop(), **config.get("environment", {}))
        await shell.read_system_info()
        settings = {**config["agent"], "output_path": self.logs_dir / TRAJECTORY, "memory": self._memory}
        agent = self._agent(self._model, shell, **settings)
        try:
            await asyncio.to_thread(agent.run, instruction)
        finally:
            # A thread cannot be stopped on a timeout, so make its next command fail.
            shell.close()
            _report_usage(agent, context)
            if self.options.memory is Mode.LEARN and (waiting := _WAITING.get()) is not None:
                waiting[self.context_id] = self
            elif self.options.memory is Mode.LEARN:
                await self.learn()

    async def learn(self) -> None:
        """Learn the trial as it is now. Learning it again after the verifier adds the reward to the same run."""
        await asyncio.to_thread(self._learn)

    def _agent(self, *arguments: Any, **settings: Any) -> UnattendedAgent:
        return UnattendedAgent(*arguments, **settings)

    def _learn(self) -> None:
        try:
            with self._open() as memory:
                paths = [*self._folder.glob(f"agent/{TRAJECTORY}"), *self._folder.glob(f"steps/*/agent/{TRAJECTORY}")]
                for skipped in memory.learn(paths, domain=self._memory.domain).skipped:
                    logger.warning("%s: %s", skipped.path, skipped.reason)
        except HardwonError as error:
            logger.warning("%s The trial %s was not learned; `hardwon learn` takes it later.", error, self._folder)

    def _open(self) -> Memory:
        return Memory.open(self._memory.home, project=self._memory.project)

    def _read_config(self) -> dict[str, Any]:
        given = self.options.mini_config
        specs = ["mini.yaml", *([given] if isinstance(given, str) else given)]
        config = recursive_merge(*map(get_config_from_spec, specs))
        if "memory" in config["agent"]:
            raise UsageError("Set memory with Harbor's `--ak memory=...`, not in mini_config.")
        return config


class Rewards(BaseJobPlugin):
    """A Harbor plugin that learns each trial once its reward is known, before the next trial takes its slot."""

    async def on_job_start(self, job: Job) -> None:
        waiting: dict[UUID | None, Agent] = {}
        _WAITING.set(waiting)

        async def learn(event: TrialHookEvent) -> None:
            if agent := waiting.pop(event.trial_id, None):
                await agent.learn()

        job.on_trial_ended(learn)

    async def on_job_end(self, job_result: JobResult) -> None:
        _WAITING.set(None)


class _Shell(LocalEnvironment):
    """A mini-swe-agent environment that runs commands in a Harbor one. Call it from outside the event loop's thread."""

    def __init__(self, environment: BaseEnvironment, loop: asyncio.AbstractEventLoop, **config: Any) -> None:
        super().__init__(**config)
        self._environment, self._loop = environment, loop
        self._system_info: dict[str, str] = {}
        self._running: Future[ExecResult] | None = None
        self._is_closed = False

    async def read_system_info(self) -> None:
        """Read the environment's working folder and `uname` values, which prompt templates use."""
        found = await self._environment.exec("pwd; uname -s; uname -r; uname -v; uname -m", cwd=self.config.cwd or None)
        folder, *machine = (found.stdout or "").splitlines()[-5:] or [""]
        if found.return_code or len(machine) != 4:
            raise UsageError(f"The environment cannot run commands: {found.stderr or found.stdout}")
        self.config.cwd = folder
        self._system_info = dict(zip(("system", "release", "version", "machine"), machine, strict=True))

    def execute(self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None) -> dict[str, Any]:
        if self._is_closed:
            raise TimeoutError("Harbor has ended the agent's turn.")
        config = self.config
        call = self._environment.exec(
            action.get("command", ""), cwd or config.cwd, config.env, timeout or config.timeout
        )
        self._running = asyncio.run_coroutine_threadsafe(call, self._loop)
        try:
            done = self._running.result()
        except (RuntimeError, TimeoutError) as error:  # Harbor's environments raise these when a command times out.
            return {"output": "", "returncode": -1, "exception_info": str(error) or "The command timed out."}
        output = {"output": (done.stdout or "") + (done.stderr or ""), "returncode": done.return_code}
        self._check_finished(output)
        return {**output, "exception_info": ""}

    def get_template_vars(self, **kwargs: Any) -> dict[str, Any]:
        """Return the template variables. Unlike the parent class, leave out the host's environment variables."""
        return {**self.config.model_dump(), **self._system_info, **kwargs}

    def close(self) -> None:
        self._is_closed = True
        if self._running:
            self._running.cancel()


def _report_usage(agent: UnattendedAgent, context: AgentContext) -> None:
    """Write the agent's tokens, cost and use of memory to Harbor's context."""
    tokens = [*map(tokens_of, agent.messages)]
    context.n_input_tokens = sum(prompt for prompt, _ in tokens)
    context.n_output_tokens = sum(reply for _, reply in tokens)
    context.cost_usd = agent.cost
    errors = [str(error) for error in agent.memory_errors]
    context.metadata = {
        "model_calls": agent.n_calls,
        "hardwon": {"conversation": agent.conversation, "told": list(agent.told), "errors": errors},
    }
