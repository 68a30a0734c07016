"""Conversion of any image to an `ImageSource`."""

import os
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from superpix._image.array_types import NumpyOrDaskArray
from superpix._image.axes import Axes, resolve_axes
from superpix._image.data_array import read_data_array_metadata
from superpix._image.image import swap_red_and_blue
from superpix._image.metadata import Metadata
from superpix._image.source import ArraySource, ImageSource
from superpix._inputs.arrays import to_array
from superpix._inputs.object_types import is_data_array, is_pillow, is_source
from superpix._typing import ChannelAxis, list_paths
from superpix._validation import validate_choice
lazy from superpix._io.read.formats import open_file
lazy from superpix._io.read.pillow import PillowImage

if TYPE_CHECKING:
    from xarray import DataArray


def open_image(
    image: object,
    channel_order: str = "rgb",
    channel_axis: ChannelAxis = "auto",
    spatial_ndim: int | None = None,
) -> ImageSource:
    """Read the metadata of `image`, and none of its pixels. Use the result as a context manager.

    `spatial_ndim` is the number of axes of the image's spacing or labels, where it has any.
    """
    is_bgr = validate_choice("channel_order", channel_order, ("rgb", "bgr")) == "bgr"
    array: NumpyOrDaskArray
    if type(image) is np.ndarray:
        array = image
    else:
        if image is None:
            raise TypeError(
                "the image is None, as cv2.imread returns for a file that it cannot read; pass an "
                "array or a path"
            )
        if source := open_with_metadata(image, channel_axis):
            return source
        if is_data_array(image):
            axes = resolve_axes(image.shape, image.dims, channel_axis, spatial_ndim)
            return open_data_array(image, axes, is_bgr)
        array = to_array(image)
    if not isinstance(channel_axis, str | int | np.integer | None):
        raise ValueError(f"channel_axis is {channel_axis!r}; pass an integer, None or 'auto'")
    axes, metadata = _resolve_array_metadata(
        array.shape, array.dtype, channel_axis, spatial_ndim, is_bgr
    )
    return ArraySource(axes.select(array), metadata)


def get_source_name(image: object, index: int) -> str:
    """Return the name by which an error refers to item `index` of a list of images."""
    if isinstance(image, ImageSource) and image.name:
        return image.name
    return os.fspath(list_paths(image)[0]) if is_source(image) else f"image {index}"


def open_with_metadata(value: object, channel_axis: ChannelAxis = "auto") -> ImageSource | None:
    """Open a value that declares its own axes and channel order."""
    if isinstance(value, ImageSource):
        return value
    if is_source(value):
        return open_file(value, 0, channel_axis)
    return PillowImage(value) if is_pillow(value) else None


@lru_cache(maxsize=64)  # for batches of small images
def _resolve_array_metadata(
    shape: tuple[int, ...],
    dtype: np.dtype,
    channel_axis: ChannelAxis,
    spatial_ndim: int | None,
    is_bgr: bool,
) -> tuple[Axes, Metadata]:
    axes = resolve_axes(shape, (), channel_axis, spatial_ndim)
    metadata = Metadata.from_axes(axes, shape, dtype)
    return axes, _set_bgr_order(metadata) if is_bgr else metadata


def _set_bgr_order(metadata: Metadata) -> Metadata:
    if metadata.channel_count == 1:
        return metadata
    if metadata.channel_count not in (3, 4):
        raise ValueError(
            f"channel_order='bgr' needs 3 or 4 channels, not {metadata.channel_count}; pass 'rgb'"
        )
    names = metadata.channel_names and tuple(
        swap_red_and_blue(np.array(metadata.channel_names)).tolist()
    )
    return replace(metadata, is_bgr=True, channel_names=names)


def open_data_array(array: DataArray, axes: Axes, is_bgr: bool = False) -> ArraySource:
    metadata = read_data_array_metadata(array, axes)
    source = ArraySource(
        axes.select(to_array(array.data)), _set_bgr_order(metadata) if is_bgr else metadata
    )
    source.backing_paths = [array.encoding["source"]] if "source" in array.encoding else []
    return source
