"""Harbor's tasks, worked on by mini-swe-agent in whichever environment the configuration names."""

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
from hardwon.lab.experiment.config import DomainConfig, TransferConfig, expanded, located
from hardwon.lab.experiment.lesson_pools import Adviser
from hardwon.lab.experiment.trial import Trial, TrialKey, sample
from hardwon.lab.experiment.workspace import Keep, Workspace
from hardwon.signals.redaction import redact
from hardwon.signals.text_cleaning import count, shorten
from hardwon.traces.formats import mini_swe_agent
from hardwon.traces.json_fields import Fields
from hardwon.traces.json_stream import read_document
from hardwon.traces.log_origin import LogOrigin

# More than a few broken tasks explain. Something is wrong with all of them, such as the model's key.
_MOST_FAULTS = 10
_CAUSE_LENGTH = 200


class HarborTasks:
    content = ""
    """Harbor reads a task only when its trial begins."""

    def __init__(self, workspace: Workspace, config: TransferConfig, base: Path) -> None:
        assert config.harbor
        os.environ.setdefault("HARBOR_TELEMETRY", "0")
        with requiring_extra("harbor", "An experiment with a [harbor] table"):
            # By name, because it can be type-checked only where Harbor is installed.
            self._harbor = import_module("hardwon.agents.harbor_trials")
        self._workspace, self._config = workspace, config
        self._trials = self._harbor.Trials(config.harbor.environment)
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

    def run(self, keys: Sequence[TrialKey], model: str, advise: Callable[[TrialKey], Adviser], keep: Keep) -> None:
        faults: list[str] = []

        def attempt(key: TrialKey) -> None:
            if len(faults) < _MOST_FAULTS:
                try:
                    with advise(key) as adviser:
                        keep(*self._attempt(key, model, adviser))
                except SandboxError as error:
                    faults.append(f"{key.task} ({key.domain}): {shorten(redact(str(error)), _CAUSE_LENGTH)}")

        self._workspace.each(keys, attempt)
        if faults:
            advice = "List a task that never runs under its domain's `skip`."
            raise SandboxError("\n".join((f"Harbor could not grade {count(len(faults), 'trial')}:", *faults, advice)))

    def close(self) -> None:
        self._trials.close()

    def _attempt(self, key: TrialKey, model: str, adviser: Adviser) -> tuple[Trial, Run]:
        from hardwon.agents.mini_experiment import ExperimentCallbacks

        workspace, own = self._workspace, self._config.models[model]
        chat = workspace.agent(model, key)

        def spend(prompt_tokens: int, reply_tokens: int) -> None:
            usage = own.usage(prompt_tokens, reply_tokens)
            chat.meter.record(chat.caller, chat.project, chat.name, "agent", usage, chat.budget)

        guide = ExperimentCallbacks(
            at_start=adviser.at_start, after=adviser.after, before_call=workspace.left, spend=spend
        )
        agent = self._harbor.agent_config(own.name, mini_config(self._config, model, key))
        # The name is also the container's, so no two trials anywhere may share it.
        folder = workspace.folder.absolute() / "harbor" / key.arm / f"{key.id}-{secrets.token_hex(3)}"
        passed = self._trials.run(self._tasks[key.domain, key.task], agent, folder, guide, own.api_key)
        run = _run(folder)
        trial = Trial(key=key, passed=passed, steps=chat.budget.spent.calls or len(run.steps), agent=chat.budget.spent)
        return adviser.signed(trial), run


def source_of(domain: DomainConfig, base: Path) -> Path | str:
    return domain.dataset or located(domain.folder, base)


def mini_config(config: TransferConfig, model: str, key: TrialKey) -> list[str]:
    """The experiment keeps the cap and the prices, so mini-swe-agent's own are off."""
    own = config.models[model]
    sampling = {"temperature": own.temperature, "max_tokens": own.reply_tokens, "stop": own.stop or None}
    call = {"api_base": expanded(own.base_url), "timeout": own.timeout, "seed": key.seed(config.seed), **sampling}
    settings = {
        "agent.step_limit": config.steps,
        "agent.cost_limit": 0,
        "model.cost_tracking": "ignore_errors",
        **{f"model.model_kwargs.{name}": value for name, value in call.items() if value is not None},
    }
    given = config.harbor.mini_config if config.harbor else ()
    return [*given, *(f"{name}={json.dumps(value)}" for name, value in settings.items())]


def _run(folder: Path) -> Run:
    """From the agent's own trajectory, and nothing that the verifier wrote. A task of several steps has several."""
    paths = sorted(folder.glob("**/agent/*.trajectory.json"), key=lambda path: path.stat().st_mtime)
    runs = list(mini_swe_agent.read((Fields(read_document(path)) for path in paths), LogOrigin(None)))
    if not runs:
        raise SandboxError("The agent left no trajectory.")
    return replace(runs[0], steps=[step for run in runs for step in run.steps], conversation="")
