"""Zarr arrays, OME-Zarr images and xarray's stores."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import zarr
lazy import xarray

from superpix._errors import ErrorSource, InputError, catch_decoder_errors
from superpix._image.axes import Axes, resolve_axes, resolve_unnamed_file_axes
from superpix._image.data_array import read_attributes, read_data_array_metadata
from superpix._image.metadata import parse_channel_names
from superpix._image.pixel_size import PixelSize
from superpix._io.paths import is_zarr
from superpix._io.read.image_file import ImageFile
from superpix._typing import Array, ChannelAxis, Window


class ZarrFile(ImageFile):
    is_tiled = True
    _array: zarr.Array | xarray.Variable

    def __init__(self, path: str, level: int, channel_axis: ChannelAxis) -> None:
        self.paths, self._channel_axis = [path], channel_axis
        location = Path(path).absolute()
        node = self._open_node(location)
        name = None
        if isinstance(node, zarr.Array) and is_zarr(location.parent):  # its group describes it
            location, name = location.parent, location.name
            node = self._open_node(location)
        if "bioformats2raw.layout" in _get_ome_attributes(node) and name is None:
            group = cast("zarr.Group", node)
            image_names = [key for key in group.group_keys() if key.isdigit()]
            node = group[self._select_only_image(image_names)]
        with ErrorSource(path):
            if isinstance(node, zarr.Array):
                self._open_array(node)
            elif "multiscales" in _get_ome_attributes(node):
                self._open_ome(node, name, level)
            else:
                self._open_group(node, location, name)
        self._validate_dtype(self.metadata.stored_dtype)

    def _read_stored(self, window: Window) -> Array:
        with catch_decoder_errors(self.paths[0]):
            return self._axes.select(self._array, window)

    def _open_node(self, location: Path) -> zarr.Array | zarr.Group:
        with catch_decoder_errors(self.paths[0]):
            return zarr.open(location, mode="r")

    def _select_only_image(self, names: list[str]) -> str:
        if len(names) != 1:
            choices = ", ".join(sorted(names)) or "the group is empty"
            raise InputError(
                self.paths[0], f"pass the directory of one image in this Zarr group: {choices}"
            )
        return names[0]

    def _open_array(self, array: zarr.Array, default_names: list[str] | None = None) -> None:
        names, attributes = _get_dimension_names(array) or default_names, dict(array.attrs)
        if array.ndim < 2 or not array.size:
            raise ValueError(f"an array of shape {array.shape} is not an image")
        if isinstance(attributes.get("_FillValue"), str):
            raise ValueError("the array was copied out of its xarray store; pass the store")
        if "_ARRAY_DIMENSIONS" in attributes and default_names is None:  # xarray's rule for Zarr 2
            attributes.setdefault("_FillValue", array.metadata.fill_value)
        self._array, self._axes = array, self._resolve_axes(array.shape, names)
        self.metadata = read_attributes(attributes, array.shape, np.dtype(array.dtype), self._axes)

    def _open_group(self, group: zarr.Group, location: Path, name: str | None) -> None:
        with catch_decoder_errors(self.paths[0]):
            arrays = dict(group.arrays())
        references = (
            array.attrs.get(key, "")
            for array in arrays.values()
            for key in ("coordinates", "bounds")
        )
        coordinates = " ".join(map(str, references)).split()
        names = [key for key, array in arrays.items() if array.ndim >= 2 and key not in coordinates]
        name = name or self._select_only_image(names or list(group.group_keys()))
        if name not in arrays:
            raise ValueError(f"pass the directory of the image in this Zarr group: {name}")
        if not _get_dimension_names(arrays[name]):
            return self._open_array(arrays[name])
        unnamed = [
            key for key, array in arrays.items() if array.ndim and not _get_dimension_names(array)
        ]
        with catch_decoder_errors(self.paths[0]):
            dataset = xarray.open_zarr(
                location,
                chunks=None,
                mask_and_scale=False,
                decode_times=False,
                consolidated=False,
                drop_variables=unnamed,
            )
        mapping = dataset[name].attrs.get("grid_mapping", "spatial_ref")
        array = (dataset.set_coords(mapping) if mapping in dataset else dataset)[name]
        self._array, self._axes = array.variable, self._resolve_axes(array.shape, array.dims)
        self.metadata = replace(read_data_array_metadata(array, self._axes), coordinates=None)

    def _open_ome(self, group: zarr.Group, name: str | None, level: int) -> None:
        attributes = _get_ome_attributes(group)
        with catch_decoder_errors(self.paths[0], "the OME metadata"):
            pyramid = attributes["multiscales"][0]
            datasets = {dataset["path"]: dataset for dataset in pyramid["datasets"]}
            self.level_count = 1 if name else len(datasets)
            name = name or list(datasets)[min(level, self.level_count - 1)]
            array = cast("zarr.Array", group[name])
        declared_axes = pyramid.get("axes", "tczyx" if array.ndim == 5 else ())
        axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in declared_axes]
        self._open_array(array, [axis.get("name", "") for axis in axes])
        labels = [
            channel.get("label") for channel in attributes.get("omero", {}).get("channels", ())
        ]
        names = parse_channel_names(labels, self.metadata.channel_count)
        # The level's scale is multiplied by that of the whole pyramid.
        scales = [
            step["scale"]
            for node in (datasets.get(name, {}), pyramid)
            for step in node.get("coordinateTransformations", ())
            if "scale" in step
        ]
        pixel_size = None
        if scales and len(axes) == array.ndim:
            lengths = np.prod(scales, axis=0)[list(self._axes.spatial)].tolist()
            units = [axes[axis].get("unit") for axis in self._axes.spatial]
            # The format requires a scale, so a scale of 1 without a unit means unknown.
            if any(units) or set(lengths) != {1}:
                pixel_size = PixelSize.from_declaration(lengths, units)
        self.metadata = replace(self.metadata, channel_names=names, pixel_size=pixel_size)

    def _resolve_axes(self, shape: tuple[int, ...], names: Sequence[Hashable] | None) -> Axes:
        if names and len(names) == len(shape) and all(names):
            return resolve_axes(shape, names)
        if self._channel_axis == "auto":
            return resolve_unnamed_file_axes(shape)
        return resolve_axes(shape, (), self._channel_axis)


def _get_ome_attributes(node: zarr.Array | zarr.Group) -> dict[str, Any]:
    """Return the attributes, which have a key of their own since OME-Zarr 0.5."""
    attributes: dict[str, Any] = dict(node.attrs)
    return dict(attributes.get("ome", attributes))


def _get_dimension_names(array: zarr.Array) -> list[str]:
    names = getattr(array.metadata, "dimension_names", None)
    return list(names or cast("list[str]", array.attrs.get("_ARRAY_DIMENSIONS", ())))
