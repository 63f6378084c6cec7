"""Experiments that compare agents with and without memory: collect runs, build the memory, run each arm, and report."""

from pathlib import Path

from hardwon.core.errors import ModelError, SandboxError
from hardwon.core.progress import Progress, silent
from hardwon.core.settings import NO_MODEL
from hardwon.lab.experiment import search_experiment, transfer_experiment
from hardwon.lab.experiment.config import TransferConfig, load
from hardwon.lab.experiment.insight_specificity import embed_texts
from hardwon.lab.experiment.report import ExperimentReport, report
from hardwon.lab.experiment.workspace import Workspace, write_json

__all__ = ["ExperimentReport", "run_experiment"]


def run_experiment(path: Path, folder: Path, progress: Progress = silent) -> ExperimentReport:
    """Run the experiment configured at `path`, skipping the trials that `folder` already holds, and write its report.

    If the spending cap is reached, or a model or sandbox fails, the report covers the trials that are done.
    """
    config, stopped = load(path), ""
    with Workspace.open(folder, config) as workspace:
        try:
            _check_models(workspace)
            if isinstance(config, TransferConfig):
                transfer_experiment.run_transfer(workspace, config, path.parent, progress)
            else:
                search_experiment.run_search(workspace, config, path.parent, progress)
        except (ModelError, SandboxError) as error:
            stopped = workspace.explain_stop(error)
        write_json(folder / "report.json", result := report(workspace, stopped))
    return result


def _check_models(workspace: Workspace) -> None:
    """Check every model's settings up front, so that a later arm cannot fail on them after money has been spent."""
    config = workspace.config
    for model in {config.agent, *(arm.source for arm in config.arms)} & config.models.keys():
        workspace.settings(model)
    # If embedding failed, recall would fall back to keywords, and the arms would measure the wrong thing.
    if config.arms and (isinstance(config, TransferConfig) or config.embedding.name.lower() != NO_MODEL):
        if config.embedding.base_url:
            workspace.remaining_budget()
        embed_texts(workspace, ["Can the embedding model be used?"], "lab")
