"""Load and validate settings: from arguments, then `HARDWON_*` variables, then `config.toml` in the home folder."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from hardwon.core.caller import LOCAL, Caller
from hardwon.core.errors import UsageError
from hardwon.core.git_remotes import current_id_for
from hardwon.core.home_directory import default_home as default_home
from hardwon.core.kinds import KINDS
from hardwon.core.lazy_regex import regex
from hardwon.core.lesson import LESSON_KINDS, WRITTEN_KINDS
from hardwon.core.model_spending import Limit
from hardwon.core.record import Kind, Sensitivity
from hardwon.core.text_encoding import decode
from hardwon.core.times import parse_duration

FILE_NAME = "config.toml"
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
NO_MODEL = "none"
# A minimum, so that a store is not emptied by 0, meant as "no limit", or by 6m, meant as months.
_MIN_RETENTION = timedelta(days=1)
PROMPT_TOKENS = 24_000
"""The default prompt size, which fits the digest of a long conversation. Every hosted model accepts it."""
SMALL_PROMPT_TOKENS = 3000
"""A prompt size that leaves room for an answer in Ollama's default context of 4,096 tokens."""
AGENT_NAMES = ("claude-code", "codex")
AGENT_DAILY_TOKENS = 200_000
"""The default daily limit when the chat model is the user's agent.

It covers some 25 conversations, and is a small part of what a subscription allows in a day.
"""
_OLLAMA_URL = regex(r"https?://[^/]+:11434\b")
# Compared by identity, to tell the default from an equal set that the user gave.
_ALL_LESSONS = frozenset(WRITTEN_KINDS)
_PRICES = ("llm_prompt_price", "llm_reply_price", "embedding_price", "daily_cost")
_MINIMUMS = {
    "llm_concurrency": 1,
    **dict.fromkeys(("llm_timeout", "server_timeout"), 0.1),
    **dict.fromkeys((*_PRICES, "daily_tokens"), 0),
}


class _DefaultTokens(int):
    """Marks a default value, so that it can be told from an equal number that the user gave."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """The settings that govern what is kept."""

    threshold: float = 0.5
    """Records of lower confidence are never recalled."""
    lifetimes: Mapping[Kind, timedelta | None] = field(default_factory=dict)
    """How long an unused, unconfirmed record lives, by kind, overriding the default. None means for ever."""
    ignored_paths: tuple[str, ...] = ()
    """Patterns for the files about which nothing is learned."""
    promotion_witnesses: int = 3
    """How many independent runs a record needs before it is promoted to a rule."""
    share_questions: bool = True
    """Whether an end user's questions help others to find artifacts and queries. They are never shown to others."""

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise UsageError(f"The threshold is {self.threshold}; it must be from 0 to 1.")

    def lifetime(self, kind: Kind) -> timedelta | None:
        return self.lifetimes.get(kind, timedelta(days=KINDS[kind].days))

    def ignores(self, path: str) -> bool:
        """Return whether a path matches `ignored_paths`.

        As in .gitignore, a pattern covers everything under it, and one with no slash applies in any folder.
        """
        for pattern in self.ignored_paths:
            bare = re.sub(r"^(\./|/|\*\*/)|/(\*\*)?$", "", pattern.replace("\\", "/"))
            starts = ["", "*/"] if pattern.startswith("**/") or "/" not in pattern.rstrip("/") else [""]
            if any(fnmatchcase(path, f"{start}{bare}{end}") for start in starts for end in ("", "/*")):
                return True
        return False


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings(Policy):
    """All of hardwon's settings."""

    budget: int = 600
    """The most tokens in a briefing."""
    ceiling: Sensitivity = Sensitivity.INTERNAL
    """The most sensitive records that may be recalled or sent to a model."""
    conversation_budget: int = 4000
    """The most tokens of briefings in one context window of an agent."""
    disable: bool = False
    """If true, the hooks give no briefings and queue nothing to learn."""
    holdout: float = 0.0
    """The share of conversations that get no briefings, as a control group for `hardwon stats`."""
    embedding_model: str = DEFAULT_MODEL
    """A Hugging Face repository or a folder; `none` to search by keywords alone."""
    embedding_base_url: str = ""
    """An OpenAI-compatible endpoint that serves `embedding_model`, which otherwise runs on this machine."""
    embedding_api_key: str = field(default="", repr=False)
    embedding_price: float = 0
    llm_base_url: str = ""
    """An OpenAI-compatible endpoint for the chat model `llm_model`. Set both or neither."""
    llm_model: str = ""
    llm_api_key: str = field(default="", repr=False)
    llm_command: str = field(default="", repr=False)
    """In place of an endpoint: a command that reads a prompt on standard input and prints the reply."""
    llm_agent: str = ""
    """The user's agent, `claude-code` or `codex`, as the chat model where neither an endpoint nor a command is set."""
    llm_agent_model: str = ""
    """The model that the agent is to use, in place of its default."""
    llm_context_tokens: int = _DefaultTokens(SMALL_PROMPT_TOKENS)
    """The most tokens in a prompt. The default applies only to Ollama: see `prompt_tokens`."""
    llm_timeout: float = 180
    """Seconds for one reply. A small model on a laptop's CPU needs about a minute for a long prompt."""
    llm_concurrency: int = 2
    """The most concurrent calls. A local server answers one at a time, and waiting counts towards the timeout."""
    llm_prompt_price: float = 0
    llm_reply_price: float = 0
    """Prices are for a million tokens, in any one currency."""
    daily_tokens: int | None = None
    daily_cost: float | None = None
    """The most tokens and money that one user's model calls may use in a day."""
    lesson_kinds: frozenset[Kind] = _ALL_LESSONS
    """The kinds of lesson that a chat model writes."""
    retention: timedelta | None = timedelta(days=730)
    """How long a run is kept once it is stored, unless a record needs it. None is for ever."""
    database_url: str = field(default="", repr=False)
    """A `postgresql://` URL, in place of the SQLite file in hardwon's folder."""
    runs_url: str = field(default="", repr=False)
    """An `s3://` bucket that holds the stored runs, in place of the database."""
    server_timeout: float = 2
    """Seconds that an agent waits for updates from the team's server, before it continues with the replica."""
    user: str = LOCAL
    organization: str = LOCAL
    teams: tuple[str, ...] = ()
    projects: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each project, the settings that differ there."""

    def __post_init__(self) -> None:
        Policy.__post_init__(self)
        object.__setattr__(self, "ceiling", Sensitivity(self.ceiling))
        for name in ("budget", "conversation_budget", "llm_context_tokens"):
            if getattr(self, name) < 1:
                raise UsageError(f"The {name} is {getattr(self, name)}; it must be at least 1 token.")
        if not 0 <= self.holdout < 1:
            raise UsageError(f"The holdout is {self.holdout}; it must be a share of at least 0 and less than 1.")
        if self.names_lesson_kinds:
            object.__setattr__(self, "lesson_kinds", Kind.each(self.lesson_kinds))
        if unknown_kinds := self.lesson_kinds - LESSON_KINDS:
            raise UsageError(
                f"lesson_kinds holds {min(unknown_kinds)}; use any of {', '.join(WRITTEN_KINDS)}, or none."
            )
        if self.retention is not None and self.retention < _MIN_RETENTION:
            raise UsageError(f"The retention is {self.retention}; it must be at least 1 day, or never.")
        self._check_models()

    def _check_models(self) -> None:
        for name, minimum in _MINIMUMS.items():
            if (value := getattr(self, name)) is not None and not minimum <= value < float("inf"):
                raise UsageError(f"{name} is {value}; it must be at least {minimum}.")
        if self.llm_agent not in ("", NO_MODEL, *AGENT_NAMES):
            raise UsageError(f"llm_agent is {self.llm_agent!r}; it must be {', '.join(AGENT_NAMES)} or {NO_MODEL}.")
        if self.llm_command and self.llm_base_url:
            raise UsageError("Set either HARDWON_LLM_COMMAND or HARDWON_LLM_BASE_URL; both are set.")
        if bool(self.llm_base_url) != bool(self.llm_model) and not self.llm_command:
            raise UsageError("A chat model needs both HARDWON_LLM_BASE_URL and HARDWON_LLM_MODEL; only one is set.")
        if self.embedding_base_url and self.embedding_model == DEFAULT_MODEL:
            raise UsageError("HARDWON_EMBEDDING_BASE_URL needs HARDWON_EMBEDDING_MODEL, a model that it serves.")
        for name in ("llm_base_url", "embedding_base_url"):
            if (url := getattr(self, name)) and not re.match(r"https?://[^/\s]+", url):
                raise UsageError(
                    f"HARDWON_{name.upper()} must begin with http:// or https://, as in http://localhost:11434/v1."
                )

    @property
    def has_chat_model(self) -> bool:
        return bool(self.llm_base_url or self.llm_command or self.chat_agent)

    @property
    def names_lesson_kinds(self) -> bool:
        """Whether the user has set `lesson_kinds`. Only then do a conversation's turns get lessons of their own."""
        return self.lesson_kinds is not _ALL_LESSONS

    @property
    def chat_agent(self) -> str:
        """The name of the user's agent if it is the chat model, or "". Consent is by project: see `for_project`."""
        return "" if self.llm_base_url or self.llm_command or self.llm_agent == NO_MODEL else self.llm_agent

    @property
    def daily_limit(self) -> Limit:
        is_default = self.daily_tokens is None and self.chat_agent
        return Limit(AGENT_DAILY_TOKENS if is_default else self.daily_tokens, self.daily_cost)

    @property
    def prompt_tokens(self) -> int:
        """The most tokens in a prompt. Ollama gets less by default, as it trims a long prompt without saying so."""
        is_default = isinstance(self.llm_context_tokens, _DefaultTokens)
        return PROMPT_TOKENS if is_default and not _OLLAMA_URL.match(self.llm_base_url) else self.llm_context_tokens

    @property
    def caller(self) -> Caller:
        return Caller(user=self.user, organization=self.organization, teams=self.teams)

    def for_project(self, project: str) -> Self:
        """Return the settings with a project's overrides applied."""
        if project not in self.projects:
            return self
        overrides = dict(self.projects[project])
        overrides["lifetimes"] = {**self.lifetimes, **overrides.get("lifetimes", {})}
        return replace(self, **overrides)

    @classmethod
    def load(cls, home: Path) -> Self:
        """Load the settings from the config file in `home`, overridden by environment variables."""
        path = home / FILE_NAME
        table = _read_toml(path)
        tables = _read("projects", _table, table.pop("projects", {}), f" in {path}")
        variables = {
            name: _read(f"HARDWON_{name.upper()}", reader, value)
            for name, reader in _READERS.items()
            if (value := os.environ.get(f"HARDWON_{name.upper()}", "").strip())
        }
        projects = {}
        for project, overrides in tables.items():
            where = f" for {project} in {path}"
            values = _read_all(_read("the entry", _table, overrides, where), _PER_PROJECT, where)
            projects[project] = {name: value for name, value in values.items() if name not in variables}
        for project in list(projects):  # The first release named some projects by an SSH alias.
            projects.setdefault(current_id_for(project), projects[project])
        settings = cls(**_read_all(table, _READERS, f" in {path}") | variables, projects=projects)
        for project in projects:
            settings.for_project(project)  # Report an invalid value now, not when its project is first used.
        return settings


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    import tomllib

    try:
        return tomllib.loads(decode(path.read_bytes()))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read the settings in {path}: {error}") from error


_Reader = Callable[[object], Any]


def _read_all(table: Mapping[str, object], readers: Mapping[str, _Reader], where: str) -> dict[str, Any]:
    if unknown := table.keys() - readers.keys():
        raise UsageError(f"There is no setting {min(unknown)}{where}. Known: {', '.join(readers)}.")
    return {name: _read(name, readers[name], value, where) for name, value in table.items()}


def _read(name: str, reader: _Reader, value: object, where: str = "") -> Any:
    """Convert one setting's value with `reader`, whose docstring says in the error message what was expected."""
    try:
        return reader(value)
    except UsageError as error:
        raise UsageError(f"{name}{where}: {error}") from error
    except ValueError as error:
        raise UsageError(f"{name}{where} is {value!r}; it must be {reader.__doc__}.") from error


def _text(value: object) -> str:
    """text"""
    if not isinstance(value, str) or not value.strip():
        raise ValueError(value)
    return value.strip()


def _name(value: object) -> str:
    """a name"""
    return _text(value).lower()


def _whole_number(value: object) -> int:
    """a whole number"""
    return int(str(value))


def _number(value: object) -> float:
    """a number"""
    return float(str(value))


def _switch(value: object) -> bool:
    """true or false"""
    word = str(value).strip().lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError(value)
    return word in ("true", "1", "yes", "on")


def _texts(value: object) -> tuple[str, ...]:
    """a list of texts, or one text with commas"""
    return tuple(map(_text, value if isinstance(value, list) else _text(value).split(",")))


def _kinds(value: object) -> frozenset[Kind]:
    """a list of kinds, or none"""
    return Kind.each(name for name in _texts(value) if name.lower() != "none")


def _table(value: object) -> dict[str, object]:
    """a table"""
    if not isinstance(value, dict):
        raise ValueError(value)
    return value


def _lifetimes(value: object) -> dict[Kind, timedelta | None]:
    """a table such as { pitfall = "90d" }, or text such as pitfall=90d,note=never"""
    pairs = value if isinstance(value, dict) else dict(pair.split("=") for pair in _texts(value))
    return {Kind(kind): parse_duration(str(duration)) for kind, duration in pairs.items()}


_PER_PROJECT: dict[str, _Reader] = {
    "threshold": _number,
    "lifetimes": _lifetimes,
    "ignored_paths": _texts,
    "promotion_witnesses": _whole_number,
    "budget": _whole_number,
    "conversation_budget": _whole_number,
    "disable": _switch,
    "holdout": _number,
    "share_questions": _switch,
    "llm_agent": _name,
    "llm_agent_model": _text,
    "ceiling": lambda value: Sensitivity(str(value)),
}
_READERS = _PER_PROJECT | {
    **dict.fromkeys(("embedding_model", "llm_base_url", "llm_model", "llm_api_key", "user", "organization"), _text),
    **dict.fromkeys(("llm_command", "embedding_base_url", "embedding_api_key", "database_url", "runs_url"), _text),
    **dict.fromkeys(("llm_context_tokens", "llm_concurrency", "daily_tokens"), _whole_number),
    **dict.fromkeys(("llm_timeout", "server_timeout", *_PRICES), _number),
    "lesson_kinds": _kinds,
    "retention": lambda value: parse_duration(str(value)),
    "teams": _texts,
}
