"""Conversion of the `image`, `mask` and `spacing` arguments to an `Image`."""

from superpix._image.array_types import NumpyOrDaskArray
from superpix._image.image import Image, resolve_spacing, validate_dtype
from superpix._image.metadata import Metadata
from superpix._image.source import ImageSource
from superpix._inputs.adapters import open_image
from superpix._inputs.arrays import load_array
from superpix._inputs.class_maps import to_class_map
from superpix._inputs.object_types import is_path, is_pillow
from superpix._inputs.pixel_maps import to_pixel_map
from superpix._typing import ChannelAxis, ImageLike
from superpix._validation import count_spacing_axes


def to_image(
    image: ImageLike,
    mask: object = None,
    channel_order: str = "rgb",
    channel_axis: ChannelAxis = "auto",
    spacing: object = None,
    spatial_ndim: int | None = None,
) -> Image:
    """`spatial_ndim` is the number of axes of the image's labels, where it has any."""
    with open_image(
        image, channel_order, channel_axis, get_spatial_ndim(spacing, spatial_ndim)
    ) as source:
        return load_image(source, mask, spacing)


def load_image(source: ImageSource, mask: object = None, spacing: object = None) -> Image:
    spacing = resolve_spacing(spacing, source.metadata)
    return source.load(
        None if mask is None else load_array(to_mask(mask, source.metadata)), spacing
    )


def get_spatial_ndim(spacing: object, label_ndim: int | None = None) -> int:
    return 3 if label_ndim == 3 else count_spacing_axes(spacing)


def to_mask(mask: object, like: Metadata) -> NumpyOrDaskArray:
    """Return a NumPy or Dask array that is nonzero where the image `like` has data."""
    if is_path(mask) or is_pillow(mask):  # its colors and compression need a class map's rules
        return to_class_map(mask, like).find_foreground()
    values = to_pixel_map("mask", mask, like)
    validate_dtype("mask", values.dtype)
    return values
