"""Segmentation metrics on label maps with known scores."""

import numpy as np
import pytest

from superpix import metrics


def make_vertical_split(column):
    return np.tile(np.arange(10) >= column, (10, 1)).astype(int)


def test_boundary_recall_follows_each_convention():
    assert metrics.boundary_recall(make_vertical_split(3), make_vertical_split(5)) == 1
    assert (
        metrics.boundary_recall(
            make_vertical_split(3), make_vertical_split(5), convention="euclidean"
        )
        == 0
    )
    assert (
        metrics.boundary_recall(
            make_vertical_split(4), make_vertical_split(5), convention="euclidean"
        )
        == 1
    )
    assert (
        metrics.boundary_recall(
            make_vertical_split(2), [make_vertical_split(5), make_vertical_split(2)]
        )
        == 0.5
    )
    assert (
        metrics.boundary_recall(make_vertical_split(0), make_vertical_split(5), tolerance=1e9) == 0
    )


def test_accuracy_and_undersegmentation_error_measure_leakage():
    # The right superpixel has 70 pixels, 20 of them in the left ground-truth segment.
    labels, truth = make_vertical_split(3), make_vertical_split(5)
    assert metrics.achievable_accuracy(labels, truth) == pytest.approx(0.8)
    assert metrics.undersegmentation_error(labels, truth) == pytest.approx(0.4)
    assert metrics.undersegmentation_error(labels, truth, convention="whole") == pytest.approx(0.7)
    assert metrics.undersegmentation_error(labels, truth, min_overlap=0.3) == pytest.approx(0.2)
    truth[:, 3:5] = -1
    assert metrics.achievable_accuracy(labels, truth) == 1


def test_compactness_of_squares_is_pi_over_4():
    squares = np.arange(9).reshape(3, 3).repeat(4, 0).repeat(4, 1)
    assert metrics.compactness(squares) == pytest.approx(np.pi / 4)


def test_explained_variation_is_the_variance_ratio(rng):
    image = rng.random((10, 10, 2)) + make_vertical_split(5)[:, :, None]
    labels = make_vertical_split(4)
    means = np.array([image[labels == label].mean(0) for label in (0, 1)])[labels]
    expected = means.var((0, 1)).sum() / image.var((0, 1)).sum()
    assert metrics.explained_variation(image, labels) == pytest.approx(expected)


def test_contour_of_unlabeled_pixels_is_not_a_boundary():
    labels, truth = np.zeros((20, 20), int), np.arange(400).reshape(20, 20) // 200
    labels[::4, ::4] = -1
    assert metrics.boundary_recall(labels, truth) == 0
