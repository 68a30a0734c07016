"""`draw_boundaries`."""

import cv2
import numpy as np
import pytest

import superpix

TWO_REGIONS = np.repeat([[0] * 10 + [1] * 10], 20, axis=0)
BLACK_IMAGE = np.zeros((20, 20), np.uint8)


@pytest.mark.parametrize(
    ("color", "expected_color"),
    [
        ((10, 20, 30), (10, 20, 30)),
        ("red", (255, 0, 0)),
        ("tab:orange", (255, 127, 14)),
        ("0.2", (51, 51, 51)),
        ((1, 0, 1), (255, 0, 255)),
        ((0.0, 1.0, 0.2), (0, 255, 51)),
        ("#ff000033", (51, 0, 0)),
    ],
)
def test_color_formats_are_parsed(color, expected_color):
    expected = np.zeros((20, 20, 3))
    expected[:, 9] = expected_color
    assert np.array_equal(superpix.draw_boundaries(BLACK_IMAGE, TWO_REGIONS, color=color), expected)


@pytest.mark.parametrize("color", ["reddish", (300, 0, 0), (1, 2), None])
def test_invalid_color_is_rejected(color):
    with pytest.raises(ValueError, match="Matplotlib"):
        superpix.draw_boundaries(BLACK_IMAGE, TWO_REGIONS, color=color)


def test_thickness_and_zoom_set_the_line_columns():
    thick = superpix.draw_boundaries(BLACK_IMAGE, TWO_REGIONS, thickness=3)
    assert np.flatnonzero(thick[5, :, 0]).tolist() == [8, 9, 10]
    zoomed = superpix.draw_boundaries(BLACK_IMAGE, TWO_REGIONS, zoom=4)
    assert np.flatnonzero(zoomed[79, :, 0]).tolist() == [39]


def test_boundaries_of_a_large_image_stay_visible_after_downsampling():
    labels = TWO_REGIONS.repeat(100, 0).repeat(200, 1)
    overlay = superpix.draw_boundaries(np.zeros(labels.shape, np.uint8), labels)
    assert cv2.resize(overlay, (1000, 500), interpolation=cv2.INTER_AREA).max() >= 127


def test_boundaries_do_not_obscure_a_thumbnail(photo):
    thumbnail = cv2.resize(photo, (64, 64), interpolation=cv2.INTER_AREA)
    upsampled_overlay = superpix.draw_boundaries(thumbnail, superpix.segment(thumbnail))
    assert 0 < (upsampled_overlay != thumbnail.repeat(8, 0).repeat(8, 1)).any(axis=2).mean() < 0.1
    overlay = superpix.draw_boundaries(thumbnail, superpix.segment(thumbnail), zoom=1)
    assert (overlay != thumbnail).any(axis=2).mean() > 0.3
    assert np.corrcoef(overlay.ravel(), thumbnail.ravel())[0, 1] > 0.8
