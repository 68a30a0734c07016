"""Conversion of an argument that holds one map or several to a list."""

from typing import Any

import numpy as np

from superpix._inputs.arrays import to_array
from superpix._inputs.object_types import is_data_array, is_pandas, is_path, is_pillow


def to_map_list(maps: Any, spatial_ndim: int = 2) -> list[Any]:
    """Return `maps`, which is one map with `spatial_ndim` axes or several maps, as a list."""
    if is_pandas(maps) or getattr(maps, "dtype", None) == np.dtype(object):
        maps = list(maps) if maps.ndim == 1 else maps
    if isinstance(maps, list | tuple):
        is_single_map = maps and not is_path(maps[0]) and to_array(maps[0]).ndim < spatial_ndim
        return [maps] if is_single_map else list(maps)
    if is_path(maps) or is_pillow(maps):
        return [maps]
    array = to_array(maps)
    is_rgb = array.shape[spatial_ndim:] == (3,) and array.dtype == np.uint8
    is_batch = array.ndim > spatial_ndim and not is_rgb and array.shape[spatial_ndim:] != (1,)
    return list(array) if is_batch and not is_data_array(maps) else [maps]
