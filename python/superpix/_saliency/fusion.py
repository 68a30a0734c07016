"""The default method: a weighted sum of four cues, smoothed on the graph and then sharpened.

The constants were tuned on the ECSSD training images.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from superpix._regions.graph import average_by_similarity, compute_edge_distances
from superpix._saliency.graph import RegionGraph, normalize_min_max
from superpix._saliency.ranking import combine_border_rankings
from superpix._typing import Floats

# The appearance features are a region's mean color and, for texture, its log standard deviations.
_CHROMA_WEIGHT, _TEXTURE_WEIGHT, _DEVIATION_FLOOR = 2, 16, 2
# With a boundary map, an edge's distance combines appearance distance and boundary probability.
_APPEARANCE_WEIGHT, _BOUNDARY_WEIGHT = 0.4, 45
# The distance scale is a weighted geometric mean of a prior for photographs and the image's mean.
_PRIOR_DISTANCE_SCALE, _IMAGE_SCALE_WEIGHT = 20, 0.25
# In the diffusion, an edge's conductance decays with its distance, and each region absorbs a part.
_CONDUCTANCE_DECAY, _MIN_CONDUCTANCE = 4, 1e-3
_ABSORPTION, _MIN_ABSORPTION = 0.01, 5e-4
_BORDER_EDGE_LENGTH = 0.5  # the relative boundary length of an edge between border regions
_AREA_EXPONENT = 0.15  # discounts the regions to which much of the image diffuses
_SIMILARITY_DECAY = 2
_COVARIANCE_RIDGE = 20  # added to the color variances of each side of the border
_BORDER_CUE_WEIGHT, _DIFFUSION_CUE_WEIGHT = 0.8, 0.5  # the other two cues have a weight of 1
_SMOOTHNESS_DECAY, _MIN_SMOOTHNESS_WEIGHT, _CONFIDENCE_EXPONENT, _SIGMOID_GAIN = 1.5, 0.01, 4, 8


@dataclass(frozen=True, slots=True)
class _Appearance:
    features: Floats  # a row for each region
    edge_distances: Floats
    distance_scale: float  # a typical value of `edge_distances`
    relative_lengths: Floats  # each edge's boundary length, divided by the mean


class Cues(NamedTuple):
    """Each field has a value for each region. The fields are the last saliency columns."""

    border_ranking: Floats  # high if little diffuses to the region from the sides of the border
    border_distance: Floats  # the mean Mahalanobis color distance to the three most similar sides
    diffusion_spread: Floats  # the mean squared center distance of the area that diffuses to it
    color_spread: Floats  # the mean squared center distance of the regions of similar appearance
    saliency: Floats


def compute_fusion(graph: RegionGraph) -> Floats:
    return compute_cues(graph).saliency


def compute_cues(graph: RegionGraph) -> Cues:
    appearance = _compute_appearance(graph)
    ranking, diffusion_spread = _compute_diffusion_cues(graph, appearance)
    color_spread = _compute_color_spread(graph, appearance)

    # The most distant side is left out, since the object may touch one side.
    distances = _compute_mahalanobis_distances(graph.colors, graph.border_fractions.T)
    border_distance = (distances.sum(axis=1) - distances.max(axis=1)) / 3
    scaled = distances / np.maximum(distances.max(axis=0), 1e-9)
    border_contrast = normalize_min_max(scaled.sum(axis=1) - scaled.max(axis=1))

    scores = normalize_min_max(
        ranking
        + _BORDER_CUE_WEIGHT * border_contrast
        + _DIFFUSION_CUE_WEIGHT * normalize_min_max(-diffusion_spread)
        + normalize_min_max(-color_spread)
    )
    if (saliency := graph.constant_saliency) is None:
        saliency = _refine_scores(graph, appearance, scores)
    return Cues(ranking, border_distance, diffusion_spread, color_spread, saliency)


def _compute_appearance(graph: RegionGraph) -> _Appearance:
    colors = graph.colors * ((1, _CHROMA_WEIGHT, _CHROMA_WEIGHT) if graph.is_lab else 1)
    texture = _TEXTURE_WEIGHT * np.log(np.sqrt(graph.variances) + _DEVIATION_FLOOR)
    features = np.column_stack([colors, texture])
    distances = compute_edge_distances(features, graph.edges)
    if graph.boundary_probabilities is not None:
        distances = _APPEARANCE_WEIGHT * distances + _BOUNDARY_WEIGHT * graph.boundary_probabilities
    mean_distance = distances.mean() if distances.any() else 1
    scale = mean_distance**_IMAGE_SCALE_WEIGHT * _PRIOR_DISTANCE_SCALE ** (1 - _IMAGE_SCALE_WEIGHT)
    lengths = graph.boundary_lengths
    relative_lengths = lengths / lengths.mean() if len(lengths) else np.empty(0)
    return _Appearance(features, distances, scale, relative_lengths)


def _compute_diffusion_cues(graph: RegionGraph, appearance: _Appearance) -> tuple[Floats, Floats]:
    """Return `border_ranking` and `diffusion_spread`, which share one linear system."""
    edges = np.concatenate([graph.edges, graph.border_edges])
    border_distances = compute_edge_distances(appearance.features, graph.border_edges)
    distances = np.concatenate([appearance.edge_distances, border_distances])
    border_lengths = np.full(len(graph.border_edges), _BORDER_EDGE_LENGTH)
    weights = np.exp(-_CONDUCTANCE_DECAY * distances / appearance.distance_scale) + _MIN_CONDUCTANCE
    weights *= np.concatenate([appearance.relative_lengths, border_lengths])
    degrees = graph.compute_degrees(edges, weights)
    absorption = _ABSORPTION * degrees + _MIN_ABSORPTION * degrees.mean()
    sources = np.column_stack(
        [graph.border_fractions > 0, graph.area, graph.area * graph.squared_center_distances]
    )
    diffused = graph.solve_laplacian(edges, weights, absorption, sources)
    side_rankings, area, second_moments = diffused[:, :4], diffused[:, 4], diffused[:, 5]
    ranking = combine_border_rankings(side_rankings / area[:, None] ** _AREA_EXPONENT)
    return ranking, second_moments / area


def _compute_color_spread(graph: RegionGraph, appearance: _Appearance) -> Floats:
    features = appearance.features * (_SIMILARITY_DECAY / appearance.distance_scale)
    landmarks = graph.landmarks
    return average_by_similarity(
        features, landmarks, graph.area[landmarks], graph.squared_center_distances[landmarks, None]
    )[:, 0]


def _refine_scores(graph: RegionGraph, appearance: _Appearance, scores: Floats) -> Floats:
    """Propagate the scores near 0 and 1 to the uncertain regions, and apply a sigmoid."""
    affinities = np.exp(-_SMOOTHNESS_DECAY * appearance.edge_distances / appearance.distance_scale)
    smoothness_weights = (affinities + _MIN_SMOOTHNESS_WEIGHT) * appearance.relative_lengths
    foreground, background = scores**_CONFIDENCE_EXPONENT, (1 - scores) ** _CONFIDENCE_EXPONENT
    smoothed = normalize_min_max(
        graph.solve_laplacian(graph.edges, smoothness_weights, foreground + background, foreground)
    )
    return normalize_min_max(np.tanh(_SIGMOID_GAIN / 2 * (smoothed - 0.5)))


def _compute_mahalanobis_distances(colors: Floats, weights: Floats) -> Floats:
    """Return a column for each row of `weights`, which defines a distribution over `colors`."""
    offsets = colors - (weights @ colors)[:, None]
    covariances = (offsets.swapaxes(1, 2) * weights[:, None]) @ offsets
    inverses = np.linalg.inv(covariances + _COVARIANCE_RIDGE * np.eye(colors.shape[1]))
    return np.sqrt(np.einsum("sij,sij->is", offsets @ inverses, offsets))
