"""The metadata of an xarray DataArray, by the conventions of CF, rioxarray and GDAL."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
lazy import rasterio

from superpix._image.axes import X_NAMES, Y_NAMES, Axes
from superpix._image.georeference import GRID_TOLERANCE, Georeference
from superpix._image.metadata import Coordinates, Metadata, Packing, parse_channel_names
from superpix._image.nodata import parse_nodata
from superpix._typing import Array, Floats

if TYPE_CHECKING:
    from xarray import DataArray, Variable

NODATA_ATTRIBUTES = ("_FillValue", "missing_value", "nodata")
_PACKING_KEYS = ("scale_factor", "scales", "add_offset", "offsets")
_GRID_SAMPLES = 64  # along each axis, at which the coordinates are compared with an affine grid


def read_attributes(
    attributes: Mapping[Any, Any], shape: tuple[int, ...], dtype: np.dtype, axes: Axes
) -> Metadata:
    """Return what the CF `attributes` of an array of `shape` declare."""
    channel_count = axes.count_channels(shape)
    declared = [value for key in NODATA_ATTRIBUTES for value in np.ravel(attributes.get(key, ()))]
    # NaN is left out, since it is no-data in every image.
    nodata = [value.item() for value in declared if isinstance(value, np.number) and value == value]
    scales, offsets = (  # rioxarray uses the second key if the channels differ
        np.resize(attributes.get(plural_key, attributes.get(key, default)), channel_count)
        for key, plural_key, default in (
            ("scale_factor", "scales", 1),
            ("add_offset", "offsets", 0),
        )
    )
    if {len(np.ravel(attributes.get(key, 0))) for key in _PACKING_KEYS} - {1, channel_count}:
        raise ValueError(
            f"the attributes scales and offsets do not match the {channel_count} channels; update "
            "or delete them"
        )
    is_numeric = dtype.kind in "uif"
    names = np.ravel(attributes.get("long_name", ())).tolist() if axes.channels else ()
    return Metadata(
        axes.get_spatial_shape(shape),
        channel_count,
        dtype,
        parse_channel_names(names, channel_count),
        nodata=parse_nodata([nodata] * channel_count, dtype) if is_numeric else None,
        packing=Packing.from_declaration(scales, offsets) if is_numeric else None,
    )


def read_data_array_metadata(array: DataArray, axes: Axes) -> Metadata:
    attributes = dict(array.attrs)
    # xarray keeps attributes through arithmetic and selection, so they may be outdated.
    if array.dtype.kind == "f" and not array.encoding.keys() & {"dtype", "rasterio_dtype"}:
        attributes = {key: value for key, value in attributes.items() if key not in _PACKING_KEYS}
    numbers = np.ravel(array["band"].values if "band" in array.coords else ())
    for key in attributes.keys() & {"scales", "offsets", "long_name"}:  # rioxarray's, for each band
        values = np.ravel(attributes[key])
        if numbers.dtype.kind in "ui" and 1 <= numbers.min() <= numbers.max() <= len(values):
            attributes[key] = values[numbers - 1]
    metadata = read_attributes(attributes, array.shape, array.dtype, axes)
    dims = tuple(array.dims[axis] for axis in axes.spatial)
    coordinates = Coordinates(
        dims,
        {name: value.variable for name, value in array.coords.items() if {*value.dims} <= {*dims}},
        array.encoding.get("grid_mapping") or array.attrs.get("grid_mapping"),
        array.attrs.get("_CRS"),
    )
    labels = [label for axis in axes.channels for label in array[array.dims[axis]].values.tolist()]
    georeference = _read_georeference(array, coordinates)
    return replace(
        metadata,
        channel_names=parse_channel_names(labels, metadata.channel_count) or metadata.channel_names,
        pixel_size=georeference.pixel_size if georeference and len(dims) == 2 else None,
        georeference=georeference,
        coordinates=coordinates,
    )


def align_data_array(array: DataArray, coordinates: Coordinates) -> DataArray:
    """Transpose and flip `array` to match `coordinates`. Raise if they describe another grid."""
    if not set(coordinates.dims) <= set(array.dims):
        return array
    array = array.transpose(*coordinates.dims, ...)
    for dim in coordinates.dims:
        if dim not in array.coords or dim not in coordinates.variables:
            continue
        actual, expected = array[dim].values, coordinates.variables[dim].values
        if actual.shape != expected.shape or _are_close(actual, expected):
            continue
        if not _are_close(actual[::-1], expected):
            raise ValueError(
                f"the coordinates along {dim!r} differ from the image's; resample to the image's "
                "grid, or pass a NumPy array"
            )
        array = array.isel({dim: slice(None, None, -1)})
    return array


def _are_close(actual: Array, expected: Array) -> bool:
    if {actual.dtype.kind, expected.dtype.kind} - set("uif") or len(expected) < 2:
        return np.array_equal(actual, expected)
    actual, expected = actual.astype(float), expected.astype(float)
    return bool(abs(actual - expected).max() <= GRID_TOLERANCE * abs(np.diff(expected)).mean())


def _read_georeference(array: DataArray, coordinates: Coordinates) -> Georeference | None:
    mapping = coordinates.variables.get(coordinates.grid_mapping or "spatial_ref")
    attributes = {} if mapping is None else mapping.attrs
    wkt = attributes.get("crs_wkt") or attributes.get("spatial_ref")
    if not (wkt := wkt or (coordinates.gdal_crs or {}).get("wkt")):
        return None
    crs = rasterio.CRS.from_user_input(wkt)
    dims = coordinates.dims[-2:]
    is_transposed = str(dims[0]).lower() in X_NAMES or str(dims[1]).lower() in Y_NAMES
    declared = None
    if "GeoTransform" in attributes:
        declared = rasterio.Affine.from_gdal(*map(float, attributes["GeoTransform"].split()))
        declared @= rasterio.Affine.permutation() if is_transposed else rasterio.Affine.identity()
    # The coordinates come first, because a slice keeps the GeoTransform of the whole raster.
    # A rotated grid has the 2-D coordinates "xc" and "yc".
    for names in (("xc", "yc"), dims if is_transposed else dims[::-1]):
        variables = [coordinates.variables[name] for name in names if name in coordinates.variables]
        if len(variables) == len(names) and all(value.dtype.kind in "uif" for value in variables):
            sizes = {dim: array.sizes[dim] for dim in dims}
            return Georeference(crs, _fit_transform(variables, sizes, declared))
    return declared and Georeference(crs, declared)


def _fit_transform(
    variables: list[Variable], sizes: dict[Hashable, int], declared: rasterio.Affine | None
) -> rasterio.Affine | None:
    """Return the Affine through the pixel centers' x and y `variables`, or None if none fits."""
    rows, columns = (
        np.linspace(0, size - 1, min(size, _GRID_SAMPLES)).round().astype(int)
        for size in sizes.values()
    )
    selection = dict(zip(sizes, (rows, columns), strict=True))
    centers: Floats = np.stack(
        [value.set_dims(sizes).isel(selection).values for value in variables], axis=-1, dtype=float
    )
    if not declared and not (rows[-1] and columns[-1]):
        return None
    first = centers[0, 0]
    # An axis of one pixel keeps its declared step.
    steps = np.array(declared.column_vectors[:2], float) if declared else np.empty((2, 2))
    if columns[-1]:
        steps[0] = (centers[0, -1] - first) / columns[-1]
    if rows[-1]:
        steps[1] = (centers[-1, 0] - first) / rows[-1]
    errors = centers - first - rows[:, None, None] * steps[1] - columns[:, None] * steps[0]
    if not np.linalg.norm(errors, axis=-1).max() < GRID_TOLERANCE * np.hypot(*steps.T).min():
        return None
    return rasterio.Affine(*np.vstack([steps, first - steps.sum(axis=0) / 2]).T.ravel().tolist())
