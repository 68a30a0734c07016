"""`draw_boundaries`, and the overlays that the command writes."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import cv2
lazy from matplotlib.colors import to_rgba

from superpix._docstrings import fill_docstring
from superpix._image.image import Image, validate_size
from superpix._image.normalization import Normalization, ValueSample
from superpix._inputs.images import to_image
from superpix._regions.regions import find_boundary_pixels, to_regions
from superpix._typing import ChannelAxis, Floats, ImageLike, Labels, Spacing
from superpix._validation import validate_positive_integer

type Color = str | tuple[float, float, float] | tuple[float, float, float, float]

_SAMPLE_SIZE = 8192  # pixels
_DISPLAY_QUANTILES = (0.002, 0.998)  # the quantiles that are shown as black and white
_SECTION_GAP = 8  # pixels between the cross sections of a volume
_SCREEN_SIZE = 1000  # the size in pixels at which a large image is assumed to be viewed
_MAX_COVERAGE = 0.25  # lines that cover a larger fraction of the image become translucent
# An image of at most _THUMBNAIL_SIZE pixels per axis is enlarged to _ENLARGED_SIZE if the lines
# cover more than _MAX_THUMBNAIL_COVERAGE of it.
_THUMBNAIL_SIZE, _MAX_THUMBNAIL_COVERAGE, _ENLARGED_SIZE = 128, 0.15, 512


@dataclass(frozen=True, slots=True)
class _LineColor:
    rgb: tuple[int, ...]
    opacity: float


_YELLOW = _LineColor((255, 255, 0), 1)


@fill_docstring
def draw_boundaries(
    image: ImageLike,
    labels: ArrayLike,
    *,
    color: Color = (255, 255, 0),
    thickness: int | None = None,
    zoom: int | None = None,
    channel_order: str = "rgb",
    channel_axis: ChannelAxis = "auto",
) -> NDArray[np.uint8]:
    """Draw the superpixel boundaries on an RGB copy of the image.

    Images that are not uint8 are contrast-stretched for display. An image with three or more
    channels is shown by its first three. Pixels with missing data are black.

    Parameters
    ----------
    {image}
    {labels}
    color : (red, green, blue) or Matplotlib color, default=(255, 255, 0)
        The line color: three integers from 0 to 255, or a Matplotlib color such as "red", "C1",
        "#ff000080" or (1, 0.5, 0).
    thickness : int, optional
        The line width in pixels. By default, lines are wider on a large image, and translucent if
        they would hide much of the image.
    zoom : int, optional
        The factor by which to enlarge the image before drawing. By default, only an image of at
        most 128 x 128 pixels is enlarged, and only if the lines would hide much of it.
    {channels}

    Returns
    -------
    overlay : ndarray of uint8, of shape (H * zoom, W * zoom, 3)
        The image with the boundaries, with its channels in `channel_order`. A volume gives one
        such image per plane.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_image
    >>> image = load_sample_image("china.jpg")
    >>> superpix.draw_boundaries(image, superpix.segment(image)).shape
    (427, 640, 3)
    """
    loaded_image = to_image(image, None, channel_order, channel_axis, None, np.ndim(labels))
    rgb, dense = to_display_rgb(loaded_image), to_regions(labels, loaded_image.metadata).dense
    line_color = _parse_color(color)
    thickness = None if thickness is None else validate_positive_integer("thickness", thickness)
    zoom = None if zoom is None else validate_positive_integer("zoom", zoom)
    if loaded_image.is_volume:
        planes = zip(rgb, dense, strict=True)
        rgb = np.stack([_draw_lines(*plane, line_color, thickness, zoom or 1) for plane in planes])
    else:
        rgb = _draw_lines(rgb, dense, line_color, thickness, zoom)
    return rgb if channel_order == "rgb" else np.ascontiguousarray(rgb[..., ::-1])


def draw_overlay(
    image: Image,
    labels: ArrayLike,
    background: NDArray[np.uint8] | None = None,
    zoom: int | None = None,
) -> NDArray[np.uint8]:
    """Draw the boundaries in the default style on `background`, or else on `image`.

    A volume gives its central cross section along each axis, side by side.
    """
    dense = to_regions(labels, image.metadata).dense
    rgb = to_display_rgb(image) if background is None else background
    if image.is_volume:
        return _draw_cross_sections(rgb, dense, image.spacing)
    return _draw_lines(rgb, dense, _YELLOW, zoom=zoom)


def to_display_rgb(image: Image) -> NDArray[np.uint8]:
    """Return the first three channels, or else the first, as contrast-stretched 8-bit RGB."""
    values = image.pixels[..., : 3 if image.channel_count >= 3 else 1]
    if image.dtype != np.uint8:
        sample = ValueSample.from_image(image.replace_pixels(values, image.valid), _SAMPLE_SIZE)
        low, high = _estimate_display_range(sample, image.dtype)
        with np.errstate(over="ignore"):
            values = np.nan_to_num((values - low) / (high - low)).clip(0, 1) * 255
    rgb = np.broadcast_to(values, (*image.shape, 3)).astype(np.uint8, order="C")
    if image.valid is not None:
        rgb[~image.valid] = 0
    return rgb


def _parse_color(color: Color) -> _LineColor:
    components = np.asarray(color)
    if (
        components.shape == (3,)
        and components.dtype.kind in "ui"
        and components.min() >= 0
        and 1 < components.max() < 256
    ):
        return _LineColor(tuple(components.tolist()), 1)
    try:
        *rgb, opacity = to_rgba(color)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"color is {color!r}; pass (red, green, blue) as integers in 0..255, or a Matplotlib "
            "color"
        ) from error
    return _LineColor(tuple(round(255 * component) for component in rgb), opacity)


def _draw_cross_sections(
    rgb: NDArray[np.uint8], dense: Labels, spacing: Spacing
) -> NDArray[np.uint8]:
    """Resample the three central cross sections to square pixels, and draw them side by side."""
    extents = np.multiply(dense.shape, spacing)
    pixel_size = min(*spacing, extents.max() / _ENLARGED_SIZE)
    pixel_size = max(pixel_size, extents.max() / max(_SCREEN_SIZE, *dense.shape))
    axis_indices = [
        np.linspace(0, size, ceil(extent / pixel_size), endpoint=False).astype(int)
        for size, extent in zip(dense.shape, extents, strict=True)
    ]
    height = max(map(len, axis_indices[:2]))
    sections = []
    for axis, size in enumerate(dense.shape):
        rows, columns = axis_indices[:axis] + axis_indices[axis + 1 :]
        section_rgb = np.moveaxis(rgb, axis, 0)[size // 2, rows][:, columns]
        section_labels = np.moveaxis(dense, axis, 0)[size // 2, rows][:, columns]
        section = _draw_lines(section_rgb, section_labels, _YELLOW, zoom=1)
        padding = (0, height - len(section)), (_SECTION_GAP * (axis > 0), 0), (0, 0)
        sections.append(np.pad(section, padding))
    return np.hstack(sections)


def _draw_lines(
    rgb: NDArray[np.uint8],
    dense: Labels,
    color: _LineColor,
    thickness: int | None = None,
    zoom: int | None = None,
) -> NDArray[np.uint8]:
    """Draw the boundaries of the 2-D `dense`. Without enlargement, this modifies `rgb`."""
    if zoom is None:
        needs_zoom = (
            max(dense.shape) <= _THUMBNAIL_SIZE
            and find_boundary_pixels(dense).mean() > _MAX_THUMBNAIL_COVERAGE
        )
        zoom = ceil(_ENLARGED_SIZE / max(dense.shape)) if needs_zoom else 1
    if zoom > 1:
        validate_size((len(dense) * zoom, dense.shape[1] * zoom))
        rgb = rgb.repeat(zoom, 0).repeat(zoom, 1)
        dense = dense.repeat(zoom, 0).repeat(zoom, 1)
    is_line, opacity = find_boundary_pixels(dense), color.opacity
    if thickness is None:
        # A line is one screen pixel wide, unless the lines would then hide too much of the image.
        coverage = max(int(np.count_nonzero(is_line)), 1) / is_line.size
        screen_pixel_size = round(max(dense.shape) / _SCREEN_SIZE)
        thickness = max(1, min(screen_pixel_size, int(_MAX_COVERAGE / 2 / coverage)))
        opacity *= min(1, (_MAX_COVERAGE / coverage) ** 2)
    if thickness > 1:
        width = min(thickness, 2 * max(dense.shape))
        dilated = cv2.dilate(is_line.view(np.uint8), np.ones((width, 1), np.uint8))
        is_line = cv2.dilate(dilated, np.ones((1, width), np.uint8)) > 0
    rgb[is_line] = (
        color.rgb
        if opacity == 1
        else np.rint((1 - opacity) * rgb[is_line] + opacity * np.array(color.rgb))
    )
    return rgb


def _estimate_display_range(sample: ValueSample, dtype: np.dtype) -> Floats:
    """Return the lows and the highs of the channels, narrowed to `_DISPLAY_QUANTILES`."""
    ranges = np.array(Normalization().estimate_ranges(sample, dtype))
    for limits, values in zip(ranges, sample.values.T, strict=True):
        inliers = values[(values >= limits[0]) & (values <= limits[1])]
        if not len(inliers):
            continue
        quantiles = np.quantile(inliers, _DISPLAY_QUANTILES, method="nearest")
        if np.ptp(quantiles):
            limits[:] = quantiles
    return ranges.T
