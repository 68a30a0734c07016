"""Manifold ranking: Yang, Zhang, Lu, Ruan and Yang, CVPR 2013.

Regions are ranked with each side of the border as the query, and then with the salient regions of
that first stage. The paper zeroes the diagonal of the inverse matrix, so that no query ranks
itself. This implementation subtracts only the leading term of that diagonal.
"""

import numpy as np

from superpix._regions.graph import compute_edge_distances
from superpix._saliency.graph import RegionGraph, normalize_min_max
from superpix._typing import Flags, Floats

_ALPHA, _SIGMA_SQUARED = 0.99, 0.1


def compute_manifold_ranking(graph: RegionGraph) -> Floats:
    if graph.constant_saliency is not None:
        return graph.constant_saliency
    edges = graph.extended_edges
    distances = normalize_min_max(compute_edge_distances(graph.colors, edges))
    weights = np.exp(-distances / _SIGMA_SQUARED)
    degrees = graph.compute_degrees(edges, weights)[:, None] + 1e-9
    absorption = (1 - _ALPHA) * degrees[:, 0]

    def rank_regions(queries: Flags) -> Floats:
        rankings = graph.solve_laplacian(edges, _ALPHA * weights, absorption, queries.astype(float))
        return rankings - queries / degrees

    initial_scores = combine_border_rankings(rank_regions(graph.border_fractions > 0))
    return normalize_min_max(rank_regions(initial_scores[:, None] > initial_scores.mean())[:, 0])


def combine_border_rankings(rankings: Floats) -> Floats:
    """Return scores that are high where the `rankings` for all four sides are low."""
    return normalize_min_max((1 - normalize_min_max(rankings)).prod(axis=1))
