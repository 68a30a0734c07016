"""Conversion of a per-pixel result to a DataArray with the coordinates of its image."""

from typing import Any

import numpy as np
lazy import xarray
lazy from dask.array.utils import meta_from_array

from superpix._image.class_map import NODATA_LABEL
from superpix._image.metadata import Coordinates
from superpix._inputs.object_types import is_chunked


def attach_coordinates(
    result: Any, coordinates: Coordinates | None, fill_value: float | None = None
) -> Any:
    """Return `result` as a DataArray, or unchanged if the image had no `coordinates`.

    `result` is a NumPy or Dask array, and the return type depends on it and on `coordinates`.
    `fill_value` is what an unmasked `result` holds where the image has no data.
    """
    if coordinates is None:
        return result
    attributes = {} if fill_value is None else {"_FillValue": fill_value}
    is_lazy = is_chunked(result)
    if fill_value is not None:
        result = result.map_blocks(np.ma.getdata) if is_lazy else np.ma.getdata(result)
    # xarray would convert masked integers and booleans to floats or objects.
    if (
        np.ma.isMaskedArray(meta_from_array(result) if is_lazy else result)
        and result.dtype.kind in "bui"
    ):
        is_non_negative = result.dtype.kind != "i" or (not is_lazy and result.min() >= 0)
        result = result.astype(np.promote_types(result.dtype, np.int8))
        fill = attributes["_FillValue"] = (
            NODATA_LABEL if is_non_negative else np.iinfo(result.dtype).min
        )
        result = result.map_blocks(np.ma.filled, fill) if is_lazy else result.filled(fill)
    extra_dims = [f"column_{axis}" for axis in range(result.ndim - len(coordinates.dims))]
    array = xarray.DataArray(
        result, coordinates.variables, [*coordinates.dims, *extra_dims], attrs=attributes
    )
    if coordinates.grid_mapping:
        array.encoding["grid_mapping"] = coordinates.grid_mapping
    if coordinates.gdal_crs:
        array.attrs["_CRS"] = coordinates.gdal_crs
    return array
