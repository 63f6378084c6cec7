import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.image import imread
from sklearn.manifold._utils import _binary_search_perplexity
from sklearn.neighbors import NearestNeighbors

from hardwon.core.errors import UsageError
from hardwon.core.record import Kind
from hardwon.lab.analysis import analyze, cluster_metrics
from hardwon.lab.analysis.lesson_formats import measure_format
from hardwon.lab.experiment import run_experiment
from hardwon.lab.experiment.config import load
from hardwon.lab.experiment.lesson_pools import PooledLesson
from hardwon.lab.experiment.search_agent import TfidfCorpus
from hardwon.lab.experiment.workspace import Workspace
from tests.lab.experiments import lab_model, prompts, write_config, write_functions

# Two domains, 6 apart along the first axis. Each point is 4 from its domain's middle, along the second.
POINTS = np.array([[-3.0, 4], [-3, -4], [3, 4], [3, -4]])
SIDES = np.array(["left", "left", "right", "right"])


def test_davies_bouldin_is_spread_over_distance():
    assert cluster_metrics.davies_bouldin(POINTS, SIDES) == pytest.approx((4 + 4) / 6)


def test_abstraction_is_the_energy_outside_the_direction_between_domains():
    assert cluster_metrics.abstraction(POINTS, SIDES) == pytest.approx([16 / 25] * 4)
    assert cluster_metrics.abstraction(POINTS + 100, SIDES) == pytest.approx([16 / 25] * 4)
    assert cluster_metrics.abstraction(POINTS * [1, 0], SIDES) == pytest.approx([0] * 4)
    assert cluster_metrics.abstraction(POINTS, np.array(["a", "b", "b", "a"])) == pytest.approx([1] * 4)


def test_lisi_counts_the_domains_around_a_point():
    labels = np.repeat(["a", "b"], 5)
    # All are equally far apart, so four of the nine neighbours are of the same domain.
    assert cluster_metrics.lisi(np.eye(10), labels) == pytest.approx([81 / (16 + 25)] * 10)
    apart = np.array([[place + 1000.0 * (place >= 5)] for place in range(10)])
    assert cluster_metrics.lisi(apart, labels) == pytest.approx([1] * 10)


def test_lisi_weighs_neighbours_as_scikit_learn_does_for_t_sne():
    chance = np.random.default_rng(0)
    points, labels = chance.normal(size=(120, 5)), chance.choice(["a", "b", "c"], 120)
    distances, nearest = NearestNeighbors(n_neighbors=90).fit(points).kneighbors()
    weights = _binary_search_perplexity(distances.astype(np.float32), 30, 0)
    simpson = sum((weights * (labels[nearest] == label)).sum(axis=1) ** 2 for label in "abc")
    assert cluster_metrics.lisi(points, labels) == pytest.approx(1 / simpson, abs=1e-3)


def test_the_jackknife_of_a_mean_is_its_standard_error():
    values = np.array([[10.0], [12], [14], [20]])
    figure = cluster_metrics.jackknife(lambda rows, _: rows.mean(), values, SIDES)
    assert (figure.value, figure.high - 14) == pytest.approx((14, 1.96 * values.std(ddof=1) / 2))


def test_an_experiment_is_analysed(bubblewrap, hardwon, tmp_path):
    with lab_model() as server:
        domains = write_functions(tmp_path / "tasks", {"red": 3, "green": 3})
        run_experiment(
            write_config(tmp_path / "trial.toml", server, domains=domains, arms=[{"name": "x"}]), tmp_path / "out"
        )
        before = len(prompts(server))
        plain = analyze(tmp_path / "out", ask_model=False)
        assert (len(prompts(server)), plain.specificity, plain.reasons) == (before, [], [])
        shown = hardwon("analyze", tmp_path / "out").stdout
        asked = len(prompts(server))
        result = analyze(tmp_path / "out")
        assert len(prompts(server)) == asked
    assert "MODEL-LABELLED" in shown
    assert "holds no summary, workflow" in shown

    trajectory, insight = result.formats
    assert (trajectory.format, insight.format, insight.domains) == ("trajectory", "insight", {"green": 3, "red": 3})
    assert all(imread(Path(own.plot)).std() > 0 for own in result.formats)
    [specificity] = result.specificity
    assert {own["task"] for own in specificity.insights[-2:]} == {"red/apple", "green/lime"}
    assert specificity.bottom.value < specificity.all.value < specificity.top.value
    assert not [prompt for prompt in prompts(server, "Guess what that task was") if "Add one" in prompt]
    assert [(own.task, own.change, own.reason, own.labelled_by) for own in result.reasons] == [
        ("red/apple", "fixed", "verification", "a"),
        ("green/lime", "broken", "anchoring", "a"),
    ]


def test_lessons_that_are_all_the_same_do_not_look_like_separate_domains(tmp_path):
    record = SimpleNamespace(kind=Kind.INSIGHT, advice={}, content="Run it.")
    lessons = [PooledLesson(record, domain, str(task), "") for domain in ("red", "green") for task in range(3)]
    with lab_model() as server:
        config = load(write_config(tmp_path / "trial.toml", server, domains=[{"name": "red", "folder": "."}]))
        with Workspace.open(tmp_path / "out", config) as workspace:
            assert measure_format(workspace, "pool", Kind.INSIGHT, lessons) is None


def test_a_folder_without_an_experiment_is_left_alone(tmp_path):
    with pytest.raises(UsageError, match="holds no experiment"):
        analyze(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.feature_extraction.text", None)
    with pytest.raises(UsageError, match=r"hardwon\[lab\]"):
        TfidfCorpus({"a": "text"})
