"""Which axes of an array are spatial, and which hold its channels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from superpix._typing import ChannelAxis, Window

Y_NAMES = frozenset(("y", "lat", "latitude", "row", "rows", "northing", "height", "line"))
X_NAMES = frozenset(
    ["x", "lon", "longitude", "col", "cols", "column", "columns", "easting", "width", "sample"]
)
_CHANNEL_NAMES = frozenset(
    ["band", "bands", "c", "channel", "channels", "s", "rgb", "variable", "wavelength"]
)
_Z_NAMES = frozenset(("z", "depth", "plane"))
_STACK_NAMES = _Z_NAMES | {"t", "time", "frame", "level"}
MAX_COLOR_CHANNELS = 4  # RGBA
MAX_SHORT_AXIS = 16  # an axis up to this length more likely holds channels than pixels

type Shape = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Axes:
    """Axis indices of a stored array. Every other axis has length 1."""

    spatial: tuple[int, ...]  # (row, column) or (plane, row, column)
    channels: tuple[int, ...] = ()

    def get_spatial_shape(self, shape: Shape) -> Shape:
        return tuple(shape[axis] for axis in self.spatial)

    def count_channels(self, shape: Shape) -> int:
        return prod(shape[axis] for axis in self.channels)

    def select(self, array: Any, window: Window | None = None) -> Any:
        """Return `window` of a NumPy, Dask, Zarr or xarray array, with its channels last."""
        order = (*self.spatial, *self.channels)
        if window or len(order) < array.ndim:
            spans = dict.fromkeys(order, slice(None))
            spans.update(zip(self.spatial[-2:], window or (), strict=False))
            array = array[tuple(spans.get(axis, 0) for axis in range(array.ndim))]
        if not isinstance(array, np.ndarray) and not hasattr(array, "dask"):
            array = np.asarray(array)
        if list(order) != (stored_order := sorted(order)):
            array = array.transpose([stored_order.index(axis) for axis in order])
        if len(self.channels) > 1:
            return array.reshape(*array.shape[: len(self.spatial)], -1)
        return array if self.channels else array[..., None]


def resolve_axes(
    shape: Shape,
    names: Sequence[Hashable] = (),
    channel_axis: ChannelAxis = "auto",
    spatial_ndim: int | None = None,
) -> Axes:
    """Return an image's axes, from `channel_axis`, else its axis `names`, else its `shape`.

    `spatial_ndim` is the number of axes of the image's spacing or labels, where it has any.
    """
    ndim = len(shape)
    if ndim == 2:
        return Axes((0, 1))
    # A photograph with 3-D labels or spacing stays a photograph, and those are rejected later.
    is_photo_shape = ndim == 3 and shape[2] in (3, 4) and min(shape[:2]) > MAX_SHORT_AXIS
    if spatial_ndim == 3 and channel_axis == "auto" and not is_photo_shape:
        channel_axis = None
    names = [str(name).lower() for name in names]
    uses_names = channel_axis == "auto" or (channel_axis is None and _Z_NAMES.intersection(names))
    if uses_names and (axes := _resolve_named_axes(shape, names)):
        return axes
    if ndim not in (3, 4):
        raise ValueError(
            f"the image has shape {shape}; pass (height, width), (height, width, channels), or one "
            "volume"
        )
    if channel_axis is None and ndim == 3:
        return Axes((0, 1, 2))
    if channel_axis in ("auto", None):
        if not _has_channels_last(shape):
            volume_advice = "channel_axis=None for a volume, " * (ndim == 3)
            raise ValueError(
                f"the channel axis of shape {shape} is ambiguous; pass {volume_advice}"
                "channel_axis=0 for channels first, or channel_axis=-1 for channels last"
            )
        channel_axis = -1
    if not isinstance(channel_axis, int | np.integer) or not -ndim <= channel_axis < ndim:
        raise ValueError(f"channel_axis is {channel_axis!r}; pass 0 to {ndim - 1}, or -1")
    return _split_axes(ndim, int(channel_axis))


def resolve_unnamed_file_axes(shape: Shape) -> Axes:
    """Return the axes of a stored array without axis names or `channel_axis`."""
    start = 0
    while len(shape) - start > 2 and shape[start] == 1:
        start += 1
    sizes = shape[start:]
    if len(sizes) == 2:
        return Axes((start, start + 1))
    if len(sizes) == 3 and sizes[0] <= MAX_COLOR_CHANNELS < sizes[2]:
        return Axes((start + 1, start + 2), (start,))
    if len(sizes) == 3 and _has_channels_last(sizes) and len(set(sizes)) > 1:
        return Axes((start, start + 1), (start + 2,))
    raise ValueError(
        f"the channel axis of shape {shape} is ambiguous; name the dimensions, as ('z', 'y', 'x') "
        "or ('band', 'y', 'x'), or pass channel_axis"
    )


def resolve_map_axes(
    shape: Shape,
    image_shape: Shape | None = None,
    spatial_ndim: int | None = None,
    names: Sequence[Hashable] = (),
) -> Axes | None:
    """Return the axes of a per-pixel map, such as a mask, or None if `shape` is not one.

    The map belongs to an image of `image_shape`, or of `spatial_ndim` axes, where that is known.
    """
    ndim, names = len(shape), [str(name).lower() for name in names]
    if not _STACK_NAMES - _Z_NAMES & set(names) and (axes := _resolve_named_axes(shape, names)):
        return axes
    if image_shape:
        spatial_ndim = len(image_shape)
    elif spatial_ndim is None:
        has_channels = ndim == 4 or (
            ndim == 3 and (shape[0] == 1 or shape[2] <= MAX_COLOR_CHANNELS)
        )
        spatial_ndim = ndim - has_channels
    if spatial_ndim not in (2, 3) or ndim - spatial_ndim not in (0, 1):
        return None
    if ndim == spatial_ndim:
        return Axes(tuple(range(ndim)))
    is_first = shape[1:] == image_shape or (shape[0] == 1 and shape[-1] != 1)
    return _split_axes(ndim, 0 if is_first and shape[:-1] != image_shape else -1)


def has_channels_first(shape: Shape, image_shape: Shape, min_ratio: float) -> bool:
    """Return whether a map of any resolution matches the image's aspect ratio with channels first.

    With channels last, the map would have to be distorted at least `min_ratio` times as much.
    """

    def compute_distortion(sizes: Shape) -> float:
        zooms = np.divide(sizes, image_shape)
        return zooms.max() / zooms.min()

    is_square = len(set(shape[:-1])) == 1  # many networks resize every image to a square
    return not is_square and (
        compute_distortion(shape[:-1]) > min_ratio * compute_distortion(shape[1:])
    )


def _split_axes(ndim: int, channel_axis: int) -> Axes:
    channel_axis %= ndim
    return Axes(tuple(axis for axis in range(ndim) if axis != channel_axis), (channel_axis,))


def _resolve_named_axes(shape: Shape, names: Sequence[str]) -> Axes | None:
    in_plane = [axis for axis, name in enumerate(names) if name in Y_NAMES | X_NAMES]
    if len(in_plane) != 2:
        known_names = _CHANNEL_NAMES | _STACK_NAMES
        in_plane = [axis for axis, name in enumerate(names) if name not in known_names]
    if len(in_plane) != 2:
        return None
    others = [axis for axis, size in enumerate(shape) if axis not in in_plane and size > 1]
    planes = [axis for axis in others if names[axis] in _Z_NAMES][:1]
    channels = [axis for axis in others if axis not in planes]
    channel_names = {names[axis] for axis in channels}
    # A TIFF may have several channels ("c") of several samples ("s") each.
    if channel_names & _STACK_NAMES or (len(channels) > 1 and channel_names != {"c", "s"}):
        sizes = ", ".join(f"{shape[axis]} along {names[axis]!r}" for axis in others)
        raise ValueError(f"the data is a stack with {sizes}; select one image or volume from it")
    return Axes((*planes, *in_plane), tuple(channels))


def _has_channels_last(shape: Shape) -> bool:
    """Return whether the last axis is short, or the first two have the most similar lengths."""
    if len(shape) == 4:
        return shape[3] <= max(MAX_COLOR_CHANNELS, min(MAX_SHORT_AXIS, *shape[:3]))
    if shape[0] == shape[1] == shape[2] > MAX_SHORT_AXIS:  # a cube is more likely a volume
        return False
    if shape[2] <= MAX_COLOR_CHANNELS or (shape[2] <= MAX_SHORT_AXIS and shape[1] != shape[2]):
        return True
    first, second, last = (max(size, 1) for size in shape)

    def compute_ratio(a: int, b: int) -> float:
        return max(a, b) / min(a, b)

    return compute_ratio(first, second) <= min(
        compute_ratio(second, last), compute_ratio(first, last)
    )
