"""Conversion of per-pixel maps, such as masks and labels, to the grid of their image."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from superpix._errors import ErrorSource, catch_decoder_errors
from superpix._image.array_types import NumpyOrDaskArray
from superpix._image.axes import Axes, resolve_map_axes
from superpix._image.class_map import NODATA_LABEL
from superpix._image.data_array import align_data_array
from superpix._image.metadata import Metadata
from superpix._image.source import ArraySource, ImageSource, decode_masked
from superpix._inputs.adapters import open_data_array, open_with_metadata
from superpix._inputs.arrays import to_array
from superpix._inputs.object_types import is_data_array, is_path
from superpix._typing import FilePath


def open_map(
    name: str, values: object, like: Metadata | None = None, spatial_ndim: int | None = None
) -> ImageSource:
    """Open a per-pixel map, such as a mask, and check that it is on the grid of `like`."""
    source = _open_map_source(name, values, like, spatial_ndim)
    if like is None:
        return source
    try:
        with ErrorSource(source.name):
            return _match_grid(name, source, like)
    except BaseException:
        source.__exit__()
        raise


def to_pixel_map(name: str, values: object, like: Metadata) -> NumpyOrDaskArray:
    """Return a map of one channel as a NumPy or Dask array of the shape of the image `like`."""
    if type(values) is np.ndarray and values.shape == like.shape:
        return values
    return read_single_channel(name, values, like)[0]


def read_single_channel(
    name: str, values: object, like: Metadata | None = None, spatial_ndim: int | None = None
) -> tuple[NumpyOrDaskArray, Metadata]:
    """Return a map as a NumPy or Dask array without a channel axis, and its metadata."""
    with open_map(name, values, like, spatial_ndim) as source:
        metadata = source.metadata
        if metadata.channel_count != 1:
            raise ValueError(
                f"{name} has shape {(*metadata.shape, metadata.channel_count)}; pass the image's "
                f"shape, {metadata.shape}"
            )
        return decode_masked(source.read(), metadata)[..., 0], metadata


def _open_map_source(
    name: str, values: object, like: Metadata | None, spatial_ndim: int | None
) -> ImageSource:
    if is_path(values) and os.fspath(values).lower().endswith(".npy"):
        return _open_npy_map(name, values, like, spatial_ndim)
    if opened := open_with_metadata(values):
        return opened
    if not is_data_array(values):
        array = to_array(values)
        axes = _resolve_axes(name, array.shape, (), like, spatial_ndim)
        return ArraySource(axes.select(array), Metadata.from_axes(axes, array.shape, array.dtype))
    if like and like.coordinates:
        values = align_data_array(values, like.coordinates)
    source = open_data_array(
        values, _resolve_axes(name, values.shape, values.dims, like, spatial_ndim)
    )
    source.metadata = replace(source.metadata, packing=None)  # inherited from an image
    return source


def _resolve_axes(
    name: str,
    shape: tuple[int, ...],
    axis_names: Sequence[Hashable],
    like: Metadata | None,
    spatial_ndim: int | None,
) -> Axes:
    axes = resolve_map_axes(shape, like.shape if like else None, spatial_ndim, axis_names)
    if axes is None or 0 in shape:
        expected = (
            f"the image's shape, {like.shape}"
            if like
            else "(height, width) or (depth, height, width)"
        )
        raise ValueError(f"{name} has shape {shape}; pass {expected}")
    return axes


def _open_npy_map(
    name: str, path: FilePath, like: Metadata | None, spatial_ndim: int | None
) -> ImageSource:
    with catch_decoder_errors(path, "the file holds Python objects, or"):
        array = np.load(path)
    with ErrorSource(path):
        source = _open_map_source(name, array, like, spatial_ndim)
    if array.dtype == np.int32:  # a plain label map, as `write_labels` saves it
        nodata = ((NODATA_LABEL,),) * source.metadata.channel_count
        source.metadata = replace(source.metadata, nodata=nodata)
    source.paths = [os.fspath(path)]
    return source


def _match_grid(name: str, source: ImageSource, like: Metadata) -> ImageSource:
    metadata = source.metadata
    if like.is_volume and not metadata.is_volume and metadata.channel_count > 1:
        # Writers tag a stack of 3 or 4 planes or columns as RGB.
        for shape, axis in (
            ((metadata.channel_count, *metadata.shape), 0),
            ((*metadata.shape, metadata.channel_count), 2),
        ):
            if shape == like.shape:
                with source:
                    values = np.moveaxis(source.read_values(), -1, axis)[..., None]
                return ArraySource(values, Metadata(shape, 1, values.dtype), source.paths)
    if metadata.shape != like.shape:
        is_rotated = metadata.shape == like.shape[::-1]
        hint = "; one of them is rotated, perhaps by its EXIF orientation" * is_rotated
        raise ValueError(f"{name} has shape {metadata.shape}, but the image has {like.shape}{hint}")
    if not like.has_same_georeference(metadata):
        raise ValueError(
            f"{name} and the image differ in their georeferencing; resample it to the image's grid"
        )
    return source
