"""Cascade's merge costs and refinement against reference implementations.

The reference implementations follow docs/architecture.md.
"""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import superpix
from superpix._core import make_boundary_map, stages
from superpix._segmentation.network import compute_boundary_map
from support import convert_colors

TUNING = stages.Tuning()
EDGE_NEIGHBORS = [(0, -1), (0, 1), (-1, 0), (1, 0)]
CORNER_NEIGHBORS = [(-1, -1), (-1, 1), (1, -1), (1, 1)]


def approximate_log2(values):
    """Return log2(values), interpolated linearly between the powers of two."""
    mantissa, exponent = np.frexp(values)
    return exponent - 2 + 2 * mantissa


def dequantize_colors(colors):
    channel_groups = [colors.get_fields(index) for index in range(colors.group_count)]
    return np.dstack(channel_groups) * float(colors.unit)


def compute_region_statistics(values, labels):
    """Return the size, centroid, mean and variance of each region."""
    regions = [labels == label for label in range(labels.max() + 1)]
    return (
        np.array([region.sum() for region in regions]),
        np.array([np.argwhere(region).mean(0) for region in regions]),
        np.array([values[region].mean(0) for region in regions]),
        np.array([values[region].var(0) for region in regions]),
    )


def is_simple_point(same_label):
    """Return whether the 3 x 3 mask `same_label` stays connected without its center."""
    ring = same_label.copy()
    ring[1, 1] = False
    components = ndimage.label(ring)[0]
    return len({components[1 + dy, 1 + dx] for dy, dx in EDGE_NEIGHBORS} - {0}) == 1


def run_reference_sweep(values, labels, centroids, means, variances, level, edges=None):
    """Return `labels` after one refinement sweep with fixed region models."""
    tuning = stages.Tuning(has_boundary_map=edges is not None)
    edge_potential = np.pad(0 * labels if edges is None else edges, 1)
    edge_potential = tuning.ridge_weight * approximate_log2(1 + edge_potential / tuning.edge_floor)
    channel_weights = np.array([1, tuning.refine_chroma, tuning.refine_chroma]) ** 2
    scaled_variances = 1 + variances * channel_weights / tuning.refine_variance
    spatial_weight = tuning.refine_spatial * len(means) / labels.size
    smoothness = tuning.smoothness * tuning.smoothness_growth**level
    smoothness_weights = dict.fromkeys(EDGE_NEIGHBORS, smoothness)
    smoothness_weights |= dict.fromkeys(CORNER_NEIGHBORS, smoothness * tuning.diagonal_smoothness)
    use_contrast = labels.size * 4**level >= tuning.contrast_pixels * len(means)

    def compute_data_cost(label, y, x):
        squared_errors = (values[y, x] - means[label]) ** 2
        color_cost = (channel_weights * squared_errors / scaled_variances[label]).sum()
        scales = np.sqrt(channel_weights / channel_weights.max() / scaled_variances[label])
        variance_cost = -2 * tuning.refine_log * approximate_log2(np.prod(scales))
        spatial_cost = spatial_weight * np.square((y, x) - centroids[label]).sum()
        return color_cost + variance_cost + spatial_cost

    padded = np.pad(labels, 1, constant_values=-1)
    for first_row, first_column in [(0, 1), (1, 0), (0, 0), (1, 1)]:
        rows, columns = range(first_row, len(labels), 2), range(first_column, labels.shape[1], 2)
        for y, x in itertools.product(rows, columns):
            neighborhood = padded[y : y + 3, x : x + 3]
            current_label = neighborhood[1, 1]
            valid_offsets = [
                (dy, dx) for dy, dx in EDGE_NEIGHBORS if neighborhood[1 + dy, 1 + dx] >= 0
            ]
            color_differences = {
                (dy, dx): use_contrast
                * channel_weights
                @ (values[y + dy, x + dx] - values[y, x]) ** 2
                for dy, dx in valid_offsets
            }
            candidate_offsets = [
                (dy, dx)
                for dy, dx in valid_offsets
                if neighborhood[1 + dy, 1 + dx] != current_label
            ]
            if not candidate_offsets or not is_simple_point(neighborhood == current_label):
                continue
            scan_direction = -1 if first_row and not use_contrast else 1
            candidate_offset = min(candidate_offsets[::scan_direction], key=color_differences.get)
            candidate_label = neighborhood[tuple(np.add(candidate_offset, 1))]
            current_smoothness, candidate_smoothness = (
                sum(
                    smoothness
                    + (edge_potential[y + 1, x + 1] - edge_potential[y + 1 + dy, x + 1 + dx])
                    / (dy**2 + dx**2)
                    for (dy, dx), smoothness in smoothness_weights.items()
                    if neighborhood[1 + dy, 1 + dx] == label
                )
                for label in (current_label, candidate_label)
            )
            if (
                compute_data_cost(candidate_label, y, x) - candidate_smoothness
                < compute_data_cost(current_label, y, x) - current_smoothness
            ):
                neighborhood[1, 1] = candidate_label
    return padded[1:-1, 1:-1]


@pytest.mark.parametrize(
    ("level", "from_coarse_level", "block_size"),
    [(0, False, 5), (0, False, 12), (1, False, 10), (0, True, 5)],
)
def test_refinement_matches_the_reference_sweep(photo, level, from_coarse_level, block_size):
    colors = (
        stages.downsample(convert_colors(photo[:120, :160]))
        if level
        else convert_colors(photo[40:100, 50:130])
    )
    model_colors = stages.downsample(colors) if from_coarse_level else colors
    rows, columns = np.indices(dequantize_colors(model_colors).shape[:2]) // block_size
    blocks = (rows * (columns.max() + 1) + columns).astype(np.int32)
    _, centroids, means, variances = compute_region_statistics(
        dequantize_colors(model_colors), blocks
    )
    zoom = 2 if from_coarse_level else 1
    initial_labels = blocks.repeat(zoom, 0).repeat(zoom, 1)
    expected = run_reference_sweep(
        dequantize_colors(colors),
        initial_labels,
        (centroids + 0.5) * zoom - 0.5,
        means,
        variances,
        level,
    )
    assert (expected != initial_labels).sum() > 200
    # The core rounds the region models to 16 bits, which changes a few near ties.
    assert (
        stages.refine_boundaries(colors, model_colors, blocks, len(means), 1) != expected
    ).sum() <= 8


def test_refinement_with_a_boundary_map_matches_the_reference_sweep(photo):
    image = photo[40:100, 50:130]
    colors, edges = convert_colors(image), superpix.boundaries(image)
    rows, columns = np.indices(edges.shape) // 5
    blocks = (rows * 16 + columns).astype(np.int32)
    _, *models = compute_region_statistics(dequantize_colors(colors), blocks)
    expected = run_reference_sweep(dequantize_colors(colors), blocks, *models, 0, edges)
    baseline = run_reference_sweep(dequantize_colors(colors), blocks, *models, 0, 0 * edges)
    assert (expected != baseline).sum() > 100
    actual = stages.refine_boundaries(
        colors, colors, blocks, 192, 1, make_boundary_map(colors, edges, 1)
    )
    assert (actual != expected).sum() <= 8


def test_sharpening_is_unsharp_masking_clipped_to_the_neighbor_range(photo):
    colors = convert_colors(photo[40:100, 50:130])
    values = colors.get_fields(0)
    padded = np.pad(values, ((1, 1), (1, 1), (0, 0)), "edge")
    neighbors = np.stack([np.roll(padded, offset, (0, 1))[1:-1, 1:-1] for offset in EDGE_NEIGHBORS])
    unclipped = values + np.trunc(1.5 * (values - neighbors.mean(0)))
    expected = unclipped.clip(
        np.minimum(neighbors.min(0), values), np.maximum(neighbors.max(0), values)
    )
    assert np.array_equal(stages.sharpen(colors, 1.5).get_fields(0), expected)


def test_only_simple_points_change_their_label():
    """In each 3 x 3 neighborhood, only the center pixel has the color of the other label."""
    for flags in itertools.product([False, True], repeat=8):
        same_label = np.insert(flags, 4, True).reshape(3, 3)
        labels = np.ones((3, 41), np.int32)
        labels[:, :3], labels[:, 20:] = ~same_label, 0  # columns 20+ set the color of label 0
        image = (labels * 255).astype(np.uint8)
        image[1, 1] = 255
        colors = convert_colors(np.dstack([image] * 3))
        changed = stages.refine_boundaries(colors, colors, labels, 2, 1) != labels
        has_candidate = not all(same_label[1 + dy, 1 + dx] for dy, dx in EDGE_NEIGHBORS)
        assert changed[1, 1] == (has_candidate and is_simple_point(same_label)), same_label
        assert changed.sum() == changed[1, 1]


@pytest.mark.parametrize("channels", [[0, 1, 2], [0], [0, 1, 2, 1, 0]])
def test_merge_costs_match_the_reference(photo, channels):
    image, target_count = photo[:, :, channels], 30
    colors, labels = convert_colors(image), superpix.segment(image, 120, algorithm="slic")
    values, adjacency = dequantize_colors(colors), superpix.adjacency(labels).toarray()
    sizes, centroids, means, variances = compute_region_statistics(values, labels)
    neighbor_means = adjacency @ means / adjacency.sum(1, keepdims=True)
    target_area = labels.size / target_count
    color_difference_sums = np.zeros(adjacency.shape)
    for after, before in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        np.add.at(
            color_difference_sums,
            (labels[after], labels[before]),
            np.linalg.norm(values[before] - values[after], axis=2),
        )

    (label_pairs, lengths), inputs, costs = stages.compute_edge_costs(
        colors, colors, labels, 120, target_count
    )
    first, second = label_pairs.T
    assert np.array_equal(lengths, adjacency[first, second])
    assert len(first) == np.count_nonzero(adjacency) // 2

    def sum_lightness_and_chroma(squares):
        is_chroma = (np.arange(squares.shape[1]) > 0) & colors.lab
        return squares[:, ~is_chroma].sum(1), squares[:, is_chroma].sum(1)

    diagonal_differences = np.square(values[:-1, :-1] - values[1:, 1:])
    diagonal_differences += np.square(values[:-1, 1:] - values[1:, :-1])
    mean_gradients = (
        np.bincount(labels[:-1, :-1].ravel(), np.sqrt(diagonal_differences.sum(2)).ravel()) / sizes
    )
    pair_means = (
        (means[first] + means[second]) / 2 - (0, 128, 128) if colors.lab else 0 * means[first]
    )
    color_features = [
        *sum_lightness_and_chroma((means[first] - means[second]) ** 2),
        *sum_lightness_and_chroma(
            (means[first] + neighbor_means[first] - means[second] - neighbor_means[second]) ** 2
        ),
        *sum_lightness_and_chroma(variances[first] + variances[second]),
        *sum_lightness_and_chroma(pair_means**2),
        np.square(neighbor_means[first] - neighbor_means[second]).sum(1),
        ((color_difference_sums + color_difference_sums.T)[first, second] / lengths) ** 2,
        np.maximum(mean_gradients[first], mean_gradients[second]) ** 2,
        np.minimum(mean_gradients[first], mean_gradients[second]) ** 2,
    ]
    distance = np.square(centroids[first] - centroids[second]).sum(1) / target_area
    min_size, total_size, boundary_length = approximate_log2(
        np.array(
            [np.minimum(sizes[first], sizes[second]), sizes[first] + sizes[second], lengths**2]
        )
        / target_area
    )
    expected = np.column_stack(
        [*approximate_log2(np.add(color_features, 0.25)), total_size, boundary_length]
    )
    np.testing.assert_allclose(inputs, expected, atol=0.01)

    weights, biases, output_weights, output_bias = stages.get_merge_networks()["colors"]
    boundary_score = np.maximum(expected @ weights.T + biases, 0) @ output_weights
    boundary_score = np.maximum(
        boundary_score + output_bias, approximate_log2(TUNING.min_probability)
    )
    size_cost = min_size * TUNING.smaller_power + total_size * TUNING.total_power
    shape_cost = (
        approximate_log2(1 + TUNING.merge_spatial * distance)
        - boundary_length * TUNING.length_power
    )
    np.testing.assert_allclose(
        (costs - 2**15) / 256, boundary_score + size_cost + shape_cost, atol=0.03
    )


@pytest.mark.parametrize("feature_set", ["map", "network"])
def test_merge_costs_with_a_boundary_map_match_the_reference(photo, feature_set):
    colors, labels = convert_colors(photo), superpix.segment(photo, 120, algorithm="slic")
    boundary_map, tuning = (
        compute_boundary_map(colors, 120, 1),
        stages.Tuning(has_boundary_map=True),
    )
    edges, coarse_embedding = boundary_map.get_probabilities(), boundary_map.get_embedding() / 256
    if feature_set == "map":
        boundary_map, coarse_embedding = make_boundary_map(colors, edges, 1), 0 * coarse_embedding
    embedding = coarse_embedding.repeat(4, 0).repeat(4, 1)[: len(photo), : photo.shape[1]]
    sizes, centroids, means, _ = compute_region_statistics(np.dstack([edges, embedding]), labels)
    boundary_sums = np.zeros((120, 120))
    for after, before in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        np.add.at(
            boundary_sums, (labels[after], labels[before]), (edges[before] + edges[after]) / 2
        )

    (label_pairs, lengths), inputs, costs = stages.compute_edge_costs(
        colors, colors, labels, 120, 30, boundary_map
    )
    first, second = label_pairs.T
    expected_inputs = [
        (boundary_sums + boundary_sums.T)[first, second] / lengths,
        np.square(means[first, 1:] - means[second, 1:]).sum(1),
        np.maximum(means[first, 0], means[second, 0]),
        np.minimum(means[first, 0], means[second, 0]),
        np.ones(len(first)),
    ]
    np.testing.assert_allclose(
        inputs.T[[9, 14, 15, 16, 17]], approximate_log2(np.add(expected_inputs, 0.002)), atol=0.01
    )

    weights, biases, output_weights, output_bias = stages.get_merge_networks()[feature_set]
    boundary_score = np.maximum(inputs @ weights.T + biases, 0) @ output_weights + output_bias
    target_area, total_size, boundary_length = labels.size / 30, inputs[:, 12], inputs[:, 13]
    distance = np.square(centroids[first] - centroids[second]).sum(1) / target_area
    expected_costs = (
        np.maximum(boundary_score, approximate_log2(tuning.min_probability))
        + approximate_log2(np.minimum(sizes[first], sizes[second]) / target_area)
        * tuning.smaller_power
        + total_size * tuning.total_power
        + approximate_log2(1 + tuning.merge_spatial * distance)
        - boundary_length * tuning.length_power
    )
    np.testing.assert_allclose((costs - 2**15) / 256, expected_costs, atol=0.04)
