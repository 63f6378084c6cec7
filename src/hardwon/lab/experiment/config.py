"""The schema and validation of an experiment's TOML configuration. docs/experiments.md describes every key."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from hardwon.core.errors import UsageError
from hardwon.core.home_directory import user_path
from hardwon.core.lesson import LESSON_KINDS, Domains, Method, Recipe
from hardwon.core.model_spending import Usage, priced
from hardwon.core.record import Kind
from hardwon.core.settings import DEFAULT_MODEL
from hardwon.core.text_encoding import decode

BASELINE = "no-memory"
"""The name of the arm without memory, which every experiment has."""
LABELS = "labels"
"""The `source` that takes experience from the past tasks' gold artifacts, instead of from an agent's runs."""

_Name = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9][\w.-]{0,63}$")]
_Count = Annotated[int, msgspec.Meta(ge=1)]
_Amount = Annotated[float, msgspec.Meta(ge=0)]
_Seconds = Annotated[float, msgspec.Meta(gt=0)]


class _Table(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    pass


class EndpointConfig(_Table, frozen=True, kw_only=True):
    """The `[embedding]` table, and the keys that chat models share with it."""

    name: str = DEFAULT_MODEL
    base_url: str = ""
    api_key_env: str = ""
    """The name of the environment variable that holds the API key. The key itself is never saved."""
    prompt_price: _Amount = 0

    @property
    def api_key(self) -> str:
        return expand_variables(f"${{{self.api_key_env}}}") if self.api_key_env else ""


class ModelConfig(EndpointConfig, frozen=True, kw_only=True):
    """A chat model under `[models]`."""

    name: str
    base_url: str
    reply_price: _Amount = 0
    context_tokens: _Count = 3000
    timeout: _Seconds = 180
    temperature: _Amount | None = None
    reply_tokens: _Count | None = None
    stop: tuple[str, ...] = ()
    """`temperature`, `reply_tokens` and `stop` apply only to the agent's own replies."""

    def usage(self, prompt_tokens: int, reply_tokens: int) -> Usage:
        """Return the usage of one call, at this model's prices."""
        return priced(prompt_tokens, reply_tokens, self.prompt_price, self.reply_price)


class DomainConfig(_Table, frozen=True, kw_only=True):
    """A family of tasks, from a folder or a Harbor dataset."""

    name: _Name
    folder: str = ""
    dataset: str = ""
    tasks: _Count | None = None
    skip: tuple[str, ...] = ()


class HarborConfig(_Table, frozen=True, kw_only=True):
    """The `[harbor]` table, whose presence makes Harbor run the tasks."""

    environment: dict[str, Any] = {}
    """The same keys as the `environment` of a Harbor job."""
    mini_config: tuple[str, ...] = ()


class TransferArm(_Table, frozen=True, kw_only=True):
    """One arm of a transfer experiment: which lessons its agent is given, and how they are retrieved."""

    name: _Name
    format: Kind | None = None
    method: Method = Method.PAPER
    domains: Domains | None = None
    stepwise: bool = False
    share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1
    source_domains: _Count | None = None
    source: str = ""
    specificity: Literal["top", "bottom"] | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *LESSON_KINDS):
            raise ValueError(f"The format must be one of {', '.join(sorted(LESSON_KINDS))}")
        if self.kinds != {Kind.INSIGHT} and (self.specificity or self.method is Method.REASONINGBANK):
            raise ValueError("Only insights have a specificity, and ReasoningBank has nothing else")
        if self.source_domains and self.drawn_from is not Domains.OTHER:
            raise ValueError('`source_domains` needs `domains = "other"`')

    @property
    def kinds(self) -> frozenset[Kind]:
        """The kinds of lesson that the arm uses."""
        if self.format is None and self.method is Method.AGENTKB:
            return LESSON_KINDS - {Kind.TRAJECTORY}
        return frozenset({self.format or Kind.INSIGHT})

    @property
    def drawn_from(self) -> Domains:
        """The domains that its lessons come from. The default depends on the method."""
        return self.domains or self.method.domains

    @property
    def recipe(self) -> Recipe:
        return Recipe.REASONINGBANK if self.method is Method.REASONINGBANK else Recipe.PAPER


class SearchArm(_Table, frozen=True, kw_only=True):
    """One arm of a search experiment: which experience refines its search results."""

    name: _Name
    pairs: bool = True
    verify: bool = True
    types: Literal["all", "other"] = "all"
    source: str = ""


class _Experiment(_Table, tag_field="family", frozen=True, kw_only=True):
    agent: str
    models: dict[_Name, ModelConfig]
    embedding: EndpointConfig = EndpointConfig()
    seed: int = 0
    attempts: _Count = 1
    steps: _Count = 3
    concurrency: _Count = 1
    max_tokens: Annotated[int, msgspec.Meta(ge=0)] | None = None
    max_cost: _Amount | None = None

    def _check(self, arms: "Iterable[TransferArm | SearchArm]", *other_sources: str) -> None:
        """Check that the arms have distinct names, and that each model used exists and has the prices it needs."""
        arms = list(arms)
        _check_distinct("arms", [BASELINE, *(arm.name for arm in arms)])
        for name in (self.agent, *(arm.source for arm in arms if arm.source not in ("", *other_sources))):
            if name not in self.models:
                raise ValueError(f"There is no model {name} under [models], which has: {', '.join(self.models)}")
            if self.max_cost is not None and not (self.models[name].prompt_price or self.models[name].reply_price):
                raise ValueError(f"`max_cost` needs the `prompt_price` and `reply_price` of the model {name}")


class TransferConfig(_Experiment, tag="transfer", frozen=True, kw_only=True):
    """A Memory Transfer Learning experiment: lessons from the tasks of some domains are given to those of another."""

    domains: Annotated[list[DomainConfig], msgspec.Meta(min_length=1)]
    arms: list[TransferArm] = []
    harbor: HarborConfig | None = None

    def __post_init__(self) -> None:
        self._check(self.arms)
        _check_distinct("domains", [domain.name for domain in self.domains])
        for domain in self.domains:
            if bool(domain.folder) == bool(domain.dataset):
                raise ValueError(f"The domain {domain.name} needs either a `folder` or a `dataset`")
            if domain.dataset and not self.harbor:
                raise ValueError(f"The domain {domain.name} is a dataset of Harbor's, so add a [harbor] table")
        for arm in self.arms:
            if arm.drawn_from is Domains.OTHER and (arm.source_domains or 1) >= len(self.domains):
                raise ValueError(f"The arm {arm.name} draws on more other domains than there are")


class SearchConfig(_Experiment, tag="search", frozen=True, kw_only=True):
    """An ExperienceIndex experiment: an agent answers questions by searching a corpus."""

    folder: str
    past: _Count | None = None
    tasks: _Count | None = None
    results: _Count = 5
    result_length: _Count = 1000
    note_tokens: _Count = 600
    task_type: str = ""
    arms: list[SearchArm] = []

    def __post_init__(self) -> None:
        self._check(self.arms, LABELS)
        if LABELS in self.models:
            raise ValueError(f"A model cannot be called {LABELS}, which as a source means the gold artifacts")
        if not self.task_type and any(arm.types == "other" for arm in self.arms):
            raise ValueError('`types = "other"` needs `task_type`, a pattern that finds the type in a task\'s id')
        try:
            re.compile(self.task_type)
        except re.error as error:
            raise ValueError(f"`task_type` is no regular expression: {error}") from error


Config = TransferConfig | SearchConfig


def load(path: Path) -> Config:
    """Read and validate a configuration file. Raises UsageError if it is unreadable or invalid."""
    try:
        config: Config = msgspec.convert(tomllib.loads(decode(path.read_bytes())), Config)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{path} is no valid experiment: {error}.") from error
    return config


def expand_variables(text: str) -> str:
    """Replace each `${NAME}` with that environment variable. Raises UsageError if it is unset or empty."""

    def value(match: re.Match[str]) -> str:
        if not (found := os.environ.get(match[1])):
            raise UsageError(f"The experiment needs the variable {match[1]}, which is not set.")
        return found

    return re.sub(r"\$\{(\w+)\}", value, text)


def resolve_folder(folder: str, base: Path) -> Path:
    """Resolve a configured folder against `base`, the folder of the configuration file.

    A path that begins with a variable is resolved against the current folder instead.
    """
    return (Path() if folder.startswith("${") else base) / user_path(expand_variables(folder))


def _check_distinct(what: str, names: Iterable[str]) -> None:
    # Some file systems ignore case.
    if duplicates := [name for name, times in Counter(map(str.lower, names)).items() if times > 1]:
        raise ValueError(f"Two {what} are called {duplicates[0]}")
