"""The boundary network against a reference implementation, and the `learned` algorithm."""

from importlib.resources import files

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, special

import superpix
from superpix import _core, metrics, ximgproc
from superpix._segmentation.network import compute_boundary_map
from support import assert_contract, convert_colors

WEIGHTS_PATH = files("superpix._segmentation") / "boundary_network.npz"
# (output channels, kernel size, input channels) of each convolution
LAYER_SHAPES = [
    (16, 4, 4),
    (32, 3, 16),
    (32, 3, 32),
    (48, 3, 32),
    (48, 3, 48),
    (64, 3, 48),
    (64, 3, 64),
    (64, 3, 64),
    (48, 1, 64),
    (32, 3, 48),
    (32, 3, 32),
    (16, 1, 32),
    (16, 3, 16),
    (4, 1, 16),
    (6, 1, 32),
]


def run_reference_network(image, valid):
    """Return the boundary probabilities and the embedding, using the core's quantization."""
    with WEIGHTS_PATH.open("rb") as file, np.load(file) as arrays:
        layers = iter(
            [(arrays[f"weights_{i}"], arrays[f"biases_{i}"]) for i in range(len(LAYER_SHAPES))]
        )

    def apply_next_layer(values, stride=1, minimum=0):
        weights, biases = next(layers)
        size, padding = weights.shape[1], (weights.shape[1] - 1) // 2
        padded = np.pad(values, ((padding, size - 1 - padding),) * 2 + ((0, 0),))
        windows = sliding_window_view(padded, (size, size), (0, 1))[::stride, ::stride]
        sums = np.tensordot(windows, weights.astype(float), ((3, 4, 2), (1, 2, 3))) + biases
        return np.floor(sums / 2**_core.WEIGHT_BITS + 0.5).clip(minimum, 8191)

    def upsample_2x(values):
        return values.repeat(2, 0).repeat(2, 1)

    lab = (convert_colors(image).get_fields(0) - np.array([200, 512, 512])) * 4.0
    inputs = np.dstack([lab, np.full(valid.shape, 256)]) * valid[:, :, None]
    half = apply_next_layer(
        np.pad(inputs, [(0, -length % 16) for length in valid.shape] + [(0, 0)], "edge"), 2
    )
    quarter = apply_next_layer(apply_next_layer(half, 2))
    eighth = apply_next_layer(apply_next_layer(quarter, 2))
    sixteenth = apply_next_layer(apply_next_layer(apply_next_layer(eighth, 2)))
    eighth = eighth + upsample_2x(apply_next_layer(sixteenth))
    quarter = apply_next_layer(quarter + upsample_2x(apply_next_layer(eighth)))
    half = apply_next_layer(half + upsample_2x(apply_next_layer(quarter)))
    logits = apply_next_layer(half, minimum=-8191).reshape(*half.shape[:2], 2, 2).swapaxes(1, 2)
    logits = logits.reshape(2 * len(half), -1)[: len(valid), : valid.shape[1]]
    embedding_crop = tuple(slice((length + 3) // 4) for length in valid.shape)
    embedding = apply_next_layer(quarter, minimum=-8191)[embedding_crop]
    return special.expit(logits / 256) * valid, embedding


def make_striped_disc():
    """Return a vertically striped disc on horizontal stripes of the same colors, and its mask."""
    rows, columns = np.indices((192, 192))
    disc = np.hypot(rows - 90, columns - 100) < 55
    stripes = np.where(disc, columns, rows) // 2 % 2
    return np.dstack([stripes * 70 + 80] * 3).astype(np.uint8), disc


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (17, 1), (33, 50), (64, 96), (101, 75)])
def test_kernels_match_the_reference_network(photo, rng, shape, run_on_each_instruction_set):
    image, valid = photo[40 : 40 + shape[0], : shape[1]], rng.random(shape) < 0.95
    valid[0, 0] = True
    expected_probabilities, expected_embedding = run_reference_network(image, valid)
    colors = convert_colors(np.ma.array(image, mask=~np.dstack([valid] * 3)), color_space="srgb")
    for boundary_map in run_on_each_instruction_set(
        lambda: compute_boundary_map(colors, image.size, 2)
    ):
        assert np.array_equal(boundary_map.get_embedding(), expected_embedding)
        np.testing.assert_allclose(
            boundary_map.get_probabilities(), expected_probabilities, atol=0.005
        )


def test_network_has_15_layers_and_180_490_quantized_parameters():
    expected = {}
    for index, (outputs, size, inputs) in enumerate(LAYER_SHAPES):
        expected[f"weights_{index}"] = (outputs, size, size, inputs), np.int16
        expected[f"biases_{index}"] = (outputs,), np.int32
    with WEIGHTS_PATH.open("rb") as file, np.load(file) as arrays:
        assert {name: (array.shape, array.dtype) for name, array in arrays.items()} == expected
        assert sum(array.size for array in arrays.values()) == 180_490


def test_tiled_inference_matches_the_reference_network(photo):
    wide = np.tile(photo[:40], (1, 6, 1))
    expected, _ = run_reference_network(wide, np.ones(wide.shape[:2], bool))
    np.testing.assert_allclose(superpix.boundaries(wide), expected, atol=0.02)
    tall = wide.swapaxes(0, 1)
    expected, _ = run_reference_network(tall, np.ones(tall.shape[:2], bool))
    np.testing.assert_allclose(superpix.boundaries(tall), expected, atol=0.02)


def test_coarse_scale_is_upsampled_bilinearly(photo):
    image = photo[:128, :192]
    coarse_map = compute_boundary_map(
        _core.stages.downsample(convert_colors(image)), image.size, 1
    ).get_probabilities()
    actual = superpix.boundaries(image, region_size=70)
    np.testing.assert_allclose(
        actual[1:-1, 1:-1], cv2.resize(coarse_map, (192, 128))[1:-1, 1:-1], atol=0.001
    )


def test_large_image_gets_the_mean_over_scales(photo):
    image = cv2.resize(photo, (800, 600))
    scale_maps = [superpix.boundaries(image, region_size=size) for size in (10, 70)]
    np.testing.assert_allclose(superpix.boundaries(image), np.mean(scale_maps, 0), atol=1e-6)


def test_network_detects_texture_boundaries():
    image, disc = make_striped_disc()
    probabilities = superpix.boundaries(image)
    contour = ndimage.binary_dilation(disc) & ~ndimage.binary_erosion(disc)
    assert (
        probabilities[contour].mean()
        > 5 * probabilities[~ndimage.binary_dilation(contour, iterations=6)].mean()
    )
    learned_error, cascade_error = (
        metrics.undersegmentation_error(superpix.segment(image, 20, algorithm=name), disc)
        for name in ("learned", "cascade")
    )
    assert learned_error < cascade_error / 2


@pytest.mark.parametrize("size", [48, 49, 50, 57, 63])
def test_image_border_is_not_a_boundary(size):
    assert superpix.boundaries(np.full((size, size + 7, 3), (90, 140, 220), np.uint8)).max() < 0.15


def test_mask_contour_is_not_a_boundary():
    _, disc = make_striped_disc()
    assert superpix.boundaries(np.full((192, 192, 3), 200, np.uint8), mask=disc).max() < 0.2


def test_learned_falls_back_to_cascade_for_non_photographic_data(photo):
    def matches_cascade(image, **options):
        learned = superpix.segment(image, algorithm="learned", **options)
        return np.array_equal(learned, superpix.segment(image, **options))

    gray, multichannel = photo[:, :, 1], np.dstack([photo, photo[::-1]])
    assert matches_cascade(multichannel) and matches_cascade(gray * np.uint16(9))
    assert matches_cascade(photo, color_space="bands")
    assert matches_cascade(gray, color_space="bands")
    assert not (
        matches_cascade(photo / 255)
        or matches_cascade(gray)
        or matches_cascade(gray / 9, color_space="srgb")
    )
    with pytest.raises(ValueError, match="6 channels"):
        superpix.boundaries(multichannel)


def test_every_interface_runs_the_network(photo):
    labels = superpix.segment(photo, 50, algorithm="learned")
    coarse, fine = superpix.segment_scales(photo, [10, 50], algorithm="learned")
    assert np.array_equal(fine, labels) and metrics.achievable_accuracy(fine, coarse) == 1
    assert_contract(coarse, count=10)
    rows = superpix.SuperpixelFeatures(50, algorithm="learned").fit_transform([photo])
    np.testing.assert_allclose(rows, superpix.describe(photo, labels))

    lab = cv2.cvtColor(photo, cv2.COLOR_RGB2Lab)
    model = ximgproc.createSuperpixelSLIC(lab, ximgproc.LEARNED, 20)
    model.iterate()
    expected = superpix.segment(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB), 77, algorithm="learned")
    assert np.array_equal(model.getLabels(), expected)


def test_saliency_uses_the_network_with_any_labels(photo):
    labels = superpix.segment(photo, algorithm="learned")
    expected = superpix.saliency(photo, algorithm="learned")
    np.testing.assert_allclose(
        superpix.saliency(photo, labels, algorithm="learned"), expected, atol=1e-6
    )
    assert abs(superpix.saliency(photo, labels) - expected).max() > 0.1
