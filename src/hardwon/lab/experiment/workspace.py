"""An experiment's folder: its configuration, each finished trial, and the stores, whose ledgers add up to its cost."""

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
from hardwon.lab.experiment.config import Config, ModelConfig, TransferConfig, expanded
from hardwon.lab.experiment.trial import Trial, TrialKey, collecting
from hardwon.memory import Memory
from hardwon.providers.chat import ChatReply, ChatRequest
from hardwon.providers.openai_endpoint import OpenAIChat
from hardwon.store import FILE_NAME, Store
from hardwon.store.sqlite import SqliteStore

logger = logging.getLogger("hardwon")
Content = TypeVar("Content")
Keep = Callable[[Trial, Run], None]

CALLS = "calls"
"""The store that is only the ledger and cache of the calls that no memory makes: the agents', and the analysis's."""
TRIAL = "trial-"
"""In a ledger, begins the project of what was spent for one trial."""
COLLECTING, ANALYSIS = "collecting", "analysis"
"""The projects of what was spent on runs that are only learned, and by `hardwon analyze`."""
CORPUS = "corpus"
"""The project of a search's experience."""
_CONFIG, _TASKS = "experiment.json", "tasks.json"
# What may differ when an experiment is resumed, since no result depends on it.
_FREE = {"arms", "models", "attempts", "skip", "max_tokens", "max_cost", "concurrency"}
_FREE |= {"base_url", "api_key_env", "timeout"}


@dataclass(frozen=True, slots=True)
class _Drawn:
    tasks: list[tuple[str, str]]
    content: str


class Workspace:
    """Threads may share it."""

    def __init__(self, folder: Path, config: Config, cleanup: ExitStack) -> None:
        self.folder, self.config = folder, config
        self._cleanup, self._lock = cleanup, threading.Lock()
        self._stores: dict[str, Store] = {}
        domains = config.domains if isinstance(config, TransferConfig) else ()
        self.skipped = {(domain.name, task) for domain in domains for task in domain.skip}

    @classmethod
    @contextmanager
    def open(cls, folder: Path, config: Config | None = None) -> Iterator[Self]:
        """Starts or resumes an experiment. Without a configuration, the folder must hold one."""
        path = folder / _CONFIG
        if not path.is_file() and config is None:
            raise UsageError(f"{folder} holds no experiment. Name the folder that `hardwon experiment` wrote.")
        with ExitStack() as cleanup:
            _claim(folder, cleanup)
            earlier: Config | None = _read(path, Config) if path.is_file() else None  # type: ignore[arg-type]
            config = config or earlier
            assert config
            # Until tasks are drawn nothing has run, and a mistake in the configuration may be put right.
            if earlier and (folder / _TASKS).is_file():
                _check_resumable(earlier, config, folder)
            write_json(path, config)
            yield cls(folder, config, cleanup)

    def fix_tasks(self, tasks: list[tuple[str, str]], content: str) -> None:
        """Notes the domain and id of each task, and a digest of what they say. Trials of other tasks must not mix."""
        path, drawn = self.folder / _TASKS, _Drawn(tasks, content)
        if path.is_file() and _read(path, _Drawn) != drawn:
            raise RefusedError(f"{self.folder} was begun with other tasks. Put them back, or name a new folder.")
        write_json(path, drawn)

    def tasks(self) -> list[tuple[str, str]]:
        """Those that count."""
        drawn = _read(path, _Drawn).tasks if (path := self.folder / _TASKS).is_file() else []
        return [task for task in drawn if task not in self.skipped]

    def keep(self, trial: Trial, run: Run) -> None:
        key, path = trial.key, self._path("runs", trial.key)
        write_json(
            path, relocate_and_redact(replace(run, id=key.id, project=key.domain, domain=key.domain, instance=key.task))
        )
        write_json(self._path("trials", key), trial)

    def trials(self, arm: str) -> list[Trial]:
        found = (_read(path, Trial) for path in (self.folder / "trials" / arm).glob("*.json"))
        kept = (trial for trial in found if (trial.key.domain, trial.key.task) not in self.skipped)
        return sorted((trial for trial in kept if trial.key.attempt < self.config.attempts), key=lambda own: own.key)

    def each(self, keys: Sequence[TrialKey], do: Callable[[TrialKey], None]) -> None:
        """As many at once as the configuration says. After a failure, those under way end and no other begins."""
        by_id = {key.id: key for key in keys}
        for _ in in_threads(lambda name: do(by_id[name]), list(by_id), self.config.concurrency):
            pass

    def trial_recorder(self, keys: Sequence[TrialKey], progress: Progress) -> Keep:
        done = itertools.count(1)

        def keep(trial: Trial, run: Run) -> None:
            self.keep(trial, run)
            progress(f"Running {trial.key.arm}", next(done), len(keys))

        return keep

    def due(self, arm: str, tasks: Iterable[tuple[str, str]], attempts: int) -> list[TrialKey]:
        keys = (TrialKey(arm, *task, attempt) for task in tasks for attempt in range(attempts))
        return [key for key in keys if not self._path("trials", key).is_file()]

    def run(self, key: TrialKey) -> Run:
        return _read(self._path("runs", key), Run)

    def home(self, name: str) -> Path:
        return self.folder / "stores" / name

    def stores(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob(f"stores/*/{FILE_NAME}"))

    def store(self, name: str) -> Store:
        with self._lock:
            if name not in self._stores:
                self._stores[name] = SqliteStore(self.home(name))
                self._cleanup.callback(self._stores[name].close)
            return self._stores[name]

    def settings(self, model: str | None, **more: Any) -> Settings:
        """None of the user's own: the configuration alone decides a result."""
        embedding = self.config.embedding
        if model:
            chat = self.config.models[model]
            more |= {"llm_model": chat.name, "llm_base_url": expanded(chat.base_url), "llm_api_key": chat.api_key}
            more |= {"llm_prompt_price": chat.prompt_price, "llm_reply_price": chat.reply_price}
            more |= {"llm_context_tokens": chat.context_tokens, "llm_timeout": chat.timeout}
        return Settings(
            embedding_model=embedding.name,
            embedding_base_url=expanded(embedding.base_url),
            embedding_api_key=embedding.api_key,
            embedding_price=embedding.prompt_price,
            llm_concurrency=self.config.concurrency,
            lifetimes=dict.fromkeys(Kind),
            **more,
        )

    def memory(self, name: str, model: str | None, project: str = "lab", **settings: Any) -> Memory:
        self.store(name)
        # The files of the current folder have nothing to do with the tasks.
        return Memory.open(
            self.home(name), project=project, settings=self.settings(model, **settings), checkout=self.home(name)
        )

    def chat(self, model: str, project: str) -> MeteredChat:
        """Within what is left of the cap."""
        settings = self.settings(model)
        chat = MeteredChat.of(Meter(self.store(CALLS), settings), settings.caller, project)
        assert chat
        return chat.within(self.left())

    def agent(self, model: str, key: TrialKey) -> MeteredChat:
        """The model as it works on one trial."""
        chat, own = self.chat(model, account(key)), self.config.models[model]
        endpoint = own.name, expanded(own.base_url), own.api_key, own.timeout
        provider = _Sampled(*endpoint, sampling=own, seed=key.seed(self.config.seed))
        return _Uncached(provider, chat.meter, chat.caller, chat.project, chat.budget)

    def ledger(self) -> list[Spending]:
        """Of all the stores."""
        entries: list[Spending] = []
        for name in self.stores():
            with self.store(name).read(Settings().caller) as store:
                entries += store.spending.entries()
        return entries

    def spent(self) -> Usage:
        return total(entry.usage for entry in self.ledger())

    def left(self) -> Limit:
        """Raises BudgetError if nothing is."""
        tokens, cost = self.config.max_tokens, self.config.max_cost
        if tokens is None and cost is None:
            return Limit()
        spent = self.spent()
        left = Limit(None if tokens is None else tokens - spent.tokens, None if cost is None else cost - spent.cost)
        if any(most is not None and most <= 0 for most in left):
            raise BudgetError("The cap is reached.")
        return left

    def explained(self, error: Exception) -> str:
        """Why the work stopped. The meter knows of a budget, and not of the keys that set it."""
        spent, config = self.spent(), self.config
        caps = ("max_tokens", config.max_tokens, spent.tokens), ("max_cost", config.max_cost, round(spent.cost, 4))
        uses = (f"Of `{key}` = {most:,}, {used:,} is spent." for key, most, used in caps if most is not None)
        return " ".join((str(error), *uses))

    def _path(self, kind: str, key: TrialKey) -> Path:
        return self.folder / kind / key.arm / f"{key.id}.json"


class _Uncached(MeteredChat):
    """Or a second attempt would copy the first, and an arm would get for nothing what another had paid for."""

    def complete(self, request: ChatRequest) -> ChatReply:
        return super().complete(request._replace(is_usable=lambda reply: False))


@dataclass(kw_only=True)
class _Sampled(OpenAIChat):
    """Its replies are drawn as the configuration says, and are plain text unless a schema is given."""

    sampling: ModelConfig
    seed: int

    def __post_init__(self) -> None:
        if self.sampling.reply_tokens:
            self._wanted_cap = self._allowed_cap = self.sampling.reply_tokens

    def _options(self, request: ChatRequest, cap: int) -> dict[str, Any]:
        own, options = self.sampling, super()._options(request, cap)
        options |= {"temperature": own.temperature} if "temperature" in options else {}
        options |= {} if own.reply_tokens else dict.fromkeys(("max_tokens", "max_completion_tokens"))
        options |= {"seed": self.seed} | ({} if request.schema else {"response_format": None, "stop": own.stop or None})
        return {name: value for name, value in options.items() if value is not None}


def account(key: TrialKey) -> str:
    """The project, in a ledger, of what a trial's agent spends."""
    return COLLECTING if key.arm.startswith(collecting("")) else TRIAL + key.id


def finished(report: Report) -> None:
    """A memory that is half built must not be measured."""
    if report.skipped:
        logger.warning("Left out of the memory, %d in all: %s", len(report.skipped), report.skipped[0].reason)
    if report.stopped:
        raise ModelError(report.stopped)


def write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_user_file(path, mode=0o600) as file:
        file.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")


def _read(path: Path, shape: type[Content]) -> Content:
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(f"Cannot read {path}: {error}. If it is a trial, delete it to have it run again.") from error


def _claim(folder: Path, cleanup: ExitStack) -> None:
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
    old, new = _binding(earlier), _binding(config)
    # An arm or a model may be added. One that is taken away could come back changed, beside its old trials.
    if changed := [name for name, value in old.items() if new.get(name) != value]:
        raise RefusedError(f"{folder} was begun with another `{changed[0]}`. Put that back, or name a new folder.")


def _binding(config: Config) -> dict[str, object]:
    """What results depend on."""

    def bound(value: Any) -> Any:
        if isinstance(value, msgspec.Struct):
            return {name: bound(own) for name, own in msgspec.structs.asdict(value).items() if name not in _FREE}
        return [*map(bound, value)] if isinstance(value, list) else value

    models = {f"models.{name}": bound(model) for name, model in config.models.items()}
    return {"family": type(config), **bound(config), **models, **{f"arms.{arm.name}": arm for arm in config.arms}}
