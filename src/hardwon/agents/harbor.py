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

# Or importing it prints a banner into Harbor's display.
os.environ.setdefault("MSWEA_SILENT_STARTUP", "1")

from minisweagent import Model
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model
from minisweagent.utils.serialize import recursive_merge

from hardwon.agents.mini_unattended import MemoryConfig, Mode, UnattendedAgent, tokens_of

logger = logging.getLogger("hardwon")
TRAJECTORY = "mini-swe-agent.trajectory.json"
# The agents whose runs wait for their rewards, by trial. None where no plugin will come for them.
_WAITING: ContextVar[dict[UUID | None, "Agent"] | None] = ContextVar("waiting", default=None)


class MemoryAgentOptions(AgentOptions):
    memory: Mode = Field(Mode.LEARN, description="off; read, to brief the agent and learn nothing; or learn.")
    home: Path | None = Field(None, description="The store's folder. Default: HARDWON_HOME.")
    project: str | None = Field(None, description="Default: a SWE-bench task's repository, else the task's name.")
    domain: str | None = Field(None, description="Default: the dataset's name.")
    mini_config: list[str] | str = Field([], description="Files or key=value pairs, as for `mini -c`, over mini.yaml.")


class Agent(BaseAgent):
    """The loop, the model's key and the store stay on the host. Only commands go to the environment."""

    options_model = MemoryAgentOptions
    options: MemoryAgentOptions
    _folder: Path
    """The trial's."""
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
            # A trial that was to have memory and ran without would spoil a comparison.
            await asyncio.to_thread(lambda: self._open().close())
        self._config = self._read_config()
        # Loading LiteLLM takes seconds, which should not count against the agent's time.
        self._model = await asyncio.to_thread(get_model, self.model_name, self._config.get("model"))

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        config = self._config
        shell = _Shell(environment, asyncio.get_running_loop(), **config.get("environment", {}))
        await shell.look_around()
        settings = {**config["agent"], "output_path": self.logs_dir / TRAJECTORY, "memory": self._memory}
        agent = self._agent(self._model, shell, **settings)
        try:
            await asyncio.to_thread(agent.run, instruction)
        finally:
            # When time runs out, a thread cannot be stopped; it ends at its next command.
            shell.close()
            _describe(agent, context)
            if self.options.memory is Mode.LEARN and (waiting := _WAITING.get()) is not None:
                waiting[self.context_id] = self
            elif self.options.memory is Mode.LEARN:
                await self.learn()

    async def learn(self) -> None:
        """Learns the trial as it stands. Doing so again after the verifier adds the reward to the same run."""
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
    """Has each trial learned once its reward is known, and before its place goes to the next trial."""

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
    """A Harbor environment as mini-swe-agent's, to be called from another thread than the event loop's."""

    def __init__(self, environment: BaseEnvironment, loop: asyncio.AbstractEventLoop, **config: Any) -> None:
        super().__init__(**config)
        self._environment, self._loop = environment, loop
        self._machine: dict[str, str] = {}
        self._running: Future[ExecResult] | None = None
        self._is_closed = False

    async def look_around(self) -> None:
        found = await self._environment.exec("pwd; uname -s; uname -r; uname -v; uname -m", cwd=self.config.cwd or None)
        folder, *machine = (found.stdout or "").splitlines()[-5:] or [""]
        if found.return_code or len(machine) != 4:
            raise UsageError(f"The environment cannot run commands: {found.stderr or found.stdout}")
        self.config.cwd = folder
        self._machine = dict(zip(("system", "release", "version", "machine"), machine, strict=True))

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
        except (RuntimeError, TimeoutError) as error:  # How Harbor's environments tell that a command took too long.
            return {"output": "", "returncode": -1, "exception_info": str(error) or "The command timed out."}
        output = {"output": (done.stdout or "") + (done.stderr or ""), "returncode": done.return_code}
        self._check_finished(output)
        return {**output, "exception_info": ""}

    def get_template_vars(self, **kwargs: Any) -> dict[str, Any]:
        """Without the host's variables, which the parent would offer."""
        return {**self.config.model_dump(), **self._machine, **kwargs}

    def close(self) -> None:
        self._is_closed = True
        if self._running:
            self._running.cancel()


def _describe(agent: UnattendedAgent, context: AgentContext) -> None:
    tokens = [*map(tokens_of, agent.messages)]
    context.n_input_tokens = sum(prompt for prompt, _ in tokens)
    context.n_output_tokens = sum(reply for _, reply in tokens)
    context.cost_usd = agent.cost
    errors = [str(error) for error in agent.memory_errors]
    context.metadata = {
        "model_calls": agent.n_calls,
        "hardwon": {"conversation": agent.conversation, "told": list(agent.told), "errors": errors},
    }
