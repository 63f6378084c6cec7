"""`Memory`, the library's entry point. It checks the arguments, and its backend does the work, here or on a server."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING, Self

from hardwon.backends.local import LocalBackend
from hardwon.backends.protocol import Backend, LearnRequest
from hardwon.core.briefing import Briefing, Query
from hardwon.core.caller import Caller
from hardwon.core.cue import normalise_cues
from hardwon.core.errors import UsageError
from hardwon.core.home_directory import user_path
from hardwon.core.lesson import Domains, Method, Pool, Struggle
from hardwon.core.model_spending import Limit
from hardwon.core.note_events import CiResult, Decision, Event
from hardwon.core.progress import Progress, silent
from hardwon.core.record import Kind, Scope, Sensitivity, Source, SourceKind, Type
from hardwon.core.refined_results import Hits, Judge
from hardwon.core.run import Outcome, Run
from hardwon.core.search_results import DEFAULT_HITS, SearchResults
from hardwon.core.settings import Policy, Settings
from hardwon.core.times import parse_expiry
from hardwon.flows import argument_checks
from hardwon.flows.advising import briefing
from hardwon.flows.advising.briefing import redact_query_text
from hardwon.flows.context import Context, ProjectLocation

if TYPE_CHECKING:
    from hardwon.backends.routing import LearnRouter
    from hardwon.core.briefing_log import Moment
    from hardwon.flows.advising.checkpoints import Checkpoints
    from hardwon.flows.advising.conversation import Conversation
    from hardwon.flows.advising.task import Task
    from hardwon.flows.curating.export_import import Counts
    from hardwon.flows.curating.forgetting import Erased
    from hardwon.flows.curating.merge_projects import Merged
    from hardwon.flows.curating.promote_to_rules import Promotion
    from hardwon.flows.curating.records import Records
    from hardwon.flows.curating.runs import Runs
    from hardwon.flows.effectiveness.statistics import Stats
    from hardwon.flows.learning.ingest import Input
    from hardwon.flows.learning.rebuilding import Rebuilt
    from hardwon.flows.learning.report import Report
    from hardwon.flows.models.lessons import Lessons
    from hardwon.providers.chat import ChatModel

_Path = str | os.PathLike[str]


class Memory:
    """Learns from agents' runs and briefs later ones, for one caller in one project. Threads may share it.

    An application that serves many people passes `end_user`: notes are then that person's own.
    """

    def __init__(
        self, context: Context | Backend, *, has_chosen_project: bool, router: LearnRouter | None = None
    ) -> None:
        self._backend: Backend = LocalBackend(context) if isinstance(context, Context) else context
        self._has_chosen_project, self._router = has_chosen_project, router
        self.settings = self._backend.context.policy
        self.server = self._backend.server
        """The URL of the team's server, or "" for a local store."""

    @classmethod
    def open(
        cls,
        home: _Path | None = None,
        *,
        project: str | None = None,
        caller: Caller | None = None,
        settings: Settings | None = None,
        checkout: _Path | None = None,
        token: str | None = None,
        use_login: bool | None = None,
    ) -> Self:
        """Opens the store in a folder, and creates it if need be; or a team's memory at a URL, with a `token`.

        With neither it is the team's memory if the project is shared, and else the store in `HARDWON_HOME`.
        `use_login` overrides whether the folder's login is used.
        The project is an id, a git remote or a folder; by default that of the current folder. Records are checked
        against the files of that folder if it is the project's, or of `checkout`.
        """
        from hardwon.backends.selection import open_backend

        backend, router = open_backend(home, ProjectLocation.of(project, checkout), caller, settings, token, use_login)
        return cls(backend, has_chosen_project=project is not None, router=router)

    @property
    def project(self) -> str:
        return self._backend.context.project

    @property
    def caller(self) -> Caller:
        return self._backend.context.caller

    @property
    def records(self) -> Records:
        return self._backend.records

    @property
    def runs(self) -> Runs:
        return self._backend.runs

    @property
    def checkpoints(self) -> Checkpoints:
        return self._backend.checkpoints

    @property
    def promotion(self) -> Promotion:
        return self._backend.promotion

    @property
    def lessons(self) -> Lessons:
        return self._backend.lessons

    def learn(
        self,
        *inputs: Input | Iterable[Input],
        documents: Iterable[_Path] = (),
        git: _Path | None = None,
        commits: int | None = None,
        domain: str | None = None,
        outcome: Outcome | str | None = None,
        end_user: str | None = None,
        ask_model: bool = True,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        estimate: bool = False,
        progress: Progress = silent,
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
        from hardwon.flows.learning.ingest import Labels
        from hardwon.flows.learning.report import Report
        from hardwon.traces.git_history import DEFAULT_COMMITS

        if commits is not None and commits < 1:
            raise UsageError(f"The number of commits is {commits}; it must be at least 1.")
        outcome = None if outcome is None else Outcome(outcome)
        request = LearnRequest(
            inputs=argument_checks.inputs(inputs),
            documents=[documents] if isinstance(documents, str | os.PathLike) else list(documents),
            git=None if git is None else user_path(git),
            commits=commits or DEFAULT_COMMITS,
            labels=Labels(moves_logs=self._has_chosen_project, domain=domain, outcome=outcome),
            end_user=end_user,
            ask_model=ask_model,
            limit=Limit(max_tokens, max_cost),
            estimate=estimate,
        )
        report = report or Report()
        if self._router:
            self._router.learn(self._backend, request, report, progress)
        else:
            self._backend.learn(request, report, progress)
        return report

    def revise_artifact_notes(
        self,
        *,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        progress: Progress = silent,
        report: Report | None = None,
    ) -> Report:
        """Asks the chat model to revise the notes that rules, or another model, wrote on this project's artifacts."""
        from hardwon.flows.learning.report import Report

        self._backend.revise_artifact_notes(Limit(max_tokens, max_cost), report := report or Report(), progress)
        return report

    audit = revise_artifact_notes
    """The earlier name of `revise_artifact_notes`. For the audit log, see `records.audit`."""

    def rebuild(self, *, only_if_needed: bool = False, progress: Progress = silent) -> Rebuilt:
        """Derives the learned records of every project again from the stored runs. No model is asked.

        What people set, approved, reported or forgot is kept, and so is what a model wrote. A record that the rules no
        longer support is deprecated. After an upgrade, `learn` does this by itself.
        """
        return self._backend.rebuild(progress, only_if_needed=only_if_needed)

    def needs_rebuild(self) -> bool:
        """Whether earlier rules derived the records, or a rebuild was interrupted."""
        return self._backend.needs_rebuild()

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
        versions: argument_checks.Versions | None = None,
        judge: Judge | str = Judge.SCORES,
        end_user: str | None = None,
        dry_run: bool = False,
    ) -> Briefing:
        """Returns the briefing for a task that starts, an error just seen, a command about to run, or some artifacts.

        With none of those given, it is what any task of the project would be told. For `allowed`, `versions` and
        `judge`, see `refine`.
        With a `tool` that is about to be called, or a `struggle`, the task only helps to choose lessons.
        A `method` other than the default needs a store from `lessons.build_pool`, and has no budget unless given one.
        A dry run does not count as a use of the records.
        """
        method = Method(method)
        if not isinstance(arguments or {}, Mapping) or (arguments and not tool):
            raise UsageError("`arguments` maps the names of a tool's arguments to their values, and needs the `tool`.")
        context = self._backend.context_for_recall(end_user)
        usual_budget = self.settings.budget if method is Method.DEFAULT else sys.maxsize
        query = Query(
            project=context.project,
            task=redact_query_text(task),
            error=redact_query_text(error),
            command=redact_query_text(command),
            artifacts=argument_checks.ids(artifacts),
            tool=redact_query_text(tool),
            arguments=arguments or {},
            struggle=None if struggle is None else Struggle(struggle),
            pool=Pool.of(pool),
            kinds=Kind.each(kinds),
            budget=usual_budget if budget is None else budget,
            allowed=argument_checks.allowed(allowed),
            versions=argument_checks.versions(versions),
        )
        if query.budget < 0:
            raise UsageError(f"The budget is {budget}; it cannot be negative.")
        if method is not Method.DEFAULT:
            from hardwon.flows.advising import published_methods

            return published_methods.brief(context, query, method, self._backend.model)
        is_blank = not (query.task or query.error or query.command or query.artifacts or query.is_midway)
        if is_blank and any(text is not None for text in (task, error, command, tool)):
            return Briefing()
        return briefing.brief(context, query, self._judging_model(judge), dry_run=dry_run)

    def refine(
        self,
        task: str,
        results: Iterable[str] = (),
        *,
        limit: int | None = None,
        allowed: Callable[[str], bool] | None = None,
        versions: argument_checks.Versions | None = None,
        judge: Judge | str = Judge.SCORES,
        pairs: bool = True,
        end_user: str | None = None,
        conversation: str = "",
    ) -> Hits:
        """Re-ranks and completes, by experience, the ids that any search found. They are given best first.

        `allowed` keeps out the artifacts that the user may not read. `versions` gives the present content of those
        that are no files of the checkout, or its `version_of`, or None for one that is deleted. As a function, it
        raises KeyError for an id that it does not know. With `judge="model"`, the chat model says what is relevant.
        In a `conversation`, the call counts in `stats` and `hardwon why` shows it.
        """
        from hardwon.flows.advising import refine_results

        if not isinstance(task, str):
            raise UsageError(f"`refine` takes the task as text, not a {type(task).__name__}.")
        if limit is not None and limit < 0:
            raise UsageError(f"The limit is {limit}; it cannot be negative.")
        context = self._backend.context_for_recall(end_user)
        query = Query(
            project=context.project,
            task=redact_query_text(task),
            artifacts=argument_checks.ids(results),
            kinds=frozenset({Kind.ARTIFACT, Kind.PAIR}),
            budget=self.settings.budget,
            allowed=argument_checks.allowed(allowed),
            versions=argument_checks.versions(versions),
        )
        hits = refine_results.refine(context, query, limit, pairs=pairs, model=self._judging_model(judge))
        if conversation:
            talk = self.conversation(conversation, end_user=end_user)
            talk.log_search(query.task, hits)
            return refine_results.unrefined(query.artifacts, query.allowed, limit) if talk.is_withheld else hits
        return hits

    def search(self, text: str, *, limit: int = DEFAULT_HITS, end_user: str | None = None) -> SearchResults:
        """Finds the passages of this project's conversations, commit messages and records that answer a question.

        The text may also be a pasted error. Of two passages on one matter, the later comes first.
        """
        if not isinstance(text, str):
            raise UsageError(f"`search` takes text, not a {type(text).__name__}.")
        if not text.strip():
            raise UsageError("There is nothing to search for. Give a question, some words or an error.")
        if not isinstance(limit, int) or limit < 0:
            raise UsageError(f"The limit is {limit!r}; it must be a whole number, and cannot be negative.")
        return self._backend.search(redact_query_text(text), limit, end_user)

    def conversation(
        self,
        id: str,
        *,
        agent: str = "",
        thread: str = "",
        end_user: str | None = None,
        allowed: Callable[[str], bool] | None = None,
        versions: argument_checks.Versions | None = None,
        judge: Judge | str = Judge.SCORES,
    ) -> Conversation:
        """Opens a conversation, which briefs an agent as it works, each record once. A subagent is its own `thread`.

        For `allowed`, `versions` and `judge`, see `refine`.
        """
        talk = self._backend.conversation(id, agent=agent, thread=thread, end_user=end_user)
        talk.check_artifacts(
            argument_checks.allowed(allowed), argument_checks.versions(versions), self._judging_model(judge)
        )
        return talk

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
        allowed: Callable[[str], bool] | None = None,
        versions: argument_checks.Versions | None = None,
        judge: Judge | str = Judge.SCORES,
        ask_model: bool = True,
    ) -> Task:
        """Returns a context manager for one task of your own loop: it briefs, observes steps, and learns on exit.

        Tasks that share a context window name one `conversation`. `cwd` is where the agent's commands run.
        For `allowed`, `versions` and `judge`, see `refine`. Without `ask_model`, leaving the block waits for no model.
        """
        from hardwon.flows.advising.task import Task

        run = Run(task=text, conversation=conversation, agent=agent, model=model, domain=domain, cwd=str(cwd or ""))
        learning = (lambda run: self.learn(run, end_user=end_user, ask_model=ask_model)) if learn else None
        open_conversation = partial(
            self.conversation, agent=agent, end_user=end_user, allowed=allowed, versions=versions, judge=judge
        )
        return Task(self._backend.context.for_end_user(end_user), run, learning, open_conversation)

    def conversations(self) -> list[str]:
        """Returns the ids of this project's conversations in which something was looked up, the latest first."""
        return self._backend.conversations()

    def moments(self, conversation: str | None = None) -> list[Moment]:
        """Returns what was looked up and told in a conversation, by default the latest. Its id may be cut short."""
        return self._backend.moments(conversation)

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
        cues: Iterable[str] = (),
        end_user: str | None = None,
        dry_run: bool = False,
    ) -> Decision:
        """Submits a note to be kept, and returns the decision. It is a person's statement unless `source` says not.

        `cues`, such as "start" or "command: git push", say when it is given. By default they follow from its words.
        """
        from hardwon.flows.curating.submit_notes import read_source

        event = Event(
            text=text,
            source=source if isinstance(source, Source) else read_source(source),
            is_request=True,
            type=None if type is None else Type(type),
            scope=None if scope is None else Scope(scope),
            scope_id=scope_id,
            confidence=confidence,
            sensitivity=Sensitivity(sensitivity),
            expires=None if expires is None else parse_expiry(expires),
            artifacts=argument_checks.ids(artifacts),
            cues=normalise_cues(cues),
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
        """Submits an event to the gate, which writes, merges, supersedes, holds or rejects it, and says why.

        The policy defaults to that of the settings.
        """
        if not isinstance(event, Event | CiResult):
            raise UsageError(f"`maybe_write` takes an Event or a CiResult, not a {type(event).__name__}.")
        return self._backend.maybe_write(event, policy, end_user, dry_run=dry_run)

    def stats(self, *, since: str | timedelta | None = None, all_projects: bool = False) -> Stats:
        """Counts what agents were told and what came of it, by default for all time; `since` is like `7d`."""
        return self._backend.stats(since, all_projects=all_projects)

    def forget(
        self,
        record: str | None = None,
        *,
        run: str | None = None,
        project: str | None = None,
        user: str | None = None,
        reason: str,
        dry_run: bool = False,
    ) -> Erased:
        """Erases one record, run, project or user for good. A dry run tells what would go."""
        filters = {"record": record, "run": run, "project": project, "user": user}
        return self._backend.forget(filters, reason, dry_run=dry_run)

    def merge_projects(self, old: str, new: str, *, dry_run: bool = False) -> Merged:
        """Moves everything of the project `old` into `new`. From then on the old id opens the new project."""
        return self._backend.merge_projects(old, new, dry_run=dry_run)

    def requires_review(self) -> bool:
        """Whether this project's new records wait for a reviewer."""
        return self._backend.requires_review()

    def require_review(self, required: bool = True) -> None:
        """Sets whether this project's new records wait for a reviewer."""
        self._backend.require_review(required)

    def export(self, path: _Path) -> Counts:
        """Writes all that the caller can reach, in every project, as JSON Lines."""
        return self._backend.export(user_path(path))

    def import_(self, path: _Path, *, review: bool = False) -> Counts:
        """Imports a file that `export` wrote. With `review`, its active records wait for approval."""
        return self._backend.import_(user_path(path), review=review)

    def close(self) -> None:
        """Closes the store, or the connection to the team's server."""
        self._backend.close()

    def _judging_model(self, judge: Judge | str) -> ChatModel | None:
        """Returns the chat model if it is to judge relevance. Raises UsageError if none is set."""
        if Judge(judge) is not Judge.MODEL:
            return None
        from hardwon.flows.models.lessons import require_model

        return require_model(self._backend.model)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
