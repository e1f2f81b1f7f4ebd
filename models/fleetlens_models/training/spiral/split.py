"""The spiral paper's split by product (equations 1-8), and the biased splits it is compared with (9-11)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples

from fleetlens_core.vocabulary import counted
from fleetlens_models.pictures import Picture
from fleetlens_models.training.dataset import DatasetError

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Clustering:
    """Products by brightness and contrast. Clusters are numbered from the darkest."""

    products: list[str]
    features: Numbers
    clusters: NDArray[np.intp]
    silhouettes: Numbers
    spread: float  # the within-cluster sum of squares

    @property
    def count(self) -> int:
        return int(self.clusters.max()) + 1

    def balanced(self) -> set[str]:
        """The products to train on: alternate ones from each cluster, ranked by silhouette."""
        chosen = set()
        for cluster in range(self.count):
            members = np.flatnonzero(self.clusters == cluster)
            ranked = members[np.argsort(-self.silhouettes[members], kind="stable")]
            chosen |= {self.products[ranked[rank - 1]] for rank in training_ranks(len(members))}
        return chosen

    def biased(self, cluster: int) -> set[str]:
        """As many products as `balanced` takes, but those of one cluster and then the nearest to it."""
        inside = self.clusters == cluster
        squares = ((self.features[:, None] - self.features[inside]) ** 2).sum(axis=2)
        nearest = np.lexsort((squares.mean(axis=1), ~inside))
        return {self.products[index] for index in nearest[: len(self.balanced())]}


def training_ranks(size: int) -> list[int]:
    """Equation 7. As printed it takes the whole of an odd cluster; the prose, followed here, alternates."""
    if size % 2 or size == 2:
        return list(range(1, size + 1, 2))
    return [rank for rank in range(1, size + 1) if rank % 2 == (rank <= size // 2)]


def describe(products: Mapping[str, Sequence[Picture]]) -> dict[str, Numbers]:
    """Each product's mean and deviation (equations 1 and 2), standardised over the products."""
    rows = []
    for greys in products.values():
        mean = np.mean([grey.mean() for grey in greys])
        rows.append((mean, np.mean([np.sqrt(np.mean((grey - mean) ** 2)) for grey in greys])))
    features: Numbers = np.array(rows)
    features = (features - features.mean(axis=0)) / np.maximum(features.std(axis=0), 1e-9)
    return dict(zip(products, features, strict=True))


def most_clusters(described: Mapping[str, Numbers]) -> int:
    return len({tuple(features) for features in described.values()}) - 1


def cluster_products(described: Mapping[str, Numbers], count: int) -> Clustering:
    most = most_clusters(described)
    if not 2 <= count <= most:
        fix = (
            f"give --clusters from 2 to {most}"
            if most >= 2
            else "at least 3 are needed, each in its own group"
        )
        raise DatasetError(f"{counted(most + 1, 'distinct product')} cannot make {count} clusters: {fix}")
    features = np.array(list(described.values()))
    means = KMeans(count, n_init=20, random_state=0).fit(features)
    clusters = means.cluster_centers_[:, 0].argsort().argsort()[means.labels_]
    silhouettes = silhouette_samples(features, clusters, metric="sqeuclidean")  # equations 5 and 6 square
    return Clustering(list(described), features, clusters, silhouettes, float(means.inertia_))
