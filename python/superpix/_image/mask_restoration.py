"""Restoration of the two classes of a mask that has anti-aliased edges or JPEG artifacts.

A lossless mask is changed only where its intermediate values cannot be classes. Thin layers,
trimaps and scribbles form connected lines of one value, whereas anti-aliasing gives values that
change from pixel to pixel along the boundary.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy import ndimage

from superpix._image.class_map import pack_colors, unpack_colors
from superpix._typing import Array, Flags, Floats

_MIN_CLASS_DISTANCE = 64  # between the two classes, in 8-bit levels; class ids lie closer
_MIN_SCATTERED_VALUES, _MAX_CLASS_COUNT = 3, 14
_MIN_INTERIOR_FRACTION = 0.3  # of a solid value's pixels, whose 4 neighbors have that value
_MIN_CONNECTED_FRACTION = 0.8  # of a line's pixels, which have 2 neighbors of the same value
_MAX_RINGING = 0.08  # distance from a class, as a fraction of the distance between the classes
_MAX_CHROMA_ERROR = 0.4  # distance from the line between the classes, as the same fraction
_MIN_ARTIFACT_FRACTION = 0.8  # of the non-solid pixels, which are transitions or ringing
_MIN_BOUNDARY_COVERAGE = 0.25  # non-solid pixels for each pixel of the boundary
_BOUNDARY_WINDOW = 33  # in pixels: it spans a JPEG block or a wide blur
_MAX_JPEG_SHIFT = 4  # in levels, of a black or white area


@dataclass(frozen=True, slots=True)
class _ValueStatistics:
    """The distinct values of a mask."""

    colors: Floats
    counts: Array
    is_solid: Flags  # whether it fills areas
    is_scattered: Flags  # whether it forms neither areas nor lines
    indices: Array  # of each pixel's value


def restore_binary_mask(pixels: Array, is_lossy: bool) -> Array:
    """Return `pixels`, of shape (H, W, 1 or 3), unchanged or thresholded to its two classes.

    Raise ValueError if more than two classes are blurred.
    """
    if not (pixels.dtype == np.uint8 or pixels.dtype.kind == "f") or min(pixels.shape[:2]) < 3:
        return pixels
    maximum = pixels.max()
    scale = 255 if pixels.dtype.kind == "f" and maximum <= 1 else 1
    if (
        not (maximum <= 255 and (is_lossy or maximum * scale >= _MIN_CLASS_DISTANCE))
        or pixels.min() < 0
    ):
        return pixels
    levels = pixels if pixels.dtype == np.uint8 else np.rint(pixels * scale).astype(np.uint8)
    restored = _threshold_mask(levels, is_lossy)
    if restored is None:
        return pixels
    if (restored == restored[..., :1]).all():  # JPEG tints a gray mask that is saved in color
        restored = restored[..., :1]
    return (restored / scale).astype(pixels.dtype)


def _threshold_mask(pixels: Array, is_lossy: bool) -> Array | None:
    values = _analyze_values(pixels, 3 if is_lossy else 2 + _MIN_SCATTERED_VALUES)
    if values is None:
        return None
    first = values.colors[values.counts.argmax()]
    distances = np.linalg.norm(values.colors - first, axis=1)
    second_index = np.where(distances >= distances.max() / 2, values.counts, 0).argmax()
    direction = values.colors[second_index] - first
    contrast, span = abs(direction).max(), np.linalg.norm(direction)
    # Each value's position along the line between the two classes, and its distance from it.
    positions = (values.colors - first) @ direction / span**2
    offsets = np.linalg.norm(values.colors - first - positions[:, None] * direction, axis=1) / span
    deviations = np.hypot(np.minimum(abs(positions), abs(positions - 1)), offsets)
    is_near, is_second = deviations <= _MAX_RINGING, positions >= 0.5
    foreground = is_second[values.indices]
    is_third_class = (values.is_solid & ~is_near) | (offsets > _MAX_CHROMA_ERROR)
    is_binary = (
        contrast >= _MIN_CLASS_DISTANCE
        and values.counts[is_third_class].sum() <= 1e-4 * foreground.size
    )
    if is_lossy:
        if values.is_solid.all() and np.sort(distances)[1] > _MAX_JPEG_SHIFT:  # a lossless mode
            return None
        # Compression leaves no constant area, but a third class fills a window with distant values.
        is_binary &= not ndimage.minimum_filter((deviations > 0.3)[values.indices], 5).any()
    else:
        outliers = ~values.is_solid[values.indices]
        if (
            contrast < _MIN_CLASS_DISTANCE
            or outliers.mean() >= 0.5
            or _may_be_classes(values, positions, contrast)
        ):
            return None
        if outliers.sum() < _MIN_BOUNDARY_COVERAGE * _measure_boundary_length(foreground):
            return None
        is_transition = _find_transitions(pixels)[outliers]
        is_ringing = is_near[values.indices[outliers]] & (len(positions) > _MAX_CLASS_COUNT)
        is_binary = (
            is_binary
            and len(np.unique(is_second[values.is_scattered])) == 2
            and (is_transition | is_ringing).mean() >= _MIN_ARTIFACT_FRACTION
            and _find_near_boundary(foreground)[outliers].mean() > 0.9
        )
        if not is_binary and is_transition.mean() < _MIN_ARTIFACT_FRACTION:
            return None
    if not is_binary:
        cause = "lossy compression" if is_lossy else "soft edges"
        raise ValueError(
            f"the mask's classes are blurred by {cause} into {len(values.counts)} values; save it "
            "as PNG or TIFF, and resize it with nearest-neighbor interpolation"
        )
    colors = np.array([first, first + direction], np.uint8)
    colors[colors <= _MAX_JPEG_SHIFT], colors[colors >= 255 - _MAX_JPEG_SHIFT] = 0, 255
    # Blurred thin lines never reach their own value, which in a gray mask is black or white.
    if not values.is_solid[second_index] and not is_lossy and colors[0].tolist() in ([0], [255]):
        colors[1] = 255 - colors[0]
    return colors[foreground.view(np.uint8)]


def _may_be_classes(values: _ValueStatistics, positions: Floats, contrast: float) -> bool:
    """Return whether the intermediate values of a lossless mask could be thin layers."""
    if values.is_scattered.sum() < max(_MIN_SCATTERED_VALUES, (~values.is_solid).sum() / 2):
        return True
    # A few values come from resizing only between saturated colors, and in uneven steps.
    is_evenly_spaced = np.ptp(np.diff(np.sort(positions))) * contrast <= 1.5
    return len(positions) <= _MAX_CLASS_COUNT and bool(
        is_evenly_spaced or contrast not in (128, 255)
    )


def _analyze_values(pixels: Array, min_count: int) -> _ValueStatistics | None:
    """Return None if `pixels` has fewer than `min_count` distinct values."""
    codes = pack_colors(pixels)
    distinct = np.unique(np.append(codes[:, 1:][codes[:, 1:] != codes[:, :-1]], codes[:, 0]))
    if len(distinct) < min_count:
        return None
    indices = np.searchsorted(distinct, codes)
    is_equal = _get_neighbors(codes) == codes
    counts = np.bincount(indices.ravel())

    def compute_fractions(flags: Flags) -> Floats:
        return np.bincount(indices[flags], minlength=len(counts)) / counts

    is_interior = is_equal[1].all(axis=0) & is_equal[:, 1].all(axis=0)
    is_solid = compute_fractions(is_interior) >= _MIN_INTERIOR_FRACTION
    # The count includes the pixel itself.
    is_line = (
        compute_fractions(is_equal.sum(axis=(0, 1), dtype=np.uint8) >= 3) >= _MIN_CONNECTED_FRACTION
    )
    colors = unpack_colors(distinct, pixels.shape[2]).astype(float)
    return _ValueStatistics(colors, counts, is_solid, ~is_solid & ~is_line, indices)


def _get_neighbors(codes: Array) -> Array:
    """Return a view of shape (3, 3, H, W), with -1 outside the image."""
    padded = np.pad(codes.astype(np.int32), 1, constant_values=-1)
    return np.lib.stride_tricks.sliding_window_view(padded, codes.shape)


def _find_transitions(pixels: Array) -> Flags:
    """Return the pixels that lie strictly between two opposite neighbors in some channel."""
    values = pixels.astype(np.int32)
    result = np.zeros(pixels.shape[:2], bool)
    for lines, flags in ((values, result), (values.swapaxes(0, 1), result.T)):
        steps = np.diff(lines, axis=0)
        flags[1:-1] |= (steps[1:] * steps[:-1] > 0).any(axis=2)
    return result


def _measure_boundary_length(foreground: Flags) -> int:
    return sum(int(np.count_nonzero(np.diff(foreground, axis=axis))) for axis in (0, 1))


def _find_near_boundary(foreground: Flags) -> Flags:
    size = _BOUNDARY_WINDOW
    return ndimage.maximum_filter(foreground, size) != ndimage.minimum_filter(foreground, size)
