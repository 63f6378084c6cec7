"""Run single Harbor trials for an experiment, from any thread."""

import asyncio
import threading
from collections.abc import Coroutine, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from harbor.environments.factory import EnvironmentFactory
from harbor.models.job.config import DatasetConfig
from harbor.models.trial.config import AgentConfig, EnvironmentConfig, TaskConfig, TrialConfig
from harbor.trial.trial import Trial

from hardwon.agents import harbor
from hardwon.agents.mini_experiment import ControlledAgent, ExperimentCallbacks
from hardwon.core.errors import SandboxError, UsageError
from hardwon.core.run import Outcome
from hardwon.traces.harbor_folders import outcome_of

Result = TypeVar("Result")

# These are not passed as agent options, because Harbor writes those to disk.
_CALLBACKS_AND_KEY: ContextVar[tuple[ExperimentCallbacks, str]] = ContextVar("callbacks_and_key")


class ExperimentAgent(harbor.Agent):
    """A Harbor agent whose briefings and spending are controlled by the experiment's callbacks."""

    def _agent(self, *arguments: Any, **settings: Any) -> ControlledAgent:
        callbacks, key = _CALLBACKS_AND_KEY.get()
        self._model.query = partial(self._model.query, api_key=key or "none")  # type: ignore[method-assign]
        return ControlledAgent(*arguments, callbacks=callbacks, **settings)


def dataset_config(source: Path | str) -> DatasetConfig:
    """Return the configuration for a folder of tasks, or for a registry name with an optional `@version`."""
    if isinstance(source, Path):
        return DatasetConfig(path=source)
    name, _, version = source.partition("@")
    return (
        DatasetConfig(name=name, ref=version or None)
        if "/" in name
        else DatasetConfig(name=name, version=version or None)
    )


def environment_config(table: Mapping[str, Any]) -> EnvironmentConfig:
    """Validate a table of environment settings, and return it as Harbor's configuration."""
    # Harbor itself ignores unknown keys.
    if unknown := table.keys() - EnvironmentConfig.model_fields.keys():
        raise UsageError(f"Harbor's environments have no setting {min(unknown)}.")
    try:
        EnvironmentFactory.validate_options(config := EnvironmentConfig.model_validate(dict(table)))
    except (ValueError, ImportError) as error:
        raise UsageError(f"Harbor refuses the environment: {error}") from error
    return config


def agent_config(model: str, mini_config: Sequence[str]) -> AgentConfig:
    options = {"memory": "off", "mini_config": list(mini_config)}
    return AgentConfig(
        import_path=f"{__name__}:{ExperimentAgent.__name__}", model_name=f"openai/{model}", kwargs=options
    )


class TrialRunner:
    """Runs trials on one background event loop, since Harbor's environments share locks and clients."""

    def __init__(self, environment: Mapping[str, Any]) -> None:
        self._environment = config = environment_config(environment)
        try:
            EnvironmentFactory.run_preflight(config.type, config.import_path, config.kwargs)
        except SystemExit as error:  # Harbor exits if Docker or a credential is missing.
            raise SandboxError(f"Harbor cannot use the environment: {error}") from error
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def tasks(self, source: Path | str) -> dict[str, TaskConfig]:
        """Return a dataset's tasks by name."""
        try:
            found = self._wait(dataset_config(source).get_task_configs())
        except Exception as error:  # Each of Harbor's registries has errors of its own.
            raise UsageError(f"Harbor cannot list the tasks of {source}: {error}") from error
        return {task.get_task_id().get_name(): task for task in found}

    def run(
        self, task: TaskConfig, agent: AgentConfig, folder: Path, callbacks: ExperimentCallbacks, api_key: str
    ) -> bool:
        """Run a trial, and return whether it passed. Raises SandboxError if Harbor gives it no valid reward."""
        config = TrialConfig(
            task=task, agent=agent, environment=self._environment, trials_dir=folder.parent, trial_name=folder.name
        )

        async def run_trial() -> Any:
            _CALLBACKS_AND_KEY.set((callbacks, api_key))
            return await (await Trial.create(config)).run()

        try:
            result = self._wait(run_trial())
        except Exception as error:  # The task could not be fetched or read.
            raise SandboxError(f"{type(error).__name__}: {error}") from error
        if callbacks.error:
            raise callbacks.error
        if not result.reward_valid:
            causes = (f"{each.exception_type}: {each.exception_message}" for each in result.recorded_exceptions())
            raise SandboxError(next(causes, "The verifier gave no reward."))
        return outcome_of(result.verifier_result.rewards) is Outcome.SUCCESS

    def close(self) -> None:
        """Stop the event loop. Running trials, as after Ctrl-C, are cancelled so that their containers are removed."""

        async def cancel() -> None:
            running = asyncio.all_tasks() - {asyncio.current_task()}
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

        self._wait(cancel())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _wait(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
