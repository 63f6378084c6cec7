"""Draw a t-SNE plot of one format's lessons, marked by domain."""

from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from hardwon.flows.file_writing import write_user_file
from hardwon.lab.analysis.cluster_metrics import Labels, Matrix, perplexity

# So that domains can be told apart without colour.
_MARKERS = "os^DvP*X"


def draw(vectors: Matrix, labels: Labels, title: str, seed: int, path: Path) -> None:
    """Project the vectors to two dimensions, and save the scatter plot as a PNG file."""
    points = TSNE(perplexity=perplexity(len(vectors)), random_state=seed % 2**32).fit_transform(vectors)
    figure = Figure(figsize=(6.4, 5.2), layout="constrained")
    axes = figure.subplots()
    for label, marker in zip(np.unique(labels), cycle(_MARKERS)):
        domain_points = points[labels == label]
        axes.scatter(
            domain_points[:, 0],
            domain_points[:, 1],
            s=30,
            alpha=0.75,
            marker=marker,
            label=f"{label} ({len(domain_points)})",
        )
    axes.set(xticks=[], yticks=[], xlabel="t-SNE: only nearness means anything")
    axes.set_title(title, fontsize=11)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    path.parent.mkdir(exist_ok=True)
    with write_user_file(path, mode=0o644) as file:
        figure.savefig(file, format="png", dpi=130)
