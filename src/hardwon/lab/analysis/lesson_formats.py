"""Measure how strongly the lessons of each format cluster by domain."""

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
from hardwon.lab.experiment.insight_specificity import embed_texts
from hardwon.lab.experiment.lesson_pools import PooledLesson
from hardwon.lab.experiment.workspace import ANALYSIS, Workspace

MIN_LESSONS_PER_DOMAIN = 3
"""With fewer lessons, a domain has no spread once the jackknife leaves one out."""
# Enough shuffles to estimate the value under chance to about two digits.
_SHUFFLES = 20


@dataclass(frozen=True, slots=True)
class Metric:
    """A clustering metric, with its value under chance for comparison."""

    value: Estimate
    shuffled: float
    """The mean value with the domain labels shuffled, which is what a domain-independent format would score."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FormatMetrics:
    """The clustering metrics of one lesson format in one pool."""

    pool: str
    format: Kind
    domains: dict[str, int]
    """The number of lessons from each domain."""
    davies_bouldin: Metric
    lisi: Metric
    abstraction: Metric
    plot: str
    """The path of the t-SNE plot."""


def measure_format(
    workspace: Workspace, pool: str, kind: Kind, lessons: Sequence[PooledLesson]
) -> FormatMetrics | None:
    """Compute the metrics of the lessons of one kind, and draw their plot.

    Return None if fewer than two domains have enough lessons, or if all the lessons are the same.
    """
    of_kind = sorted(
        (lesson for lesson in lessons if lesson.record.kind is kind), key=lambda each: (each.domain, each.task)
    )
    embedded = zip(of_kind, embed_texts(workspace, (lesson.words for lesson in of_kind), ANALYSIS), strict=True)
    rows = [(lesson.domain, vector) for lesson, vector in embedded if vector is not None]
    domains = {name for name, size in Counter(name for name, _ in rows).items() if size >= MIN_LESSONS_PER_DOMAIN}
    rows = [row for row in rows if row[0] in domains]
    # scikit-learn gives identical lessons a Davies-Bouldin index of 0, which would suggest well-separated domains.
    if len(domains) < 2 or np.allclose([vector for _, vector in rows], rows[0][1]):
        return None
    # On matrices this small, threads mostly wait for one another, and on a busy machine for very long.
    with threadpool_limits(1):
        return _compute_metrics(workspace, pool, kind, rows)


def _compute_metrics(
    workspace: Workspace, pool: str, kind: Kind, rows: Sequence[tuple[str, NDArray[np.float32]]]
) -> FormatMetrics:
    sizes = Counter(domain for domain, _ in rows)
    labels = np.array([domain for domain, _ in rows])
    matrix = np.array([vector for _, vector in rows], dtype=np.float64)
    seed, path = workspace.config.seed, workspace.folder / "plots" / f"{pool}-{kind}.png"
    rng = np.random.default_rng(abs(seed))
    shuffles = [rng.permutation(labels) for _ in range(_SHUFFLES)]

    def mean_over_rows(metric: Callable[[Matrix, Labels], Matrix]) -> Metric:
        shuffled = fmean(metric(matrix, permuted).mean() for permuted in shuffles)
        return Metric(confidence_intervals.mean(enumerate(metric(matrix, labels))), shuffled)

    index = cluster_metrics.jackknife(cluster_metrics.davies_bouldin, matrix, labels)
    result = FormatMetrics(
        pool=pool,
        format=kind,
        domains=dict(sizes),
        davies_bouldin=Metric(index, fmean(cluster_metrics.davies_bouldin(matrix, permuted) for permuted in shuffles)),
        lisi=mean_over_rows(cluster_metrics.lisi),
        abstraction=mean_over_rows(cluster_metrics.abstraction),
        plot=str(path),
    )
    title = f"{kind.capitalize()}: Davies-Bouldin {index.value:.2f}, LISI {result.lisi.value.value:.2f} of {len(sizes)}"
    tsne_plot.draw(matrix, labels, title, seed, path)
    return result
