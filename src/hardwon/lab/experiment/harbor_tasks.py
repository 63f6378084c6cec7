"""Run Harbor's tasks with mini-swe-agent, in the environment that the configuration names."""

import json
import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from hardwon.core.errors import SandboxError, UsageError
from hardwon.core.optional_dependencies import requiring_extra
from hardwon.core.run import Run
from hardwon.lab.experiment.config import DomainConfig, TransferConfig, expand_variables, resolve_folder
from hardwon.lab.experiment.lesson_pools import Adviser
from hardwon.lab.experiment.trial import Trial, TrialKey, sample
from hardwon.lab.experiment.workspace import SaveTrial, Workspace
from hardwon.signals.redaction import redact
from hardwon.signals.text_cleaning import count, shorten
from hardwon.traces.formats import mini_swe_agent
from hardwon.traces.json_fields import Fields
from hardwon.traces.json_stream import read_document
from hardwon.traces.log_origin import LogOrigin

# Stop after this many errors: the cause is then probably common to all tasks, such as a wrong API key.
_MAX_ERRORS = 10
_CAUSE_LENGTH = 200


class HarborTasks:
    """The `TaskRunner` for Harbor's tasks."""

    content = ""
    """There is no digest of the tasks, because Harbor reads each only when its trial begins."""

    def __init__(self, workspace: Workspace, config: TransferConfig, base: Path) -> None:
        assert config.harbor
        os.environ.setdefault("HARBOR_TELEMETRY", "0")
        with requiring_extra("harbor", "An experiment with a [harbor] table"):
            # Imported by name, because it can be type-checked only where Harbor is installed.
            self._harbor = import_module("hardwon.agents.harbor_trials")
        self._workspace, self._config = workspace, config
        self._trials = self._harbor.TrialRunner(config.harbor.environment)
        self._tasks: dict[tuple[str, str], Any] = {}
        for domain in config.domains:
            if not (found := self._trials.tasks(source := source_of(domain, base))):
                raise UsageError(f"{source} holds no task of Harbor's.")
            self._tasks |= {
                (domain.name, name): found[name] for name in sample(found, domain.tasks, config.seed, source)
            }

    @property
    def tasks(self) -> list[tuple[str, str]]:
        return list(self._tasks)

    def run(self, keys: Sequence[TrialKey], model: str, advise: Callable[[TrialKey], Adviser], save: SaveTrial) -> None:
        errors: list[str] = []

        def attempt(key: TrialKey) -> None:
            if len(errors) < _MAX_ERRORS:
                try:
                    with advise(key) as adviser:
                        save(*self._attempt(key, model, adviser))
                except SandboxError as error:
                    errors.append(f"{key.task} ({key.domain}): {shorten(redact(str(error)), _CAUSE_LENGTH)}")

        self._workspace.run_trials(keys, attempt)
        if errors:
            advice = "List a task that never runs under its domain's `skip`."
            raise SandboxError("\n".join((f"Harbor could not grade {count(len(errors), 'trial')}:", *errors, advice)))

    def close(self) -> None:
        self._trials.close()

    def _attempt(self, key: TrialKey, model: str, adviser: Adviser) -> tuple[Trial, Run]:
        from hardwon.agents.mini_experiment import ExperimentCallbacks

        workspace, model_config = self._workspace, self._config.models[model]
        chat = workspace.agent(model, key)

        def spend(prompt_tokens: int, reply_tokens: int) -> None:
            usage = model_config.usage(prompt_tokens, reply_tokens)
            chat.meter.record(chat.caller, chat.project, chat.name, "agent", usage, chat.budget)

        callbacks = ExperimentCallbacks(
            at_start=adviser.at_start, after=adviser.after, before_call=workspace.remaining_budget, spend=spend
        )
        agent = self._harbor.agent_config(model_config.name, mini_config(self._config, model, key))
        # The name is also the container's, so no two trials anywhere may share it.
        folder = workspace.folder.absolute() / "harbor" / key.arm / f"{key.id}-{secrets.token_hex(3)}"
        passed = self._trials.run(self._tasks[key.domain, key.task], agent, folder, callbacks, model_config.api_key)
        run = _read_run(folder)
        trial = Trial(key=key, passed=passed, steps=chat.budget.spent.calls or len(run.steps), agent=chat.budget.spent)
        return adviser.annotate(trial), run


def source_of(domain: DomainConfig, base: Path) -> Path | str:
    """Return the name of a domain's dataset, or else its folder."""
    return domain.dataset or resolve_folder(domain.folder, base)


def mini_config(config: TransferConfig, model: str, key: TrialKey) -> list[str]:
    """Return mini-swe-agent's settings for a trial. Its cost limit is off, as the experiment enforces its own cap."""
    model_config = config.models[model]
    sampling = {
        "temperature": model_config.temperature,
        "max_tokens": model_config.reply_tokens,
        "stop": model_config.stop or None,
    }
    call = {
        "api_base": expand_variables(model_config.base_url),
        "timeout": model_config.timeout,
        "seed": key.seed(config.seed),
        **sampling,
    }
    settings = {
        "agent.step_limit": config.steps,
        "agent.cost_limit": 0,
        "model.cost_tracking": "ignore_errors",
        **{f"model.model_kwargs.{name}": value for name, value in call.items() if value is not None},
    }
    given = config.harbor.mini_config if config.harbor else ()
    return [*given, *(f"{name}={json.dumps(value)}" for name, value in settings.items())]


def _read_run(folder: Path) -> Run:
    """Read a trial's run from the agent's trajectory, ignoring whatever the verifier wrote.

    A multi-step task has several trajectories, which are joined.
    """
    paths = sorted(folder.glob("**/agent/*.trajectory.json"), key=lambda path: path.stat().st_mtime)
    runs = list(mini_swe_agent.read((Fields(read_document(path)) for path in paths), LogOrigin(None)))
    if not runs:
        raise SandboxError("The agent left no trajectory.")
    return replace(runs[0], steps=[step for run in runs for step in run.steps], conversation="")
