"""The region adjacency graph, and averages over similar regions."""

from typing import NamedTuple, Self

import numpy as np
lazy from scipy.sparse import csr_array

from superpix import _core
from superpix._typing import Array, Floats, Labels


class AdjacencyEdges(NamedTuple):
    """One row per pair of adjacent regions."""

    pairs: Labels  # the lower region index first
    lengths: Labels  # the length of the shared boundary, in pixel faces

    @classmethod
    def from_labels(cls, dense: Labels, region_count: int) -> Self:
        return cls(*_core.find_edges(dense, region_count))


def build_symmetric_matrix(pairs: Array, weights: Array, node_count: int) -> csr_array:
    sources, targets = pairs.T.astype(np.int32)  # SciPy's graph routines need 32-bit indices
    indices = (np.concatenate([sources, targets]), np.concatenate([targets, sources]))
    return csr_array((np.concatenate([weights, weights]), indices), shape=(node_count, node_count))


def compute_edge_distances(node_features: Floats, pairs: Array) -> Floats:
    """Return the Euclidean distance between the `node_features` rows of each edge in `pairs`."""
    differences = node_features.take(pairs[:, 0], axis=0) - node_features.take(pairs[:, 1], axis=0)
    return np.sqrt(np.einsum("ij,ij->i", differences, differences))


def average_by_similarity(
    appearance: Floats, landmarks: Array, weights: Floats, values: Floats
) -> Floats:
    """Return, for each region, a weighted mean of the `values` of the `landmarks` regions.

    The weight of a landmark is its entry in `weights` times exp(-d), where d is the Euclidean
    distance between its `appearance` row and that of the region.
    """
    centered = appearance - appearance.mean(axis=0)
    squared_norms = np.einsum("ij,ij->i", centered, centered)
    # One matrix product gives the squared distances several times faster than subtraction does.
    ones = np.ones(len(appearance))
    region_terms = np.column_stack([centered, squared_norms, ones])
    landmark_terms = np.column_stack([-2 * centered, ones, squared_norms])[landmarks]
    distances = (region_terms @ landmark_terms.T).astype(np.float32)  # float32 has a SIMD exp
    np.sqrt(np.abs(distances, out=distances), out=distances)
    # Subtracting the minimum distance prevents underflow. It is 0 if every region is a landmark.
    min_distances = 0 if len(landmarks) == len(appearance) else distances.min(axis=1, keepdims=True)
    similarities = np.exp(np.subtract(min_distances, distances, out=distances), out=distances)
    # The values are normalized to [-1, 1], so that float32 is accurate in any unit.
    mean = values.mean(axis=0)
    deviations = values - mean
    scale = np.maximum(np.abs(deviations).max(axis=0), 1e-300)
    single_weights = weights.astype(np.float32)
    sums = similarities @ ((deviations * (1 / scale)).astype(np.float32) * single_weights[:, None])
    return mean + sums / (similarities @ single_weights)[:, None] * scale


def sample_evenly(indices: Array, max_count: int) -> Array:
    if len(indices) <= max_count:
        return indices
    return indices[np.linspace(0, len(indices) - 1, max_count).round().astype(int)]
