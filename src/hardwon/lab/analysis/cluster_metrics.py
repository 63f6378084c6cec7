"""How far embeddings keep to their domains. Each takes one row and one label for each lesson."""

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

# The usual one of LISI and of t-SNE. Both look at three times as many neighbours.
_PERPLEXITY = 30
# The logarithms of a kernel's sharpness, from flat to one that sees only the nearest neighbour.
_SHARPNESS = (-20, 20)
_Z = 1.96


def perplexity(size: int) -> float:
    return max(min(_PERPLEXITY, (size - 1) / 3), 1)


def davies_bouldin(vectors: Matrix, labels: Labels) -> float:
    """Near 0 where domains lie apart, and the higher the more they overlap."""
    return float(davies_bouldin_score(vectors, labels))


def lisi(vectors: Matrix, labels: Labels) -> Matrix:
    """The local inverse Simpson's index of each row: how many domains there are, in effect, around it."""
    neighbours = perplexity(len(vectors))
    distances, nearest = (
        NearestNeighbors(n_neighbors=min(round(3 * neighbours), len(vectors) - 1)).fit(vectors).kneighbors()
    )
    _, codes = np.unique(labels, return_inverse=True)
    shares = (np.bincount(codes[near], _weights(far, neighbours)) for far, near in zip(distances, nearest, strict=True))
    return np.array([1 / (own @ own) for own in shares])


def abstraction(vectors: Matrix, labels: Labels) -> Matrix:
    """The share of each row's energy outside the directions in which the domains' means differ.

    What all rows have in common is taken away first: it is no more abstract than it is specific.
    """
    centred = vectors - vectors.mean(axis=0)
    means = np.array([centred[labels == label].mean(axis=0) for label in np.unique(labels)])
    _, strengths, directions = np.linalg.svd(means[1:] - means[0], full_matrices=False)
    specific = centred @ directions[strengths > 1e-9].T
    energy = (centred**2).sum(axis=1)
    outside: Matrix = 1 - np.divide((specific**2).sum(axis=1), energy, out=np.zeros_like(energy), where=energy > 1e-18)
    return outside


def jackknifed(metric: Callable[[Matrix, Labels], float], vectors: Matrix, labels: Labels) -> Estimate:
    """For a figure of all rows at once. A bootstrap would repeat rows, which makes any cluster look tighter."""
    size, value = len(vectors), metric(vectors, labels)
    without = np.array([metric(np.delete(vectors, at, axis=0), np.delete(labels, at)) for at in range(size)])
    reach = _Z * math.sqrt((size - 1) * float(without.var()))
    return Estimate(value, max(value - reach, 0), value + reach, size, size)


def _weights(distances: Matrix, neighbours: float) -> Matrix:
    """A kernel just so sharp that it spreads over that many neighbours, or as nearly as ties allow."""

    def kernel(sharpness: float) -> Matrix:
        weights: Matrix = softmax(-math.exp(sharpness) * distances)
        return weights

    def excess(sharpness: float) -> float:
        return float(entr(kernel(sharpness)).sum()) - math.log(neighbours)

    flat, sharp = _SHARPNESS
    return kernel(flat if excess(flat) <= 0 else sharp if excess(sharp) >= 0 else brentq(excess, flat, sharp))
