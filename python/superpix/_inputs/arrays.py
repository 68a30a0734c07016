"""Conversion of tensors, DataArrays and array-like objects to NumPy or Dask arrays."""

from typing import cast

import numpy as np

from superpix._image.array_types import NumpyOrDaskArray
from superpix._image.axes import Axes
from superpix._image.data_array import NODATA_ATTRIBUTES, read_attributes
from superpix._image.image import validate_size
from superpix._image.source import decode_masked
from superpix._inputs.object_types import is_chunked, is_data_array, is_tensor
from superpix._typing import Array


def to_array(value: object) -> NumpyOrDaskArray:
    """Return a NumPy or Dask array, with the mask or the no-data values that `value` has."""
    if is_data_array(value):
        axes = Axes(tuple(range(value.ndim)))
        attributes = {key: value.attrs[key] for key in NODATA_ATTRIBUTES if key in value.attrs}
        metadata = read_attributes(attributes, value.shape, value.dtype, axes)
        data = to_array(value.data)
        return decode_masked(data[..., None], metadata)[..., 0] if metadata.nodata else data
    if is_tensor(value):
        tensor = value.detach().cpu()
        is_half_precision = tensor.is_floating_point() and tensor.element_size() < 4
        return (tensor.float() if is_half_precision else tensor).numpy()
    if not is_chunked(value):
        return np.asanyarray(value)
    array = cast("NumpyOrDaskArray", value)
    if np.isnan(array.shape).any():
        raise ValueError("the chunk sizes are unknown; call compute_chunk_sizes() first")
    return array


def load_array(value: object) -> Array:
    """Return `to_array(value)` in memory."""
    if type(value) is np.ndarray:
        return value
    array = to_array(value)
    if isinstance(array, np.ndarray):
        return array
    validate_size(array.shape[:2])
    return np.asanyarray(array.compute())
