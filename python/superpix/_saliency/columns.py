"""The saliency cues and scores as columns of a feature table."""

import numpy as np
from scipy.spatial.distance import cdist

from superpix._regions.graph import compute_edge_distances
from superpix._regions.segmented_image import SegmentedImage
from superpix._saliency import COLUMN_NAMES
from superpix._saliency.background import compute_boundary_connectivity, compute_robust_background
from superpix._saliency.fusion import compute_cues
from superpix._saliency.graph import RegionGraph, score_regions
from superpix._saliency.margins import mask_margins
from superpix._saliency.ranking import compute_manifold_ranking
from superpix._typing import Floats


def compute_saliency_columns(segmented: SegmentedImage) -> Floats:
    if (masked := mask_margins(segmented.image)) is not segmented.image:
        segmented = segmented.select_subset(masked, segmented.regions.restrict(masked.valid))
    return score_regions(segmented, _compute_columns, len(COLUMN_NAMES))


def _compute_columns(graph: RegionGraph) -> Floats:
    edges, lengths = graph.edges, graph.boundary_lengths.astype(float)
    edge_contrasts = compute_edge_distances(graph.colors, edges) * lengths
    perimeters = np.maximum(graph.compute_degrees(edges, lengths), 1)
    connectivity = compute_boundary_connectivity(graph)
    return np.column_stack(
        [
            np.average(graph.color_distances, axis=1, weights=graph.area[graph.landmarks]),
            graph.compute_degrees(edges, edge_contrasts) / perimeters,
            np.average(
                cdist(graph.colors, graph.colors[graph.border_landmarks]),
                axis=1,
                weights=graph.border_fractions[graph.border_landmarks].sum(axis=1),
            ),
            np.sqrt(graph.squared_center_distances),
            connectivity,
            compute_manifold_ranking(graph),
            compute_robust_background(graph, connectivity),
            *compute_cues(graph),
        ]
    )
