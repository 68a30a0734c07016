"""`adjacency`, `paint` and `pool`, which need a label map and no image."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_array

from superpix._docstrings import fill_docstring
from superpix._inputs.object_types import is_chunked, is_data_array
from superpix._inputs.pixel_maps import read_single_channel
from superpix._inputs.xarray_output import attach_coordinates
from superpix._regions.graph import AdjacencyEdges, build_symmetric_matrix
from superpix._regions.pooling import pool_feature_map, to_feature_map
from superpix._regions.regions import select_rows, to_label_map, to_regions
from superpix._typing import Array
lazy from superpix._chunked.painting import paint_array


@fill_docstring
def adjacency(labels: ArrayLike) -> csr_array:
    """Compute the region adjacency graph of a label image.

    Parameters
    ----------
    {labels}

    Returns
    -------
    graph : scipy.sparse.csr_array of shape (K, K)
        One row and one column per label, in ascending order as in `describe`. Entry (i, j) is the
        length of the boundary between superpixels i and j, counted in pixel sides or voxel faces.

    Examples
    --------
    >>> import superpix
    >>> superpix.adjacency([[0, 1], [0, 1]]).toarray().tolist()
    [[0, 2], [2, 0]]
    """
    regions = to_regions(labels)
    edges = AdjacencyEdges.from_labels(regions.dense, len(regions.ids))
    return build_symmetric_matrix(edges.pairs, edges.lengths, len(regions.ids))


@fill_docstring
def paint(values: ArrayLike, labels: ArrayLike, *, fill: ArrayLike | None = 0) -> Array:
    """Create an image in which each pixel has the value of its superpixel.

    Parameters
    ----------
    values : array-like of shape (K, ...)
        One row per label, in ascending order as in `describe`. The rows of a Series or DataFrame
        are matched to the labels by their index.
    {labels}
    fill : scalar, default=0
        The value of the pixels that belong to no superpixel.

    Returns
    -------
    painted : ndarray of shape (H, W, ...) or (D, H, W, ...)
        The value of each pixel. It is a DataArray if `labels` is a DataArray, and a Dask array if
        `labels` is a 2-D Dask array.

    Examples
    --------
    >>> import superpix
    >>> superpix.paint([10, 20], [[0, 0, 1, -1]]).tolist()
    [[10, 10, 20, 0]]
    """
    coordinates = None
    if is_data_array(labels):
        labels, metadata = read_single_channel("labels", labels, spatial_ndim=np.ndim(labels))
        coordinates = metadata.coordinates
    if is_chunked(labels) and np.ndim(labels) != 3:
        return attach_coordinates(paint_array(values, to_label_map(labels), fill), coordinates)
    regions = to_regions(labels)
    return attach_coordinates(regions.paint(select_rows(regions.ids, values), fill), coordinates)


@fill_docstring
def pool(values: ArrayLike, labels: ArrayLike, *, channel_axis: int = -1) -> Array:
    """Average a feature map of any resolution, such as a network's output, over each superpixel.

    The map must cover the whole image. A coarser map gives the same result as if it were upsampled
    to the shape of `labels` by linear interpolation, without the cost of upsampling it. A finer map
    is downsampled by area averaging.

    Parameters
    ----------
    values : array-like or torch tensor, of shape (h, w, C) or (h, w)
        The feature map, with an additional depth axis for a volume. A leading batch axis of size 1
        is accepted. NaN, infinite and masked values are ignored.
    {labels}
    channel_axis : int, default=-1
        The axis that holds the channels: 0 for (C, h, w), and 1 for (1, C, h, w).

    Returns
    -------
    means : ndarray of shape (K, C) or (K,)
        One row per label, in ascending order as in `describe`. The dtype is float32 if that can
        represent the dtype of `values`, and otherwise float64.

    See Also
    --------
    paint : ``paint(pool(values, labels), labels)`` aligns a coarse map with the image's edges.

    Examples
    --------
    >>> import superpix
    >>> superpix.pool([[0.0, 8.0]], [[0, 0, 1, 1]]).tolist()
    [1.0, 7.0]
    """
    regions = to_regions(labels)
    ndim = len(values.shape) if hasattr(values, "shape") else np.ndim(values)
    map_ndim = regions.dense.ndim + 1  # including the channel axis
    if not isinstance(channel_axis, Integral) or not -map_ndim <= channel_axis < max(
        ndim, map_ndim
    ):
        raise ValueError(f"channel_axis is {channel_axis!r}; pass 0 to {map_ndim - 1}, or -1")
    hint = f"pass channel_axis={ndim - map_ndim}, or {ndim - 1} if the channels are last"
    feature_map = to_feature_map(values, regions.dense.shape, channel_axis, hint)
    means = pool_feature_map(feature_map, regions.dense, len(regions.ids))
    means = means.astype(feature_map.dtype, copy=False)
    return means[:, 0] if ndim < map_ndim else means
