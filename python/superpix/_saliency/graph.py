"""The region adjacency graph, with the attributes that the saliency methods use.

SciPy is imported lazily, because its import is slow and the default method does not need it.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
lazy from scipy.sparse import diags_array, triu
lazy from scipy.spatial.distance import cdist

from superpix import _core
from superpix._regions.graph import build_symmetric_matrix, sample_evenly
from superpix._regions.segmented_image import SegmentedImage
from superpix._saliency.margins import is_cutout
from superpix._typing import Array, Floats

# Sums over all pairs of regions use a sample of landmarks, which keeps their cost linear.
_MAX_LANDMARKS, _MAX_BORDER_LANDMARKS = 256, 96
_MAX_TWO_HOP_DEGREE = 32  # a region with more neighbors does not connect them to each other
_MIN_COLOR_RANGE = 0.1  # an image with a smaller range has no salient region


class RegionGraph:
    """Every region has pixels. Colors are in Lab-like units, and areas and centroids in 0..1."""

    def __init__(self, segmented: SegmentedImage) -> None:
        self.region_count = segmented.count
        self.is_lab = segmented.colors.lab
        self.colors = segmented.color_moments[:, ::2]
        self.variances = segmented.color_moments[:, 1::2]
        area, centroids = segmented.areas_and_centroids[:, 0], segmented.areas_and_centroids[:, 1:]
        self.area = area / area.sum()
        self.border_fractions, bounds = _measure_border(segmented)
        self.centroids = (centroids + 0.5 - bounds[:, 0]) / (bounds[:, 1] - bounds[:, 0])
        self.squared_center_distances = np.square(self.centroids - 0.5).sum(axis=1)
        self.edges, self.boundary_lengths = segmented.adjacency_edges
        self.boundary_probabilities = segmented.edge_probabilities
        self.landmarks = sample_evenly(np.arange(self.region_count), _MAX_LANDMARKS)
        self.border_regions = np.flatnonzero(self.border_fractions.any(axis=1))
        self.border_landmarks = sample_evenly(self.border_regions, _MAX_BORDER_LANDMARKS)
        # Every method returns this if there is nothing to rank: 1 for a cutout, 0 if uniform.
        self.constant_saliency: Floats | None = None
        if is_cutout(segmented.image.valid):
            self.constant_saliency = np.ones(self.region_count)
        elif np.ptp(self.colors, axis=0).max() < _MIN_COLOR_RANGE:
            self.constant_saliency = np.zeros(self.region_count)

    @cached_property
    def color_distances(self) -> Floats:
        """The color distance from each region to each landmark."""
        return cdist(self.colors, self.colors[self.landmarks])

    @cached_property
    def border_edges(self) -> Array:
        """The edges that connect each border region to each border landmark."""
        regions, landmarks = self.border_regions, self.border_landmarks
        is_landmark = np.zeros(self.region_count, bool)
        is_landmark[landmarks] = True
        rows, columns = np.nonzero((regions[:, None] < landmarks) | ~is_landmark[regions, None])
        return np.column_stack([regions[rows], landmarks[columns]])

    @cached_property
    def extended_edges(self) -> Array:
        """The union of `edges`, the two-hop edges and `border_edges`."""
        adjacency = build_symmetric_matrix(self.edges, np.ones(len(self.edges)), self.region_count)
        low_degree = diags_array((np.diff(adjacency.indptr) <= _MAX_TWO_HOP_DEGREE).astype(float))
        two_hop_edges = np.column_stack(triu(adjacency @ low_degree @ adjacency, 1).coords)
        return self.deduplicate_edges(
            np.concatenate([self.edges, two_hop_edges, self.border_edges])
        )

    def deduplicate_edges(self, edges: Array) -> Array:
        """Return each undirected edge once, and drop self-loops."""
        first, second = edges[edges[:, 0] != edges[:, 1]].T.astype(np.int64)
        keys = np.sort(np.minimum(first, second) * self.region_count + np.maximum(first, second))
        return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], self.region_count))

    def compute_degrees(self, edges: Array, weights: Floats) -> Floats:
        return np.bincount(edges.ravel(), weights.repeat(2), self.region_count).astype(float)

    def solve_laplacian(
        self, edges: Array, weights: Floats, diagonal: Floats, values: Floats
    ) -> Floats:
        """Solve (diag(`diagonal`) + L) x = `values` for the Laplacian L of the weighted `edges`."""
        columns = values.reshape(self.region_count, -1)
        solution = _core.solve_diffusion(edges.astype(np.int32), weights, diagonal + 1e-9, columns)
        return solution.reshape(values.shape)


def score_regions(
    segmented: SegmentedImage, method: Callable[[RegionGraph], Floats], *row_shape: int
) -> Floats:
    """Return a row of `method` for each region, and zeros for the regions without pixels."""
    has_pixels = segmented.areas_and_centroids[:, 0] > 0
    rows = np.zeros((segmented.count, *row_shape))
    if not has_pixels.all():
        segmented = segmented.select_subset(segmented.image, segmented.regions.drop_empty_rows())
    if has_pixels.any():
        rows[has_pixels] = method(RegionGraph(segmented))
    return rows


def normalize_min_max(values: Floats) -> Floats:
    """Scale each column to 0..1. A column that is constant up to rounding errors becomes 0."""
    if not len(values):
        return values
    ranges = np.ptp(values, axis=0)
    divisors = np.where(ranges > 1e-9 * abs(values).max(axis=0), ranges, np.inf)
    return (values - values.min(axis=0)) / divisors


def _measure_border(segmented: SegmentedImage) -> tuple[Floats, Array]:
    """Return each region's fraction of the top, bottom, left and right border of the valid pixels.

    The second result is their bounding box, as a row of (start, stop) for each axis.
    """
    fractions, bounds = [], []
    for labels in (segmented.dense, segmented.dense.T):
        margins = []
        for lines in (labels, labels[::-1]):
            outermost, margin = lines[0], 0
            if outermost.min() < 0:
                depths = (lines >= 0).argmax(axis=0)
                outermost = lines[depths, np.arange(lines.shape[1])]
                outermost, margin = outermost[outermost >= 0], int(depths[outermost >= 0].min())
            fractions.append(np.bincount(outermost, minlength=segmented.count) / len(outermost))
            margins.append(margin)
        bounds.append((margins[0], len(labels) - margins[1]))
    return np.column_stack(fractions), np.array(bounds)
