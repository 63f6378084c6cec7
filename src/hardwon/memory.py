"""`Memory`: all that a program needs."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hardwon.core import project as projects
from hardwon.core.briefing import Briefing, Query
from hardwon.core.caller import Caller
from hardwon.core.errors import UsageError
from hardwon.core.event import CiResult, Decision, Event
from hardwon.core.home import default_home
from hardwon.core.lesson import Domains, Method, Pool, Struggle
from hardwon.core.moment import Moment
from hardwon.core.record import Kind, Scope, Sensitivity, Source, SourceKind, Type
from hardwon.core.refinement import Hits, Judge
from hardwon.core.run import Outcome, Run
from hardwon.core.settings import Policy, Settings
from hardwon.core.spending import Limit
from hardwon.core.times import parse_expiry
from hardwon.flows import briefing, forgetting, merging, moments, remembering, transfer
from hardwon.flows.backlog import Backlog
from hardwon.flows.briefing import as_learned
from hardwon.flows.checkpoints import Checkpoints
from hardwon.flows.context import Context
from hardwon.flows.conversation import Conversation
from hardwon.flows.ingest import Ingest, Input, Labels, Progress, Report
from hardwon.flows.lessons import Lessons, put_to_model, required
from hardwon.flows.metering import Meter, MeteredChat
from hardwon.flows.promotion import Promotion
from hardwon.flows.records import Records
from hardwon.flows.runs import Runs
from hardwon.flows.task import Task
from hardwon.store import Store
from hardwon.traces.history import DEFAULT_COMMITS

if TYPE_CHECKING:
    from hardwon.flows.statistics import Stats

_Path = str | os.PathLike[str]


class Memory:
    """What agents have learned, as one caller sees it from one project. Threads may share it.

    An application that serves many people passes `end_user`: notes are then that person's own.
    """

    def __init__(self, context: Context, *, has_chosen_project: bool) -> None:
        self.project, self.caller, self.settings = context.project, context.caller, context.policy
        self.records = Records(context)
        self.runs = Runs(context)
        self.checkpoints = Checkpoints(context)
        self.promotion = Promotion(context)
        self._context = context
        self._model = MeteredChat.of(Meter(context.store, context.settings), context.caller, context.project)
        self.lessons = Lessons(context, self._model)
        self._has_chosen_project = has_chosen_project

    @classmethod
    def open(
        cls,
        home: _Path | None = None,
        *,
        project: str | None = None,
        caller: Caller | None = None,
        settings: Settings | None = None,
        checkout: _Path | None = None,
    ) -> Self:
        """Opens the store in a folder, by default `HARDWON_HOME`, and creates it if need be.

        The project is an id, a git remote or a folder; by default that of the current folder. Records are checked
        against the files of that folder if it is the project's, or of `checkout`.
        """
        if "://" in str(home):
            raise UsageError("The store must be a folder; this version of hardwon opens no URL.")
        home = default_home() if home is None else Path(home).expanduser()
        settings = settings or Settings.load(home)
        project_id = projects.from_folder(Path.cwd()) if project is None else projects.from_name(project)
        folder = Path(checkout or (project and projects.named_folder(project)) or Path.cwd()).expanduser().absolute()
        if checkout is not None and not folder.is_dir():
            raise UsageError(f"The checkout {folder} is no folder.")
        is_in_project = project is None or checkout is not None or projects.from_folder(folder) == project_id
        context = Context.open(Store(home), settings, project_id, folder, caller=caller, is_in_project=is_in_project)
        return cls(context, has_chosen_project=project is not None)

    def learn(
        self,
        *inputs: Input | Iterable[Input],
        documents: Iterable[_Path] = (),
        git: _Path | None = None,
        commits: int = DEFAULT_COMMITS,
        domain: str | None = None,
        outcome: Outcome | str | None = None,
        end_user: str | None = None,
        ask_model: bool = True,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        estimate: bool = False,
        progress: Progress = lambda stage, done, total: None,
        report: Report | None = None,
    ) -> Report:
        """Learns from runs, log files, folders of logs, documents, and the latest `commits` of the repository `git`.

        Whatever was learned before counts once.
        If this memory was opened on a project, logs go there; else each goes to the project that it names.
        A file that cannot be read is listed in the report. Pass in a `report` to have it even if learning is
        interrupted: it then tells what was kept.
        A chat model, if one is set, then works on these runs and on any that still wait for it, within `max_tokens`
        and `max_cost`. With `estimate` it is asked nothing, and the report says what it would take.
        """
        if commits < 1:
            raise UsageError(f"The number of commits is {commits}; it must be at least 1.")
        report, context = report or Report(), self._context.for_end_user(end_user)
        labels = Labels(
            moves_logs=self._has_chosen_project, domain=domain, outcome=None if outcome is None else Outcome(outcome)
        )
        model = required(self._model) if estimate else self._model
        model = model.within(Limit(max_tokens, max_cost)) if model and ask_model else None
        ingest = Ingest(context, labels, report)
        ingest.learn(_flattened(inputs), progress)
        ingest.learn_documents([documents] if isinstance(documents, str | os.PathLike) else documents)
        if git is not None:
            ingest.learn_history(Path(git).expanduser(), commits, progress)
        if model:
            put_to_model(context, model, ingest.runs_given(), report, progress, estimate=estimate)
        else:
            context.embedding.catch_up(context.caller, progress)
        return report

    def audit(
        self,
        *,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        progress: Progress = lambda stage, done, total: None,
        report: Report | None = None,
    ) -> Report:
        """Has the chat model go over what rules, or another model, wrote of this project's artifacts."""
        report, context = report or Report(), self._context
        model = required(self._model).within(Limit(max_tokens, max_cost))
        with context.read() as store:
            run_ids = store.runs.ids(project=self.project)
        Backlog(context, model, report, progress).audit(run_ids)
        context.embedding.catch_up(context.caller, progress)
        return report

    def recall(
        self,
        task: str | None = None,
        *,
        error: str | None = None,
        command: str | None = None,
        artifacts: Iterable[str] = (),
        tool: str | None = None,
        arguments: Mapping[str, object] | None = None,
        struggle: Struggle | str | None = None,
        kinds: Iterable[Kind | str] = (),
        pool: Pool | Domains | str | None = None,
        method: Method | str = Method.DEFAULT,
        budget: int | None = None,
        allowed: Callable[[str], bool] | None = None,
        versions: Mapping[str, str | None] | None = None,
        end_user: str | None = None,
    ) -> Briefing:
        """The briefing for a task that starts, an error just seen, a command about to run, or some artifacts.

        With none of those given, it is what any task of the project would be told. For `allowed` and `versions`, see
        `refine`. With a `tool` that is about to be called, or a `struggle`, the task only helps to choose lessons.
        A `method` other than the default needs a store from `lessons.build_pool`, and has no budget unless given one.
        """
        method = Method(method)
        if not isinstance(arguments or {}, Mapping) or (arguments and not tool):
            raise UsageError("`arguments` maps the names of a tool's arguments to their values, and needs the `tool`.")
        usual_budget = self.settings.budget if method is Method.DEFAULT else sys.maxsize
        query = Query(
            project=self.project,
            task=as_learned(task),
            error=as_learned(error),
            command=as_learned(command),
            artifacts=_texts(artifacts),
            tool=as_learned(tool),
            arguments=arguments or {},
            struggle=None if struggle is None else Struggle(struggle),
            pool=Pool.of(pool),
            kinds=Kind.each(kinds),
            budget=usual_budget if budget is None else budget,
            allowed=_filter(allowed),
            versions=_versions(versions),
        )
        if query.budget < 0:
            raise UsageError(f"The budget is {budget}; it cannot be negative.")
        if method is not Method.DEFAULT:
            from hardwon.flows import methods

            return methods.brief(self._context.for_end_user(end_user), query, method, self._model)
        is_blank = not (query.task or query.error or query.command or query.artifacts or query.is_midway)
        if is_blank and any(text is not None for text in (task, error, command, tool)):
            return Briefing()
        return briefing.brief(self._context.for_end_user(end_user), query)

    def refine(
        self,
        task: str,
        results: Iterable[str] = (),
        *,
        limit: int | None = None,
        allowed: Callable[[str], bool] | None = None,
        versions: Mapping[str, str | None] | None = None,
        judge: Judge | str = Judge.SCORES,
        pairs: bool = True,
        end_user: str | None = None,
    ) -> Hits:
        """The ids that any search found, best first, re-ranked and completed by experience.

        `allowed` keeps out the artifacts that the user may not read. `versions` gives the present content of those
        that are no files of the checkout, or its `version_of`, or None for one that is deleted.
        """
        from hardwon.flows import refining

        if not isinstance(task, str):
            raise UsageError(f"`refine` takes the task as text, not a {type(task).__name__}.")
        if limit is not None and limit < 0:
            raise UsageError(f"The limit is {limit}; it cannot be negative.")
        query = Query(
            project=self.project,
            task=as_learned(task),
            artifacts=_texts(results),
            kinds=frozenset({Kind.ARTIFACT, Kind.PAIR}),
            budget=self.settings.budget,
            allowed=_filter(allowed),
            versions=_versions(versions),
        )
        model = required(self._model) if Judge(judge) is Judge.MODEL else None
        return refining.refine(self._context.for_end_user(end_user), query, limit, pairs=pairs, model=model)

    def conversation(self, id: str, *, agent: str = "", thread: str = "", end_user: str | None = None) -> Conversation:
        """Briefs an agent as it works, and tells it each record once. A subagent is a `thread` of its own."""
        return Conversation(self._context.for_end_user(end_user), id, agent=agent, thread=thread)

    def task(
        self,
        text: str,
        *,
        conversation: str = "",
        agent: str = "",
        model: str = "",
        domain: str = "",
        cwd: _Path | None = None,
        learn: bool = True,
        end_user: str | None = None,
    ) -> Task:
        """A context manager for one task of your own loop: it briefs, observes steps, and learns on exit.

        Tasks that share a context window name one `conversation`. `cwd` is where the agent's commands run.
        """
        run = Run(task=text, conversation=conversation, agent=agent, model=model, domain=domain, cwd=str(cwd or ""))
        learning = (lambda run: self.learn(run, end_user=end_user)) if learn else None
        return Task(self._context.for_end_user(end_user), run, learning)

    def conversations(self) -> list[str]:
        """The ids of this project's conversations in which something was looked up, the latest first."""
        return moments.conversations(self._context)

    def moments(self, conversation: str | None = None) -> list[Moment]:
        """What was looked up and told in a conversation, by default this project's latest. Its id may be cut short."""
        return moments.of_conversation(self._context, conversation)

    def remember(
        self,
        text: str,
        *,
        type: Type | str | None = None,
        scope: Scope | str | None = None,
        scope_id: str | None = None,
        source: Source | str = SourceKind.USER_STATEMENT,
        confidence: float | None = None,
        sensitivity: Sensitivity | str = Sensitivity.INTERNAL,
        expires: str | date | timedelta | None = None,
        artifacts: Iterable[str] = (),
        end_user: str | None = None,
        dry_run: bool = False,
    ) -> Decision:
        """Asks for a note to be kept. It is a person's statement unless `source` says otherwise."""
        event = Event(
            text=text,
            source=source if isinstance(source, Source) else remembering.read_source(source),
            is_request=True,
            type=None if type is None else Type(type),
            scope=None if scope is None else Scope(scope),
            scope_id=scope_id,
            confidence=confidence,
            sensitivity=Sensitivity(sensitivity),
            expires=None if expires is None else parse_expiry(expires),
            artifacts=_texts(artifacts),
        )
        return self.maybe_write(event, end_user=end_user, dry_run=dry_run)

    def maybe_write(
        self,
        event: Event | CiResult,
        policy: Policy | None = None,
        *,
        end_user: str | None = None,
        dry_run: bool = False,
    ) -> Decision:
        """The gate: writes, merges, supersedes, holds or rejects, and says why. The policy defaults to the settings."""
        context = self._context.for_end_user(end_user)
        return remembering.submit(context, event, policy or self.settings, dry_run=dry_run)

    def stats(self, *, since: str | timedelta | None = None, all_projects: bool = False) -> "Stats":
        """What agents were told in their conversations and what came of it, by default ever; `since` is like `7d`."""
        from hardwon.flows import statistics

        return statistics.stats(self._context, period=since, all_projects=all_projects)

    def forget(
        self,
        record: str | None = None,
        *,
        run: str | None = None,
        project: str | None = None,
        user: str | None = None,
        reason: str,
        dry_run: bool = False,
    ) -> forgetting.Erased:
        """Erases one record, run, project or user for good. A dry run tells what would go."""
        filters = {"record": record, "run": run, "project": project, "user": user}
        return forgetting.forget(self._context, filters, reason, dry_run=dry_run)

    def merge_projects(self, old: str, new: str, *, dry_run: bool = False) -> merging.Merged:
        """Moves all of one project into another, to which its id leads from then on."""
        return merging.merge(self._context, old, new, dry_run=dry_run)

    def export(self, path: _Path) -> transfer.Counts:
        """Writes all that the caller can reach, in every project, as JSON Lines."""
        return transfer.export(self._context, Path(path))

    def import_(self, path: _Path, *, review: bool = False) -> transfer.Counts:
        """Takes in an export. With `review`, its active records wait for approval."""
        return transfer.import_(self._context, Path(path), for_review=review)

    def close(self) -> None:
        self._context.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _texts(given: Iterable[str]) -> tuple[str, ...]:
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if wrong := [type(text).__name__ for text in texts if not isinstance(text, str)]:
        raise UsageError(f"Artifacts and results are given as a list of ids, each a string, not as a {wrong[0]}.")
    return texts


def _filter(allowed: Callable[[str], bool] | None) -> Callable[[str], bool] | None:
    if allowed is not None and not callable(allowed):
        raise UsageError("`allowed` is a function that takes an artifact's id and says whether the user may read it.")
    return allowed


def _versions(given: Mapping[str, str | None] | None) -> Mapping[str, str | None]:
    if not isinstance(given or {}, Mapping) or not all(isinstance(text, str | None) for text in (given or {}).values()):
        raise UsageError("`versions` maps an artifact's id to its present text, to its hash, or to None if deleted.")
    return given or {}


def _flattened(inputs: Iterable[Input | Iterable[Input]]) -> list[Input]:
    flat: list[Input] = []
    for given in inputs:
        if isinstance(given, Run | str | os.PathLike):
            flat.append(given)
        elif isinstance(given, Iterable) and not isinstance(given, dict | bytes):
            flat += _flattened(given)
        else:
            raise UsageError(f"Cannot learn from a {type(given).__name__}; give a Run or the path of a log.")
    return flat
