"""Robust background detection: Zhu, Liang, Wei and Sun, CVPR 2014.

A region is background if a large part of its geodesic neighborhood lies on the image border.
Saliency is the contrast with the background, smoothed by least squares.
"""

import numpy as np
lazy from scipy.sparse.csgraph import dijkstra
lazy from scipy.spatial.distance import cdist

from superpix._regions.graph import build_symmetric_matrix, compute_edge_distances
from superpix._saliency.graph import RegionGraph, normalize_min_max
from superpix._typing import Array, Floats

_COLOR_SIGMA, _SPATIAL_SIGMA, _MIN_SMOOTHNESS_WEIGHT = 10, 0.25, 0.1
_MAX_GEODESIC_DISTANCE = 5 * _COLOR_SIGMA  # the Gaussian kernel is truncated here
_BACKGROUND_WEIGHT = 5  # of the data term that moves the saliency of background toward 0


def compute_boundary_connectivity(graph: RegionGraph) -> Floats:
    """Return each geodesic neighborhood's border length, divided by the root of its area."""
    edges = graph.deduplicate_edges(np.concatenate([graph.edges, graph.border_edges]))
    edge_costs = build_symmetric_matrix(
        edges, compute_edge_distances(graph.colors, edges) + 1e-9, graph.region_count
    )
    sources = np.union1d(graph.landmarks, graph.border_landmarks)
    distances = dijkstra(edge_costs, indices=sources, limit=_MAX_GEODESIC_DISTANCE)
    affinities = np.exp(-0.5 * np.square(distances / _COLOR_SIGMA))

    def estimate_neighborhood_sums(values: Floats, landmarks: Array) -> Floats:
        weights = values[landmarks] * values.sum() / values[landmarks].sum()
        return np.maximum(weights @ affinities[np.searchsorted(sources, landmarks)], values)

    lengths = estimate_neighborhood_sums(graph.border_fractions.sum(axis=1), graph.border_landmarks)
    return lengths / np.sqrt(estimate_neighborhood_sums(graph.area, graph.landmarks))


def compute_robust_background(graph: RegionGraph, connectivity: Floats | None = None) -> Floats:
    if graph.constant_saliency is not None:
        return graph.constant_saliency
    connectivity = compute_boundary_connectivity(graph) if connectivity is None else connectivity
    background_probabilities = 1 - np.exp(-0.5 * connectivity**2)
    squared_distances = cdist(graph.centroids, graph.centroids[graph.landmarks], "sqeuclidean")
    spatial_weights = np.exp(-0.5 * squared_distances / _SPATIAL_SIGMA**2)
    background_areas = (background_probabilities * graph.area)[graph.landmarks]
    contrast = normalize_min_max((graph.color_distances * spatial_weights) @ background_areas)
    edge_distances = compute_edge_distances(graph.colors, graph.edges)
    smoothness_weights = (
        np.exp(-0.5 * np.square(edge_distances / _COLOR_SIGMA)) + _MIN_SMOOTHNESS_WEIGHT
    )
    data_weights = contrast + _BACKGROUND_WEIGHT * background_probabilities
    return normalize_min_max(
        graph.solve_laplacian(graph.edges, smoothness_weights, data_weights, contrast)
    )
