"""Edges one pixel wide for BSLIC, from Canny's detector or from the caller's boundary map."""

import cv2
import numpy as np

from superpix import _core
from superpix._typing import Array, Flags

# The hysteresis thresholds: the upper one is a quantile of the gradient magnitudes, and the lower
# one is a fraction of the upper one.
_UPPER_QUANTILE, _LOWER_RATIO = 0.8, 0.4
_SOBEL_GAIN = 48 / 2  # the 5 x 5 kernel's step response, on values divided by 2 to fit 16 bits
_MIN_COLOR_DIFFERENCE = 2  # the minimum upper threshold, so that a uniform image has no edges
_SAMPLE_SIZE = 8192
_UPPER_RIDGE_RATIO = 0.2  # the upper threshold for ridges, as a fraction of the map's maximum
_RIDGE_SCALE = 2**14  # the map's maximum as a 16-bit gradient magnitude
_MIN_INTERIOR_FRACTION = 0.05  # a map is thin if fewer of its nonzero pixels survive an erosion


def detect_canny_edges(colors: _core.Colors, valid: Flags | None) -> Array:
    """Return a map that is nonzero on edges.

    The input is the working colors, so any dtype and channel count is supported. Each pixel uses
    the channel with the largest gradient.
    """
    dx, dy = _core.compute_max_gradients(colors)
    sample = np.arange(0, dx.size, dx.size // _SAMPLE_SIZE | 1)
    if valid is not None:
        # The border of a no-data area must not be detected as an edge.
        near_nodata = cv2.erode(valid.view(np.uint8), np.ones((5, 5), np.uint8)) == 0
        dx[near_nodata] = dy[near_nodata] = 0
        sample = np.flatnonzero(~near_nodata)
        sample = sample[:: len(sample) // _SAMPLE_SIZE | 1]
    magnitudes = np.sort(np.hypot(dx.take(sample), dy.take(sample)))
    threshold = float(magnitudes[int(_UPPER_QUANTILE * len(sample))]) if len(sample) else 0
    threshold = max(threshold, _MIN_COLOR_DIFFERENCE / max(colors.unit, 0.25) * _SOBEL_GAIN)
    return cv2.Canny(dx, dy, _LOWER_RATIO * threshold, threshold, L2gradient=True)


def thin_ridges(probabilities: Array) -> Array:
    """Return a map that is nonzero on ridges. A thin or binary map is returned unchanged."""
    maximum = probabilities.max()
    is_nonzero = probabilities > 0
    interior = cv2.erode(is_nonzero.view(np.uint8), np.ones((3, 3), np.uint8))
    if (
        np.count_nonzero(interior) < _MIN_INTERIOR_FRACTION * np.count_nonzero(is_nonzero)
        or not (is_nonzero & (probabilities < maximum)).any()
    ):
        return probabilities
    # Canny's non-maximum suppression and hysteresis run on a synthetic gradient. Its magnitude is
    # the probability, and its direction is the ridge's normal, from the structure tensor.
    dx, dy = (cv2.Sobel(probabilities, -1, *orders) for orders in ((1, 0), (0, 1)))
    cosines, sines = (
        cv2.GaussianBlur(component, (0, 0), 2) for component in (dx * dx - dy * dy, 2 * dx * dy)
    )
    angles, magnitudes = cv2.phase(cosines, sines) / 2, probabilities / maximum * _RIDGE_SCALE
    dx, dy = (component.astype(np.int16) for component in cv2.polarToCart(magnitudes, angles))
    threshold = _UPPER_RIDGE_RATIO * _RIDGE_SCALE
    return cv2.Canny(dx, dy, _LOWER_RATIO * threshold, threshold, L2gradient=True)
