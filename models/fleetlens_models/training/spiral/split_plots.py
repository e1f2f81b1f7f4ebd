"""The spiral paper's figures 4 to 6, for any set of products."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fleetlens_models.training.spiral.split import Clustering, Numbers, cluster_products, most_clusters


def plot_choice(described: Mapping[str, Numbers], chosen: int, path: Path) -> None:
    """The elbow and silhouette curves, from which to choose the number of clusters."""
    counts = range(2, min(most_clusters(described), max(10, chosen)) + 1)
    tried = [cluster_products(described, count) for count in counts]
    figure = Figure((9, 3.6), layout="constrained")
    elbow, silhouette = figure.subplots(1, 2)
    elbow.plot(counts, [clustering.spread for clustering in tried], "o-")
    elbow.set(title="Elbow", ylabel="Within-cluster sum of squares")
    silhouette.plot(counts, [clustering.silhouettes.mean() for clustering in tried], "o-")
    silhouette.set(title="Silhouette", ylabel="Mean silhouette")
    for axes in (elbow, silhouette):
        axes.axvline(chosen, color="grey", linestyle=":")
        axes.set(xlabel="Clusters", xticks=counts)
    figure.savefig(path, dpi=130)


def plot_splits(clustering: Clustering, splits: Mapping[str, set[str]], path: Path) -> None:
    """A row for each split: where its products lie, and their silhouettes."""
    figure = Figure((10, 3 * len(splits)), layout="constrained")
    figure.suptitle("Filled: training. Hollow: validation. A colour for each cluster")
    for row, (name, training) in zip(figure.subplots(len(splits), 2), splits.items(), strict=True):
        row[0].set(title=name, xlabel="Brightness (standardised)", ylabel="Contrast (standardised)")
        _plot_split(row[0], row[1], clustering, training)
    figure.savefig(path, dpi=110)


def _plot_split(scatter: Axes, bars: Axes, clustering: Clustering, training: set[str]) -> None:
    order = np.lexsort((-clustering.silhouettes, clustering.clusters))
    names = [clustering.products[index] for index in order]
    edges = [f"C{cluster}" for cluster in clustering.clusters[order]]
    faces = [edge if name in training else "none" for name, edge in zip(names, edges, strict=True)]
    brightness, contrast = clustering.features[order].T
    scatter.scatter(brightness, contrast, s=60, facecolors=faces, edgecolors=edges)
    bars.bar(range(len(names)), clustering.silhouettes[order], color=faces, edgecolor=edges)
    bars.set_xticks(range(len(names)), [name[-16:] for name in names], rotation=90, size=7, parse_math=False)
    bars.set(ylabel="Silhouette")
