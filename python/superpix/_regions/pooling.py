"""Average pooling of a feature map of any resolution over regions."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_array

from superpix import _core
from superpix._image.axes import has_channels_first
from superpix._image.image import validate_dtype
from superpix._inputs.arrays import load_array
from superpix._inputs.object_types import is_tensor
from superpix._typing import Array, Floats, Labels

# A map is rejected as channels-first if reading it as channels-last distorts the aspect ratio this
# many times more. Torch tensors are usually channels-first, so their threshold is lower.
_TENSOR_DISTORTION_RATIO, _ARRAY_DISTORTION_RATIO = 1.2, 5


def to_feature_map(
    values: ArrayLike, image_shape: tuple[int, ...], channel_axis: int, hint: str
) -> Array:
    """Return `values` as floats with the channels last, and NaN for masked values.

    `hint` ends the error message for a map that appears to be channels-first.
    """
    feature_map, spatial_ndim = load_array(values), len(image_shape)
    validate_dtype("the map", feature_map.dtype)
    if feature_map.ndim == spatial_ndim + 2 and len(feature_map) == 1:  # a batch of size 1
        feature_map, channel_axis = feature_map[0], channel_axis - (channel_axis > 0)
    shape = feature_map.shape
    if len(shape) not in (spatial_ndim, spatial_ndim + 1) or not feature_map.size:
        raise ValueError(f"the map has shape {shape}; pass {format_map_layout(image_shape)}")
    min_ratio = _TENSOR_DISTORTION_RATIO if is_tensor(values) else _ARRAY_DISTORTION_RATIO
    if len(shape) == spatial_ndim:
        feature_map = feature_map[..., None]
    elif channel_axis == -1 and has_channels_first(shape, image_shape, min_ratio):
        raise ValueError(f"a map of shape {shape} seems to have its channels first; {hint}")
    else:
        feature_map = np.moveaxis(feature_map, channel_axis, -1)
    dtype = np.float32 if np.can_cast(feature_map.dtype, np.float32) else np.float64
    filled = np.ma.filled(feature_map.astype(dtype, copy=False), np.nan)
    return np.require(filled, dtype, ["C", "A"])


def format_map_layout(image_shape: tuple[int, ...]) -> str:
    return f"({'depth, ' * (len(image_shape) == 3)}height, width, channels)"


def pool_feature_map(feature_map: Array, dense: Labels, region_count: int) -> Floats:
    """Return the mean of the finite values of `feature_map` in each region."""
    is_finite = np.isfinite(feature_map)

    def pool_values(values: Array) -> Floats:
        return _core.pool_map(_downsample_map(values, dense.shape), dense, region_count)

    if is_finite.all():
        return pool_values(feature_map)
    zero_filled_means = pool_values(np.where(is_finite, feature_map, 0))
    finite_fractions = pool_values(is_finite.astype(np.float32))
    return zero_filled_means / np.where(finite_fractions > 1e-9, finite_fractions, np.nan)


def _downsample_map(feature_map: Array, image_shape: tuple[int, ...]) -> Array:
    """Average by area along each axis that is finer than the image, to avoid aliasing."""
    for axis, (map_size, size) in enumerate(zip(feature_map.shape, image_shape, strict=False)):
        if map_size <= size:
            continue
        # The unit is 1 / (size * map_size), so that both grids have integer bin edges.
        edges = np.union1d(np.arange(size + 1) * map_size, np.arange(map_size + 1) * size)
        weights = (np.diff(edges) / map_size).astype(feature_map.dtype)
        matrix = csr_array((weights, (edges[:-1] // map_size, edges[:-1] // size)))
        transposed = np.moveaxis(feature_map, axis, 0)
        means = (matrix @ transposed.reshape(map_size, -1)).reshape(size, *transposed.shape[1:])
        feature_map = np.ascontiguousarray(np.moveaxis(means, 0, axis))
    return feature_map
