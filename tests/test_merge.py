"""`merge`, against scikit-image and a reference implementation."""

import numpy as np
import pytest
from skimage import graph
from skimage.measure import label as label_components

import superpix
from superpix import metrics
from support import (
    DISC,
    assert_contract,
    compute_working_colors,
    make_random_image,
    make_random_mask,
)


def is_same_partition(first, second):
    return (
        metrics.achievable_accuracy(first, second)
        == metrics.achievable_accuracy(second, first)
        == 1
    )


def compute_boundary_means(labels, edges):
    """Return the mean of `edges` between each pair of adjacent labels, and inf elsewhere."""
    sums, lengths = np.zeros((2, labels.max() + 1, labels.max() + 1))
    for source, target in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        np.add.at(sums, (labels[source], labels[target]), (edges[source] + edges[target]) / 2)
        np.add.at(lengths, (labels[source], labels[target]), 1)
    is_adjacent = np.triu(lengths + lengths.T, 1) > 0
    return np.where(is_adjacent, (sums + sums.T) / np.maximum(lengths + lengths.T, 1), np.inf)


@pytest.mark.parametrize("threshold", [4, 10, 25])
def test_threshold_matches_merge_hierarchical(photo, threshold):
    def compute_edge_weight(rag, source, target, neighbor):
        means = [
            rag.nodes[node]["total color"] / rag.nodes[node]["pixel count"]
            for node in (target, neighbor)
        ]
        return {"weight": np.linalg.norm(means[0] - means[1])}

    def merge_nodes(rag, source, target):
        for key in ("total color", "pixel count"):
            rag.nodes[target][key] = rag.nodes[target][key] + rag.nodes[source][key]

    labels = superpix.segment(photo[:80, :120], 90)
    rag = graph.rag_mean_color(compute_working_colors(photo[:80, :120]), labels, connectivity=1)
    expected = graph.merge_hierarchical(
        labels, rag, threshold, False, True, merge_nodes, compute_edge_weight
    )
    assert 1 < expected.max() < 85
    assert is_same_partition(
        superpix.merge(photo[:80, :120], labels, threshold=threshold), expected
    )


def test_weakest_boundary_is_merged_first(photo):
    edges, labels = superpix.boundaries(photo), superpix.segment(photo, 60)
    expected = labels.copy()
    while (means := compute_boundary_means(expected, edges)).min() < 0.2:
        kept_label, removed_label = np.unravel_index(means.argmin(), means.shape)
        expected[expected == removed_label] = kept_label
    assert 1 < len(np.unique(expected)) < 50
    assert is_same_partition(superpix.merge(photo, labels, threshold=0.2, edges=edges), expected)
    uint8_edges = np.rint(edges * 255).astype(np.uint8)
    assert is_same_partition(
        superpix.merge(photo, labels, threshold=51, edges=uint8_edges), expected
    )


def test_counts_are_exact_and_nested(photo):
    finer = superpix.segment(photo)
    label_maps = [superpix.merge(photo, finer, count) for count in (500, 80, 9, 1)]
    for merged, count in zip(label_maps, (200, 80, 9, 1), strict=True):
        assert_contract(merged, count=count)
        assert metrics.achievable_accuracy(finer, merged) == 1
        finer = merged


def test_small_distinct_region_is_not_merged(rng):
    small_disc = np.pad(DISC[::4, ::4], 300)
    image = rng.normal(100 + 40 * small_disc, 2).astype(np.uint8)
    labels = np.where(small_disc, 999, superpix.segment(0 * image, 100))
    assert is_same_partition(superpix.merge(image, labels, 2), small_disc)


def test_merging_stops_at_the_count_or_threshold_reached_first(photo):
    labels = superpix.segment(photo)
    assert superpix.merge(photo, labels, 50, threshold=90).max() == 49
    assert superpix.merge(photo, labels, 2, threshold=3).max() > 50


def test_high_degree_region_has_no_neighbor_below_the_threshold(rng):
    labels = np.zeros((200, 200), int)
    labels[1::4, 1::4] = np.arange(1, 2501).reshape(50, 50)
    image = np.where(labels, rng.integers(0, 256, labels.shape), 60).astype(np.uint8)
    merged = superpix.merge(image, labels, threshold=12)
    values = compute_working_colors(image)[:, :, 0]
    assert 100 < merged.max() < 2400
    assert abs(values[merged > 0] - values[merged == 0].mean()).min() >= 12 - 1e-3


def test_random_label_maps_merge_into_non_adjacent_regions(cases):
    for seed in cases:
        rng = np.random.default_rng(seed)
        image = make_random_image(rng)
        shape = image.shape[:2]
        labels = np.where(make_random_mask(rng, shape), rng.integers(0, 40, shape) * 10**9, -3)
        edges = rng.random(shape) if seed % 2 else None
        merged = superpix.merge(image, labels, 1, edges=edges, channel_axis=-1)
        assert merged.dtype == np.int32 and np.array_equal(merged == -1, labels < 0)
        assert len(np.unique(merged[labels >= 0])) == merged.max() + 1
        assert superpix.adjacency(merged).nnz == 0
        assert all(len(set(merged[labels == label])) == 1 for label in np.unique(labels))


def test_invalid_pixels_get_label_minus_one(photo):
    image = np.where(np.arange(photo.shape[1])[:, None] < 30, np.nan, photo)
    merged = superpix.merge(image, superpix.segment(photo), threshold=1000)
    assert np.array_equal(merged, label_components(np.isfinite(image[:, :, 0])) - 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "or threshold"), ({"n_segments": 0}, "1 or more"), ({"threshold": np.nan}, "finite")],
)
def test_invalid_arguments_raise_descriptive_errors(options, message):
    with pytest.raises(ValueError, match=message):
        superpix.merge(DISC, DISC, **options)
