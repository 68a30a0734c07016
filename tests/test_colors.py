"""Conversion of pixel values to the colors that the algorithms use."""

import numpy as np
import pytest
from skimage.color import rgb2lab

from support import compute_working_colors, convert_colors, make_random_image


def test_uint8_rgb_is_converted_to_cielab(rng):
    image = (rng.random((300, 301, 3)) ** rng.uniform(0.3, 3, (300, 1, 1)) * 256).astype(np.uint8)
    errors = abs(compute_working_colors(image) - [0, 128, 128] - rgb2lab(image))
    assert errors.max() < 0.45 and errors.mean() < 0.1


def test_grays_have_no_chroma_and_floats_match_uint8(photo):
    grays = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)
    assert (compute_working_colors(grays)[:, :, 1:] == 128).all()
    float_colors = compute_working_colors(photo / 255, color_space="srgb", value_range=(0, 1))
    assert np.array_equal(float_colors, compute_working_colors(photo))


@pytest.mark.parametrize("factor", [np.array([1 / 255]), np.uint16([16]), np.float32([1e-4])])
def test_colors_do_not_depend_on_the_bit_depth(photo, factor):
    assert abs(compute_working_colors(photo * factor) - compute_working_colors(photo)).mean() < 0.5


def test_uniform_values_map_linearly_to_100_units():
    ramp = np.linspace(-3, 7, 10_000).reshape(100, 100)
    assert abs(compute_working_colors(ramp)[:, :, 0] - (ramp + 3) * 10).max() < 0.5


@pytest.mark.parametrize("outlier", [1e12, -3.4e38, 1e308])
@pytest.mark.parametrize("row_count", [1, 20, 90])
def test_outlier_patch_stays_distinct_and_preserves_the_contrast(outlier, row_count):
    image = np.tile(np.linspace(0, 1e-3, 200), (100, 1))
    image[:row_count] = outlier
    values = compute_working_colors(image)[:, :, 0]
    assert values[-1, -1] - values[-1, 0] > 80
    assert abs(values[-1] - values[0, 0]).min() > 30


def test_sparse_outliers_stay_distinct_in_a_constant_image():
    image = np.full((500, 500), 3.0)
    image[7, 7:10], image[99, 9] = 3.001, 1e9
    values = compute_working_colors(image)[:, :, 0]
    assert values[0, 0] + 40 < values[7, 7] < values[99, 9] - 40


def test_background_noise_is_not_amplified_around_sparse_objects(rng):
    image = rng.normal(100, 10, (600, 600))
    image[300:304, 300:304] += 2000
    values = compute_working_colors(image)[:, :, 0]
    assert values[:290].std() < 4
    assert values[300:304, 300:304].min() > values[:290].max() + 80


def test_multiplicative_noise_selects_a_logarithmic_curve(rng):
    radar = np.logspace(-3, 0, 300) * rng.gamma(4, 1 / 4, (300, 300))
    values = compute_working_colors(radar)[:, :, 0]
    dark, middle, bright = np.median(values[:, [20, 100, 180]], axis=0)
    assert middle - dark == pytest.approx(bright - middle, rel=0.35)
    assert middle - dark > 8


def test_normalization_is_monotonic(cases):
    for rng in map(np.random.default_rng, cases):
        image = make_random_image(rng)[:, :, 0] * np.exp(rng.uniform(-200, 200)) * np.float64(1)
        image = image * np.exp(rng.normal(0, rng.choice([0, 1, 9]), image.shape))
        values = compute_working_colors(image)[:, :, 0].ravel()[image.argsort(axis=None)]
        assert (np.diff(values) >= 0).all()
        assert np.ptp(values) >= 99 or np.ptp(image) == 0


def test_non_photographic_channels_are_normalized_separately(photo):
    gray = photo[:140, :140, 1].astype(np.uint16)
    stains = np.dstack([gray * 15, np.rot90(gray), gray[::-1]])
    assert not convert_colors(stains).lab
    assert not convert_colors(photo * np.uint16([200, 1, 1])).lab
    assert np.ptp(compute_working_colors(stains), axis=(0, 1)) * 3**0.5 == pytest.approx(
        [100] * 3, rel=0.3
    )


def test_rgba_and_standardized_rgb_are_converted_to_lab(photo):
    rgba = np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)])
    assert np.array_equal(compute_working_colors(rgba), compute_working_colors(photo))
    assert convert_colors((photo / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).lab
    highlight_image = np.dstack([photo[:, :, 0] / 512] * 3)
    highlight_image[70:73, 70:73] = 1
    lightness = compute_working_colors(highlight_image)[:, :, 0]
    assert lightness[71, 71] > lightness[:60].max() + 30


def test_color_space_and_value_range_override_the_detection(photo):
    ranges = [(0, 255), (0, 510), (100, 200)]
    channel_colors = compute_working_colors(photo, color_space="bands", value_range=ranges) * 3**0.5
    expected = ((photo - np.array([0, 0, 100])) / (255, 510, 100)).clip(0, 1) * 100
    assert abs(channel_colors - expected).max() < 0.2
    stains = np.dstack([photo[:, :, 0], photo[::-1, :, 1], photo[:, ::-1, 2]])
    lab_colors = compute_working_colors(stains * 4.0, color_space="srgb", value_range=(0, 1020))
    assert abs(lab_colors - [0, 128, 128] - rgb2lab(stains)).max() < 0.45
    with pytest.raises(ValueError, match="not 2"):
        convert_colors(photo[:, :, :2], color_space="srgb")
    with pytest.raises(ValueError, match="2 pairs"):
        convert_colors(photo, value_range=ranges[:2])
