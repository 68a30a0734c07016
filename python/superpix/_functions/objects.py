"""`boundaries` and `merge`, which find object boundaries and objects."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from superpix import _core
from superpix._docstrings import fill_docstring
from superpix._image.normalization import Normalization
from superpix._inputs.edge_maps import to_edge_map
from superpix._inputs.images import to_image
from superpix._inputs.xarray_output import attach_coordinates
from superpix._regions.regions import to_regions
from superpix._segmentation import network
from superpix._segmentation.segmenter import Segmenter
from superpix._typing import ChannelAxis, Edges, ImageLike, Labels
from superpix._validation import (
    reject_volume,
    resolve_thread_count,
    validate_non_negative,
    validate_positive_integer,
)


@fill_docstring
def boundaries(
    image: ImageLike,
    *,
    region_size: float | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    color_space: str = "auto",
    value_range: ArrayLike | None = None,
    channel_order: str = "rgb",
    channel_axis: ChannelAxis = "auto",
    n_jobs: int | None = None,
) -> NDArray[np.float32]:
    """Detect object boundaries in a color or gray photograph with a small neural network.

    Parameters
    ----------
    {image}
    region_size : float, optional
        Run the network only at the resolution that suits superpixels of this width, as
        ``algorithm="learned"`` does. By default, the result for an image of over 0.4 megapixels
        is averaged over up to four resolutions.
    spacing : float or (float, float), optional
        The pixel size as (height, width), in the units of `region_size`.
    {mask}
    {color_space}
    {value_range}
    {channels}
    {n_jobs}

    Returns
    -------
    probabilities : ndarray of float32, of shape (H, W)
        The probability that a person would draw a boundary at or near each pixel. Pixels with
        missing data are 0.

    See Also
    --------
    segment : Accepts the result as `edges`, or runs the network with ``algorithm="learned"``.
    merge : Accepts the result as `edges`.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_image
    >>> probabilities = superpix.boundaries(load_sample_image("flower.jpg"))
    >>> probabilities.shape, bool(probabilities.max() > 0.8)
    ((427, 640), True)
    """
    segmenter = Segmenter.from_parameters(
        region_size=region_size, color_space=color_space, value_range=value_range
    )
    threads = resolve_thread_count(n_jobs)
    loaded_image = to_image(image, mask, channel_order, channel_axis, spacing)
    reject_volume("boundaries", loaded_image.shape)
    colors = segmenter.normalization.convert_image(loaded_image, threads)
    if loaded_image.channel_count > 1 and not colors.lab:
        raise ValueError(
            f"boundaries needs a gray or color photograph, but the {loaded_image.channel_count} "
            "channels of image are not treated as sRGB; pass one channel, or three with "
            "color_space='srgb'"
        )
    if region_size is None:
        probabilities = network.compute_multiscale_probabilities(colors, threads)
    else:
        segment_count = segmenter.compute_segment_count(colors.valid_pixels, loaded_image.spacing)
        probabilities = network.compute_boundary_map(
            colors, segment_count, threads
        ).get_probabilities()
    return attach_coordinates(probabilities, loaded_image.metadata.coordinates)


@fill_docstring
def merge(
    image: ImageLike,
    labels: ArrayLike,
    n_segments: int | None = None,
    *,
    threshold: float | None = None,
    edges: Edges = None,
    color_space: str = "auto",
    value_range: ArrayLike | None = None,
    channel_order: str = "rgb",
    channel_axis: ChannelAxis = "auto",
    n_jobs: int | None = None,
) -> Labels:
    """Merge adjacent superpixels into objects of any size, starting with the most similar pair.

    Parameters
    ----------
    {image}
    {labels}
    n_segments : int, optional
        Stop when this many objects remain. Only adjacent regions are merged, so the result may
        have more.
    threshold : float, optional
        Merge only pairs whose contrast is below this value. With `edges`, the contrast is the mean
        of that map along the shared boundary. Otherwise it is the distance between the mean
        colors, on a scale where black is 0 and white is 100, and 10 is a good starting value.
    {edges}
    {color_space}
    {value_range}
    {channels}
    {n_jobs}

    Returns
    -------
    objects : ndarray of int32, with the shape of `labels`
        The object labels, from 0 to K - 1. Pixels without a label or with missing data are -1.

    See Also
    --------
    segment_scales : Compute nested superpixels, which have similar sizes at each scale.

    Examples
    --------
    >>> import superpix
    >>> from sklearn.datasets import load_sample_image
    >>> image = load_sample_image("china.jpg")
    >>> labels = superpix.segment(image, algorithm="learned")
    >>> int(superpix.merge(image, labels, 8, edges=superpix.boundaries).max()) + 1
    8
    """
    if n_segments is None and threshold is None:
        raise ValueError("merge needs a stopping criterion; pass n_segments or threshold")
    segment_count = 0 if n_segments is None else validate_positive_integer("n_segments", n_segments)
    max_contrast = math.inf if threshold is None else validate_non_negative("threshold", threshold)
    threads = resolve_thread_count(n_jobs)
    loaded_image = to_image(image, None, channel_order, channel_axis, None, np.ndim(labels))
    regions = to_regions(labels, loaded_image.metadata)
    if loaded_image.valid is not None:
        regions = regions.restrict(loaded_image.valid).drop_empty_rows()
    if regions.dense.min() < 0:  # unlabeled pixels must not affect the color scale
        loaded_image = replace(loaded_image, valid=regions.dense >= 0)
    normalization = Normalization.from_parameters(color_space, value_range)
    colors = normalization.convert_image(loaded_image, threads)
    boundary_map = None
    if edges is not None:
        edge_map = to_edge_map(edges, loaded_image)
        boundary_map = _core.make_boundary_map(colors, edge_map.probabilities, threads)
        max_contrast /= edge_map.scale
    objects = _core.agglomerate_regions(
        colors, regions.dense, len(regions.ids), segment_count, max_contrast, boundary_map, threads
    )
    return attach_coordinates(regions.paint(objects, -1), loaded_image.metadata.coordinates)
