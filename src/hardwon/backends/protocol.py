"""The `Backend` protocol: the operations that `Memory` needs from a local store or a team's server."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from datetime import timedelta
    from pathlib import Path

    from hardwon.core.briefing_log import Moment
    from hardwon.core.model_spending import Limit
    from hardwon.core.note_events import CiResult, Decision, Event
    from hardwon.core.progress import Progress
    from hardwon.core.search_results import SearchResults
    from hardwon.core.settings import Policy
    from hardwon.flows.advising.checkpoints import Checkpoints
    from hardwon.flows.advising.conversation import Conversation
    from hardwon.flows.context import Context
    from hardwon.flows.curating.export_import import Counts
    from hardwon.flows.curating.forgetting import Erased
    from hardwon.flows.curating.merge_projects import Merged
    from hardwon.flows.curating.promote_to_rules import Promotion
    from hardwon.flows.curating.records import Records
    from hardwon.flows.curating.runs import Runs
    from hardwon.flows.effectiveness.statistics import Stats
    from hardwon.flows.learning.ingest import Input, Labels
    from hardwon.flows.learning.rebuilding import Rebuilt
    from hardwon.flows.learning.report import Report
    from hardwon.flows.models.lessons import Lessons
    from hardwon.flows.models.metering import MeteredChat


@dataclass(frozen=True, slots=True, kw_only=True)
class LearnRequest:
    """The checked arguments of one call of `Memory.learn`."""

    inputs: Sequence[Input]
    documents: Sequence[str | os.PathLike[str]]
    git: Path | None
    commits: int
    labels: Labels
    end_user: str | None
    ask_model: bool
    limit: Limit
    estimate: bool


class Backend(Protocol):
    """Does the work behind `Memory`, whose methods of the same names check and document the arguments.

    `LocalBackend` and `TeamBackend` implement it and share no base class, so a method that one of them lacks is a type
    error, and never a write to the wrong store.
    """

    @property
    def server(self) -> str:
        """The URL of the team's server, or "" for a local store."""

    @property
    def context(self) -> Context:
        """The caller, project and settings, with the store that this process has open. For a team, the replica."""

    @property
    def model(self) -> MeteredChat | None:
        """The chat model that is configured on this machine, if any."""

    @property
    def records(self) -> Records: ...

    @property
    def runs(self) -> Runs: ...

    @property
    def checkpoints(self) -> Checkpoints: ...

    @property
    def promotion(self) -> Promotion: ...

    @property
    def lessons(self) -> Lessons: ...

    def context_for_recall(self, end_user: str | None) -> Context:
        """Return the context to recall from, brought up to date first if its store is a replica."""

    def conversation(self, name: str, *, agent: str, thread: str, end_user: str | None) -> Conversation: ...

    def search(self, text: str, limit: int, end_user: str | None) -> SearchResults: ...

    def learn(self, request: LearnRequest, report: Report, progress: Progress) -> None: ...

    def revise_artifact_notes(self, limit: Limit, report: Report, progress: Progress) -> None: ...

    def needs_rebuild(self) -> bool: ...

    def rebuild(self, progress: Progress, *, only_if_needed: bool) -> Rebuilt: ...

    def maybe_write(
        self, event: Event | CiResult, policy: Policy | None, end_user: str | None, *, dry_run: bool
    ) -> Decision: ...

    def conversations(self) -> list[str]: ...

    def moments(self, conversation: str | None) -> list[Moment]: ...

    def stats(self, since: str | timedelta | None, *, all_projects: bool) -> Stats: ...

    def forget(self, filters: dict[str, str | None], reason: str, *, dry_run: bool) -> Erased: ...

    def merge_projects(self, old: str, new: str, *, dry_run: bool) -> Merged: ...

    def requires_review(self) -> bool: ...

    def require_review(self, required: bool) -> None: ...

    def export(self, path: Path) -> Counts: ...

    def import_(self, path: Path, *, review: bool) -> Counts: ...

    def close(self) -> None: ...
