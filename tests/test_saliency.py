"""Saliency maps and the `saliency` feature group."""

import cv2
import numpy as np
import pytest
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.datasets import load_sample_image

import superpix
from superpix import metrics
from superpix._saliency.maps import METHODS
from support import DISC

parametrize_method = pytest.mark.parametrize("method", METHODS)


@pytest.fixture
def disc_image(rng):
    return (
        np.where(DISC[:, :, None], (200, 60, 40), (70, 130, 90)) + rng.normal(0, 6, (64, 64, 3))
    ).astype(np.uint8)


@parametrize_method
@pytest.mark.parametrize("count", [None, 600])
def test_distinct_object_is_salient(disc_image, method, count):
    labels = count and superpix.segment(disc_image, count)
    for image in (disc_image, disc_image[:, :, 0], np.dstack([disc_image, disc_image]) * 1e-3):
        saliency_map = superpix.saliency(image, labels, method=method)
        assert (saliency_map.dtype, saliency_map.min(), saliency_map.max()) == (np.float32, 0, 1)
        assert metrics.max_f_measure(saliency_map, DISC) > 0.95


@parametrize_method
def test_constant_images_and_invalid_pixels_have_zero_saliency(disc_image, method):
    for image in (np.zeros((30, 30)), np.ones((1, 1)), np.full((9, 9), np.nan)):
        assert not superpix.saliency(image, method=method).any()
    padded = np.pad(disc_image.astype(float), ((9, 9), (9, 9), (0, 0)), constant_values=np.nan)
    saliency_map = superpix.saliency(padded, method=method)
    assert not saliency_map[:9].any()
    assert metrics.max_f_measure(saliency_map[9:-9, 9:-9], DISC) > 0.95


def test_bgr_gives_the_same_map_as_rgb(photo):
    assert np.array_equal(
        superpix.saliency(photo[:, :, ::-1], channel_order="bgr"), superpix.saliency(photo)
    )


def normalize_min_max(values):
    return (values - values.min(0)) / np.ptp(values, axis=0)


def solve_smoothing(edge_weights, targets, data_weights):
    return normalize_min_max(
        np.linalg.solve(np.diag(edge_weights.sum(1) + data_weights) - edge_weights, targets)
    )


def test_columns_match_a_dense_reference(photo):
    labels = superpix.segment(photo, 70)
    table = superpix.describe(photo, labels, features=("shape", "lab", "saliency"))
    colors, deviations = (table.filter(like=name).to_numpy() for name in ("lab_mean", "lab_std"))
    area = table["relative_area"].to_numpy()
    positions = table[["relative_row", "relative_col"]].to_numpy()
    lengths = superpix.adjacency(labels).toarray()
    color_distances = cdist(colors, colors)
    squared_center_distances = ((positions - 0.5) ** 2).sum(1)
    border_fractions = np.column_stack(
        [
            np.bincount(border, minlength=70) / len(border)
            for border in (labels[0], labels[-1], labels[:, 0], labels[:, -1])
        ]
    )
    is_adjacent, off_diagonal = lengths > 0, ~np.eye(70, dtype=bool)
    is_border_pair = np.outer(border_fractions.any(1), border_fractions.any(1)) & off_diagonal
    expected = {
        "global_contrast": color_distances @ area,
        "local_contrast": (color_distances * lengths).sum(1) / lengths.sum(1),
    }
    expected |= {
        "border_contrast": color_distances @ border_fractions.mean(1),
        "center_distance": np.sqrt(squared_center_distances),
    }

    geodesic_similarity = np.exp(
        -(floyd_warshall(color_distances * (is_adjacent | is_border_pair)) ** 2) / 200
    )
    connectivity = expected["boundary_connectivity"] = (
        geodesic_similarity @ border_fractions.sum(1) / np.sqrt(geodesic_similarity @ area)
    )
    background = 1 - np.exp(-(connectivity**2) / 2)
    contrast = normalize_min_max(
        (color_distances * np.exp(-8 * cdist(positions, positions) ** 2)) @ (background * area)
    )
    expected["robust_background"] = solve_smoothing(
        is_adjacent * (np.exp(-(color_distances**2) / 200) + 0.1),
        contrast,
        contrast + 5 * background,
    )

    is_within_two_hops = (is_adjacent | (is_adjacent @ is_adjacent) | is_border_pair) & off_diagonal
    weights = np.zeros((70, 70))
    weights[is_within_two_hops] = np.exp(
        -10 * normalize_min_max(color_distances[is_within_two_hops])
    )
    ranks = np.linalg.inv(np.diag(weights.sum(1)) - 0.99 * weights) - np.diag(1 / weights.sum(1))
    background_ranking = (1 - normalize_min_max(ranks @ (border_fractions > 0))).prod(1)
    expected["manifold_ranking"] = normalize_min_max(
        ranks @ (background_ranking > background_ranking.mean())
    )

    appearance = np.hstack([colors * (1, 2, 2), 16 * np.log(deviations + 2)])
    appearance_distances = cdist(appearance, appearance) / (
        cdist(appearance, appearance)[is_adjacent].mean() ** 0.25 * 20**0.75
    )
    relative_lengths = lengths / lengths[is_adjacent].mean()
    weights = (np.exp(-4 * appearance_distances) + 1e-3) * (relative_lengths + 0.5 * is_border_pair)
    diffusion = np.linalg.inv(
        np.diag(1.01 * weights.sum(1) + 5e-4 * weights.sum(1).mean()) - weights
    )
    border_affinity = diffusion @ (border_fractions > 0) / (diffusion @ area)[:, None] ** 0.15
    expected["border_ranking"] = normalize_min_max((1 - normalize_min_max(border_affinity)).prod(1))
    similarity = np.exp(-2 * appearance_distances) * area
    expected |= {
        "diffusion_spread": diffusion @ (area * squared_center_distances) / (diffusion @ area),
        "color_spread": similarity @ squared_center_distances / similarity.sum(1),
    }
    inverses = [
        np.linalg.inv(np.cov(colors.T, aweights=fractions, ddof=0) + 20 * np.eye(3))
        for fractions in border_fractions.T
    ]
    distances = np.hstack(
        [
            cdist(colors, [fractions @ colors], "mahalanobis", VI=inverse)
            for fractions, inverse in zip(border_fractions.T, inverses, strict=True)
        ]
    )
    expected["border_distance"] = np.sort(distances)[:, :3].mean(1)
    border_dissimilarity = normalize_min_max(np.sort(distances / distances.max(0))[:, :3].sum(1))
    score = normalize_min_max(
        expected["border_ranking"]
        + 0.8 * border_dissimilarity
        - normalize_min_max(expected["diffusion_spread"]) / 2
        - normalize_min_max(expected["color_spread"])
    )
    smoothed = solve_smoothing(
        (np.exp(-1.5 * appearance_distances) + 0.01) * relative_lengths,
        score**4,
        score**4 + (1 - score) ** 4,
    )
    saliency = expected["saliency"] = normalize_min_max(expit(8 * smoothed - 4))

    assert set(table.columns[19:]) == set(expected)
    for name in table.columns[19:]:
        np.testing.assert_allclose(table[name], expected[name], atol=1e-3, err_msg=name)
    np.testing.assert_allclose(superpix.saliency(photo, labels), saliency[labels], atol=1e-3)


def test_max_f_measure_matches_known_values():
    values, mask = np.array([[0, 1, 2, 3.0]]), np.array([[0, 1, 0, 1]])
    assert metrics.max_f_measure(values, mask) == pytest.approx(1.3 * 0.5 / (0.3 + 0.5))
    assert metrics.max_f_measure([mask, mask], [mask, mask]) == 1


def round_trip_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], -1)


@pytest.mark.parametrize(
    "borders",
    [[(2, 2, 0)], [(12, 12, 255)], [(40, 0, 0)], [(0, 150, 16)], [(3, 3, 0), (9, 9, 240)]],
    ids=["thin", "thick", "letterbox", "pillarbox", "nested"],
)
def test_uniform_borders_and_letterbox_bars_are_ignored(borders):
    padded = flower = np.ascontiguousarray(load_sample_image("flower.jpg")[::2, ::2] // 2 + 70)
    for rows, columns, value in borders:
        padded = np.pad(padded, ((rows, rows), (columns, columns), (0, 0)), constant_values=value)
    top, left, _ = np.sum(borders, axis=0)
    for image in (round_trip_jpeg(padded), round_trip_jpeg(padded) / 255):
        saliency_map = superpix.saliency(image)
        inner = saliency_map[top:, left:][: len(flower), : flower.shape[1]]
        assert abs(inner - superpix.saliency(flower)).mean() < 0.04
        assert saliency_map.sum() == pytest.approx(inner.sum())


def test_bar_at_one_border_is_ignored():
    flower = np.ascontiguousarray(load_sample_image("flower.jpg")[::2, ::2] // 2 + 70)
    saliency_map = superpix.saliency(round_trip_jpeg(np.pad(flower, ((0, 40), (0, 0), (0, 0)))))
    assert not saliency_map[-40:].any()
    assert abs(saliency_map[:-40] - superpix.saliency(flower)).mean() < 0.04


@parametrize_method
def test_object_on_an_invalid_background_is_salient(disc_image, method):
    isolated_object = np.where(DISC[:, :, None], disc_image, np.nan)
    assert np.array_equal(superpix.saliency(isolated_object, method=method), DISC)


def test_uniform_background_of_a_uniform_shape_is_not_cropped():
    square = np.pad(np.ones((70, 70)), 15)
    assert metrics.max_f_measure(superpix.saliency(square), square) > 0.99


def test_saliency_column_matches_the_saliency_map(photo):
    for image in (photo[:, :, 0], np.pad(photo, ((9, 9), (9, 9), (0, 0)))):
        labels = superpix.segment(image)
        column = superpix.describe(image, labels, features="saliency")["saliency"]
        saliency_map, painted = superpix.saliency(image, labels), superpix.paint(column, labels)
        np.testing.assert_allclose(saliency_map[12:-12, 12:-12], painted[12:-12, 12:-12], atol=1e-6)


@parametrize_method
def test_landmark_approximation_is_close_to_the_exact_map(method, monkeypatch):
    flower = load_sample_image("flower.jpg")[::2, ::2]
    labels = superpix.segment(flower, 900)
    approximate = superpix.saliency(flower, labels, method=method)
    monkeypatch.setattr("superpix._saliency.graph._MAX_LANDMARKS", 900)
    assert abs(superpix.saliency(flower, labels, method=method) - approximate).mean() < 0.02


@parametrize_method
def test_flower_in_a_photo_is_salient(method):
    flower = load_sample_image("flower.jpg")
    petals = flower[:, :, 0] > flower[:, :, 2].astype(int) + 60
    assert metrics.max_f_measure(superpix.saliency(flower, method=method), petals) > 0.9
