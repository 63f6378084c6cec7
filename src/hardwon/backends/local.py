"""All that `Memory` does once its arguments are checked, for a store that is at hand.

Each flow is imported when it is used: whoever only recalls should not wait for all that learning needs.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hardwon.core.progress import silent
from hardwon.core.spending import Limit
from hardwon.flows.context import Context

if TYPE_CHECKING:
    from datetime import timedelta

    from hardwon.core.event import CiResult, Decision, Event
    from hardwon.core.moment import Moment
    from hardwon.core.passage import SearchResults
    from hardwon.core.progress import Progress
    from hardwon.core.settings import Policy
    from hardwon.flows.advising.checkpoints import Checkpoints
    from hardwon.flows.advising.conversation import Conversation
    from hardwon.flows.curating.forgetting import Erased
    from hardwon.flows.curating.merging import Merged
    from hardwon.flows.curating.promotion import Promotion
    from hardwon.flows.curating.records import Records
    from hardwon.flows.curating.runs import Runs
    from hardwon.flows.curating.transfer import Counts
    from hardwon.flows.effect.statistics import Stats
    from hardwon.flows.learning.ingest import Input, Labels, Report
    from hardwon.flows.learning.rebuilding import Rebuilt
    from hardwon.flows.models.lessons import Lessons
    from hardwon.flows.models.metering import MeteredChat


@dataclass(frozen=True, slots=True, kw_only=True)
class Intake:
    """What one call of `Memory.learn` was given."""

    inputs: Sequence[Input]
    documents: Sequence[str | os.PathLike[str]]
    git: Path | None
    commits: int
    labels: Labels
    end_user: str | None
    ask_model: bool
    limit: Limit
    estimate: bool


class Keeper:
    server = ""
    """The URL of the team's server, where that holds the truth."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @cached_property
    def records(self) -> Records:
        from hardwon.flows.curating.records import Records

        return Records(self.context)

    @cached_property
    def runs(self) -> Runs:
        from hardwon.flows.curating.runs import Runs

        return Runs(self.context)

    @cached_property
    def checkpoints(self) -> Checkpoints:
        from hardwon.flows.advising.checkpoints import Checkpoints

        return Checkpoints(self.context)

    @cached_property
    def promotion(self) -> Promotion:
        from hardwon.flows.curating.promotion import Promotion

        return Promotion(self.context)

    @cached_property
    def lessons(self) -> Lessons:
        from hardwon.flows.models.lessons import Lessons

        return Lessons(self.context, self.model)

    @cached_property
    def model(self) -> MeteredChat | None:
        from hardwon.flows.models.metering import Meter, MeteredChat

        context = self.context
        return MeteredChat.of(Meter(context.store, context.settings), context.caller, context.project)

    def required_model(self) -> MeteredChat:
        from hardwon.flows.models.lessons import required

        return required(self.model)

    def current(self, end_user: str | None) -> Context:
        """What to recall from at this moment."""
        return self.context.for_end_user(end_user)

    def conversation(self, name: str, *, agent: str, thread: str = "", end_user: str | None) -> Conversation:
        from hardwon.flows.advising.conversation import Conversation

        return Conversation(self.context.for_end_user(end_user), name, agent=agent, thread=thread)

    def search(self, text: str, limit: int, end_user: str | None) -> SearchResults:
        from hardwon.flows.advising import searching

        return searching.search(self.context.for_end_user(end_user), text, limit)

    def learn(self, intake: Intake, report: Report, progress: Progress) -> None:
        from hardwon.flows.learning.ingest import Ingest
        from hardwon.flows.learning.retention import drop_overdue
        from hardwon.flows.models.lessons import put_to_model

        context = self.context.for_end_user(intake.end_user)
        model = self.required_model() if intake.estimate else self.model
        model = model.within(intake.limit) if model and intake.ask_model else None
        self.catch_up(progress)
        ingest = Ingest(context, intake.labels, report)
        ingest.learn(intake.inputs, progress)
        ingest.learn_documents(intake.documents)
        if intake.git is not None:
            ingest.learn_history(intake.git, intake.commits, progress)
        if model:
            put_to_model(context, model, ingest.runs_given(), report, progress, estimate=intake.estimate)
        else:
            context.embedding.catch_up(context.caller, progress)
        drop_overdue(context, report.runs_new)

    def audit(self, limit: Limit, report: Report, progress: Progress) -> None:
        from hardwon.flows.models.backlog import Backlog

        context, model = self.context, self.required_model().within(limit)
        with context.read() as store:
            run_ids = store.runs.ids(project=context.project)
        Backlog(context, model, report, progress).audit(run_ids)
        context.embedding.catch_up(context.caller, progress)

    def needs_rebuild(self) -> bool:
        with self.context.read() as store:
            return store.rebuilds.is_due()

    def catch_up(self, progress: Progress = silent) -> Rebuilt:
        from hardwon.flows.learning import rebuilding

        return rebuilding.catch_up(self.context, progress)

    def rebuild(self, progress: Progress) -> Rebuilt:
        from hardwon.flows.learning import rebuilding

        return rebuilding.rebuild(self.context, progress)

    def submit(self, event: Event | CiResult, policy: Policy | None, end_user: str | None, dry_run: bool) -> Decision:
        from hardwon.flows.curating import remembering

        context = self.context.for_end_user(end_user)
        return remembering.submit(context, event, policy or context.policy, dry_run=dry_run)

    def conversations(self) -> list[str]:
        from hardwon.flows.effect import moments

        return moments.conversations(self.context)

    def moments(self, conversation: str | None) -> list[Moment]:
        from hardwon.flows.effect import moments

        return moments.of_conversation(self.context, conversation)

    def stats(self, since: str | timedelta | None, all_projects: bool) -> Stats:
        from hardwon.flows.effect import statistics

        return statistics.stats(self.context, period=since, all_projects=all_projects)

    def forget(self, filters: dict[str, str | None], reason: str, dry_run: bool) -> Erased:
        from hardwon.flows.curating import forgetting

        self.catch_up()
        return forgetting.forget(self.context, filters, reason, dry_run=dry_run)

    def merge_projects(self, old: str, new: str, dry_run: bool) -> Merged:
        from hardwon.flows.curating import merging

        self.catch_up()
        return merging.merge(self.context, old, new, dry_run=dry_run)

    def requires_review(self) -> bool:
        from hardwon.flows.curating import reviewing

        return reviewing.is_required(self.context)

    def require_review(self, required: bool) -> None:
        from hardwon.flows.curating import reviewing

        reviewing.require(self.context, required)

    def export(self, path: Path) -> Counts:
        from hardwon.flows.curating import transfer

        return transfer.export(self.context, path)

    def import_(self, path: Path, review: bool) -> Counts:
        from hardwon.flows.curating import transfer

        self.catch_up()
        return transfer.import_(self.context, path, for_review=review)

    def close(self) -> None:
        self.context.store.close()
