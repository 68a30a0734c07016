"""Detection of uniform margins (frames and letterbox bars) and of transparent backgrounds.

Every method treats the image border as background, so the border must be that of the content.
A line is a row or a column. Color distances are fractions of the range from black to white.
"""

from dataclasses import dataclass, replace

import numpy as np
lazy import cv2

from superpix._image.image import Image
from superpix._image.normalization import Normalization, ValueSample
from superpix._typing import Array, Flags, Floats, Window

# A uniform line has this fraction of its pixels within the amplitude of JPEG ringing.
_MIN_UNIFORM_FRACTION, _RINGING_AMPLITUDE = 0.9, 0.1
_MIN_CONTRAST = 0.07  # at which a pixel clearly differs from the margin
# The fraction of the content's first line that must differ. An object's contour gives less.
_MIN_EDGE_FRACTION = 0.5
_BLEED_WIDTH = 2  # the lines next to a margin into which its color bleeds
# A bar on only one side has at most this mean deviation, and this fraction of the image size.
_MAX_SYNTHETIC_DEVIATION, _MAX_SINGLE_BAR_FRACTION = 0.004, 0.3
_SAMPLES_PER_LINE, _LINES_PER_BLOCK = 64, 64
_MAX_NESTING_DEPTH = 3
# The content's minimum fraction of both axes inside a frame, and of one axis between bars.
_MIN_FRACTION_IN_FRAME, _MIN_FRACTION_BETWEEN_BARS = 0.45, 0.25
# A cutout covers less of the image than a circular field of view does, and less of its rotated
# bounding box than a rectangular sheet does.
_MAX_IMAGE_COVERAGE, _MAX_BOX_COVERAGE, _MIN_TRANSPARENT_BORDER_FRACTION = 0.72, 0.92, 0.5

type ChannelRanges = Floats | float  # white minus black, for each channel or for all


@dataclass(frozen=True, slots=True)
class _Margin:
    """The uniform lines along one side of the image."""

    width: int
    has_straight_edge: bool = False  # whether they end in one line, as a frame does
    is_synthetic: bool = False  # whether they vary less than any photographed surface


def mask_margins(image: Image) -> Image:
    """Return `image` with its frames and bars marked as no-data, or itself if it has none."""
    pixels = image.pixels[:, :, :3]
    if image.valid is not None or min(image.shape) < 8 * _BLEED_WIDTH:
        return image
    ranges: ChannelRanges = 255.0
    if image.dtype != np.uint8:
        sample = ValueSample.from_image(image.replace_pixels(pixels, image.valid))
        ranges = np.ptp(Normalization().estimate_ranges(sample, image.dtype), axis=1)
    top, left = 0, 0
    for _ in range(_MAX_NESTING_DEPTH):
        if (window := _find_content_window(pixels, ranges)) is None:
            break
        pixels, top, left = pixels[window], top + window[0].start, left + window[1].start
    if pixels.shape[:2] == image.shape:
        return image
    valid = np.zeros(image.shape, bool)
    valid[top : top + pixels.shape[0], left : left + pixels.shape[1]] = True
    return replace(image, valid=valid)


def is_cutout(valid: Flags | None) -> bool:
    """Return whether `valid` is an object on a transparent background, not a scene with gaps."""
    if valid is None or not 0 < valid.mean() < _MAX_IMAGE_COVERAGE:
        return False
    border = np.concatenate([valid[0], valid[-1], valid[:, 0], valid[:, -1]])
    if 1 - border.mean() < _MIN_TRANSPARENT_BORDER_FRACTION:
        return False
    contours, _ = cv2.findContours(valid.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    _, (width, height), _ = cv2.minAreaRect(np.concatenate(contours))
    return sum(map(cv2.contourArea, contours)) < _MAX_BOX_COVERAGE * width * height


def _find_content_window(pixels: Array, ranges: ChannelRanges) -> Window | None:
    """Return the window inside the outermost frame or pair of bars, if there is one."""
    height, width = pixels.shape[:2]
    top, bottom = _measure_margins(pixels, ranges)
    left, right = _measure_margins(pixels.swapaxes(0, 1), ranges)
    if not any(margin.width for margin in (top, bottom, left, right)):
        return None
    if top.width + bottom.width >= height or left.width + right.width >= width:
        return None
    # Each pair is measured again without the other pair, which would hide a straight edge.
    if left.width or right.width:
        top, bottom = _measure_margins(pixels[:, left.width : width - right.width], ranges)
    if 0 < top.width + bottom.width < height:
        inner_rows = pixels[top.width : height - bottom.width]
        left, right = _measure_margins(inner_rows.swapaxes(0, 1), ranges)
    rows, columns = _find_content_span(top, bottom, height), _find_content_span(left, right, width)
    smaller, larger = sorted([len(rows) / height, len(columns) / width])
    min_fraction = _MIN_FRACTION_BETWEEN_BARS if larger == 1 else _MIN_FRACTION_IN_FRAME
    if smaller == 1 or smaller < min_fraction:
        return None
    window = slice(rows.start, rows.stop), slice(columns.start, columns.stop)
    # A uniform rectangle is an object on a plain background, not framed content.
    content = _subsample_lines(_subsample_lines(pixels[window]).swapaxes(0, 1)) / ranges
    return window if np.ptp(content, axis=(0, 1)).max() > 2 * _RINGING_AMPLITUDE else None


def _find_content_span(first: _Margin, last: _Margin, size: int) -> range:
    """Return the lines between two opposite margins, or all lines if they are no frame or bars."""
    first_crop, last_crop = (
        margin.width + _BLEED_WIDTH if margin.has_straight_edge else 0 for margin in (first, last)
    )
    if first_crop and last_crop:
        return range(first_crop, size - last_crop)
    crop = first_crop or last_crop
    # Dark content has no visible edge against a dark frame, so one straight edge suffices.
    if first.width and last.width and 0 < crop <= min(first.width, last.width) + 2 * _BLEED_WIDTH:
        return range(crop, size - crop)
    # A single margin is more often a sky than a caption bar.
    is_bar = (first if first_crop else last).is_synthetic and crop < _MAX_SINGLE_BAR_FRACTION * size
    return range(first_crop, size - last_crop) if is_bar else range(size)


def _measure_margins(pixels: Array, ranges: ChannelRanges) -> tuple[_Margin, _Margin]:
    """Return the top and bottom margins. Only a synthetic one counts without its opposite."""
    lines = _subsample_lines(pixels)
    outer_lines = lines[[0, -1]]
    colors = np.sort(outer_lines, axis=1)[:, outer_lines.shape[1] // 2].astype(float)
    distances = _compute_color_distances(outer_lines, colors[:, None], ranges)
    are_both_uniform = _find_uniform_lines(distances).all()
    synthetic_flags = distances.mean(axis=1) < _MAX_SYNTHETIC_DEVIATION
    top, bottom = (
        _measure_margin(inward_lines, color, ranges, is_synthetic)
        if are_both_uniform or is_synthetic
        else _Margin(0)
        for inward_lines, color, is_synthetic in zip(
            (lines, lines[::-1]), colors, synthetic_flags, strict=True
        )
    )
    return top, bottom


def _measure_margin(
    lines: Array, color: Floats, ranges: ChannelRanges, is_synthetic: bool
) -> _Margin:
    """Return the margin of `color` at the start of `lines`."""
    for start in range(0, len(lines), _LINES_PER_BLOCK):
        block = lines[start : start + _LINES_PER_BLOCK]
        is_uniform = _find_uniform_lines(_compute_color_distances(block, color, ranges))
        if not is_uniform.all():
            width = start + int(is_uniform.argmin())
            across_edge = [max(width - 2, 0), min(width + 1, len(lines) - 1)]
            outside, inside = _compute_color_distances(lines[across_edge], color, ranges)
            edge_fraction = (inside - outside > _MIN_CONTRAST).mean()
            return _Margin(width, edge_fraction >= _MIN_EDGE_FRACTION, is_synthetic)
    return _Margin(len(lines), False, is_synthetic)


def _compute_color_distances(lines: Array, color: Floats, ranges: ChannelRanges) -> Floats:
    """Return the mean over the channels, since JPEG preserves luminance far better than chroma."""
    channel_count = lines.shape[2]
    return abs(lines - color) @ (np.ones(channel_count) / ranges / channel_count)


def _find_uniform_lines(distances: Floats) -> Flags:
    uniform_fractions = (distances < _RINGING_AMPLITUDE).mean(axis=1)
    return (uniform_fractions >= _MIN_UNIFORM_FRACTION) & (distances.mean(axis=1) < _MIN_CONTRAST)


def _subsample_lines(pixels: Array) -> Array:
    return pixels[:, :: max(1, pixels.shape[1] // _SAMPLES_PER_LINE)]
