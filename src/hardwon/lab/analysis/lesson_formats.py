"""How far each format of lesson keeps to its domain."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from hardwon.core import confidence_intervals
from hardwon.core.confidence_intervals import Estimate
from hardwon.core.record import Kind
from hardwon.lab.analysis import cluster_metrics, tsne_plot
from hardwon.lab.analysis.cluster_metrics import Labels, Matrix
from hardwon.lab.experiment.insight_specificity import vectors
from hardwon.lab.experiment.lesson_pools import PooledLesson
from hardwon.lab.experiment.workspace import ANALYSIS, Workspace

LEAST_IN_A_DOMAIN = 3
"""With fewer, leaving one out leaves a domain no spread."""
# Enough to fix what chance gives to about two digits.
_SHUFFLES = 20


@dataclass(frozen=True, slots=True)
class Metric:
    value: Estimate
    shuffled: float
    """With the domains dealt out at random, which is what a format that owes nothing to its domain would get."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FormatMetrics:
    pool: str
    format: Kind
    domains: dict[str, int]
    davies_bouldin: Metric
    lisi: Metric
    abstraction: Metric
    plot: str


def measured(workspace: Workspace, pool: str, kind: Kind, lessons: Sequence[PooledLesson]) -> FormatMetrics | None:
    """None unless two domains have enough lessons, and some differ."""
    own = sorted(
        (lesson for lesson in lessons if lesson.record.kind is kind), key=lambda each: (each.domain, each.task)
    )
    embedded = zip(own, vectors(workspace, (lesson.words for lesson in own), ANALYSIS), strict=True)
    rows = [(lesson.domain, vector) for lesson, vector in embedded if vector is not None]
    domains = {name for name, size in Counter(name for name, _ in rows).items() if size >= LEAST_IN_A_DOMAIN}
    rows = [row for row in rows if row[0] in domains]
    # Equal lessons get a Davies-Bouldin of 0 from scikit-learn, which would read as domains that lie far apart.
    if len(domains) < 2 or np.allclose([vector for _, vector in rows], rows[0][1]):
        return None
    # On matrices this small, threads mostly wait for one another, and on a busy machine for very long.
    with threadpool_limits(1):
        return _format(workspace, pool, kind, rows)


def _format(
    workspace: Workspace, pool: str, kind: Kind, rows: Sequence[tuple[str, NDArray[np.float32]]]
) -> FormatMetrics:
    sizes = Counter(domain for domain, _ in rows)
    labels = np.array([domain for domain, _ in rows])
    matrix = np.array([vector for _, vector in rows], dtype=np.float64)
    seed, path = workspace.config.seed, workspace.folder / "plots" / f"{pool}-{kind}.png"
    chance = np.random.default_rng(abs(seed))
    shuffles = [chance.permutation(labels) for _ in range(_SHUFFLES)]

    def of_each(metric: Callable[[Matrix, Labels], Matrix]) -> Metric:
        shuffled = fmean(metric(matrix, dealt).mean() for dealt in shuffles)
        return Metric(confidence_intervals.mean(enumerate(metric(matrix, labels))), shuffled)

    index = cluster_metrics.jackknifed(cluster_metrics.davies_bouldin, matrix, labels)
    result = FormatMetrics(
        pool=pool,
        format=kind,
        domains=dict(sizes),
        davies_bouldin=Metric(index, fmean(cluster_metrics.davies_bouldin(matrix, dealt) for dealt in shuffles)),
        lisi=of_each(cluster_metrics.lisi),
        abstraction=of_each(cluster_metrics.abstraction),
        plot=str(path),
    )
    title = f"{kind.capitalize()}: Davies-Bouldin {index.value:.2f}, LISI {result.lisi.value.value:.2f} of {len(sizes)}"
    tsne_plot.draw(matrix, labels, title, seed, path)
    return result
