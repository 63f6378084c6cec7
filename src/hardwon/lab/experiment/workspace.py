"""An experiment's folder: its configuration, its finished trials, and the stores, whose ledgers record its cost."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import filelock
import msgspec

from hardwon.core.errors import BudgetError, ModelError, RefusedError, UsageError
from hardwon.core.model_spending import Limit, Spending, Usage, total
from hardwon.core.progress import Progress
from hardwon.core.record import Kind
from hardwon.core.run import Run
from hardwon.core.settings import Settings
from hardwon.core.thread_pool import in_threads
from hardwon.flows.file_writing import write_user_file
from hardwon.flows.learning.read_logs import relocate_and_redact
from hardwon.flows.learning.report import Report
from hardwon.flows.models.metering import Meter, MeteredChat
from hardwon.lab.experiment.config import Config, ModelConfig, TransferConfig, expand_variables
from hardwon.lab.experiment.trial import Trial, TrialKey, collection_arm
from hardwon.memory import Memory
from hardwon.providers.chat import ChatReply, ChatRequest
from hardwon.providers.openai_endpoint import OpenAIChat
from hardwon.store import FILE_NAME, Store
from hardwon.store.sqlite import SqliteStore

logger = logging.getLogger("hardwon")
Content = TypeVar("Content")
SaveTrial = Callable[[Trial, Run], None]

CALLS = "calls"
"""The store that holds only the ledger and cache for calls made outside a memory: by agents and by the analysis."""
TRIAL = "trial-"
"""The prefix of the ledger project to which one trial's spending is charged."""
COLLECTING, ANALYSIS = "collecting", "analysis"
"""The ledger projects for runs that are made only to be learned, and for `hardwon analyze`."""
CORPUS = "corpus"
"""The project that holds a search experiment's experience."""
_CONFIG, _TASKS = "experiment.json", "tasks.json"
# Keys that may change when an experiment is resumed. Arms and models are compared one by one instead.
_MAY_CHANGE = {"arms", "models", "attempts", "skip", "max_tokens", "max_cost", "concurrency"}
_MAY_CHANGE |= {"base_url", "api_key_env", "timeout"}


@dataclass(frozen=True, slots=True)
class _Drawn:
    """The sampled tasks and a digest of their content, as `tasks.json` holds them."""

    tasks: list[tuple[str, str]]
    content: str


class Workspace:
    """An open experiment folder, locked against other processes. Threads may share it."""

    def __init__(self, folder: Path, config: Config, cleanup: ExitStack) -> None:
        self.folder, self.config = folder, config
        self._cleanup, self._lock = cleanup, threading.Lock()
        self._stores: dict[str, Store] = {}
        domains = config.domains if isinstance(config, TransferConfig) else ()
        self.skipped = {(domain.name, task) for domain in domains for task in domain.skip}

    @classmethod
    @contextmanager
    def open(cls, folder: Path, config: Config | None = None) -> Iterator[Self]:
        """Start or resume an experiment. If `config` is None, the folder must already hold one."""
        path = folder / _CONFIG
        if not path.is_file() and config is None:
            raise UsageError(f"{folder} holds no experiment. Name the folder that `hardwon experiment` wrote.")
        with ExitStack() as cleanup:
            _lock_folder(folder, cleanup)
            earlier: Config | None = _read(path, Config) if path.is_file() else None  # type: ignore[arg-type]
            config = config or earlier
            assert config
            # Nothing has run until the tasks are sampled, so until then the configuration may change freely.
            if earlier and (folder / _TASKS).is_file():
                _check_resumable(earlier, config, folder)
            write_json(path, config)
            yield cls(folder, config, cleanup)

    def pin_tasks(self, tasks: list[tuple[str, str]], content: str) -> None:
        """Save the domain and id of each task, and a digest of their content.

        Raises RefusedError if the folder was begun with other tasks, whose trials must not be mixed with these.
        """
        path, drawn = self.folder / _TASKS, _Drawn(tasks, content)
        if path.is_file() and _read(path, _Drawn) != drawn:
            raise RefusedError(f"{self.folder} was begun with other tasks. Put them back, or name a new folder.")
        write_json(path, drawn)

    def tasks(self) -> list[tuple[str, str]]:
        """Return the domain and id of each sampled task that is not skipped."""
        drawn = _read(path, _Drawn).tasks if (path := self.folder / _TASKS).is_file() else []
        return [task for task in drawn if task not in self.skipped]

    def save_trial(self, trial: Trial, run: Run) -> None:
        """Save a trial and its redacted run."""
        key, path = trial.key, self._path("runs", trial.key)
        write_json(
            path, relocate_and_redact(replace(run, id=key.id, project=key.domain, domain=key.domain, instance=key.task))
        )
        write_json(self._path("trials", key), trial)

    def trials(self, arm: str) -> list[Trial]:
        """Return an arm's saved trials, except those of skipped tasks and those beyond the configured attempts."""
        found = (_read(path, Trial) for path in (self.folder / "trials" / arm).glob("*.json"))
        counted = (trial for trial in found if (trial.key.domain, trial.key.task) not in self.skipped)
        return sorted(
            (trial for trial in counted if trial.key.attempt < self.config.attempts), key=lambda trial: trial.key
        )

    def run_trials(self, keys: Sequence[TrialKey], run_trial: Callable[[TrialKey], None]) -> None:
        """Call `run_trial` for each key, with the configured concurrency.

        After a failure, the calls in progress finish and no new one starts.
        """
        by_id = {key.id: key for key in keys}
        for _ in in_threads(lambda name: run_trial(by_id[name]), list(by_id), self.config.concurrency):
            pass

    def trial_recorder(self, keys: Sequence[TrialKey], progress: Progress) -> SaveTrial:
        """Return a callback that saves a trial and reports progress."""
        done = itertools.count(1)

        def save(trial: Trial, run: Run) -> None:
            self.save_trial(trial, run)
            progress(f"Running {trial.key.arm}", next(done), len(keys))

        return save

    def pending_trials(self, arm: str, tasks: Iterable[tuple[str, str]], attempts: int) -> list[TrialKey]:
        """Return the keys of an arm's trials that have not been saved yet."""
        keys = (TrialKey(arm, *task, attempt) for task in tasks for attempt in range(attempts))
        return [key for key in keys if not self._path("trials", key).is_file()]

    def run(self, key: TrialKey) -> Run:
        """Load the saved run of a trial."""
        return _read(self._path("runs", key), Run)

    def home(self, name: str) -> Path:
        """Return the folder of the store with this name."""
        return self.folder / "stores" / name

    def stores(self) -> list[str]:
        """Return the names of the stores in the workspace."""
        return sorted(path.parent.name for path in self.folder.glob(f"stores/*/{FILE_NAME}"))

    def store(self, name: str) -> Store:
        """Return the named store, opening or creating it on first use."""
        with self._lock:
            if name not in self._stores:
                self._stores[name] = SqliteStore(self.home(name))
                self._cleanup.callback(self._stores[name].close)
            return self._stores[name]

    def settings(self, model: str | None, **more: Any) -> Settings:
        """Build settings from the configuration. The user's own are ignored, so that they cannot affect a result."""
        embedding = self.config.embedding
        if model:
            chat = self.config.models[model]
            more |= {
                "llm_model": chat.name,
                "llm_base_url": expand_variables(chat.base_url),
                "llm_api_key": chat.api_key,
            }
            more |= {"llm_prompt_price": chat.prompt_price, "llm_reply_price": chat.reply_price}
            more |= {"llm_context_tokens": chat.context_tokens, "llm_timeout": chat.timeout}
        return Settings(
            embedding_model=embedding.name,
            embedding_base_url=expand_variables(embedding.base_url),
            embedding_api_key=embedding.api_key,
            embedding_price=embedding.prompt_price,
            llm_concurrency=self.config.concurrency,
            lifetimes=dict.fromkeys(Kind),
            **more,
        )

    def memory(self, name: str, model: str | None, project: str = "lab", **settings: Any) -> Memory:
        """Open a `Memory` on the named store, with one of the configured chat models or with none."""
        self.store(name)
        # The files of the current folder have nothing to do with the tasks.
        return Memory.open(
            self.home(name), project=project, settings=self.settings(model, **settings), checkout=self.home(name)
        )

    def chat(self, model: str, project: str) -> MeteredChat:
        """Return a chat model that charges `project`, limited to what remains of the spending cap."""
        settings = self.settings(model)
        chat = MeteredChat.of(Meter(self.store(CALLS), settings), settings.caller, project)
        assert chat
        return chat.within(self.remaining_budget())

    def agent(self, model: str, key: TrialKey) -> MeteredChat:
        """Return the chat model for a trial's agent: uncached, with the configured sampling and the trial's seed."""
        chat, model_config = self.chat(model, ledger_project(key)), self.config.models[model]
        endpoint = (
            model_config.name,
            expand_variables(model_config.base_url),
            model_config.api_key,
            model_config.timeout,
        )
        provider = _Sampled(*endpoint, sampling=model_config, seed=key.seed(self.config.seed))
        return _Uncached(provider, chat.meter, chat.caller, chat.project, chat.budget)

    def ledger(self) -> list[Spending]:
        """Return the spending entries of all the stores."""
        entries: list[Spending] = []
        for name in self.stores():
            with self.store(name).read(Settings().caller) as store:
                entries += store.spending.entries()
        return entries

    def spent(self) -> Usage:
        return total(entry.usage for entry in self.ledger())

    def remaining_budget(self) -> Limit:
        """Return what remains of the spending cap. Raises BudgetError if it is used up."""
        tokens, cost = self.config.max_tokens, self.config.max_cost
        if tokens is None and cost is None:
            return Limit()
        spent = self.spent()
        left = Limit(None if tokens is None else tokens - spent.tokens, None if cost is None else cost - spent.cost)
        if any(limit is not None and limit <= 0 for limit in left):
            raise BudgetError("The cap is reached.")
        return left

    def explain_stop(self, error: Exception) -> str:
        """Return an error's message, followed by how much of each cap is spent.

        The meter's own errors cannot name the configuration keys that set the budget.
        """
        spent, config = self.spent(), self.config
        caps = ("max_tokens", config.max_tokens, spent.tokens), ("max_cost", config.max_cost, round(spent.cost, 4))
        uses = (f"Of `{key}` = {limit:,}, {used:,} is spent." for key, limit, used in caps if limit is not None)
        return " ".join((str(error), *uses))

    def _path(self, kind: str, key: TrialKey) -> Path:
        return self.folder / kind / key.arm / f"{key.id}.json"


class _Uncached(MeteredChat):
    """A chat model that bypasses the reply cache.

    With the cache, a second attempt would copy the first, and one arm would get for free what another had paid for.
    """

    def complete(self, request: ChatRequest) -> ChatReply:
        return super().complete(request._replace(is_usable=lambda reply: False))


@dataclass(kw_only=True)
class _Sampled(OpenAIChat):
    """An endpoint that uses the configured sampling options. Its replies are plain text unless a schema is given."""

    sampling: ModelConfig
    seed: int

    def __post_init__(self) -> None:
        if self.sampling.reply_tokens:
            self._wanted_cap = self._allowed_cap = self.sampling.reply_tokens

    def _options(self, request: ChatRequest, cap: int) -> dict[str, Any]:
        sampling, options = self.sampling, super()._options(request, cap)
        options |= {"temperature": sampling.temperature} if "temperature" in options else {}
        options |= {} if sampling.reply_tokens else dict.fromkeys(("max_tokens", "max_completion_tokens"))
        options |= {"seed": self.seed} | (
            {} if request.schema else {"response_format": None, "stop": sampling.stop or None}
        )
        return {name: value for name, value in options.items() if value is not None}


def ledger_project(key: TrialKey) -> str:
    """Return the ledger project to which a trial's agent is charged."""
    return COLLECTING if key.arm.startswith(collection_arm("")) else TRIAL + key.id


def require_complete(report: Report) -> None:
    """Raise ModelError if learning stopped early, since a half-built memory must not be measured."""
    if report.skipped:
        logger.warning("Left out of the memory, %d in all: %s", len(report.skipped), report.skipped[0].reason)
    if report.stopped:
        raise ModelError(report.stopped)


def write_json(path: Path, content: object) -> None:
    """Write indented JSON to a file that only the user can read, creating its folder if needed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_user_file(path, mode=0o600) as file:
        file.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")


def _read(path: Path, content_type: type[Content]) -> Content:
    try:
        return msgspec.json.decode(path.read_bytes(), type=content_type)
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(f"Cannot read {path}: {error}. If it is a trial, delete it to have it run again.") from error


def _lock_folder(folder: Path, cleanup: ExitStack) -> None:
    """Create and lock the folder. Raises RefusedError if it holds unrelated files or is in use."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / _CONFIG).is_file() and any(path.name != "lock" for path in folder.iterdir()):
            raise RefusedError(f"{folder} holds other files. Name a new folder.")
        cleanup.enter_context(filelock.FileLock(folder / "lock", blocking=False))
    except filelock.Timeout as error:
        raise RefusedError(f"Another process is at work in {folder}.") from error
    except OSError as error:
        raise RefusedError(f"Cannot use the folder {folder}: {error.strerror}.") from error


def _check_resumable(earlier: Config, config: Config, folder: Path) -> None:
    """Raise RefusedError if the new configuration changes anything that the saved trials depend on."""
    old, new = _fixed_settings(earlier), _fixed_settings(config)
    # Arms and models may be added but not removed: a removed one could return changed, and mix with its old trials.
    if changed := [name for name, value in old.items() if new.get(name) != value]:
        raise RefusedError(f"{folder} was begun with another `{changed[0]}`. Put that back, or name a new folder.")


def _fixed_settings(config: Config) -> dict[str, object]:
    """Return the parts of a configuration that results depend on, by name."""

    def fixed_part(value: Any) -> Any:
        if isinstance(value, msgspec.Struct):
            return {
                name: fixed_part(member)
                for name, member in msgspec.structs.asdict(value).items()
                if name not in _MAY_CHANGE
            }
        return [*map(fixed_part, value)] if isinstance(value, list) else value

    models = {f"models.{name}": fixed_part(model) for name, model in config.models.items()}
    return {"family": type(config), **fixed_part(config), **models, **{f"arms.{arm.name}": arm for arm in config.arms}}
