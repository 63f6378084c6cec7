"""`Memory`, the library's entry point. It validates arguments and passes the work to a local or team backend."""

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

    An application that serves many people passes `end_user` to its methods, which keeps each person's notes private to
    them.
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
        """Open the store in a folder, creating it if needed, or a team's memory at a URL with a `token`.

        Without `home`, this opens the team's memory if the project is shared, and otherwise the store in
        `HARDWON_HOME`. `use_login` overrides whether the folder's login is used.

        `project` is an id, a git remote or a folder, and defaults to the current folder's project. Records are checked
        against the files in `checkout`, or else in that folder if it belongs to the project.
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
        """Learn from runs, log files, folders of logs, documents, and the latest `commits` of the repository `git`.

        Learning the same input again does not count it twice. If this memory was opened with a project, all logs go to
        that project; otherwise each goes to the project that it names. A file that cannot be read is listed in the
        report. Pass in a `report` to see what was stored even if learning is interrupted.

        If a chat model is set, it then processes these runs and any that are still queued, within `max_tokens` and
        `max_cost`. With `estimate` the model is not called, and the report gives its expected usage.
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
        """Ask the chat model to revise the notes that rules, or another model, wrote on this project's artifacts."""
        from hardwon.flows.learning.report import Report

        self._backend.revise_artifact_notes(Limit(max_tokens, max_cost), report := report or Report(), progress)
        return report

    audit = revise_artifact_notes
    """The earlier name of `revise_artifact_notes`. For the audit log, see `records.audit`."""

    def rebuild(self, *, only_if_needed: bool = False, progress: Progress = silent) -> Rebuilt:
        """Derive every project's learned records again from the stored runs, without calling a model.

        What people set, approved, reported or forgot is kept, and so is what a model wrote. A record that the rules no
        longer support is deprecated. After an upgrade, `learn` does this automatically.
        """
        return self._backend.rebuild(progress, only_if_needed=only_if_needed)

    def needs_rebuild(self) -> bool:
        """Return whether the records were derived by earlier rules, or a rebuild was interrupted."""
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
        """Return the briefing for a new task, an error just seen, a command about to run, or some artifacts.

        With none of those, it has the records that apply to every task in the project. With a `tool` that is about to
        be called, or a `struggle`, the task is used only to choose lessons. For `allowed`, `versions` and `judge`, see
        `refine`.

        A `method` other than the default needs a store from `lessons.build_pool`, and has no budget unless it is given
        one. A dry run does not count as a use of the records.
        """
        method = Method(method)
        if not isinstance(arguments or {}, Mapping) or (arguments and not tool):
            raise UsageError("`arguments` maps the names of a tool's arguments to their values, and needs the `tool`.")
        context = self._backend.context_for_recall(end_user)
        default_budget = self.settings.budget if method is Method.DEFAULT else sys.maxsize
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
            budget=default_budget if budget is None else budget,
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
        """Rerank a search's `results`, which are ids in rank order, and add the artifacts that earlier runs needed.

        `allowed` filters out the artifacts that the user may not read. For artifacts that are not files in the
        checkout, `versions` gives the current content, or its `version_of`, or None if it is deleted. If `versions` is
        a function, it should raise KeyError for an id that it does not know.

        With `judge="model"`, the chat model decides what is relevant. With a `conversation`, the call is counted in
        `stats` and shown by `hardwon why`.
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
            opened = self.conversation(conversation, end_user=end_user)
            opened.log_search(query.task, hits)
            return refine_results.unrefined(query.artifacts, query.allowed, limit) if opened.is_withheld else hits
        return hits

    def search(self, text: str, *, limit: int = DEFAULT_HITS, end_user: str | None = None) -> SearchResults:
        """Find the passages in this project's conversations, commit messages and records that answer a question.

        The text may also be a pasted error. Of two passages on the same subject, the later comes first.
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
        """Open a conversation, which briefs an agent as it works and gives each record only once.

        Give each subagent its own `thread`. For `allowed`, `versions` and `judge`, see `refine`.
        """
        opened = self._backend.conversation(id, agent=agent, thread=thread, end_user=end_user)
        opened.check_artifacts(
            argument_checks.allowed(allowed), argument_checks.versions(versions), self._judging_model(judge)
        )
        return opened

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
        """Return a context manager for one task in your own agent loop. It briefs, observes steps and learns on exit.

        Tasks that share a context window should name the same `conversation`. `cwd` is where the agent's commands run.
        For `allowed`, `versions` and `judge`, see `refine`. With `ask_model=False`, leaving the block does not wait for
        a chat model.
        """
        from hardwon.flows.advising.task import Task

        run = Run(task=text, conversation=conversation, agent=agent, model=model, domain=domain, cwd=str(cwd or ""))
        learning = (lambda run: self.learn(run, end_user=end_user, ask_model=ask_model)) if learn else None
        open_conversation = partial(
            self.conversation, agent=agent, end_user=end_user, allowed=allowed, versions=versions, judge=judge
        )
        return Task(self._backend.context.for_end_user(end_user), run, learning, open_conversation)

    def conversations(self) -> list[str]:
        """Return the ids of this project's conversations in which something was looked up, the latest first."""
        return self._backend.conversations()

    def moments(self, conversation: str | None = None) -> list[Moment]:
        """Return the look-ups and briefings of a conversation, by default the latest. A prefix of its id will do."""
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
        """Submit a note to the gate, and return the decision. By default its `source` is a person's statement.

        `cues`, such as "start" or "command: git push", say when it is given. By default they are derived from its text.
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
        """Submit an event to the gate, which writes, merges, supersedes, holds or rejects it, and return the decision.

        `policy` defaults to the one in the settings.
        """
        if not isinstance(event, Event | CiResult):
            raise UsageError(f"`maybe_write` takes an Event or a CiResult, not a {type(event).__name__}.")
        return self._backend.maybe_write(event, policy, end_user, dry_run=dry_run)

    def stats(self, *, since: str | timedelta | None = None, all_projects: bool = False) -> Stats:
        """Return statistics on briefings and their effects. `since` is a period such as `7d`; by default, all time."""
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
        """Erase one record, run, project or user permanently. A dry run reports what would be erased."""
        filters = {"record": record, "run": run, "project": project, "user": user}
        return self._backend.forget(filters, reason, dry_run=dry_run)

    def merge_projects(self, old: str, new: str, *, dry_run: bool = False) -> Merged:
        """Move everything in the project `old` into `new`. From then on, the old id opens the new project."""
        return self._backend.merge_projects(old, new, dry_run=dry_run)

    def requires_review(self) -> bool:
        """Return whether this project's new records wait for a reviewer."""
        return self._backend.requires_review()

    def require_review(self, required: bool = True) -> None:
        """Set whether this project's new records wait for a reviewer."""
        self._backend.require_review(required)

    def export(self, path: _Path) -> Counts:
        """Write everything that the caller may read, in every project, to a JSON Lines file."""
        return self._backend.export(user_path(path))

    def import_(self, path: _Path, *, review: bool = False) -> Counts:
        """Import a file that `export` wrote. With `review`, its active records wait for approval."""
        return self._backend.import_(user_path(path), review=review)

    def close(self) -> None:
        """Close the store, or the connection to the team's server."""
        self._backend.close()

    def _judging_model(self, judge: Judge | str) -> ChatModel | None:
        """Return the chat model if it is to judge relevance, or else None. Raises UsageError if none is set."""
        if Judge(judge) is not Judge.MODEL:
            return None
        from hardwon.flows.models.lessons import require_model

        return require_model(self._backend.model)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
