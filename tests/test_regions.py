"""Operations on label maps: adjacency, painting, drawing and graph diffusion."""

from functools import partial

import numpy as np
import pytest
from scipy.sparse import coo_array
from skimage.segmentation import find_boundaries

import superpix
from superpix import _core

LABELS = np.array([[5, 5, 2, -1], [9, 9, 2, -7]])


def test_adjacency_counts_adjacent_pixel_pairs(rng):
    labels = rng.integers(-1, 40, (300, 400))
    expected = np.zeros((41, 41), int)
    for first, second in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
        np.add.at(expected, (first, second), first != second)
    assert np.array_equal(
        superpix.adjacency(labels * 3).toarray(), (expected + expected.T)[:40, :40]
    )


def test_paint_maps_rows_to_the_sorted_unique_labels():
    assert superpix.paint([20, 50, 90], LABELS, fill=-1).tolist() == [
        [50, 50, 20, -1],
        [90, 90, 20, -1],
    ]
    assert superpix.paint(np.ones((3, 2), np.uint8), LABELS).dtype == np.uint8
    assert np.isnan(superpix.paint([1, 2, 3], LABELS, fill=np.nan)[:, 3]).all()
    strings = superpix.paint(np.array(["a", "b", "c"]), LABELS, fill="none")
    assert strings[0].tolist() == ["b", "b", "a", "none"]
    with pytest.raises(ValueError, match="3 labels"):
        superpix.paint(np.arange(10), LABELS)


def test_masked_labels_and_max_integer_labels_are_supported():
    assert superpix.adjacency(np.ma.masked_equal(LABELS, 9)).shape == (2, 2)
    for max_label in (np.int32(2**31 - 1), np.uint64(2**64 - 1)):
        labels = np.array([[0, max_label]], max_label.dtype)
        assert superpix.describe(np.ones((1, 2)), labels).index.tolist() == [0, max_label]


def test_draw_boundaries_changes_only_boundary_pixels(photo):
    labels = superpix.segment(photo, 30)
    overlay = superpix.draw_boundaries(photo, labels, color=(255, 0, 1))
    is_drawn = (overlay != photo).any(axis=2)
    assert is_drawn.any()
    assert (overlay[is_drawn] == (255, 0, 1)).all()
    assert find_boundaries(labels)[is_drawn].all()
    bgr = superpix.draw_boundaries(
        photo[:, :, ::-1], labels, color=(255, 0, 1), channel_order="bgr"
    )
    assert np.array_equal(bgr[:, :, ::-1], overlay)
    assert np.ptp(superpix.draw_boundaries(photo[:, :, 0] * 1e-5, labels)[~is_drawn]) == 255


def test_spreading_and_diffusion_match_dense_linear_algebra(cases, run_on_each_instruction_set):
    for rng in map(np.random.default_rng, cases[::10]):
        node_count, column_count = rng.integers(1, 40, 2)
        pairs = np.argwhere(np.triu(rng.random((node_count, node_count)) < 0.1, 1)).astype(
            np.int32, order="C"
        )
        weights, self_weights = rng.random(len(pairs)), rng.uniform(0.01, 1, node_count)
        values = rng.normal(size=(node_count, column_count)) * (rng.random(column_count) < 0.8)
        weight_matrix = np.zeros((node_count, node_count))
        weight_matrix[tuple(pairs.T)] = weights
        weight_matrix += weight_matrix.T
        expected = values
        for _ in range(3):
            expected = (self_weights[:, None] * values + weight_matrix @ expected) / (
                self_weights + weight_matrix.sum(1)
            )[:, None]
        for actual in run_on_each_instruction_set(
            partial(_core.diffuse_values, pairs, weights, self_weights, values, 3)
        ):
            np.testing.assert_allclose(actual, expected, atol=1e-12)
        solution = np.linalg.solve(
            np.diag(self_weights + weight_matrix.sum(1)) - weight_matrix, values
        )
        actual = _core.solve_diffusion(pairs, weights, self_weights, values)
        np.testing.assert_allclose(actual, solution, atol=1e-5)


@pytest.mark.parametrize("count", [3, 300, 30_000])
def test_adjacency_of_scattered_labels_counts_every_pixel_pair(count, rng):
    """The pixel pairs fill several batches, and label 0 is adjacent to most other labels."""
    labels = rng.integers(0, count, (300, 400)) * (rng.random((300, 400)) < 0.7)
    labels.flat[:count] = range(count)
    first = np.concatenate([labels[1:].ravel(), labels[:, 1:].ravel()])
    second = np.concatenate([labels[:-1].ravel(), labels[:, :-1].ravel()])
    pair_counts = coo_array(
        ((first != second).astype(int), (first, second)), shape=(count, count)
    ).tocsr()
    assert abs(superpix.adjacency(labels) - pair_counts - pair_counts.T).max() == 0


@pytest.mark.parametrize("dtype", ["u1", "i2", "S3", "f4", "f8", "U5", "O"])
@pytest.mark.parametrize("row_shape", [(), (3,), (0,)])
def test_paint_supports_any_dtype_and_row_shape(dtype, row_shape, rng):
    labels = rng.integers(0, 9, (20, 30))
    values = rng.integers(0, 99, (9, *row_shape)).astype(dtype)
    assert np.array_equal(superpix.paint(values, labels), values[labels])
