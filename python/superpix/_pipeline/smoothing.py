"""Smoothing class probabilities over the region adjacency graph.

An edge's weight grows with the probability that its regions share a class, given their color
difference. A region that differs from all its neighbors therefore keeps its probabilities, and one
with a confident prediction changes less than the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from sklearn.isotonic import IsotonicRegression

from superpix import _core
from superpix._regions.graph import compute_edge_distances
from superpix._regions.segmented_image import SegmentedImage
from superpix._typing import Array, Floats, Labels

# These were chosen on MSRC-21's training split, and checked on nuclei and Landsat.
_ITERATION_COUNT = 15
_MAX_EDGE_WEIGHT = 64  # relative to the weight of a region's own probabilities
_CONFIDENCE_WEIGHT, _CONFIDENCE_EXPONENT = 2, 8  # what a confident prediction adds to that weight
_BOUNDARY_DIFFERENCE = 500  # what a certain boundary adds to a color difference


@dataclass(frozen=True, slots=True)
class NeighborGraph:
    """Each field has a row for each pair of adjacent regions."""

    pairs: Labels
    lengths: Labels  # of their boundary
    differences: Floats  # between their mean colors, increased by the segmenter's boundary map

    @classmethod
    def from_segmentation(cls, segmented: SegmentedImage) -> Self:
        edges = segmented.adjacency_edges
        differences = compute_edge_distances(segmented.color_moments[:, ::2], edges.pairs)
        if segmented.edge_probabilities is not None:
            differences += _BOUNDARY_DIFFERENCE * segmented.edge_probabilities
        return cls(edges.pairs, edges.lengths, differences)


@dataclass(frozen=True, slots=True)
class SameClassCurve:
    """The probability that two neighbors share a class, which decreases with their difference."""

    differences: Floats
    probabilities: Floats

    @classmethod
    def fit(cls, images: Sequence[tuple[NeighborGraph, Array]]) -> Self:
        """Fit the curve to some images' graphs, and the class of each of their regions.

        It is the mean of a curve for each class. A single curve over all pairs would describe the
        background, and smoothing with it would erase faint objects.
        """
        differences = np.concatenate([graph.differences for graph, _ in images])
        if not len(differences):
            return cls(np.zeros(1), np.zeros(1))
        first, second = np.concatenate([classes[graph.pairs] for graph, classes in images]).T
        curves = []
        for label in np.union1d(first, second):
            has_label = (first == label) | (second == label)
            is_same = first[has_label] == second[has_label]
            curves.append(IsotonicRegression(increasing=False).fit(differences[has_label], is_same))
        knots = np.unique(np.concatenate([curve.X_thresholds_ for curve in curves]))
        values = [np.interp(knots, curve.X_thresholds_, curve.y_thresholds_) for curve in curves]
        return cls(knots.astype(float), np.mean(values, axis=0))


def smooth_probabilities(
    probabilities: Array, graph: NeighborGraph, curve: SameClassCurve, strength: float
) -> Array:
    """In each iteration, average a region's initial values with its neighbors' current ones."""
    pairs, lengths, differences = graph.pairs, graph.lengths, graph.differences
    if not strength or not len(differences):
        return probabilities
    region_count = len(probabilities)
    same_class = np.interp(differences, curve.differences, curve.probabilities)
    # The affinity is a fourth power that reaches 0 where that probability is one half.
    affinities = np.square(np.square(np.maximum(2 * same_class - 1, 0)))
    median = np.partition(differences, len(differences) // 2)[len(differences) // 2]
    similarities = 1 / (1 + np.square(differences / max(median, 1e-3)))
    weights = strength * _MAX_EDGE_WEIGHT * lengths * affinities * similarities
    perimeters = np.maximum(np.bincount(pairs.ravel(), lengths.repeat(2), region_count), 1)
    confidences = probabilities.max(axis=1) ** _CONFIDENCE_EXPONENT
    self_weights = perimeters * (1 + _CONFIDENCE_WEIGHT * confidences)
    total_weights = self_weights + np.bincount(pairs.ravel(), weights.repeat(2), region_count)
    means = _core.diffuse_values(pairs, weights, self_weights, probabilities, _ITERATION_COUNT)
    # Averaging reduces the contrast between classes. This power restores it and keeps their order.
    means **= (2 - self_weights / total_weights)[:, None]
    return means / means.sum(axis=1, keepdims=True)
