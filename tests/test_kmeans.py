"""SLIC, SLICO and BSLIC against reference implementations."""

import itertools

import cv2
import numpy as np
import pytest
from scipy import ndimage

import superpix
from superpix import _core, metrics
from superpix._image.normalization import Normalization
from superpix._inputs.images import to_image
from superpix._segmentation.thin_edges import detect_canny_edges
from support import DISC, compute_working_colors, convert_colors

PUBLISHED_OPTIONS = {"subsample": False, "connected": False}  # the algorithms as published


def find_min_gradient_position(lab, y, x):
    padded = np.pad(lab, ((1, 1), (1, 1), (0, 0)), "edge")
    gradient = (
        (padded[2:, 1:-1] - padded[:-2, 1:-1]) ** 2 + (padded[1:-1, 2:] - padded[1:-1, :-2]) ** 2
    ).sum(2)
    neighbors = itertools.product(range(y - 1, y + 2), range(x - 1, x + 2))
    in_bounds = [
        point
        for point in neighbors
        if 0 <= point[0] < lab.shape[0] and 0 <= point[1] < lab.shape[1]
    ]
    return min([(y, x), *in_bounds], key=gradient.__getitem__)


def find_occluded_pixels(edges, center):
    """Return the mask of pixels whose line segment to `center` crosses an edge pixel."""
    dy, dx = np.indices(edges.shape) - np.reshape(center, (2, 1, 1))
    manhattan_distance, occluded = abs(dy) + abs(dx), np.zeros(edges.shape, bool)
    for edge_dy, edge_dx in np.argwhere(edges) - center:
        touches = 2 * abs(dy * edge_dx - dx * edge_dy) <= manhattan_distance
        occluded |= (
            touches
            & (dy * edge_dy >= 0)
            & (dx * edge_dx >= 0)
            & (dy * edge_dy + dx * edge_dx > 0)
            & (manhattan_distance > abs(edge_dy) + abs(edge_dx))
        )
    return occluded


def run_reference_kmeans(
    lab, seeds, compactness, iterations, adaptive=False, fixed_count=0, edges=None
):
    movable_count = len(seeds) - fixed_count
    spacing = np.sqrt(lab[:, :, 0].size / movable_count)
    points = np.dstack([*np.indices(lab.shape[:2]), lab])
    centers = np.array([points[find_min_gradient_position(lab, y, x)] for y, x in seeds.tolist()])
    color_scales = np.full(len(seeds), float(compactness * compactness))
    for _ in range(iterations):
        offsets = points - centers[:, None, None]
        spatial_distance = (offsets[..., :2] ** 2).sum(3)
        color_distance = (offsets[..., 2:] ** 2).sum(3)
        distance = color_distance / color_scales[:, None, None] + spatial_distance / spacing**2
        for label, pixel in enumerate((centers[:, :2] + 0.5).astype(int)):
            distance[label, (abs(points[:, :, :2] - pixel) > np.ceil(spacing)).any(2)] = np.inf
            if edges is not None:
                distance[label, find_occluded_pixels(edges, pixel)] += 1e6
        labels = np.where(distance.min(0) < np.inf, distance.argmin(0), len(seeds))
        for label in range(len(seeds)):
            if (labels == label).any():
                # A fixed center updates its color but not its position.
                updated_axes = slice(None) if label < movable_count else slice(2, None)
                centers[label, updated_axes] = points[labels == label].mean(0)[updated_axes]
                color_scales[label] = (
                    max(color_distance[label, labels == label].max(), color_scales[label])
                    if adaptive
                    else compactness * compactness
                )
    return labels


@pytest.fixture
def crop(photo):
    return photo[40:100, 70:150]


@pytest.mark.parametrize("adaptive", [False, True])
def test_slic_and_slico_match_the_reference(crop, adaptive):
    colors = convert_colors(crop)
    seeds = _core.generate_seeds(colors, 20, False)
    actual = _core.run_kmeans(
        colors, seeds, _core.KMeansOptions(adaptive=adaptive, **PUBLISHED_OPTIONS)
    )
    expected = run_reference_kmeans(compute_working_colors(crop), seeds, 10, 10, adaptive)
    assert (actual == expected).mean() > 0.999


@pytest.mark.parametrize(("iterations", "min_agreement"), [(1, 0.99), (4, 0.95)])
def test_bslic_matches_the_reference(crop, iterations, min_agreement):
    colors = convert_colors(crop)
    edges = detect_canny_edges(colors, None) > 0
    seeds, movable_count = _core.generate_edge_seeds(colors, edges, 24, True)
    fixed_count = len(seeds) - movable_count
    actual = _core.run_kmeans(
        colors,
        seeds,
        _core.KMeansOptions(
            compactness=15,
            iteration_count=iterations,
            fixed_centers=fixed_count,
            **PUBLISHED_OPTIONS,
        ),
        edges,
    )
    expected = run_reference_kmeans(
        compute_working_colors(crop), seeds, 15, iterations, fixed_count=fixed_count, edges=edges
    )
    assert (actual == expected).mean() > min_agreement


def test_edge_centers_are_median_edge_pixels():
    edges = np.zeros((90, 90), bool)
    edges[:, 40] = True
    seeds, movable_count = _core.generate_edge_seeds(
        convert_colors(np.zeros((90, 90))), edges, 12, False
    )
    radius = int(np.sqrt(90 * 90 / movable_count) / 2)
    rows_near_edge = [y for y, x in seeds[:movable_count].tolist() if abs(x - 40) <= radius]
    medians = [[(max(y - radius, 0) + min(y + radius, 89) + 1) // 2, 40] for y in rows_near_edge]
    assert movable_count < len(seeds) == 12
    assert all(seed in medians for seed in seeds[movable_count:].tolist())


def test_connectivity_enforcement_keeps_the_largest_component(crop):
    colors = convert_colors(crop)
    seeds = _core.generate_seeds(colors, 20, False)
    raw_labels, connected_labels = (
        _core.run_kmeans(colors, seeds, _core.KMeansOptions(compactness=5, connected=connected))
        for connected in (False, True)
    )
    for label in range(20):
        components = ndimage.label(raw_labels == label)[0]
        largest_component = 1 + np.bincount(components.ravel())[1:].argmax()
        assert (connected_labels[components == largest_component] == label).all()


def test_subsampling_approximates_full_sampling(photo):
    subsampled_labels, full_labels = (
        superpix.segment(photo, 100, algorithm="slic", subsample=subsample)
        for subsample in (True, False)
    )
    assert (subsampled_labels == full_labels).mean() > 0.8
    assert (
        metrics.explained_variation(photo, subsampled_labels)
        > metrics.explained_variation(photo, full_labels) - 0.01
    )


def test_superpixels_do_not_cross_user_supplied_edges():
    truth = np.tri(80, k=7, dtype=int)
    # The edge is diagonal, so an 8-connected line can cross it between two edge pixels.
    edges = np.eye(80, k=7, dtype=np.uint8) * 255

    def compute_accuracy(**options):
        labels = superpix.segment(
            np.zeros((80, 80)), 16, algorithm="bslic", edge_centers=False, **options
        )
        return metrics.achievable_accuracy(np.where(edges, -1, labels), truth)

    assert compute_accuracy(edges=edges) > 0.995 > 0.97 > compute_accuracy()
    with pytest.raises(ValueError, match=r"edges has shape"):
        compute_accuracy(edges=edges[1:])


@pytest.mark.parametrize("channels", [[0, 1, 2], [0], [2, 1, 0, 0, 1]])
def test_gradients_match_opencv_sobel_in_the_steepest_channel(
    photo, channels, run_on_each_instruction_set
):
    colors = convert_colors(photo[:41, :53, channels])
    quantized = np.dstack(
        [colors.get_fields(index) >> 1 for index in range(colors.group_count)]
    ).astype(float)
    gradients = np.stack(
        [
            cv2.Sobel(quantized, -1, x, 1 - x, ksize=5, borderType=cv2.BORDER_REPLICATE)
            for x in (1, 0)
        ]
    )
    steepest = np.square(gradients).sum(0).argmax(2)[None, :, :, None]
    for actual in run_on_each_instruction_set(lambda: _core.compute_max_gradients(colors)):
        assert np.array_equal(actual, np.take_along_axis(gradients, steepest, 3)[..., 0])


def test_canny_detects_edges_in_any_channel_but_not_at_the_mask_border():
    image = np.zeros((64, 64, 7))
    image[DISC, 5] = 1e-3
    image[:, :3] = np.nan
    converted_image = to_image(image)
    colors = Normalization().convert_image(converted_image)
    edges = detect_canny_edges(colors, converted_image.valid) > 0
    contour = ndimage.binary_dilation(DISC) ^ ndimage.binary_erosion(DISC)
    assert edges.sum() > 100
    assert contour[edges].all()


def test_hexagonal_layout_shifts_alternate_rows():
    def measure_row_shift(layout):
        labels = superpix.segment(np.zeros((100, 100)), 25, algorithm="snic", seed_layout=layout)
        return np.ptp([np.flatnonzero(np.diff(row))[0] for row in labels[10::20]])

    assert measure_row_shift("square") <= 1 < 8 <= measure_row_shift("hex")


def test_edge_barrier_stops_superpixels_without_edge_centers():
    edges, truth = np.zeros((60, 90), bool), np.broadcast_to(np.arange(90) > 37, (60, 90))
    edges[:, 37] = True
    options = {"algorithm": "bslic", "edges": edges, "edge_centers": False}
    barrier_accuracy, baseline_accuracy = (
        superpix.metrics.achievable_accuracy(
            superpix.segment(edges * 0, 6, edge_barrier=barrier, **options), truth
        )
        for barrier in (True, False)
    )
    assert baseline_accuracy < 0.95 < 0.98 < barrier_accuracy
