"""Distil stored runs into lessons, in this store or in a separate pool, and report what that costs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

from hardwon.core.errors import RefusedError, UsageError
from hardwon.core.home_directory import user_path
from hardwon.core.lesson import Recipe
from hardwon.core.model_spending import Limit, Spending
from hardwon.core.progress import Progress, silent
from hardwon.flows.context import Context
from hardwon.flows.learning.derive import derive_again
from hardwon.flows.learning.report import Report
from hardwon.flows.models.artifact_descriptions import sendable_sensitivity
from hardwon.flows.models.backlog import BacklogProcessor
from hardwon.flows.models.metering import MeteredChat
from hardwon.store.sqlite import SqliteStore


class Lessons(ABC):
    """`memory.lessons`: has the chat model write lessons from stored runs.

    `max_tokens` and `max_cost` limit the spending of one method call. With `estimate`, the model is not called.
    """

    @abstractmethod
    def distill(
        self,
        *,
        all_projects: bool = False,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        estimate: bool = False,
        progress: Progress = silent,
        report: Report | None = None,
    ) -> Report:
        """Write the lessons that the caller's runs lack, such as runs that were learned before a model was set."""

    @abstractmethod
    def build_pool(
        self,
        folder: str | os.PathLike[str],
        recipe: Recipe | str = Recipe.PAPER,
        *,
        domains: Collection[str] = (),
        max_tokens: int | None = None,
        max_cost: float | None = None,
        estimate: bool = False,
        progress: Progress = silent,
        report: Report | None = None,
    ) -> Report:
        """Copy the caller's runs, or those of some domains, to a separate store, and distil them there.

        Only in such a pool is every kind of lesson recalled across projects, and every method available. Calling this
        again adds what is missing. The spending is recorded in this store's ledger.
        """

    @abstractmethod
    def recipe(self) -> Recipe | None:
        """Return the recipe with which this store was built as a pool, or None if it is not a pool."""

    @abstractmethod
    def waiting(self) -> list[str]:
        """Return the ids of the caller's runs that the next `learn` will send to the chat model."""

    @abstractmethod
    def spending(self, since: date | None = None) -> list[Spending]:
        """Return the ledger of all calls to models, by day, user, project, model and purpose."""


@dataclass(frozen=True, slots=True)
class LocalLessons(Lessons):
    """The lessons in a store that this process has open."""

    _context: Context
    _model: MeteredChat | None

    def distill(
        self,
        *,
        all_projects: bool = False,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        estimate: bool = False,
        progress: Progress = silent,
        report: Report | None = None,
    ) -> Report:
        context, report = self._context, report or Report()
        model = require_model(self._model).within(Limit(max_tokens, max_cost))
        with context.read() as store:
            run_ids = store.runs.ids(project=None if all_projects else context.project, owner=context.caller.user)
        process_with_model(context, model, run_ids, report, progress, estimate=estimate)
        return report

    def build_pool(
        self,
        folder: str | os.PathLike[str],
        recipe: Recipe | str = Recipe.PAPER,
        *,
        domains: Collection[str] = (),
        max_tokens: int | None = None,
        max_cost: float | None = None,
        estimate: bool = False,
        progress: Progress = silent,
        report: Report | None = None,
    ) -> Report:
        context, report, recipe = self._context, report or Report(), Recipe(recipe)
        model = require_model(self._model).within(Limit(max_tokens, max_cost))
        folder = user_path(folder)
        if folder.resolve() == context.store.home.resolve():
            raise RefusedError(f"{folder} is this store. A pool needs a folder of its own.")
        run_ids = _runs_for_pool(context, [domains] if isinstance(domains, str) else domains)
        store = SqliteStore(folder)
        try:
            pool = Context.open(store, context.settings, context.project, context.folder, caller=context.caller)
            _mark_as_pool(pool, recipe)
            _copy_runs(context, pool, run_ids, report, progress)
            process_with_model(pool, model, run_ids, report, progress, estimate=estimate)
        finally:
            store.close()
        return report

    def recipe(self) -> Recipe | None:
        with self._context.read() as store:
            return store.model_backlog.recipe()

    def waiting(self) -> list[str]:
        with self._context.read() as store:
            return store.model_backlog.waiting()

    def spending(self, since: date | None = None) -> list[Spending]:
        with self._context.read() as store:
            return store.spending.entries(since)


def require_model(model: MeteredChat | None) -> MeteredChat:
    if model is None:
        raise UsageError(
            "This needs a chat model. Set HARDWON_LLM_BASE_URL and HARDWON_LLM_MODEL, or HARDWON_LLM_COMMAND."
        )
    return model


def process_with_model(
    context: Context, model: MeteredChat, run_ids: Sequence[str], report: Report, progress: Progress, *, estimate: bool
) -> None:
    """Send runs to the chat model and embed the results. With `estimate`, only report the expected usage."""
    # Embed first, so that what rules found can be recalled meanwhile, and the embedder is loaded for merging insights.
    context.embedding.embed_missing(context.caller, progress)
    backlog = BacklogProcessor(context, replace(model, caller=context.caller), report, progress)
    if estimate:
        report.estimate = backlog.estimate(run_ids)
    else:
        backlog.work(run_ids)
        context.embedding.embed_missing(context.caller, progress)


def _runs_for_pool(context: Context, domains: Collection[str]) -> list[str]:
    """Return the ids of the runs to copy into a pool."""
    with context.read() as store:
        runs = (stored.run for stored in map(store.runs.get, store.runs.ids(owner=context.caller.user)) if stored)
        domain_of = {
            run.id: run.domain for run in runs if not run.is_commit and sendable_sensitivity(context, store, run)
        }
    if unknown := set(domains) - set(domain_of.values()):
        known = ", ".join(sorted(set(domain_of.values()))) or "none"
        raise UsageError(f"No run is of the domain {min(unknown)}. The domains are: {known}.")
    return [run_id for run_id, domain in domain_of.items() if not domains or domain in domains]


def _mark_as_pool(pool: Context, recipe: Recipe) -> None:
    """Mark a store as a pool with this recipe. Raises RefusedError if it is already in use as something else."""
    with pool.write() as store:
        existing = store.model_backlog.recipe()
        if existing is not recipe and (existing or store.runs.ids() or store.records.select()):
            what = f"a pool by the recipe {existing}" if existing else "an ordinary store"
            raise RefusedError(f"{pool.store.home} holds {what}. Name a new folder.")
        store.model_backlog.set_recipe(recipe)


def _copy_runs(context: Context, pool: Context, run_ids: Sequence[str], report: Report, progress: Progress) -> None:
    with context.read() as store:
        forgotten, recipe = store.tombstones.marks(), store.model_backlog.recipe() or Recipe.DEFAULT
    conversations: dict[str, None] = {}
    with pool.write() as pool_store:
        pool_store.tombstones.add(forgotten)
        for done, run_id in enumerate(run_ids):
            progress("Copying runs", done, len(run_ids))
            with context.read() as store:
                stored, findings = store.runs.get(run_id), store.evidence.of_run(run_id)
            if stored and not pool_store.runs.has(run_id):
                pool_store.runs.put(stored)
                # Copy the findings if the recipe is the same, so that their lessons need not be paid for again.
                pool_store.evidence.replace(
                    stored.run.project, [run_id], findings if pool_store.model_backlog.recipe() is recipe else []
                )
                conversations[stored.run.conversation] = None
                report.runs_new += 1
        report.runs_read += len(run_ids)
        report.note(derive_again(pool, pool_store, conversations))
