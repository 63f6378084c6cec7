"""Metrics of how strongly embeddings cluster by domain. Each takes one row and one domain label per lesson."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import entr, softmax
from sklearn.metrics import davies_bouldin_score
from sklearn.neighbors import NearestNeighbors

from hardwon.core.confidence_intervals import Estimate

Matrix = NDArray[np.float64]
Labels = NDArray[np.str_]

# The usual default for LISI and t-SNE. Both consider three times this many neighbours.
_PERPLEXITY = 30
# The range of the logarithm of a kernel's sharpness: from uniform weights to all weight on the nearest neighbour.
_LOG_SHARPNESS_RANGE = (-20, 20)
_Z_95 = 1.96


def perplexity(size: int) -> float:
    """Return the perplexity to use for `size` points. It is lower than usual if they have too few neighbours."""
    return max(min(_PERPLEXITY, (size - 1) / 3), 1)


def davies_bouldin(vectors: Matrix, labels: Labels) -> float:
    """Return the Davies-Bouldin index. It is near 0 if the domains are well separated, and rises as they overlap."""
    return float(davies_bouldin_score(vectors, labels))


def lisi(vectors: Matrix, labels: Labels) -> Matrix:
    """Return each row's local inverse Simpson's index (LISI): the effective number of domains among its neighbours."""
    neighbours = perplexity(len(vectors))
    distances, nearest = (
        NearestNeighbors(n_neighbors=min(round(3 * neighbours), len(vectors) - 1)).fit(vectors).kneighbors()
    )
    _, codes = np.unique(labels, return_inverse=True)
    shares = (np.bincount(codes[near], _weights(far, neighbours)) for far, near in zip(distances, nearest, strict=True))
    return np.array([1 / (share @ share) for share in shares])


def abstraction(vectors: Matrix, labels: Labels) -> Matrix:
    """Return the share of each row's squared norm that lies outside the directions in which the domains' means differ.

    The rows are centred first, because what they all have in common is neither abstract nor specific.
    """
    centred = vectors - vectors.mean(axis=0)
    means = np.array([centred[labels == label].mean(axis=0) for label in np.unique(labels)])
    _, strengths, directions = np.linalg.svd(means[1:] - means[0], full_matrices=False)
    specific = centred @ directions[strengths > 1e-9].T
    energy = (centred**2).sum(axis=1)
    outside: Matrix = 1 - np.divide((specific**2).sum(axis=1), energy, out=np.zeros_like(energy), where=energy > 1e-18)
    return outside


def jackknife(metric: Callable[[Matrix, Labels], float], vectors: Matrix, labels: Labels) -> Estimate:
    """Return a metric of the whole matrix, with a 95% jackknife interval.

    A bootstrap would repeat rows, which makes any cluster look tighter.
    """
    size, value = len(vectors), metric(vectors, labels)
    leave_one_out = np.array([metric(np.delete(vectors, row, axis=0), np.delete(labels, row)) for row in range(size)])
    margin = _Z_95 * math.sqrt((size - 1) * float(leave_one_out.var()))
    return Estimate(value, max(value - margin, 0), value + margin, size, size)


def _weights(distances: Matrix, neighbours: float) -> Matrix:
    """Return the weights of a kernel whose perplexity is `neighbours`, or as close to that as ties allow."""

    def kernel(sharpness: float) -> Matrix:
        weights: Matrix = softmax(-math.exp(sharpness) * distances)
        return weights

    def excess(sharpness: float) -> float:
        return float(entr(kernel(sharpness)).sum()) - math.log(neighbours)

    flat, sharp = _LOG_SHARPNESS_RANGE
    return kernel(flat if excess(flat) <= 0 else sharp if excess(sharp) >= 0 else brentq(excess, flat, sharp))
